// The section of DMRs: the filters, the table, the chosen row's plots and the overview.

import { button, byId, html } from "./dom.js";
import { Figure } from "./figure.js";
import { readFilters } from "./filters.js";
import { Grid } from "./grid.js";
import { Listing } from "./listing.js";
import { counted, signed, whole } from "./numbers.js";
import { drawDifferences, drawGenome, drawHeatMap, drawLengths } from "./overview-plots.js";
import { drawLevels, drawRegion, MOST_SAMPLES_WITH_POINTS } from "./region-plots.js";
import { saveFile } from "./save.js";
import { contigKey } from "./typed.js";

const PRINTED_ROWS = { filtered: 1000, unfiltered: 50 };
const FORMATS = {
  text: String,
  whole,
  level: (value) => value.toFixed(2),
  score: (value) => (Math.abs(value) < 100 ? value.toFixed(1) : whole(value)).replace("-", "−"),
  q: (value) => (value && value < 0.001 ? value.toExponential(1) : value.toPrecision(2)),
  distance: (value) => signed(value, whole),
  difference: (value) => signed(value, (size) => size.toFixed(size < 0.1 ? 3 : 2)),
};

function differenceBar(value) {
  const look = { class: value > 0 ? "gain" : "loss", style: `width:${100 * Math.abs(value)}%` };
  return html("span", { class: "bar" }, html("i", look));
}

function tableColumns(listing) {
  const column = (title, meaning, format, key) => {
    const isText = format === "text";
    const cell = (row) => {
      const value = key(row);
      const content = value === null ? [] : [FORMATS[format](value)];
      if (format === "difference") content.push(differenceBar(value));
      return html("td", { class: isText && "text" }, ...content);
    };
    return { title, meaning, isText, key, cell };
  };
  const { chrom, start } = listing.values;
  const order = new Map(listing.contigs.map(([name], at) => [name, at]));
  const region = column("Region", "Counted from 1", "text", (row) => listing.place(row));
  const plot = column("Plot", "In this page", "text", (row) =>
    row < listing.plotted ? "yes" : "no",
  );
  return [
    column("Rank", "By the strength of the evidence", "whole", (row) => row + 1),
    { ...region, key: (row) => order.get(chrom[row]) * 2 ** 32 + start[row] },
    { ...column("Length", "In bases", "whole", (row) => listing.length(row)), falls: true },
    ...listing.columns.map(({ name, title, meaning, format }) =>
      column(title, meaning, format, (row) => listing.values[name][row]),
    ),
    ...(listing.plotted < listing.rows.length ? [plot] : []),
  ];
}

