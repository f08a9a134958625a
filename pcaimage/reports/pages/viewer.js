// Two pictures of one scene on either side of a divider, with zoom and pan.
//
// A scene has a `whole` box and a `detail` box. Where its `reduction` is above 1, each side holds
// a reduced copy of the whole, and true pixels for the detail alone.

const stage = byId("stage");
const canvas = byId("canvas");
const PAN_STEP = 40; // screen pixels for each arrow key
const CLOSEST = 32; // screen pixels for each of the picture's, at full zoom
const WHEEL_PAUSE = 250; // ms for which the wheel rests at 100%
const MOST_IMAGES = 64;
// A zoom of 0 fits the picture, and -1 is the opening view. x and y lie at the stage's middle.
const OPENING_VIEW = { zoom: -1, x: -1, y: -1 };
const VIEWER_DEFAULTS = { ...OPENING_VIEW, divider: 50 };

const images = new Map();
let shown = null;

function showPictures(scene, left, right) {
  shown = scene && { scene, sides: [left, right] };
  byId("left-name").textContent = scene ? left.name : "";
  byId("right-name").textContent = scene ? right.name : "";
  byId("divider").hidden = !scene;
  for (const button of byId("tools").querySelectorAll("button")) button.disabled = !scene;
  paint();
}

function imageAt(address) {
  const image = images.get(address) ?? Object.assign(new Image(), { onload: paint, src: address });
  images.delete(address);
  images.set(address, image);
  if (images.size > MOST_IMAGES) images.delete(images.keys().next().value);
  return image;
}

// The state as a place on the screen: the scale, and where the picture's corner lies.
function view() {
  const { whole, detail, reduction } = shown.scene;
  const [width, height] = [stage.clientWidth, stage.clientHeight];
  const fit = Math.min(width / whole.width, height / whole.height);
  const least = Math.min(fit, 1);
  const opening = reduction > 1 && !shown.scene.opensWhole ? 1 : fit;
  const scale = state.zoom > 0 ? clamp(state.zoom, least, Math.max(CLOSEST, fit)) : state.zoom ? opening : fit;
  const corner = (chosen, usual, side, room) => {
    const reach = Math.min(room / scale, side) / 2;
    // True pixels near an edge must still be able to lie under the divider.
    const ends = reduction > 1 && scale > fit ? [reach, side - reach, usual] : [reach, side - reach];
    return room / 2 - scale * clamp(chosen < 0 ? usual : chosen, Math.min(...ends), Math.max(...ends));
  };
  const left = corner(state.x, detail.x + detail.width / 2, whole.width, width);
  const top = corner(state.y, detail.y + detail.height / 2, whole.height, height);
  return { scale, least, fit, left, top, width, height };
}

function paint() {
  const addresses = shown?.sides.flatMap((side) => [side.whole, side.detail]).filter(Boolean) ?? [];
  const isLoading = !addresses.map(imageAt).every((image) => image.complete);
  stage.setAttribute("aria-busy", isLoading);
  if (isLoading) return;
  const density = window.devicePixelRatio;
  canvas.width = Math.round(stage.clientWidth * density);
  canvas.height = Math.round(stage.clientHeight * density);
  byId("warning").textContent = byId("zoom").value = "";
  if (!shown) return;

  const { whole, detail, reduction } = shown.scene;
  const { scale, fit, left, top } = view();
  const pen = canvas.getContext("2d");
  const size = scale * density;
  const place = (box) => [
    Math.round(left * density) + box.x * size,
    Math.round(top * density) + box.y * size,
    box.width * size,
    box.height * size,
  ];
  const divider = clamp(state.divider, 0, 100);
  const split = Math.round((canvas.width * divider) / 100);
  shown.sides.forEach((side, isRight) => {
    pen.save();
    pen.beginPath();
    pen.rect(isRight ? split : 0, 0, isRight ? canvas.width : split, canvas.height);
    pen.clip();
    pen.imageSmoothingQuality = "high";
    // Zoomed to 100%, a reduced copy fades, so that it cannot pass for the result.
    pen.globalAlpha = reduction > 1 && scale >= 1 && scale > fit ? 0.35 : 1;
    pen.imageSmoothingEnabled = reduction > 1 || (scale !== 1 && size < 2);
    pen.drawImage(imageAt(side.whole), ...place(whole));
    pen.globalAlpha = 1;
    pen.imageSmoothingEnabled = scale !== 1 && size < 2;
    if (side.detail) pen.drawImage(imageAt(side.detail), ...place(detail));
    pen.restore();
  });
  if (reduction > 1) markDetail(pen, place(detail), place(whole), density);
  byId("divider").style.left = `${divider}%`;
  byId("divider").setAttribute("aria-valuenow", Math.round(divider));
  byId("zoom").value = `${Math.round(100 * scale)}%`;
}

function markDetail(pen, [x, y, width, height], whole, density) {
  pen.strokeStyle = "#e69f00";
  pen.lineWidth = 2 * density;
  pen.strokeRect(x - density, y - density, width + 2 * density, height + 2 * density);
  const seen = (from, length, room) => Math.max(Math.min(from + length, room) - Math.max(from, 0), 0);
  const area = (box) => seen(box[0], box[2], canvas.width) * seen(box[1], box[3], canvas.height);
  if (area([x, y, width, height]) > area(whole) - 1) return;
  const copy = `a copy reduced ${shown.scene.reduction} times, which hides damage`;
  byId("warning").textContent = area([x, y, width, height])
    ? `True pixels inside the frame only. The rest is ${copy}.`
    : `This is ${copy}. Press 100% for true pixels.`;
}

