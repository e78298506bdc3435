"use strict";

// A cell's figure, or NaN where it has none.
const figureOf = (cell) => parseFloat(cell.dataset.v ?? cell.textContent.replace(/^[≥≤<]/, ""));
const collator = new Intl.Collator(undefined, { numeric: true });

function sortBy(header) {
  const table = header.closest("table");
  const numeric = !header.classList.contains("t");
  const was = header.getAttribute("aria-sort");
  const descending = was ? was === "ascending" : numeric && header.textContent !== "#";
  for (const other of header.parentNode.cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", descending ? "descending" : "ascending");
  const sign = descending ? -1 : 1;
  const keyed = [...table.tBodies[0].rows].map((row) => {
    const cell = row.cells[header.cellIndex];
    return [numeric ? figureOf(cell) : cell.textContent, row];
  });
  // What was not measured goes last in either direction.
  keyed.sort(([a], [b]) => (numeric ? isNaN(a) - isNaN(b) || sign * (a - b) || 0 : sign * collator.compare(a, b)));
  table.tBodies[0].replaceChildren();
  table.tBodies[0].append(...keyed.map(([, row]) => row));
}

function addFilter(box) {
  const input = Object.assign(document.createElement("input"), { type: "search", placeholder: "Filter rows" });
  input.setAttribute("aria-label", `Filter: ${box.getAttribute("aria-label")}`);
  input.addEventListener("input", () => {
    const words = input.value.toLowerCase().split(/\s+/);
    for (const row of box.querySelector("tbody").rows) {
      const text = [...row.querySelectorAll(".t")].map((cell) => cell.textContent).join(" ").toLowerCase();
      row.hidden = !words.every((word) => text.includes(word));
    }
  });
  box.before(input);
}

function enhance(root) {
  for (const box of root.querySelectorAll(".scroll")) {
    const table = box.firstElementChild;
    if (box.classList.contains("long")) addFilter(box);
    else if (table.tBodies[0].rows.length < 2) continue;
    for (const header of table.tHead.lastElementChild.cells) {
      const button = document.createElement("button");
      button.append(...header.childNodes);
      button.addEventListener("click", () => sortBy(header));
      header.append(button);
    }
  }
}

// A large page keeps closed panels in <noscript>, whose text is this page's own, escaped, markup.
function build(details) {
  const deferred = details.querySelector(":scope > noscript");
  if (!deferred) return;
  deferred.outerHTML = deferred.textContent;
  enhance(details);
}

enhance(document);
document.addEventListener("toggle", (event) => build(event.target), true);