function plotCommand({ context, comparison }, place) {
  const quoted = (word) => (/^[\w.:-]*$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
  const words = [place, "--context", context, ...(comparison ? ["--comparison", comparison] : [])];
  return `brimstone plot region . ${words.map(quoted).join(" ")} -o region.png`;
}

export class DmrSection {
  constructor(study) {
    Object.assign(this, { study, form: byId("filters"), listings: [] });
    this.workspace = byId("dmr-workspace");
    const names = ["region", "levels", "genome", "lengths", "differences", "heat-map"];
    this.figures = Object.fromEntries(names.map((name) => [name, new Figure(name)]));
    this.grid = new Grid(byId("dmr-table"), {
      choose: (row) => this.#showRow(row),
      plot: this.figures.region.element,
      classOf: (row) => this.listing.isWeak(row) && "weak",
      printable: () => PRINTED_ROWS[this.isFiltered ? "filtered" : "unfiltered"],
    });
    this.form.addEventListener("submit", (event) => event.preventDefault());
    this.form.addEventListener("input", () => this.refresh());
    // After Back, the browser fills the form in again with no event of its own.
    addEventListener("pageshow", () => this.refresh());
    byId("clear-filters").addEventListener("click", () => {
      const chosen = this.form.elements.listing.value;
      this.form.reset();
      this.#fill("listing", chosen);
    });
    byId("save-tsv").addEventListener("click", () => this.#save("tsv", "asTsv"));
    byId("save-bed").addEventListener("click", () => this.#save("bed", "asBed"));
    byId("overview").addEventListener("click", ({ target }) => {
      if (target.dataset.row) this.grid.chooseRow(Number(target.dataset.row));
    });
    for (const link of document.querySelectorAll("a[data-listing]")) {
      link.addEventListener("click", () => this.#fill("listing", link.dataset.listing));
    }
  }

  #fill(field, value) {
    this.form.elements[field].value = value;
    this.refresh();
  }

  #save(suffix, write) {
    const text = this.listing[write](this.grid.rows);
    saveFile(`${this.listing.file}.${suffix}`, text, "text/tab-separated-values");
  }

  // The workspace is busy until the chosen row's plot is drawn, which may move the table.
  async refresh() {
    this.workspace.ariaBusy = true;
    const number = this.form.elements.listing.value;
    this.listings[number] ??= Listing.read(number, this.study);
    const listing = await this.listings[number];
    if (number !== this.form.elements.listing.value) return;
    if (listing !== this.listing) this.#open(listing);
    const { tests, unreadable } = readFilters(this.form, listing, this.contigKeys);
    const { q = () => true, ...others } = tests;
    const matching = Object.values(others).reduce((rows, test) => rows.filter(test), listing.rows);
    const rows = matching.filter(q);
    this.isFiltered = Object.keys(others).length > 0 || this.#isQTyped();
    this.#tell(rows.length, matching.length - rows.length, unreadable);
    this.grid.setRows(rows);
    const draws = { genome: drawGenome, lengths: drawLengths, differences: drawDifferences };
    for (const [name, draw] of Object.entries({ ...draws, "heat-map": drawHeatMap })) {
      this.figures[name].show(rows.length && ((width) => draw(width, listing, rows)));
    }
    byId("overview").hidden = !rows.length;
  }

  #isQTyped() {
    return this.form.elements.q.value !== this.form.elements.q.defaultValue;
  }

  #open(listing) {
    const { q, feature, direction } = this.form.elements;
    const isTyped = this.#isQTyped();
    q.defaultValue = listing.found ? (listing.cut ?? "") : "";
    if (!isTyped) q.value = q.defaultValue;
    [q.disabled, feature.disabled] = [!listing.values.qvalue, !listing.values.feature];
    for (const field of [q, feature]) field.closest("label").hidden = field.disabled;
    direction.options[1].text = `Higher ${listing.where}`;
    direction.options[2].text = `Lower ${listing.where}`;
    byId("region-points").hidden = listing.samples.length > MOST_SAMPLES_WITH_POINTS;
    byId("levels-joined").hidden = !listing.pairs.length;
    byId("listing-note").textContent = listing.note;
    this.listing = listing;
    this.contigKeys = new Set(listing.contigs.map(([name]) => contigKey(name)));
    this.grid.setColumns(tableColumns(listing));
  }

  #tell(shown, weaker, unreadable) {
    const words = [`${whole(shown)} of ${counted(this.listing.rows.length, "row")}. `];
    if (weaker) {
      const more = `Show ${whole(weaker)} more with a higher q`;
      words.push(button(more, () => this.#fill("q", "")));
    }
    for (const text of unreadable)
      words.push(html("b", {}, ` “${text}” is no number, and is ignored.`));
    byId("dmr-status").replaceChildren(...words);
    // Paper has no form.
    const said = [...this.form.elements]
      .filter(({ value, labels }) => value && !labels[0].hidden)
      .map(({ value, labels, selectedOptions }) => {
        return `${labels[0].firstChild.textContent.trim()} ${selectedOptions?.[0].text ?? value}`;
      });
    byId("filters-in-words").textContent = said.join("; ");
  }

  async #showRow(row) {
    const { listing, figures } = this;
    this.workspace.ariaBusy = true;
    const points = row === undefined ? null : await listing.points(row);
    if (listing !== this.listing || row !== this.grid.chosen) return;
    const isChosen = row !== undefined;
    const levels = isChosen && listing.levels(row);
    const place = isChosen ? listing.place(row).replaceAll(",", "") : "";
    const name = place.replace(/[^\w.-]+/g, "_");
    figures.region.show(isChosen && ((width) => drawRegion(width, listing, row, points)), name);
    figures.levels.show(
      levels && ((width) => drawLevels(width, listing, levels)),
      `${name}_levels`,
    );
    byId("no-rows").hidden = isChosen;
    byId("region-caption").hidden = !points;
    byId("region-pooled").hidden = !points?.sites.some((count) => count > 1);
    byId("region-command").hidden = Boolean(points);
    byId("region-command").querySelector("code").textContent = plotCommand(listing, place);
    this.workspace.ariaBusy = false;
  }
}
