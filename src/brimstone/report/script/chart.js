// An SVG with two scales. Its look is all in attributes, so a saved copy stands alone.

import { svg } from "./dom.js";
import { brief, range } from "./numbers.js";

export const INK = "#1f2328";
export const MUTED = "#656d76";
export const FAINT = "#e4e6ea";
export const HIGHLIGHT = "#fbefc4";
export const GAIN = "#d55e00";
export const LOSS = "#0072b2";
export const LETTER = 7; // the usual width of one, in pixels
const FONT = "Helvetica, Arial, sans-serif";
export const LINE = 16;
const CIVIDIS = [
  [0, 34, 78],
  [67, 78, 108],
  [125, 124, 120],
  [188, 174, 108],
  [254, 232, 56],
];

export function levelColour(share) {
  const at = share * (CIVIDIS.length - 1);
  const below = Math.min(Math.floor(at), CIVIDIS.length - 2);
  const [from, to] = CIVIDIS.slice(below);
  return `rgb(${from.map((part, n) => Math.round(part + (at - below) * (to[n] - part)))})`;
}

const ruler = document.createElement("canvas").getContext("2d");

// Of the widest, in pixels.
export function textWidth(...texts) {
  ruler.font = `12px ${FONT}`;
  return Math.max(...texts.map((text) => ruler.measureText(text).width));
}

// Both ends stay, since replicates often differ only in the last.
export function shorten(name, most = 22) {
  const letters = [...name];
  if (letters.length <= most) return name;
  const half = Math.floor(most / 2);
  return `${letters.slice(0, half).join("")}…${letters.slice(1 - half).join("")}`;
}

// A round top for an axis of shares. Levels outside CpGs are often a few percent.
export function topFor(highest) {
  return [0.05, 0.1, 0.2, 0.4].find((top) => top >= highest) ?? 1;
}

export function roundTicks([from, to], most, smallestStep = 0) {
  const [low, high] = [Math.min(from, to), Math.max(from, to)];
  const least = Math.max((high - low) / Math.max(most, 1), smallestStep);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * [1, 2, 5, 10].find((times) => power * times >= least * 0.999);
  const first = Math.ceil(low / step - 1e-9);
  return range(Math.floor(high / step + 1e-9) - first + 1).map((at) => (first + at) * step);
}

function logTicks([low, high]) {
  const steps = high / low > 3000 ? [1] : [1, 3];
  const ticks = range(10).flatMap((power) => steps.map((step) => step * 10 ** power));
  return ticks.filter((tick) => tick >= low && tick <= high);
}

function scale(domain, from, to, transform = (value) => value) {
  const [low, high] = domain.map(transform);
  const pixels = (to - from) / (high - low || 1);
  return (value) => Math.round(100 * (from + (transform(value) - low) * pixels)) / 100;
}

// Marks that carry this show the text on hover, and light up with the sample's other marks.
export function hover(text, sample) {
  return { "data-tip": text, "data-sample": sample?.number };
}

export class Chart {
  // `x` and `y` are the ranges on show. The title and the legend, whose items have a label and a
  // colour, stand above the plot. `height` is that of the plot, and the margins add to it.
  constructor({ width, height, x, y, title, legend = [], isLog = false, ...margins }) {
    const { left = 52, right = 14, bottom = 40 } = margins;
    this.root = svg("svg", { "font-family": FONT, "font-size": 12 });
    this.add("rect", { width: "100%", height: "100%", fill: "white" });
    Object.assign(this, { width, left, right: width - right, isLog, domains: { x, y } });
    this.top = this.#heading(title, legend, width) + 10;
    this.bottom = this.top + height;
    this.root.setAttribute("viewBox", `0 0 ${width} ${this.bottom + bottom}`);
    this.x = scale(x, this.left, this.right, isLog ? Math.log : undefined);
    this.y = scale(y, this.bottom, this.top);
  }

