// Figures of all the rows that pass the filters. A mark with `data-row` leads to that row.

import {
  Chart,
  FAINT,
  GAIN,
  hover,
  LINE,
  LOSS,
  levelColour,
  shorten,
  textWidth,
  topFor,
} from "./chart.js";
import { bases, clamp, counted, extent, percent, range, whole } from "./numbers.js";

const MOST_CONTIGS = 40;
const BIN_PIXELS = 3;
const HEAT_MAP_ROWS = 60;
const MOST_NAMED_SAMPLES = 40;

function directions({ where }) {
  return [
    { label: `Higher ${where}`, colour: GAIN },
    { label: `Lower ${where}`, colour: LOSS },
  ];
}

function groupRows(rows, keyOf) {
  const groups = new Map();
  for (const row of rows) {
    const key = keyOf(row);
    if (groups.has(key)) groups.get(key).push(row);
    else groups.set(key, [row]);
  }
  return groups;
}

// Gains stand above each contig's line and losses hang below it. `rows` are best first.
export function drawGenome(width, listing, rows) {
  const { chrom, start, end, difference } = listing.values;
  const onContig = groupRows(rows, (row) => chrom[row]);
  const load = ([name]) => onContig.get(name)?.length ?? 0;
  const fullest = listing.contigs.toSorted((a, b) => load(b) - load(a) || b[1] - a[1]);
  const shown = new Set(fullest.slice(0, MOST_CONTIGS));
  const contigs = listing.contigs.filter((it) => shown.has(it));
  const [half, names] = [
    clamp(160 / contigs.length, 12, 45),
    contigs.map(([it]) => shorten(it, 14)),
  ];
  const chart = new Chart({
    width,
    height: 2 * half * contigs.length,
    left: 16 + textWidth(...names),
    x: [0, extent(contigs.map(([, length]) => length))[1]],
    y: [contigs.length - 0.5, -0.5],
    legend: directions(listing),
  });
  const which = contigs.length < onContig.size ? `, on the ${MOST_CONTIGS} fullest contigs` : "";
  chart.axisX(`Position${which}`, { format: bases });
  const binOf = (row) => BIN_PIXELS * Math.floor(chart.x((start[row] + end[row]) / 2) / BIN_PIXELS);
  const bars = contigs.flatMap(([name, length], line) => {
    const y = chart.y(line);
    chart.rule(chart.left, y, chart.x(length), y);
    chart.text(chart.left - 6, y + 4, names[line], { "text-anchor": "end" });
    const sideAndBin = (row) => (difference[row] > 0 ? 1 : -1) * binOf(row);
    return [...groupRows(onContig.get(name) ?? [], sideAndBin)].map(([x, own]) => ({ x, y, own }));
  });
  const most = extent(bars.map(({ own }) => own.length))[1];
  for (const { x, y, own } of bars) {
    const [best] = own;
    const tall = Math.sign(x) * (half - 1) * Math.sqrt(own.length / Math.max(most, 2));
    // A block may be wider than its bin.
    const from = Math.min(Math.abs(x), chart.x(extent(own.map((row) => start[row]))[0]));
    const to = Math.max(Math.abs(x) + BIN_PIXELS, chart.x(extent(own.map((row) => end[row]))[1]));
    const tip = `${counted(own.length, "region")}; the best is ${listing.place(best)}`;
    chart.box(from, y, to, y - tall, {
      fill: x > 0 ? GAIN : LOSS,
      "data-row": best,
      ...hover(tip),
    });
  }
  return chart;
}

// Gains are stacked on losses.
function drawHistogram(width, listing, rows, { measure, x, bins, isLog = false }) {
  const [there, back] = isLog ? [Math.log, Math.exp] : [Number, Number];
  const [low, high] = x.map(there);
  const binOf = (row) => Math.floor((bins * (there(measure(row)) - low)) / (high - low));
  const binned = groupRows(rows, (row) => clamp(binOf(row), 0, bins - 1));
  const y = [0, extent([...binned.values()].map((own) => own.length))[1]];
  const chart = new Chart({
    width,
    height: 140,
    x,
    y,
    isLog,
    left: 60,
    legend: directions(listing),
  });
  chart.axisY("Regions", { format: whole, smallestStep: 1 });
  for (const [bin, own] of binned) {
    const [from, to] = [bin, bin + 1].map((it) => chart.x(back(low + ((high - low) * it) / bins)));
    const lost = own.filter((row) => !(listing.values.difference[row] > 0)).length;
    for (const [base, top, fill] of [
      [0, lost, LOSS],
      [lost, own.length, GAIN],
    ]) {
      const tip = hover(counted(top - base, "region"));
      chart.box(from, chart.y(base), to - 1, chart.y(top), { fill, ...tip });
    }
  }
  return chart;
}

export function drawLengths(width, listing, rows) {
  const measure = (row) => listing.length(row);
  const [low, high] = extent(rows.map(measure)).map((it) => Math.floor(Math.log10(it)));
  const ticks = range(high - low + 2).map((at) => 10 ** (low + at));
  const x = [ticks[0], ticks.at(-1)];
  const chart = drawHistogram(width, listing, rows, { measure, x, bins: 24, isLog: true });
  chart.axisX("Length", { format: bases, ticks });
  return chart;
}

export function drawDifferences(width, listing, rows) {
  const measure = (row) => listing.values.difference[row] ?? 0;
  const top = topFor(extent(rows.map((row) => Math.abs(measure(row))))[1]);
  const chart = drawHistogram(width, listing, rows, { measure, x: [-top, top], bins: 40 });
  chart.axisX("Difference in methylation");
  return chart;
}

// The best rows, from the greatest loss to the greatest gain, by samples in their groups.
export function drawHeatMap(width, listing, rows) {
  const { difference } = listing.values;
  const shown = rows.slice(0, HEAT_MAP_ROWS).sort((a, b) => difference[a] - difference[b]);
  const columns = listing.groups.flatMap(({ members }) => members);
  const isNamed = columns.length <= MOST_NAMED_SAMPLES;
  const names = columns.map((it) => (isNamed ? shorten(listing.samples[it].name, 14) : ""));
  const levels = shown.map((row) => listing.levels(row) ?? []);
  const top = listing.context === "CG" ? 1 : topFor(extent(levels.flat())[1]);
  const left = 16 + textWidth(...names);
  const chart = new Chart({
    width,
    height: Math.max(isNamed ? LINE * columns.length : 400, 95),
    left,
    right: Math.max(56, width - left - 40 * shown.length),
    bottom: 6,
    x: [0, shown.length],
    y: [columns.length, 0],
    legend: listing.groups,
  });
  columns.forEach((column, line) => {
    const sample = listing.samples[column];
    const [above, below] = [chart.y(line), chart.y(line + 1)];
    chart.box(left - 8, above, left - 2, below, { fill: sample.colour });
    chart.text(left - 12, (above + below) / 2 + 4, names[line], { "text-anchor": "end" });
    shown.forEach((row, at) => {
      const level = levels[at][column];
      const isKnown = Number.isFinite(level);
      const tip = `${sample.name}: ${isKnown ? percent(level) : "no reads"} in ${listing.place(row)}`;
      const look = { fill: isKnown ? levelColour(level / top) : FAINT, "data-row": row };
      chart.box(chart.x(at), above, chart.x(at + 1), below, { ...look, ...hover(tip) });
    });
  });
  chart.root.setAttribute("shape-rendering", "crispEdges");
  chart.colourBar("Level", 0, top);
  return chart;
}
