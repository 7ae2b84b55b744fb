// The chosen region: each sample's counts along it, and each sample's level in it.

import {
  Chart,
  FAINT,
  HIGHLIGHT,
  hover,
  INK,
  LETTER,
  LINE,
  MUTED,
  roundTicks,
  shorten,
  textWidth,
  topFor,
} from "./chart.js";
import { clamp, counted, extent, mean, percent, range, whole } from "./numbers.js";

export const MOST_SAMPLES_WITH_POINTS = 12;
const CURVE_POINTS = 150;
const BORROWED_READS = 12;
const GENE_ROWS = 2;
const GENE_HEIGHT = 23;

// The plot shares the screen with the table.
function plotHeight() {
  return clamp(Math.round(innerHeight / 4.6), 110, 220);
}

// Each sample's running mean, weighted by depth, as in plots/region.py.
function runningMeans({ window, position, coverage, methylated }) {
  const span = window.end - window.start;
  const gaps = position.slice(1).map((it, at) => it - position[at]);
  const usualGap = gaps.toSorted((one, other) => one - other)[gaps.length >> 1] ?? 0;
  const width = clamp(1.5 * usualGap, span / 75, span / 33);
  const [first, last] = [position[0], position.at(-1)];
  const xs = range(CURVE_POINTS).map((at) => first + ((last - first) * at) / (CURVE_POINTS - 1));
  const weights = (weigh) => xs.map((x) => position.map((it) => weigh(Math.abs(it - x))));
  const kernel = (scale) => weights((distance) => (1 + (distance / scale) ** 2 / 3) ** -3);
  const [near, far] = [kernel(width), kernel(5 * width)];
  const within = weights((distance) => Number(distance <= Math.max(span / 12, 150)));
  const weighed = (by, counts) => by.reduce((sum, weight, at) => sum + weight * counts[at], 0);
  const curves = coverage.map((reads, sample) =>
    xs.map((_, at) => {
      if (!weighed(within[at], reads)) return NaN;
      // Where reads are few, the level of a wider window takes over.
      const wider = weighed(far[at], methylated[sample]) / weighed(far[at], reads);
      const hits = weighed(near[at], methylated[sample]) + BORROWED_READS * wider;
      return hits / (weighed(near[at], reads) + BORROWED_READS);
    }),
  );
  return { xs: xs.map((x) => x + 1), curves };
}

function drawPoints(chart, listing, { position, sites, coverage, methylated }, top) {
  const depths = coverage.flat().filter(Boolean);
  const usual = depths.sort((one, other) => one - other)[Math.floor(0.75 * depths.length)];
  listing.samples.forEach((sample, column) => {
    coverage[column].forEach((reads, at) => {
      const hits = methylated[column][at];
      if (!reads || hits / reads > top) return;
      const where = sites[at] > 1 ? `${sites[at]} sites near` : "position";
      const tip = `${sample.name}: ${hits} of ${reads} at ${where} ${whole(position[at] + 1)}`;
      const r = clamp(2.8 * Math.sqrt(reads / usual), 1, 5).toFixed(1);
      const look = { r, fill: sample.colour, opacity: 0.3, ...hover(tip, sample) };
      chart.dot(position[at] + 1, hits / reads, look);
    });
  });
}

function drawCurves(chart, listing, { xs, curves }, isCrowded) {
  const look = isCrowded ? { "stroke-width": 0.7, opacity: 0.35 } : { "stroke-width": 1.8 };
  listing.samples.forEach((sample, column) => {
    chart.line(xs, curves[column], { stroke: sample.colour, ...look }, hover(sample.name, sample));
  });
  for (const { label, colour, members } of isCrowded ? listing.groups : []) {
    const means = xs.map((_, at) => mean(members.map((column) => curves[column][at])));
    chart.line(xs, means, { stroke: colour, "stroke-width": 3 }, hover(`Mean of ${label}`));
  }
}

// Each gene goes in the first row that has room for its name.
function drawGenes(chart, genes, window, top) {
  const x = (position) => clamp(chart.x(position + 0.5), chart.left, chart.right);
  const taken = Array(GENE_ROWS).fill(-Infinity);
  for (const { chrom, start, end, strand, gene, exon_starts, exon_ends } of genes) {
    if (chrom !== window.chrom || start >= window.end || end <= window.start) continue;
    const name = { "+": `${gene} →`, "-": `← ${gene}` }[strand] ?? gene;
    const half = textWidth(name) / 2;
    const middle = clamp((x(start) + x(end)) / 2, half, chart.right - half);
    const row = taken.findIndex((edge) => edge <= Math.min(x(start), middle - half));
    if (row < 0) continue;
    taken[row] = Math.max(x(end), middle + half) + 4;
    const y = top + GENE_HEIGHT * row;
    chart.rule(x(start), y, x(end), y);
    exon_starts.forEach((first, at) => {
      if (first >= window.end || exon_ends[at] <= window.start) return;
      chart.box(x(first), y - 4, x(exon_ends[at]), y + 4, { fill: MUTED });
    });
    const look = { "text-anchor": "middle", "font-style": "italic", "font-size": 11 };
    chart.text(middle, y + 14, name, look);
  }
}

