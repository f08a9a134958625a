// Draws one of the charts that `curves.py` describes.

const inkOf = (line) => (line.colour === "#222222" ? "currentColor" : line.colour); // follows the theme

function makeAxis(values, isLog, from, to, isWhole) {
  const warp = isLog ? Math.log10 : (value) => value;
  const [least, most] = [Math.min(...values), Math.max(...values)].map(warp);
  const margin = (most - least) / 12 || 0.5;
  const [low, high] = [least - margin, most + margin];
  const [first, last] = [low, high].map((value) => (isLog ? 10 ** value : value));
  const room = clamp(Math.abs(to - from) / 24, 3, 7);
  let ticks = [];
  if (isLog && high - low > 0.7) {
    const leads = 3 * (high - low) > room + 1 ? [1] : [1, 2, 5];
    for (let power = Math.floor(low); power <= high; power++) {
      ticks.push(...leads.map((lead) => lead * 10 ** power));
    }
  } else {
    const rough = Math.max((last - first) / room, isWhole ? 1 : 0);
    const decade = 10 ** Math.floor(Math.log10(rough));
    const step = decade * [1, 2, 5, 10].find((lead) => lead * decade >= rough);
    ticks = Array.from({ length: 9 }, (_, index) => (Math.floor(first / step) + index) * step);
  }
  return {
    ticks: ticks.filter((tick) => tick >= first && tick <= last).map((tick) => +tick.toPrecision(9)),
    at: (value) => from + ((warp(value) - low) / (high - low)) * (to - from),
  };
}

// Returns each result's place, with its frame. `current` is ringed.
function drawChart(chart, current) {
  const svg = byId("chart");
  svg.replaceChildren();
  svg.setAttribute("aria-label", `${chart.ylabel} against ${chart.xlabel}`);
  byId("legend").replaceChildren();
  for (const line of chart.lines.length > 1 ? chart.lines : []) {
    const entry = add(byId("legend"), "span");
    add(entry, "i", { style: `border-top: 2px ${line.dashed ? "dashed" : "solid"} ${inkOf(line)}` });
    entry.append(line.name);
  }
  const { width, height } = svg.getBoundingClientRect();
  const [left, right, top, bottom] = [58, width - 8, 6, height - 32];
  const label = (text, attributes) => add(svg, "text", { "text-anchor": "middle", ...attributes }, text);
  const xs = chart.lines.flatMap((line) => line.x);
  const ys = chart.lines.flatMap((line) => line.y).filter((value) => value !== null);
  if (!ys.length) {
    label("Every result is exact.", { x: width / 2, y: height / 2 });
    return [];
  }
  const isLog = !chart.x_is_k || Math.max(...xs) > 24 * Math.min(...xs);
  const x = makeAxis(xs, isLog, left, right, chart.x_is_k);
  const y = makeAxis(ys, chart.log_y, bottom, top, false);
  for (const tick of x.ticks) {
    add(svg, "path", { class: "grid", d: `M${x.at(tick)} ${top}V${bottom}` });
    label(tick, { x: x.at(tick), y: bottom + 13 });
  }
  for (const tick of y.ticks) {
    add(svg, "path", { class: "grid", d: `M${left} ${y.at(tick)}H${right}` });
    label(tick + chart.y_unit, { x: left - 5, y: y.at(tick) + 4, "text-anchor": "end" });
  }
  label(chart.xlabel, { x: (left + right) / 2, y: bottom + 28 });
  label(chart.ylabel, { transform: `translate(11 ${height / 2}) rotate(-90)` });
  return chart.lines.flatMap((line, index) => {
    const spots = line.x
      .map((value, at) => ({ cx: x.at(value), cy: y.at(line.y[at]), frame: data.series[index]?.frames[at] }))
      .filter((_, at) => line.y[at] !== null);
    const level = [`${left},${y.at(line.y[0])}`, `${right},${y.at(line.y[0])}`];
    const group = add(svg, "g", { "data-line": index });
    add(group, "polyline", {
      points: (line.x.length ? spots.map(({ cx, cy }) => `${cx},${cy}`) : level).join(" "),
      fill: "none",
      stroke: inkOf(line),
      "stroke-width": line.dashed ? 1.5 : 2,
      "stroke-dasharray": line.dashed ? "6 4" : "none",
    });
    if (line.dashed) return [];
    for (const { cx, cy, frame } of spots) {
      add(group, "circle", { cx, cy, r: frame.mark ? 5 : 3, fill: inkOf(line) });
      const below = cy < (top + bottom) / 2;
      if (frame.mark) label(frame.mark, { x: clamp(cx, left + 44, right - 44), y: cy + (below ? 22 : -14) });
      if (frame === current) add(svg, "circle", { class: "now", cx, cy, r: 8 });
    }
    return spots;
  });
}
