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

  // Qwen3_30B and "Qwen3 30B" both become qwen, 3, 30, b.
  const pieces = (text) => text.toLowerCase().replace(/(?<=\d),(?=\d{3})/g, "").match(/\d+(?:\.\d+)?|\p{L}+/gu) ?? [];

  // A word matches from the start of a piece, so B200 is not GB200. A number at its end must be whole.
  function holds(cell, word) {
    const wanted = word.join("");
    return cell.some((_, start) => {
      const rest = cell.slice(start);
      if (!/\d$/.test(wanted)) return rest.join("").startsWith(wanted);
      return rest.some((_, end) => rest.slice(0, end + 1).join("") === wanted);
    });
  }

  // A line of the list of models has one system's figure and names the others, so "H100 FP8" must not
  // be pieced together from both.
  const listsModels = (table) => [...table.tHead.rows[0].cells].some((cell) => label(cell) === "Fastest on");
  const isSearched = (table, at) => !listsModels(table) || /^(Model|Systems)$/.test(label(table.tHead.rows[0].cells[at]));

  function matcher(query, table, heading) {
    const counted = /(?<![\w.,])([\d,]+)\s*gpus?\b/gi;
    const counts = [...query.matchAll(counted)].map((found) => found[1].replaceAll(",", ""));
    const words = query.replace(counted, " ").split(/\s+/).map(pieces).filter((word) => word.length);
    const column = [...table.tHead.rows[0].cells].findIndex((cell) => /^#?[- ]?GPUs$/i.test(label(cell)));
    return (row) => {
      const searched = [...row.cells].filter((_, at) => isSearched(table, at));
      const texts = searched.map((cell) => label(cell.querySelector("sup") ? cell.firstChild : cell));
      const cells = [heading, ...texts].map(pieces);
      const gpus = column < 0 ? [...texts.join(" ").matchAll(counted)].map((found) => found[1]) : [texts[column]];
      return (
        counts.every((count) => gpus.some((own) => pieces(own)[0] === count)) &&
        words.every((word) => cells.some((cell) => holds(cell, word)))
      );
    };
  }

  function headingAbove(element) {
    while (element && !/^H[1-6]$/.test(element.tagName)) element = element.previousElementSibling;
    return element ? label(element) : "";
  }

  function filterBox(table, heading, number) {
    const box = Object.assign(document.createElement("div"), { className: "perfdocs-filter" });
    const placeholder = listsModels(table) ? "Filter by model or system" : "Filter rows";
    const input = Object.assign(document.createElement("input"), { type: "search", placeholder });
    const count = document.createElement("span");
    const key = `perfdocs filter ${location.pathname} ${number}`;
    input.setAttribute("aria-label", "Filter the rows of this table");
    input.autocomplete = "off";
    count.setAttribute("role", "status");
    const apply = () => {
      const [rows, matches] = [[...table.tBodies[0].rows], matcher(input.value, table, heading)];
      for (const row of rows) row.hidden = !matches(row);
      count.textContent = input.value.trim() ? `${rows.filter((row) => !row.hidden).length} of ${rows.length} rows` : "";
    };
    input.addEventListener("input", () => {
      apply();
      sessionStorage.setItem(key, input.value);
    });
    if (performance.getEntriesByType("navigation")[0]?.type === "back_forward") {
      input.value = sessionStorage.getItem(key) ?? "";
      apply();
    }
    box.append(input, count);
    return box;
  }

  // On a phone the name comes first and stays in view, and the speed comes next.
  function leadWithSpeed(table) {
    const labels = [...table.tHead.rows[0].cells].map(label);
    const find = (...patterns) => patterns.map((one) => labels.findIndex((text) => one.test(text))).find((at) => at >= 0);
    const name = find(/^Model$/, /^Set-up$/, /^Recipe$/, /^Benchmark$/, /^System$/) ?? 0;
    const speed = find(/^Tokens ?\/ ?s/i, /^Change$/, /Step time/i);
    for (const row of table.rows) row.prepend(...[name, speed].map((at) => row.cells[at]).filter(Boolean));
  }

  function scrollHint(frame) {
    const hint = Object.assign(document.createElement("div"), { className: "perfdocs-hint" });
    hint.textContent = "Scroll the table sideways for more columns \u2192";
    new ResizeObserver(() => (hint.hidden = frame.scrollWidth <= frame.clientWidth)).observe(frame);
    return hint;
  }

  function enhance() {
    const explained = meanings();
    for (const [number, table] of [...document.querySelectorAll("table:not(.perfdocs-table)")].filter(isOurs).entries()) {
      table.classList.add("perfdocs-table");
      if (matchMedia("(max-width: 45em)").matches) leadWithSpeed(table);
      for (const heading of table.tHead.rows[0].cells) makeSortable(table, heading, explained.get(label(heading)));
      const frame = Object.assign(document.createElement("div"), { className: "perfdocs-frame", tabIndex: 0 });
      const place = table.closest(".md-typeset__scrollwrap") || table;
      place.before(...(table.tBodies[0].rows.length > 1 ? [filterBox(table, headingAbove(place), number)] : []), scrollHint(frame), frame);
      frame.append(table);
      if (place !== table) place.remove();
    }
  }

  enhance();
  // Material's instant navigation swaps the page without loading this script again.
  if (window.document$) window.document$.subscribe(enhance);
})();
