"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const stage = byId("stage");
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const PAN_STEP = 40; // screen pixels for each arrow key
const CLOSEST = 16; // screen pixels for each of the picture's, at full zoom

// The point of the picture that lies at the middle of the stage, in shares of its sides.
const centre = { x: 0.5, y: 0.5 };
// Until the reader moves the picture, zooming heads for its most detailed part.
let aimsAtDetail = true;

const series = () => data.series[byId("layout").selectedIndex];
const slides = () => series().frames.filter((frame) => frame.whole);
const current = () => slides()[byId("k").valueAsNumber];
const area = () => (byId("area").selectedIndex ? "detail" : "whole");

function add(parent, tag, attributes = {}, text = "") {
  const space = tag === "svg" ? "http://www.w3.org/2000/svg" : parent.namespaceURI;
  const element = document.createElementNS(space, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

function offer(id, names) {
  for (const name of names) add(byId(id), "option", {}, name);
  byId(id).parentElement.hidden = names.length < 2;
}

// Pictures

function showResult() {
  const frame = current();
  const sides = { before: data.others[byId("left").selectedIndex], after: frame };
  for (const [id, side] of Object.entries(sides)) {
    if (byId(id).src !== side[area()]) byId(id).src = side[area()];
    byId(id).alt = byId(`${id}-name`).textContent = side.name;
  }
  byId("k-name").value = frame.name;
  const spoken = [frame.name, `PSNR ${frame.figures.PSNR}`];
  byId("k").setAttribute("aria-valuetext", spoken.join(", "));
  byId("figures").replaceChildren();
  for (const [name, value] of Object.entries(frame.figures)) {
    const pair = add(byId("figures"), "div");
    add(pair, "dt", {}, name);
    add(pair, "dd", {}, value);
  }
  drawCharts();
  drawTable();
}

function placePictures() {
  const { width, height } = data[area()];
  stage.style.aspectRatio = `${width} / ${height}`;
  const fit = Math.min(stage.clientWidth / width, stage.clientHeight / height);
  byId("zoom").max = Math.max(2, Math.ceil(Math.log2(CLOSEST / fit)));
  const scale = fit * 2 ** byId("zoom").valueAsNumber;
  const place = (axis, side, room) => {
    if (aimsAtDetail) {
      const size = axis === "x" ? "width" : "height";
      const middle = data.detail[axis] + data.detail[size] / 2;
      centre[axis] = (middle - data[area()][axis]) / data[area()][size];
    }
    const reach = Math.min(room / (2 * side), 0.5);
    centre[axis] = clamp(centre[axis], reach, 1 - reach);
    return `${room / 2 - centre[axis] * side}px`;
  };
  const box = {
    left: place("x", width * scale, stage.clientWidth),
    top: place("y", height * scale, stage.clientHeight),
    width: `${width * scale}px`,
    height: `${height * scale}px`,
  };
  for (const id of ["before", "after"]) Object.assign(byId(id).style, box);
  stage.classList.toggle("zoomed", scale > fit);
  stage.classList.toggle("enlarged", scale >= 2);
  stage.style.setProperty("--divider", `${byId("divider").value}%`);
  byId("zoom-name").textContent = `${Math.round(100 * scale)}%`;
  byId("zoom").setAttribute("aria-valuetext", byId("zoom-name").textContent);
}

function pan(x, y) {
  aimsAtDetail = false;
  centre.x += x / byId("after").clientWidth;
  centre.y += y / byId("after").clientHeight;
  placePictures();
}

function zoomBy(steps) {
  byId("zoom").valueAsNumber += steps;
  placePictures();
}

stage.addEventListener("pointerdown", (down) => {
  const pans = stage.classList.contains("zoomed") && down.target.id !== "handle";
  let last = down;
  stage.setPointerCapture(down.pointerId);
  stage.onpointermove = (move) => {
    const { left, width } = stage.getBoundingClientRect();
    if (pans) pan(last.clientX - move.clientX, last.clientY - move.clientY);
    else byId("divider").value = (100 * (move.clientX - left)) / width;
    placePictures();
    last = move;
  };
  stage.onlostpointercapture = () => (stage.onpointermove = null);
});

stage.addEventListener("keydown", (event) => {
  const action = {
    ArrowLeft: () => pan(-PAN_STEP, 0),
    ArrowRight: () => pan(PAN_STEP, 0),
    ArrowUp: () => pan(0, -PAN_STEP),
    ArrowDown: () => pan(0, PAN_STEP),
    "+": () => zoomBy(0.5),
    "=": () => zoomBy(0.5),
    "-": () => zoomBy(-0.5),
  }[event.key];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
});

// Charts

function makeAxis(values, isLog, from, to, isWhole) {
  const warp = isLog ? Math.log10 : (value) => value;
  const [least, most] = [Math.min(...values), Math.max(...values)].map(warp);
  const margin = (most - least) / 15 || 0.5;
  const [low, high] = [least - margin, most + margin];
  const [first, last] = [low, high].map((value) => (isLog ? 10 ** value : value));
  let ticks = [];
  if (isLog && high - low > 0.7) {
    for (let power = Math.floor(low); power <= high; power++) {
      ticks.push(...(high - low > 2.7 ? [1] : [1, 2, 5]).map((lead) => lead * 10 ** power));
    }
  } else {
    const rough = Math.max((last - first) / 6, isWhole ? 1 : 0);
    const decade = 10 ** Math.floor(Math.log10(rough));
    const step = decade * [1, 2, 5, 10].find((lead) => lead * decade >= rough);
    ticks = Array.from({ length: 8 }, (_, index) => (Math.floor(first / step) + index) * step);
  }
  return {
    ticks: ticks.filter((tick) => tick >= first && tick <= last).map((tick) => +tick.toPrecision(9)),
    at: (value) => from + ((warp(value) - low) / (high - low)) * (to - from),
  };
}

function drawChart(svg, chart) {
  svg.replaceChildren();
  const [left, right, top, bottom] = [66, svg.clientWidth - 10, 8, svg.clientHeight - 42];
  const xs = chart.lines.flatMap((line) => line.x);
  const ys = chart.lines.flatMap((line) => line.y).filter((value) => value !== null);
  if (!ys.length) return add(svg, "text", { x: left, y: bottom / 2 }, "Every result is exact.");
  const isLog = !chart.x_is_k || Math.max(...xs) > 24 * Math.min(...xs);
  const x = makeAxis(xs, isLog, left, right, chart.x_is_k);
  const y = makeAxis(ys, chart.log_y, bottom, top, false);
  const label = (text, attributes) => add(svg, "text", { "text-anchor": "middle", ...attributes }, text);
  for (const tick of x.ticks) {
    add(svg, "path", { d: `M${x.at(tick)} ${top}V${bottom}`, stroke: "#e8ebef" });
    label(tick, { x: x.at(tick), y: bottom + 16 });
  }
  for (const tick of y.ticks) {
    add(svg, "path", { d: `M${left} ${y.at(tick)}H${right}`, stroke: "#e8ebef" });
    label(tick + chart.y_unit, { x: left - 6, y: y.at(tick) + 4, "text-anchor": "end" });
  }
  label(chart.xlabel, { x: (left + right) / 2, y: bottom + 35 });
  label(chart.ylabel, { transform: `translate(12 ${(top + bottom) / 2}) rotate(-90)` });
  const choices = [];
  chart.lines.forEach((line, index) => {
    const spots = line.x
      .map((value, at) => ({ cx: x.at(value), cy: y.at(line.y[at]), at }))
      .filter(({ at }) => line.y[at] !== null);
    const level = [`${left},${y.at(line.y[0])}`, `${right},${y.at(line.y[0])}`];
    add(svg, "polyline", {
      points: (line.x.length ? spots.map(({ cx, cy }) => `${cx},${cy}`) : level).join(" "),
      fill: "none",
      stroke: line.colour,
      "stroke-width": line.dashed ? 1.5 : 2,
      "stroke-dasharray": line.dashed ? "6 4" : "none",
    });
    for (const { cx, cy, at } of line.dashed ? [] : spots) {
      const frame = data.series[index].frames[at];
      add(svg, "circle", { cx, cy, r: frame.best ? 5 : 3, fill: line.colour });
      if (frame.best) label("best PSNR", { x: cx, y: cy + 22 });
      if (frame.whole) choices.push({ cx, cy, index, k: frame.k });
      if (frame !== current()) continue;
      add(svg, "circle", { class: "now", cx, cy, r: 8, fill: "none", stroke: "#1c2330", "stroke-width": 2 });
    }
  });
  svg.onclick = ({ offsetX, offsetY }) => {
    const distance = ({ cx, cy }) => Math.hypot(cx - offsetX, cy - offsetY);
    const [nearest] = choices.sort((a, b) => distance(a) - distance(b));
    if (nearest) choose(nearest.index, nearest.k);
  };
}

function drawCharts() {
  byId("charts").querySelectorAll("svg").forEach((svg, index) => drawChart(svg, data.charts[index]));
}

function drawTable() {
  const table = byId("numbers").firstElementChild;
  const names = Object.keys(current().figures);
  table.replaceChildren();
  const head = add(table, "tr");
  for (const name of [series().name, ...names]) add(head, "th", { scope: "col" }, name);
  for (const frame of [...data.others.slice(1), ...series().frames]) {
    const row = add(table, "tr", frame === current() ? { "aria-current": "true" } : {});
    add(row, "th", { scope: "row" }, frame.name);
    for (const name of names) add(row, "td", {}, frame.figures[name]);
  }
}

// Controls

let chosenK;

function choose(layout, k) {
  byId("layout").selectedIndex = layout;
  const distances = slides().map((frame) => Math.abs(frame.k - k));
  byId("k").max = distances.length - 1;
  byId("k").value = distances.indexOf(Math.min(...distances));
  chosenK = k;
  showResult();
}

offer("layout", data.series.map(({ name }) => name));
offer("left", data.others.map(({ name }) => name));
offer("area", data.others[0].detail ? ["Whole, reduced", "Detail"] : ["Whole"]);
byId("left").selectedIndex = Math.min(1, data.others.length - 1); // the noisy input, if there is one
for (const chart of data.charts) {
  const figure = add(byId("charts"), "figure");
  add(figure, "figcaption", {}, chart.title);
  add(figure, "svg", { role: "img", "aria-label": `${chart.ylabel} against ${chart.xlabel}` });
  const legend = add(figure, "div", { class: "legend" });
  for (const line of chart.lines.length > 1 ? chart.lines : []) {
    const entry = add(legend, "span");
    add(entry, "i", { style: `border-top: 2px ${line.dashed ? "dashed" : "solid"} ${line.colour}` });
    entry.append(line.name);
  }
}

byId("k").oninput = () => {
  chosenK = current().k;
  showResult();
};
byId("layout").oninput = () => choose(byId("layout").selectedIndex, chosenK);
byId("left").oninput = showResult;
byId("area").oninput = () => {
  showResult();
  placePictures();
};
byId("divider").oninput = byId("zoom").oninput = placePictures;
window.onresize = () => {
  placePictures();
  drawCharts();
};

choose(0, (slides().find((frame) => frame.best) ?? slides()[slides().length >> 1]).k);
placePictures();
