// Figures that put the samples side by side, and one sample's M-bias.

import { Chart, FAINT, hover, INK, LINE, levelColour, MUTED, shorten, textWidth } from "./chart.js";
import { brief, clamp, extent, percent, whole } from "./numbers.js";

const MOST_NAMED = 16;
const MOST_NUMBERED_CELLS = 8;
const MASK = "#f3d35b";
const CONTEXT_COLOURS = { CG: "#0072b2", CHG: "#d55e00", CHH: "#009e73" };

// One of the curves of qc/curves.py, with a line for each sample that has it.
export function drawCurve(width, study, curve) {
  const series = curve.lines.filter(Boolean);
  const x = extent(series.flatMap(([xs]) => xs));
  const y = [0, curve.top ?? 1.05 * Math.max(extent(series.flatMap(([, ys]) => ys))[1], 0.01)];
  const { title, is_log: isLog } = curve;
  const chart = new Chart({
    width,
    height: 150,
    x,
    y,
    isLog,
    title,
    legend: study.legend,
    left: 58,
  });
  chart.axisY(curve.y_label, { format: curve.is_share ? percent : brief });
  chart.axisX(curve.x_label, { format: x[1] > 1 ? whole : brief, spacing: 55 });
  const look = { "stroke-width": series.length > MOST_NAMED ? 0.8 : 1.6, opacity: 0.75 };
  for (const sample of study.samples.filter(({ number }) => curve.lines[number])) {
    const tip = hover(sample.name, sample);
    chart.line(...curve.lines[sample.number], { stroke: sample.colour, ...look }, tip);
  }
  return chart;
}

// Names go towards the centre unless a point is there, and move down while they would collide.
function namePoints(chart, points) {
  const placed = [];
  for (const { x, y, name } of points.toSorted((one, other) => one.y - other.y)) {
    const inward = x < (chart.left + chart.right) / 2 ? 1 : -1;
    const isInTheWay = (other) => {
      const ahead = inward * (other.x - x);
      return ahead > 0 && ahead < 18 + textWidth(name) && Math.abs(other.y - y) < 10;
    };
    const side = points.some(isInTheWay) ? -inward : inward;
    const [from, to] = extent([x, x + side * (12 + textWidth(name))]);
    const above = placed.filter((other) => other.from < to && from < other.to);
    const at = Math.max(y, ...above.map((other) => other.at + LINE - 3));
    placed.push({ from, to, at });
    chart.rule(x, y, x + 10 * side, at, { "stroke-width": 0.5 });
    chart.text(x + 12 * side, at + 4, name, { "text-anchor": side > 0 ? "start" : "end" });
  }
}

// Both axes have one scale, so that a weak second component looks weak.
export function drawComponents(width, { samples, legend, components: { scores, explained } }) {
  const sides = [width - 66, clamp(0.6 * width, 200, 300)];
  const extents = [0, 1].map((axis) => extent(scores.map((score) => score[axis])));
  const perPixel =
    1.25 * Math.max(...extents.map(([low, high], axis) => (high - low) / sides[axis]));
  const [x, y] = extents.map(([low, high], axis) =>
    [-1, 1].map((sign) => (low + high + sign * perPixel * sides[axis]) / 2),
  );
  const chart = new Chart({ width, height: sides[1], x, y, legend, title: "Principal components" });
  chart.axisY(`PC2 (${percent(explained[1])})`);
  chart.axisX(`PC1 (${percent(explained[0])})`);
  const named = samples.filter((it) => it.isFlagged || samples.length <= MOST_NAMED);
  const pointOf = ({ name, number }) => {
    return {
      x: chart.x(scores[number][0]),
      y: chart.y(scores[number][1]),
      name: shorten(name, 16),
    };
  };
  namePoints(chart, named.slice(0, MOST_NAMED).map(pointOf));
  for (const sample of samples) {
    const look = { fill: sample.colour, stroke: sample.isFlagged ? INK : "white", r: 5.5 };
    chart.dot(...scores[sample.number], { ...look, ...hover(sample.name, sample) });
  }
  return chart;
}

