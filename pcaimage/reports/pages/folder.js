// The page of a folder: its files worst first, and the chosen one before and after.

const place = () => clamp(Math.round(state.file), 1, data.files.length);
const showFile = (file) => choose({ file: clamp(file, 1, data.files.length), ...OPENING_VIEW });
let scrolledTo;

const buttons = data.files.map((file, index) => {
  const button = add(add(byId("files"), "li"), "button", { tabindex: -1, title: file.name });
  for (const side of file.sides) add(button, "img", { alt: "", loading: "lazy", src: side.whole });
  const words = add(button, "span");
  add(words, "b", {}, file.name);
  add(words, "small", file.scene ? {} : { class: "alarm" }, file.caption);
  button.onclick = () => showFile(index + 1);
  return button;
});

function renderFolder() {
  const file = data.files[place() - 1];
  buttons.forEach((button, index) => {
    button.setAttribute("aria-current", index + 1 === place());
    button.tabIndex = index + 1 === place() ? 0 : -1;
  });
  byId("place").value = `${place()} of ${data.files.length}, worst first`;
  byId("previous").disabled = place() === 1;
  byId("next").disabled = place() === data.files.length;
  byId("advice").textContent = file.remark;
  byId("advice").classList.toggle("alarm", !file.scene);
  showFigures(file.figures);
  showPictures(file.scene, ...file.sides);
  if (scrolledTo !== place()) reveal(buttons[place() - 1]);
  scrolledTo = place();
}

// Scrolls the list alone: on a phone, `scrollIntoView` would take the picture off the screen.
function reveal(button) {
  const [list, row] = [byId("files"), button].map((element) => element.getBoundingClientRect());
  byId("files").scrollTop += Math.min(row.top - list.top, 0) + Math.max(row.bottom - list.bottom, 0);
  if (byId("files").contains(document.activeElement)) button.focus({ preventScroll: true });
}

const previous = () => showFile(place() - 1);
const next = () => showFile(place() + 1);
byId("previous").onclick = previous;
byId("next").onclick = next;
onKeys(byId("panel"), { ArrowUp: previous, ArrowLeft: previous, ArrowDown: next, ArrowRight: next });
onKeys(document.body, { p: previous, n: next });

start({ file: 1, ...VIEWER_DEFAULTS }, renderFolder);
