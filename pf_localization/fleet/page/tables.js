// Sorting and filtering the two tables, whose rows are already in the page.

const byId = (id) => document.getElementById(id);
const bagRows = [...byId("bags").tBodies[0].rows];
const bagTexts = bagRows.map((row) => row.textContent.toLowerCase());
let chosenBags = null; // those at the place that was clicked

function applyFilter() {
  const words = byId("filter").value.toLowerCase().split(/\s+/);
  const matching = bagRows.filter((_, i) => words.every((word) => bagTexts[i].includes(word)));
  const shown = new Set(matching.map((row) => Number(row.dataset.bag)).filter((bag) => chosenBags?.has(bag) ?? true));
  for (const row of document.querySelectorAll("tr[data-bag]")) row.hidden = !shown.has(Number(row.dataset.bag));
  byId("shown").textContent = shown.size < bagRows.length ? `${shown.size} of ${bagRows.length}` : "";
}

function chooseBags(bags, label) {
  chosenBags = bags && new Set(bags);
  byId("chosen").hidden = !bags;
  byId("chosen").textContent = `${label} ✕`;
  applyFilter();
}

// Cells with a data-value sort by it as numbers. Empty ones come last either way.
function sortBy(heading) {
  const table = heading.closest("table");
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  table.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const keyed = [...table.tBodies[0].rows].map((row) => {
    const cell = row.cells[heading.cellIndex];
    return { row, number: cell.dataset.value, key: cell.dataset.value ?? cell.textContent };
  });
  const collator = new Intl.Collator("en", { numeric: true });
  const order = (a, b) => (a.number ? a.number - b.number : collator.compare(a.key, b.key));
  keyed.sort((a, b) => !a.key - !b.key || sign * order(a, b));
  table.tBodies[0].replaceChildren(...keyed.map(({ row }) => row));
}

byId("filter").addEventListener("input", applyFilter);
byId("chosen").addEventListener("click", () => chooseBags(null, ""));
for (const button of document.querySelectorAll("th button")) {
  button.addEventListener("click", () => sortBy(button.parentElement));
}