  #heading(title, legend, width) {
    if (!title && !legend.length) return 0;
    let [x, y] = [2, 13];
    if (title) {
      this.text(x, y, shorten(title, Math.floor(width / LETTER)), { "font-weight": "bold" });
      x += 1.12 * textWidth(title) + 16;
    }
    for (const { label, colour } of legend) {
      const name = shorten(label, 32);
      const room = 26 + textWidth(name);
      if (x + room > width + 12) [x, y] = [2, y + LINE];
      this.add("rect", { x, y: y - 9, width: 10, height: 10, rx: 2, fill: colour });
      this.text(x + 14, y, name);
      x += room;
    }
    return y + 3;
  }

  add(tag, attributes, ...children) {
    return this.root.appendChild(svg(tag, attributes, ...children));
  }

  // These three take pixels.
  text(x, y, text, attributes = {}) {
    return this.add("text", { x, y, fill: INK, ...attributes }, text);
  }

  rule(x1, y1, x2, y2, attributes = {}) {
    return this.add("line", { x1, y1, x2, y2, stroke: MUTED, ...attributes });
  }

  box(x1, y1, x2, y2, attributes) {
    const [width, height] = [Math.max(Math.abs(x2 - x1), 1), Math.abs(y2 - y1)];
    const [x, y] = [Math.min(x1, x2), Math.min(y1, y2)];
    return this.add("rect", { x, y, width, height, ...attributes });
  }

  // A line through values, broken where one is unknown. It is easy to point at, however thin.
  line(xs, ys, attributes, hovered) {
    const steps = ys.map((value, at) => {
      if (!Number.isFinite(value)) return "";
      return `${Number.isFinite(ys[at - 1]) ? "L" : "M"}${this.x(xs[at])} ${this.y(value)}`;
    });
    const path = { d: steps.join(""), fill: "none", "stroke-linejoin": "round" };
    const reach = svg("path", { ...path, "stroke-width": 8, "pointer-events": "stroke" });
    this.add("g", hovered, svg("path", { ...path, class: "line", ...attributes }), reach);
  }

  dot(x, y, attributes) {
    return this.add("circle", { cx: this.x(x), cy: this.y(y), r: 4.5, ...attributes });
  }

  axisX(label, { format = brief, ticks, y = this.bottom, spacing = 70 } = {}) {
    const most = (this.right - this.left) / spacing;
    const middle = { "text-anchor": "middle" };
    this.rule(this.left, y, this.right, y);
    for (const tick of ticks ?? (this.isLog ? logTicks : roundTicks)(this.domains.x, most)) {
      const [x, text] = [this.x(tick), format(tick)];
      this.rule(x, y, x, y + 4);
      const overhang = Math.max(x + textWidth(text) / 2 - this.width, 0);
      if (overhang < LINE) this.text(x - overhang, y + LINE, text, middle);
    }
    this.text((this.left + this.right) / 2, y + 2 * LINE + 2, label, middle);
  }

  axisY(label, { format = brief, smallestStep } = {}) {
    for (const tick of roundTicks(this.domains.y, 5, smallestStep)) {
      const y = this.y(tick);
      this.rule(this.left, y, this.right, y, { stroke: FAINT });
      this.text(this.left - 5, y + 4, format(tick), { "text-anchor": "end" });
    }
    const transform = `translate(11 ${(this.top + this.bottom) / 2}) rotate(-90)`;
    this.text(0, 0, label, { transform, "text-anchor": "middle" });
  }

  // The key to `levelColour`, in the right margin.
  colourBar(label, low, high) {
    const [x, steps, step] = [this.right + 12, 25, 3];
    for (const at of range(steps)) {
      const fill = levelColour(1 - at / (steps - 1));
      this.box(x, this.top + at * step, x + 9, this.top + (at + 1) * step + 0.5, { fill });
    }
    this.text(x + 13, this.top + 9, high.toFixed(2));
    this.text(x + 13, this.top + steps * step, low.toFixed(2));
    this.text(x, this.top + steps * step + LINE, label);
  }
}
