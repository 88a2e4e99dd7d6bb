// The explorer. Without it, its page lists the models.
(() => {
  const FACETS = { model: "Model", system: "System", precision: "Precision", task: "Task", release: "Release" };
  const LIKENESS = {
    task: "task",
    gpus: "GPU count",
    global_batch_size: "batch size",
    seq_length: "sequence length",
    release: "release",
  };
  const SIZES = { k: 1e3, m: 1e6, b: 1e9, t: 1e12 };
  const AMOUNTS = { tokens: "a number of tokens, such as 15T", gpus: "a number of GPUs, such as 1024" };
  const MOST_ROWS = 200;

  function make(tag, properties = {}, ...children) {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children);
    return element;
  }

  function figure(value) {
    if (value === null) return "n/a";
    return value.toLocaleString("en", value >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 });
  }

  // Such as 15T, 15 trillion, 2e12 or 1,024.
  function amount(text) {
    const found = /^(\d+\.?\d*(?:e\d+)?) ?([kmbt]?|million|billion|trillion)$/i.exec((text ?? "").trim().replace(/,(?=\d{3})/g, ""));
    return (found && found[1] * (SIZES[found[2].charAt(0).toLowerCase()] ?? 1)) || null;
  }

  const unread = (choice) => Object.keys(AMOUNTS).filter((key) => choice.get(key)?.trim() && !amount(choice.get(key)));
  // A GPU count that cannot be read must not pass for the row's own.
  const hasEstimate = (choice) => amount(choice.get("tokens")) && !unread(choice).length;

  function linkTo(text, target, base) {
    if (/^https?:/i.test(target)) return make("a", { href: target }, text);
    if (!/^[^:]+\.md$/.test(target)) return text;
    const page = target.replace(/\.md$/, location.pathname.endsWith(".html") ? ".html" : "/");
    return make("a", { href: new URL(page, base) }, text);
  }

  function chosenRows(rows, choice) {
    const wanted = Object.keys(FACETS).map((key) => [key, choice.getAll(key)]);
    return rows
      .filter((row) => row.newest || choice.has("release"))
      .filter((row) => wanted.every(([key, values]) => !values.length || values.includes(row[key])))
      .sort((a, b) => a.model.localeCompare(b.model, "en", { numeric: true }) || b.tokens_per_s_per_gpu - a.tokens_per_s_per_gpu);
  }

  function table(rows, choice, base) {
    const [tokens, gpus] = [amount(choice.get("tokens")), amount(choice.get("gpus"))];
    const fastest = rows.reduce((most, row) => Math.max(most, row.tokens_per_s_per_gpu), 0);
    const bar = (rate) => make("span", { className: "perfdocs-bar", style: `width: ${(100 * rate) / fastest || 0}%` });
    const days = (row) => {
      const rate = row.is_rl ? null : row.tokens_per_s_per_gpu * (gpus ?? row.gpus);
      if (!rate) return "n/a";
      const count = tokens / rate / 86400;
      return count < 0.01 ? "< 0.01" : `\u2248 ${figure(count)}`;
    };
    const notes = [...new Set(rows.flatMap((row) => row.notes))];
    const marks = (row) => make("sup", {}, ` ${row.notes.map((note) => notes.indexOf(note) + 1)}`);
    const columns = [
      ["Benchmark", "left", (row) => [linkTo(row.model, row.model_page, base), make("br"), row.setup]],
      ["Tokens / sec / GPU", "right", (row) => [figure(row.tokens_per_s_per_gpu), bar(row.tokens_per_s_per_gpu)]],
      ...(hasEstimate(choice) ? [["Days to train (estimate)", "right", (row) => [days(row)]]] : []),
      ["Task", "left", (row) => [row.task]],
      ["#-GPUs", "right", (row) => [figure(row.gpus)]],
      ["GBS", "right", (row) => [figure(row.global_batch_size)]],
      ["Sequence Length", "right", (row) => [figure(row.seq_length)]],
      ["Training [TP,CP,EP,PP,VPP]", "left", (row) => [row.layout ?? "n/a"]],
      ["Release", "left", (row) => [linkTo(row.release, row.page, base)]],
      ["Source", "left", (row) => [linkTo(row.kind, row.source, base), marks(row)]],
    ];
    const line = (tag, content) =>
      make("tr", {}, ...columns.map((column) => make(tag, { style: `text-align: ${column[1]}` }, ...content(column))));
    const head = make("thead", {}, line("th", ([heading]) => [heading]));
    const body = make("tbody", {}, ...rows.map((row) => line("td", ([, , cell]) => cell(row))));
    const frame = make("div", { className: "perfdocs-frame", tabIndex: 0 }, make("table", { className: "perfdocs-table" }, head, body));
    return [frame, make("ol", {}, ...notes.map((note) => make("li", {}, note)))];
  }

  function remarks(rows, choice) {
    const differing = Object.keys(LIKENESS).filter((key) => new Set(rows.map((row) => row[key])).size > 1);
    return [
      rows.length ? `${rows.length} ${rows.length > 1 ? "rows" : "row"}.` : "No row has all of these. Untick something.",
      rows.length > MOST_ROWS && `The first ${MOST_ROWS} are shown.`,
      differing.length && `They are not like for like: they differ in ${differing.map((key) => LIKENESS[key]).join(", ")}.`,
      ...unread(choice).map((key) => `In place of "${choice.get(key)}", write ${AMOUNTS[key]}.`),
      rows.length && hasEstimate(choice) &&
        "Days are an estimate at each row's own speed. Another GPU count changes that speed, and restarts add time.",
    ].filter(Boolean).join(" ");
  }

  function picker(key, rows, choice) {
    const values = [...new Set([...rows.map((row) => row[key]), ...choice.getAll(key)])];
    if (key === "model" || key === "release") values.sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
    const box = (value) => make("input", { type: "checkbox", name: key, value, checked: choice.getAll(key).includes(value) });
    const options = values.map((value) => make("label", {}, box(value), ` ${value}`));
    return make("details", { className: "perfdocs-picker" }, make("summary"), make("div", {}, ...options));
  }

  // From a model's page, the explorer opens on that model. Sphinx would refuse the query in Markdown.
  function carryModel() {
    const link = document.querySelector('h1 + p a[href="../explorer/"], h1 + p a[href="explorer.html"]');
    if (!link) return;
    const title = link.closest("p").previousElementSibling.cloneNode(true);
    title.querySelector(".headerlink")?.remove();
    link.search = new URLSearchParams({ model: title.textContent.trim() });
  }

  async function start() {
    carryModel();
    const data = document.querySelector('a[href$="all-rows.json"]');
    if (!data || data.dataset.started) return;
    data.dataset.started = "yes";
    const [rows, first] = [await (await fetch(data.href)).json(), new URLSearchParams(location.search)];
    const field = (name, text, placeholder) =>
      make("label", {}, `${text} `, make("input", { type: "text", name, placeholder, value: first.get(name) ?? "" }));
    const pickers = Object.keys(FACETS).map((key) => picker(key, rows, first));
    const fields = [field("tokens", "Tokens to train", "15T"), field("gpus", "GPUs", "the row's own")];
    const form = make("form", { className: "perfdocs-explorer", autocomplete: "off" }, ...pickers, ...fields);
    const [status, results] = [make("p", { role: "status" }), make("div")];

    function show() {
      const choice = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
      history.replaceState(history.state, "", `${choice}` ? `?${choice}` : location.pathname);
      Object.entries(FACETS).forEach(([key, name], at) => {
        const chosen = choice.getAll(key).join(", ") || (key === "release" ? "newest" : "all");
        pickers[at].firstChild.textContent = `${name}: ${chosen}`;
      });
      const shown = chosenRows(rows, choice);
      status.textContent = remarks(shown, choice);
      results.replaceChildren(...(shown.length ? table(shown.slice(0, MOST_ROWS), choice, data.href) : []));
    }

    form.addEventListener("input", show);
    form.addEventListener("submit", (event) => event.preventDefault());
    data.closest("p").after(form, status, results);
    show();
  }

  start();
  if (window.document$) window.document$.subscribe(start);
})();