// Moves the point of the picture under `from` to `to`, both on the stage, at a new scale.
function move(from, to, wanted) {
  const { scale, least, fit, left, top, width, height } = view();
  const zoom = clamp(wanted ?? scale, least, Math.max(CLOSEST, fit));
  state.zoom = zoom;
  state.x = Math.max((from.x - left) / scale + (width / 2 - to.x) / zoom, 0);
  state.y = Math.max((from.y - top) / scale + (height / 2 - to.y) / zoom, 0);
  paint();
  saveSoon();
}

const middle = () => ({ x: stage.clientWidth / 2, y: stage.clientHeight / 2 });

function onStage({ clientX, clientY }) {
  const { left, top } = stage.getBoundingClientRect();
  return { x: clientX - left, y: clientY - top };
}

// A step that would pass 100% stops there.
function zoomBy(factor, about = middle()) {
  const { scale } = view();
  move(about, about, (scale - 1) * (scale * factor - 1) < 0 ? 1 : scale * factor);
}

const panBy = (x, y) => move({ x, y }, { x: 0, y: 0 });
const showWhole = () => choose({ ...OPENING_VIEW, zoom: 0 });

function showActualSize() {
  const staysHere = shown.scene.reduction === 1 && view().scale > view().fit;
  choose({ ...(staysHere ? {} : OPENING_VIEW), zoom: 1 });
}

function setDivider(percent) {
  state.divider = clamp(percent, 0, 100);
  paint();
  saveSoon();
}

const pointers = new Map();
let dividerBeforeDrag = null; // null unless the divider is being dragged
let pinchedScale;
let restsUntil = 0;

stage.onpointerdown = (event) => {
  if (!shown || event.button) return;
  stage.setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, onStage(event));
  // A pinch may well begin on the divider, which then goes back to where it was.
  if (pointers.size > 1 && dividerBeforeDrag !== null) setDivider(dividerBeforeDrag);
  dividerBeforeDrag = pointers.size === 1 && event.target.id === "divider" ? state.divider : null;
  pinchedScale = view().scale;
};

stage.onpointermove = (event) => {
  const [from, to] = [pointers.get(event.pointerId), onStage(event)];
  if (!from) return;
  pointers.set(event.pointerId, to);
  const other = [...pointers.values()].find((point) => point !== to);
  if (dividerBeforeDrag !== null) return setDivider((100 * to.x) / stage.clientWidth);
  if (!other) return move(from, to);
  const between = (point) => ({ x: (point.x + other.x) / 2, y: (point.y + other.y) / 2 });
  const apart = (point) => Math.hypot(point.x - other.x, point.y - other.y) || 1;
  pinchedScale *= apart(to) / apart(from);
  move(between(from), between(to), Math.abs(pinchedScale - 1) < 0.08 ? 1 : pinchedScale);
};

stage.onpointerup = stage.onpointercancel = (event) => {
  if (pointers.delete(event.pointerId)) save();
};

stage.ondblclick = (event) => {
  if (!shown) return;
  const { scale, fit } = view();
  if (scale > fit * 1.001) showWhole();
  else move(onStage(event), onStage(event), Math.max(1, 2 * fit));
};

stage.addEventListener(
  "wheel",
  (event) => {
    if (!shown) return;
    event.preventDefault();
    if (event.timeStamp < restsUntil) return;
    const before = view().scale;
    // A trackpad's pinch arrives as small steps with Ctrl held.
    const pixels = event.deltaY * (event.deltaMode ? 33 : event.ctrlKey ? 5 : 1);
    zoomBy(2 ** (-clamp(pixels, -150, 150) / 300), onStage(event));
    if (view().scale === 1 && before !== 1) restsUntil = event.timeStamp + WHEEL_PAUSE;
  },
  { passive: false },
);

function onKeys(element, actions) {
  element.addEventListener("keydown", (event) => {
    if (!actions[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    event.stopPropagation();
    if (shown || element !== stage) actions[event.key]();
  });
}

const zoomIn = () => zoomBy(Math.SQRT2);
const zoomOut = () => zoomBy(Math.SQRT1_2);
onKeys(stage, {
  ArrowLeft: () => panBy(-PAN_STEP, 0),
  ArrowRight: () => panBy(PAN_STEP, 0),
  ArrowUp: () => panBy(0, -PAN_STEP),
  ArrowDown: () => panBy(0, PAN_STEP),
  "+": zoomIn,
  "=": zoomIn,
  "-": zoomOut,
  0: showWhole,
  1: showActualSize,
});
onKeys(byId("divider"), {
  ArrowLeft: () => setDivider(state.divider - 2),
  ArrowRight: () => setDivider(state.divider + 2),
  Home: () => setDivider(0),
  End: () => setDivider(100),
});
byId("zoom-in").onclick = zoomIn;
byId("zoom-out").onclick = zoomOut;
byId("fit").onclick = showWhole;
byId("actual").onclick = showActualSize;
new ResizeObserver(paint).observe(stage);
