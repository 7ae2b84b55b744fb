// Sorting, searching and row selection for the tables. Without it the page still reads.
"use strict";

const names = new Intl.Collator(undefined, { numeric: true });

function sortRows(table, header) {
  const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of header.parentElement.cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const isText = header.classList.contains("text");
  const keyed = [...table.tBodies[0].rows].map((row) => {
    const cell = row.cells[header.cellIndex];
    return { row, key: cell.dataset.key ?? cell.textContent.trim() };
  });
  keyed.sort((a, b) => {
    // Empty cells go last in either direction.
    if (!a.key || !b.key) return !a.key - !b.key;
    return sign * (isText ? names.compare(a.key, b.key) : a.key - b.key);
  });
  table.tBodies[0].append(...keyed.map(({ row }) => row));
}

// A position or a range, such as chr2:1,500 or chr2:1000-2000, matches the regions that it touches.
function matcher(query) {
  const place = query.replaceAll(",", "").match(/^(\S+):(\d+)(?:-(\d+))?$/);
  const bare = (chrom) => chrom.toLowerCase().replace(/^chr/, "");
  const words = query.split(/\s+/);
  return (row) => {
    const { chrom, start, end } = row.dataset;
    if (place && chrom) {
      return bare(chrom) === bare(place[1]) && +start < +(place[3] ?? place[2]) && +end >= +place[2];
    }
    const text = [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  };
}

function filterRows(table, search) {
  const matches = matcher(search.value.trim().toLowerCase());
  const rows = [...table.tBodies[0].rows];
  for (const row of rows) row.hidden = !matches(row);
  const shown = rows.filter((row) => !row.hidden).length;
  search.nextElementSibling.textContent = search.value ? `${shown} of ${rows.length} rows match` : "";
}

function choose(table, row) {
  table.querySelector("[aria-current]")?.removeAttribute("aria-current");
  row.setAttribute("aria-current", "true");
  const viewer = document.getElementById(table.dataset.viewer);
  for (const panel of viewer.children) panel.hidden = panel.id !== row.dataset.panel;
  const rank = viewer.querySelector(".rank");
  if (rank) rank.textContent = row.cells[0].textContent;
  return viewer;
}

function neighbour(row, side) {
  do row = row[side];
  while (row?.hidden);
  return row;
}

for (const table of document.querySelectorAll(".scroll table")) {
  table.tHead.addEventListener("click", ({ target }) => {
    if (target.closest("th")) sortRows(table, target.closest("th"));
  });
  const search = document.querySelector(`input[aria-controls="${table.id}"]`);
  search.addEventListener("input", () => filterRows(table, search));
}

for (const table of document.querySelectorAll("table[data-viewer]")) {
  table.tBodies[0].addEventListener("click", ({ target }) => {
    if (target.closest("tr")) choose(table, target.closest("tr")).scrollIntoView({ block: "nearest" });
  });
  table.tBodies[0].addEventListener("keydown", (event) => {
    const side = { ArrowDown: "nextElementSibling", ArrowUp: "previousElementSibling" }[event.key];
    const row = event.key === "Enter" ? event.target : side && neighbour(event.target, side);
    if (!row) return;
    event.preventDefault();
    choose(table, row);
    row.focus();
  });
}

document.getElementById("copy-methods").addEventListener("click", async ({ target }) => {
  const methods = document.getElementById("methods-text");
  getSelection().selectAllChildren(methods);
  try {
    await navigator.clipboard.writeText(methods.innerText);
    target.textContent = "Copied";
  } catch {
    target.textContent = "Selected: press Ctrl-C";
  }
});
