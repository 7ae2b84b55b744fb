// The DMRs or the blocks of one comparison, as report/listings.py packed them.
// A row is its number in the table, best first.

import { readIntegers, readJson } from "./data.js";
import { range, whole } from "./numbers.js";
import { contigKey } from "./typed.js";

const FORMULA = /^([=@\t\r]|[+-].)/; // as in formats/tables.py

function cellOf(value) {
  if (typeof value !== "string") return String(value ?? "NA");
  const text = FORMULA.test(value) ? `'${value}` : value;
  return /["\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

export class Listing {
  static async read(number, study) {
    const id = `listing-${number}`;
    const parts = [readJson(id), readJson(`${id}-plots`), readIntegers(`${id}-levels`)];
    const [table, plots, levels] = await Promise.all(parts);
    return new Listing(id, study, { ...table, ...plots }, levels);
  }

  constructor(id, study, content, levels) {
    Object.assign(this, content, { id, packedLevels: levels });
    this.values = Object.fromEntries(content.table);
    this.rows = range(this.values.start.length);
    this.samples = content.samples.map((number, at) => {
      const { colour } = content.groups.find(({ members }) => members.includes(at));
      return { ...study.samples[number], colour };
    });
    this.keys = new Map([...new Set(this.values.chrom)].map((name) => [name, contigKey(name)]));
  }

  region(row) {
    const { chrom, start, end } = this.values;
    return { chrom: chrom[row], start: start[row], end: end[row] };
  }

  length(row) {
    return this.values.end[row] - this.values.start[row];
  }

  // As a genome browser writes it, counting from 1.
  place(row) {
    const { chrom, start, end } = this.region(row);
    return `${chrom}:${whole(start + 1)}-${whole(end)}`;
  }

  isWeak(row) {
    return this.cut !== null && !((this.values.qvalue[row] ?? 1) <= this.cut);
  }

  overlapping({ chrom, start, end }) {
    const all = this.values;
    return this.rows.filter(
      (row) => all.start[row] < end && all.end[row] > start && all.chrom[row] === chrom,
    );
  }

  // Each sample's level in a row's region; NaN where it has no reads. Null if the page lacks them.
  levels(row) {
    const count = this.samples.length;
    const packed = this.packedLevels.subarray(row * count, (row + 1) * count);
    return packed.length ? Array.from(packed, (it) => (it ? (it - 1) / 1000 : NaN)) : null;
  }

  // The counts around a row's region, as in report/points.py. Null if the page lacks them.
  async points(row) {
    if (row >= this.plotted) return null;
    const packed = await readIntegers(`${this.id}-points-${Math.floor(row / this.plotsAtOnce)}`);
    let at = 1;
    const take = (count) => {
      at += count;
      return packed.subarray(at - count, at);
    };
    const [flanks, sizes] = [take(packed[0]), take(packed[0])];
    const sum = (values) => values.reduce((total, value) => total + value, 0);
    const own = row % this.plotsAtOnce;
    const [first, all] = [sum(sizes.subarray(0, own)), sum(sizes)];
    const next = () => [...take(all).subarray(first, first + sizes[own])];
    const { chrom, start, end } = this.region(row);
    const window = { chrom, start: Math.max(start - flanks[own], 0), end: end + flanks[own] };
    let last = window.start;
    const position = next().map((step) => {
      last += step;
      return last;
    });
    const sites = next();
    const [coverage, methylated] = [this.samples.map(next), this.samples.map(next)];
    return { window, position, sites, coverage, methylated };
  }

  // With the columns of dmrs.tsv, and so with starts that count from 0.
  asTsv(rows) {
    const header = this.table.map(([name]) => cellOf(name));
    const lines = rows.map((row) => this.table.map(([, values]) => cellOf(values[row])));
    return [header, ...lines].map((cells) => `${cells.join("\t")}\n`).join("");
  }

  // In the genome's order, and named and scored as in dmrs.bed.
  asBed(rows) {
    const { chrom, start, end, difference, comparison, context } = this.values;
    const byPlace = (a, b) => (chrom[a] > chrom[b]) - (chrom[a] < chrom[b]) || start[a] - start[b];
    const line = (row) => {
      const name = [
        `${this.noun.toLowerCase()}${this.rowsBefore + row + 1}`,
        difference[row] > 0 ? "gain" : "loss",
        ...(comparison ? [comparison[row].replace(/[^\p{L}\p{N}_.+-]+/gu, "_"), context[row]] : []),
      ].join("_");
      const score = Math.min(Math.round(1000 * Math.abs(difference[row])), 1000);
      return `${[chrom[row], start[row], end[row], name, score, "."].join("\t")}\n`;
    };
    return rows.toSorted(byPlace).map(line).join("");
  }
}
