// A table that sorts, and whose rows can be chosen. It is one Tab stop: the up and down keys
// choose a row, the left and right keys a heading, and Enter sorts by it.
// Of a long table only the rows near the window exist as elements.

import { html } from "./dom.js";
import { clamp, whole } from "./numbers.js";

const ROW_HEIGHT = 30; // as in report.css
const ROWS_AT_ONCE = 120;
const PAGE_ROWS = 10;
const byName = new Intl.Collator("en", { numeric: true }).compare;

// Rows with no value go last in either direction, and ties keep their order.
function sortedRows(rows, column, sign) {
  const keyed = rows.map((row) => ({ row, key: column.key(row) }));
  const known = keyed.filter(({ key }) => key != null);
  const compare = typeof known[0]?.key === "string" ? byName : (one, other) => one - other;
  known.sort((one, other) => sign * compare(one.key, other.key));
  return [...known, ...keyed.filter(({ key }) => key == null)].map(({ row }) => row);
}

export class Grid {
  // `frame` scrolls, and holds the table. `choose` gets the chosen row, or undefined if there is
  // none. `plot` is kept in view meanwhile. `printable` says how many rows to print.
  constructor(frame, { choose, plot, printable = () => Infinity, classOf = () => null }) {
    Object.assign(this, { frame, choose, plot, classOf, rows: [] });
    [this.head, this.body, this.caption] = [html("tr"), html("tbody"), html("caption")];
    this.table = html("table", { role: "none" }, this.caption, html("thead", {}, this.head));
    this.table.append(this.body);
    frame.replaceChildren(this.table);
    Object.assign(frame, { role: "grid", tabIndex: 0 });
    frame.addEventListener("scroll", () => this.#follow());
    frame.addEventListener("keydown", (event) => this.#press(event));
    frame.addEventListener("click", ({ target }) => {
      const [heading, line] = [target.closest("thead th"), target.closest("[data-at]")];
      if (heading) this.#sort(heading.cellIndex);
      else if (line) this.#step(Number(line.dataset.at));
    });
    addEventListener("beforeprint", () => this.#print(printable()));
    addEventListener("afterprint", () => this.#print(null));
  }

  // A column has a title, a meaning, `key(row)` to sort by, and `cell(row)`, which makes a <td>.
  // `isText` ones are set to the left, and `falls` ones first sort downwards.
  setColumns(columns) {
    Object.assign(this, { columns, order: null, chosen: undefined });
    const heading = ({ title, meaning, isText }) =>
      html("th", { role: "columnheader", title: meaning, class: isText && "text" }, title);
    this.head.role = "row";
    this.head.replaceChildren(...columns.map(heading));
    this.#point(0);
  }

  // The chosen row stays so if it is among the new ones.
  setRows(rows) {
    this.unsorted = rows;
    this.rows = this.order ? sortedRows(rows, this.columns[this.order.at], this.order.sign) : rows;
    this.frame.ariaRowCount = rows.length + 1;
    this.#select(Math.max(this.rows.indexOf(this.chosen), 0));
  }

  chooseRow(row) {
    this.#step(this.rows.indexOf(row));
  }

  #sort(at) {
    const first = this.columns[at].falls ? -1 : 1;
    this.order = { at, sign: this.order?.at === at ? -this.order.sign : first };
    for (const heading of this.head.cells) heading.ariaSort = null;
    this.head.cells[at].ariaSort = this.order.sign > 0 ? "ascending" : "descending";
    this.#point(at);
    this.chosen = undefined;
    this.setRows(this.unsorted);
  }

  #point(at) {
    this.pointed = clamp(at, 0, this.columns.length - 1);
    for (const it of this.head.cells) it.classList.toggle("pointed", it.cellIndex === this.pointed);
  }

  #press(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const rows = { ArrowDown: 1, ArrowUp: -1, PageDown: PAGE_ROWS, PageUp: -PAGE_ROWS };
    const down = { ...rows, End: Infinity, Home: -Infinity }[event.key];
    const across = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
    if (down) this.#step(this.at + down);
    else if (across) {
      this.#point(this.pointed + across);
      const { offsetLeft, offsetWidth } = this.head.cells[this.pointed];
      this.frame.scrollLeft = offsetLeft + (offsetWidth - this.frame.clientWidth) / 2;
    } else if (event.key === "Enter" || event.key === " ") this.#sort(this.pointed);
    else return;
    event.preventDefault();
  }

  async #step(at) {
    await this.#select(clamp(at, 0, Math.max(this.rows.length - 1, 0)));
    for (const it of [this.frame, this.plot]) it.scrollIntoView({ block: "nearest" });
  }

  #select(at) {
    Object.assign(this, { at, chosen: this.rows[at] });
    const { frame } = this;
    this.#draw(this.#firstAround(at));
    const lowest = (at + 1) * ROW_HEIGHT + this.head.offsetHeight - frame.clientHeight;
    frame.scrollTop = clamp(frame.scrollTop, lowest, at * ROW_HEIGHT);
    frame.setAttribute("aria-activedescendant", this.rows.length ? `${frame.id}-${at}` : "");
    return this.choose(this.chosen);
  }

  #firstAround(at) {
    return clamp(at - ROWS_AT_ONCE / 2, 0, Math.max(this.rows.length - ROWS_AT_ONCE, 0));
  }

  #follow() {
    const first = this.#firstAround(Math.round(this.frame.scrollTop / ROW_HEIGHT));
    if (!this.isPrinting && Math.abs(first - this.first) > ROWS_AT_ONCE / 8) this.#draw(first);
  }

  #draw(first) {
    const lines = this.#lines(first, ROWS_AT_ONCE);
    const gap = (rows) => html("tr", { class: "gap", style: `height:${rows * ROW_HEIGHT}px` });
    this.first = first;
    this.body.replaceChildren(gap(first), ...lines, gap(this.rows.length - first - lines.length));
  }

  #lines(first, count) {
    return this.rows.slice(first, first + count).map((row, offset) => {
      const at = first + offset;
      const cells = this.columns.map((column) => column.cell(row));
      for (const cell of cells) cell.role = "gridcell";
      const line = html("tr", { id: `${this.frame.id}-${at}`, class: this.classOf(row) }, ...cells);
      line.dataset.at = at;
      return Object.assign(line, {
        role: "row",
        ariaRowIndex: at + 2,
        ariaSelected: at === this.at,
      });
    });
  }

  #print(most) {
    this.isPrinting = most !== null;
    const isCut = this.isPrinting && most < this.rows.length;
    this.caption.textContent = isCut
      ? `The first ${whole(most)} of ${whole(this.rows.length)} rows. Filter or save for the rest.`
      : "";
    if (this.isPrinting) this.body.replaceChildren(...this.#lines(0, most));
    else this.#select(this.at);
  }
}