export function drawCorrelations(width, { samples, legend, correlations }) {
  const ordered = legend.flatMap(({ label }) => samples.filter((it) => it.label === label));
  const count = ordered.length;
  const names = ordered.map(({ name }) => (count <= MOST_NAMED ? shorten(name, 12) : ""));
  const margin = 16 + textWidth(...names);
  const side = Math.min(width - margin - 64, 300);
  const chart = new Chart({
    width,
    height: side,
    left: margin,
    right: width - margin - side,
    bottom: margin,
    x: [0, count],
    y: [count, 0],
    title: "Correlation",
    legend,
  });
  const [lowest, high] = extent(correlations.flat());
  const low = Math.min(lowest, high - 0.03); // A few thousandths shouldn't fill the scale.
  ordered.forEach((one, line) => {
    const [above, below] = [chart.y(line), chart.y(line + 1)];
    const [before, after] = [chart.x(line), chart.x(line + 1)];
    chart.box(margin - 8, above, margin - 2, below, { fill: one.colour });
    chart.box(before, chart.bottom + 2, after, chart.bottom + 8, { fill: one.colour });
    chart.text(margin - 12, (above + below) / 2 + 4, names[line], { "text-anchor": "end" });
    const transform = `translate(${(before + after) / 2 + 4} ${chart.bottom + 12}) rotate(-90)`;
    chart.text(0, 0, names[line], { "text-anchor": "end", transform });
    ordered.forEach((other, at) => {
      const r = correlations[one.number][other.number];
      const share = (r - low) / (high - low);
      const tip = r === null ? {} : hover(`${one.name} and ${other.name}: ${brief(r)}`);
      const look = {
        fill: r === null ? FAINT : levelColour(share),
        "shape-rendering": "crispEdges",
      };
      chart.box(chart.x(at), above, chart.x(at + 1), below, { ...look, ...tip });
      if (r === null || count > MOST_NUMBERED_CELLS || side < 26 * count) return;
      const ink = { fill: share > 0.5 ? INK : "white", "text-anchor": "middle", "font-size": 11 };
      chart.text(chart.x(at + 0.5), (above + below) / 2 + 4, r.toFixed(2), { ...ink, ...tip });
    });
  });
  chart.colourBar("r", low, high);
  return chart;
}

// A panel for each end of reads or fragments that distances are measured from.
export function drawBias(width, sample) {
  const panels = sample.bias;
  const across = width > 700 ? panels.length : 2;
  const contexts = [...new Set(panels.flatMap(({ levels }) => Object.keys(levels)))];
  const legend = contexts.map((label) => ({ label, colour: CONTEXT_COLOURS[label] ?? MUTED }));
  if (panels.some(({ masks }) => masks.length)) legend.push({ label: "Masked", colour: MASK });
  const [height, title] = [170 * Math.ceil(panels.length / across), `M-bias of ${sample.name}`];
  const all = new Chart({ width, height, x: [0, 1], y: [0, 1], bottom: 0, title, legend });
  panels.forEach(({ origin, levels, masks }, at) => {
    const longest = extent(Object.values(levels).map((own) => own.length))[1];
    const x = origin.endsWith("end") ? [longest + 1, 0] : [0, longest + 1];
    const size = { width: Math.floor(width / across), height: 120, left: 42, right: 6 };
    const chart = new Chart({ ...size, x, y: [0, 1] });
    for (const mask of masks) {
      const [from, to] = mask.map((distance) => chart.x(Math.min(distance, longest) + 0.5));
      chart.box(from, chart.top, to, chart.bottom, { fill: MASK });
    }
    chart.axisY(at % across ? "" : "Methylation");
    chart.axisX(`From ${origin}`, { format: whole, spacing: 45 });
    for (const { label, colour } of legend.filter((it) => levels[it.label])) {
      const distances = levels[label].map((_, distance) => distance + 1);
      chart.line(distances, levels[label], { stroke: colour, "stroke-width": 1.3 }, hover(label));
    }
    const [left, top] = [size.width * (at % across), all.top + 170 * Math.floor(at / across)];
    all.add("g", { transform: `translate(${left} ${top})` }, ...[...chart.root.children].slice(1));
  });
  return all;
}