// `points` is null for a row whose counts the page has no room for.
export function drawRegion(width, listing, row, points) {
  const window = points?.window ?? listing.region(row);
  const means = points?.position.length ? runningMeans(points) : null;
  const top = means && listing.context !== "CG" ? topFor(2 * extent(means.curves.flat())[1]) : 1;
  const tracks = 16 + (listing.genes ? GENE_ROWS * GENE_HEIGHT : 0);
  const chart = new Chart({
    width,
    height: plotHeight(),
    bottom: tracks + 38,
    x: [window.start + 0.5, window.end + 0.5],
    y: [-0.04 * top, 1.04 * top],
    title: listing.place(row),
    legend: listing.groups,
  });
  for (const other of means ? listing.overlapping(window) : []) {
    if (other !== row && listing.isWeak(other)) continue;
    const { start, end } = listing.region(other);
    const [from, to] = [start, end].map((it) => clamp(chart.x(it + 0.5), chart.left, chart.right));
    const fill = listing.isWeak(other) ? FAINT : HIGHLIGHT;
    const tip = hover(`Rank ${whole(other + 1)}: ${listing.place(other)}`);
    chart.box(from, chart.top, to, chart.bottom, {
      fill,
      opacity: other === row ? 1 : 0.4,
      ...tip,
    });
  }
  chart.axisY("Methylation");
  const ticks = roundTicks(chart.domains.x, (chart.right - chart.left) / 95, 1);
  chart.axisX(`Position on ${window.chrom}`, { format: whole, ticks, y: chart.bottom + tracks });
  if (listing.genes) drawGenes(chart, listing.genes, window, chart.bottom + 21);
  if (!means) {
    const [x, y] = [(chart.left + chart.right) / 2, (chart.top + chart.bottom) / 2];
    chart.text(x, y, points ? "No reads here" : "No plot in this page", {
      "text-anchor": "middle",
    });
    return chart;
  }
  const isCrowded = listing.samples.length > MOST_SAMPLES_WITH_POINTS;
  if (!isCrowded) drawPoints(chart, listing, points, top);
  drawCurves(chart, listing, means, isCrowded);
  if (points.sites.some((count) => count > 1)) return chart; // Pooled points are no sites to mark.
  const rug = points.position.map((it) => `M${chart.x(it + 1)} ${chart.bottom + 3}v8`);
  chart.add("path", { d: rug.join(""), stroke: INK, "stroke-width": 0.6 });
  return chart;
}

// Samples stand by their groups, or along the variable of a trend. Pairs are joined.
export function drawLevels(width, listing, levels) {
  const { groups, samples, trend } = listing;
  const xs = trend?.values ?? [];
  for (const [place, { members }] of trend ? [] : groups.entries()) {
    const step = Math.min(0.12, 0.6 / members.length);
    for (const [at, column] of members.entries()) {
      xs[column] = place + step * (at - (members.length - 1) / 2);
    }
  }
  const [low, high] = extent(xs);
  const x = trend
    ? [low - (high - low) / 12, high + (high - low) / 12]
    : [-0.5, groups.length - 0.5];
  const top = listing.context === "CG" ? 1 : topFor(extent(levels)[1]);
  const y = [-0.04 * top, 1.04 * top];
  const chart = new Chart({ width, height: plotHeight(), x, y, title: "Level in the region" });
  chart.axisY("Methylation");
  if (trend) chart.axisX(trend.name, { spacing: 45 });
  for (const [place, { label, colour, members }] of trend ? [] : groups.entries()) {
    const letters = Math.floor((chart.right - chart.left) / groups.length / LETTER) - 1;
    const look = { "text-anchor": "middle", ...hover(label) };
    chart.text(chart.x(place), chart.bottom + LINE, shorten(label, Math.max(letters, 4)), look);
    const level = mean(members.map((column) => levels[column]));
    const tip = hover(
      `Mean of ${counted(members.length, "sample")} of ${label}: ${percent(level)}`,
    );
    const across = [place - 0.36, place + 0.36];
    chart.line(across, [level, level], { stroke: colour, "stroke-width": 2, opacity: 0.6 }, tip);
  }
  for (const [name, members] of listing.pairs) {
    const joined = members.filter((it) => !Number.isNaN(levels[it])).sort((a, b) => xs[a] - xs[b]);
    const [across, up] = [xs, levels].map((values) => joined.map((column) => values[column]));
    chart.line(across, up, { stroke: MUTED, opacity: 0.6 }, { class: "pair", ...hover(name) });
  }
  samples.forEach((sample, column) => {
    if (Number.isNaN(levels[column])) return;
    const look = { fill: sample.colour, stroke: "white", r: samples.length > 30 ? 3 : 4.5 };
    const tip = hover(`${sample.name}: ${percent(levels[column])}`, sample);
    chart.dot(xs[column], levels[column], { ...look, ...tip });
  });
  return chart;
}
