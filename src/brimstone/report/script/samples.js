// The section of samples. Its table is in the page as plain HTML, and gains sorting and choosing.

import { byId } from "./dom.js";
import { Figure } from "./figure.js";
import { Grid } from "./grid.js";
import { drawBias, drawComponents, drawCorrelations, drawCurve } from "./sample-plots.js";

function columnsOf(table) {
  return [...table.tHead.rows[0].cells].map(({ textContent, title, classList, cellIndex }) => {
    const isText = classList.contains("text");
    const key = ({ cells: { [cellIndex]: cell } }) => {
      if (!cell.textContent) return null;
      return isText ? cell.textContent : Number(cell.dataset.key);
    };
    const cell = (row) => row.cells[cellIndex].cloneNode(true);
    const falls = classList.contains("falls");
    return { title: textContent, meaning: title, isText, falls, key, cell };
  });
}

export function startSamples(study) {
  const frame = byId("sample-table");
  const table = frame.querySelector("table");
  const rows = [...table.tBodies[0].rows];
  const bias = new Figure("m-bias");
  const choose = (row) => {
    const sample = study.samples[row?.dataset.sample];
    for (const panel of document.querySelectorAll(".sample-panel")) {
      panel.hidden = panel.dataset.sample !== row?.dataset.sample;
    }
    bias.show(sample?.bias.length && ((width) => drawBias(width, sample)));
  };
  const grid = new Grid(frame, { choose, plot: bias.element });
  grid.setColumns(columnsOf(table));

  const search = byId("sample-search");
  const filter = () => {
    const words = search.value.toLowerCase().split(/\s+/);
    const textOf = (row) =>
      [...row.querySelectorAll(".text")].map((it) => it.textContent).join(" ");
    const matches = (row) => words.every((word) => textOf(row).toLowerCase().includes(word));
    grid.setRows(rows.filter(matches));
  };
  search.addEventListener("input", filter);
  addEventListener("pageshow", filter);
  filter();

  for (const curve of study.curves) {
    new Figure(`curve-${curve.key}`).show((width) => drawCurve(width, study, curve), curve.key);
  }
  new Figure("components").show(study.components && ((width) => drawComponents(width, study)));
  const correlations = study.correlations && ((width) => drawCorrelations(width, study));
  new Figure("correlations").show(correlations);
}
