// The page of a sweep over k.
//
// A side is named by a key: another picture's, a layout's, which follows the slider, or on the left
// a layout's with a fixed k. `state.k` is the k last asked for, even if this layout stops short of it.

const slidesOf = (series) => series.frames.filter((frame) => frame.whole);
const seriesAt = (key) => data.series.find((series) => series.key === key);
const everyFrame = [...data.others, ...data.series.flatMap(slidesOf)];
let spots = [];

function frameAt(key) {
  const series = seriesAt(key);
  if (!series) return everyFrame.find((frame) => frame.key === key);
  const distance = (frame) => Math.abs(frame.k - state.k);
  return slidesOf(series).reduce((best, frame) => (distance(frame) < distance(best) ? frame : best));
}

const choiceOf = (frame) => (frame.k ? { right: frame.series, k: frame.k } : { right: frame.key });
const defaults = { left: data.left, right: data.series[0].key, ...data.opening, chart: 0, ...VIEWER_DEFAULTS };

// The slider moves the right side, or the left one while the right is not a layout.
const slidingKey = () => [state.right, state.left].find(seriesAt);

function renderSweep() {
  for (const side of ["left", "right"]) {
    if (![...byId(side).options].some((option) => option.value === state[side])) state[side] = defaults[side];
    byId(side).value = state[side];
  }
  const [left, right] = [frameAt(state.left), frameAt(state.right)];
  const slides = slidesOf(seriesAt(slidingKey()) ?? data.series[0]);
  const slide = frameAt(slidingKey() ?? data.series[0].key);
  byId("k").max = slides.length - 1;
  byId("k").value = slides.indexOf(slide);
  byId("k").setAttribute("aria-valuetext", slide.name);
  byId("k-name").value = slidingKey() ? `k = ${slide.k}` : "k";

  const result = right.command || !left.command ? right : left;
  showFigures(result.figures, result.alarming);
  byId("command").replaceChildren();
  // A line would otherwise break after a hyphen, in the middle of an option.
  for (const part of result.command?.split(/(?<= )(?=-)/) ?? []) add(byId("command"), "span", {}, part);
  byId("copy").disabled = !result.command;
  byId("copy").textContent = "Copy";
  const chart = data.charts[state.chart] ?? data.charts[0];
  data.charts.forEach((each, index) => byId("tabs").children[index].setAttribute("aria-pressed", each === chart));
  spots = drawChart(chart, result);
  for (const row of byId("numbers").querySelectorAll("[data-choice]")) {
    row.setAttribute("aria-current", row.dataset.choice === result.key);
  }
  showPictures(data.scene, left, right);
}

function offerSides() {
  const offer = (parent, value, name) => add(parent, "option", { value }, name);
  for (const series of data.series) offer(byId("right"), series.key, series.name);
  for (const side of ["left", "right"]) {
    for (const frame of data.others) offer(byId(side), frame.key, frame.name);
  }
  for (const series of data.series) {
    const group = add(byId("left"), "optgroup", { label: series.name });
    offer(group, series.key, `${series.name}, the slider's k`);
    for (const frame of slidesOf(series)) offer(group, frame.key, frame.name);
  }
}

function fillTable() {
  const table = byId("numbers").firstElementChild;
  const frames = [...data.series.flatMap((series) => series.frames), ...data.others];
  const names = [...new Set(frames.flatMap((frame) => Object.keys(frame.row)))];
  const head = add(table, "tr");
  for (const name of ["", ...names]) add(head, "th", { scope: "col" }, name);
  for (const frame of frames.filter(({ row }) => Object.keys(row).length)) {
    const row = add(table, "tr", frame.whole ? { "data-choice": frame.key } : {});
    add(row, "th", { scope: "row" }, frame.name);
    for (const name of names) add(row, "td", {}, frame.row[name]);
    if (frame.whole) row.onclick = () => choose(choiceOf(frame));
  }
}

offerSides();
fillTable();
data.charts.forEach((chart, index) => {
  add(byId("tabs"), "button", {}, chart.title).onclick = () => choose({ chart: index });
});
byId("tabs").hidden = data.charts.length < 2;
byId("reason").textContent = data.advice;
byId("recommended").hidden = !data.recommended;
byId("recommended").onclick = () => choose(choiceOf(frameAt(data.recommended)));
byId("left").onchange = () => choose({ left: byId("left").value });
byId("right").onchange = () => choose({ right: byId("right").value });
byId("k").oninput = () => {
  const key = slidingKey() ?? data.series[0].key;
  const { k } = slidesOf(seriesAt(key))[byId("k").valueAsNumber];
  choose(slidingKey() ? { k } : { k, right: key });
};
byId("chart").onclick = ({ clientX, clientY }) => {
  const { left, top } = byId("chart").getBoundingClientRect();
  const distance = ({ cx, cy }) => Math.hypot(left + cx - clientX, top + cy - clientY);
  const [nearest] = spots.filter(({ frame }) => frame.whole).sort((a, b) => distance(a) - distance(b));
  if (nearest) choose(choiceOf(nearest.frame));
};
byId("copy").onclick = async () => {
  try {
    await navigator.clipboard.writeText(byId("command").textContent);
    byId("copy").textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(byId("command")); // a page served over plain HTTP may not copy
    byId("copy").textContent = "Selected";
  }
};

start(defaults, renderSweep);
