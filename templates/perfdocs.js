// Sorting, filtering and explained headings for perfdocs's tables, which also read well without this.
(() => {
  const label = (element) => element.textContent.trim();
  const isOurs = (table) =>
    table.tHead && [...table.tHead.rows[0].cells].some((cell) => ["Source", "Verdict"].includes(label(cell)));

  function meanings() {
    const found = new Map();
    for (const term of document.querySelectorAll("li > strong:first-child")) {
      const rest = label(term.parentElement).slice(label(term).length);
      if (rest.startsWith(": ")) found.set(label(term), rest.slice(2));
    }
    return found;
  }

  // Cells with no value go last in both directions.
  function compareCells(a, b, isNumeric, direction) {
    const [x, y] = [a, b].map((text) => (isNumeric ? parseFloat(text.replaceAll(",", "")) : text));
    const [xMissing, yMissing] = [x, y].map((value) => Number.isNaN(value) || value === "n/a" || value === "");
    if (xMissing || yMissing) return xMissing - yMissing;
    return direction * (isNumeric ? x - y : x.localeCompare(y, "en", { numeric: true }));
  }

  function makeSortable(table, heading, meaning) {
    const button = document.createElement("button");
    button.type = "button";
    const text = meaning ? Object.assign(document.createElement("abbr"), { title: meaning }) : button;
    // A long list of sizes may break after its commas.
    label(heading).split(/(?<=,)/).forEach((part, index) => {
      text.append(...(index ? [document.createElement("wbr"), part] : [part]));
    });
    if (label(heading).length < 8) text.style.whiteSpace = "nowrap";
    if (meaning) button.append(text);
    heading.replaceChildren(button);
    heading.addEventListener("click", () => {
      const direction = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
      const isNumeric = heading.style.textAlign === "right";
      const cellOf = (row) => label(row.cells[heading.cellIndex]);
      const rows = [...table.tBodies[0].rows];
      table.tBodies[0].append(...rows.sort((a, b) => compareCells(cellOf(a), cellOf(b), isNumeric, direction)));
    });
  }

  function filterBox(table) {
    const box = Object.assign(document.createElement("div"), { className: "perfdocs-filter" });
    const input = Object.assign(document.createElement("input"), { type: "search", placeholder: "Filter rows" });
    const count = document.createElement("span");
    input.setAttribute("aria-label", "Filter the rows of this table");
    count.setAttribute("role", "status");
    input.addEventListener("input", () => {
      const words = input.value.toLowerCase().split(/\s+/).filter(Boolean);
      const rows = [...table.tBodies[0].rows];
      for (const row of rows) {
        const text = [...row.cells].map(label).join(" ").toLowerCase();
        row.hidden = !words.every((word) => text.includes(word) || text.replaceAll(",", "").includes(word));
      }
      count.textContent = words.length ? `${rows.filter((row) => !row.hidden).length} of ${rows.length} rows` : "";
    });
    box.append(input, count);
    return box;
  }

  function enhance() {
    const explained = meanings();
    for (const table of [...document.querySelectorAll("table:not(.perfdocs-table)")].filter(isOurs)) {
      table.classList.add("perfdocs-table");
      for (const heading of table.tHead.rows[0].cells) makeSortable(table, heading, explained.get(label(heading)));
      const frame = Object.assign(document.createElement("div"), { className: "perfdocs-frame", tabIndex: 0 });
      const place = table.closest(".md-typeset__scrollwrap") || table;
      place.before(...(table.tBodies[0].rows.length > 1 ? [filterBox(table)] : []), frame);
      frame.append(table);
      if (place !== table) place.remove();
    }
  }

  enhance();
  // Material's instant navigation swaps the page without loading this script again.
  if (window.document$) window.document$.subscribe(enhance);
})();
