// On a published site with several versions: keep the page when switching, and say when a version is old.
(async () => {
  const config = JSON.parse(document.getElementById("__config")?.textContent ?? "{}");
  if (!config.version) return;
  const root = new URL(`${config.base}/`, location.href);

  async function samePageIn(other) {
    const page = new URL(location.pathname.slice(root.pathname.length) + location.search + location.hash, other);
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
  const latest = versions.find((one) => one.aliases.includes("latest"));
  if (!latest || [latest.version, "latest"].includes(own)) return;
  const banner = Object.assign(document.createElement("p"), { className: "perfdocs-old" });
  const link = Object.assign(document.createElement("a"), { href: new URL("../latest/", root) });
  link.textContent = `Go to ${latest.version}.`;
  banner.append(`You are reading ${own}, which is not the latest release. `, link);
  document.querySelector("article")?.prepend(banner);
})();
