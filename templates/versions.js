// On a published site with several versions: keep the page when switching, and say when a version is old.
(async () => {
  const config = JSON.parse(document.getElementById("__config")?.textContent ?? "{}");
  const base = config.version ? config.base : document.querySelector('meta[name="perfdocs-root"]')?.content;
  if (!base) return;
  const root = new URL(`${base.replace(/\/$/, "")}/`, location.href);
  const content = document.querySelector('article, [role="main"]');

  async function samePageIn(other) {
    // On its own site, an archived release heads its page.
    const unarchived = (whole, name, release, end) => (String(other).endsWith(`/${release}/`) ? name + end : whole);
    const path = location.pathname.slice(root.pathname.length).replace(/archive\/([^/]+)\/([^/]+)(\/|\.html)$/, unarchived);
    const page = new URL(path + location.search + location.hash, other);
    const isThere = await fetch(page, { method: "HEAD" }).then((answer) => answer.ok, () => false);
    return isThere ? page : other;
  }

  // Before Material's own handler, which needs a site_url to do this.
  const follow = (event) => {
    const link = event.target.closest?.("a.md-version__link, .perfdocs-old a");
    if (!link || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    event.stopPropagation();
    samePageIn(link.href).then((page) => location.assign(page));
  };
  document.addEventListener("click", follow, true);

  const versions = await fetch(new URL("../versions.json", root)).then((answer) => answer.json()).catch(() => []);
  const own = decodeURIComponent(root.pathname.split("/").at(-2));
  // Material has a picker of its own, and mike's plugin gives other themes one.
  if (!config.version && versions.length && !document.querySelector('script[src$="version-select.js"]')) {
    const picker = Object.assign(document.createElement("select"), { className: "perfdocs-versions", ariaLabel: "Version" });
    const isOwn = (one) => [one.version, ...one.aliases].includes(own);
    picker.append(...versions.map((one) => new Option(one.title, one.version, isOwn(one), isOwn(one))));
    picker.addEventListener("change", async () => location.assign(await samePageIn(new URL(`../${picker.value}/`, root))));
    const brand = document.querySelector(".navbar-brand");
    brand ? brand.after(picker) : content?.prepend(picker);
  }
  const latest = versions.find((one) => one.aliases.includes("latest"));
  if (!latest || [latest.version, "latest"].includes(own)) return;
  const banner = Object.assign(document.createElement("p"), { className: "perfdocs-old" });
  const link = Object.assign(document.createElement("a"), { href: new URL("../latest/", root) });
  link.textContent = `Go to ${latest.version}.`;
  banner.append(`You are reading ${own}, which is not the latest release. `, link);
  content?.prepend(banner);
})();
