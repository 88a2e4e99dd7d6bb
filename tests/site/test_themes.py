"""Each kind of page under both themes: built, previewed and published, and held to axe-core."""

import re
import socket

import pytest
import yaml
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from support.browser import chromium, serving, tab
from support.sandbox import H100, Sandbox, eventually, tree_bytes

OWN_THEME = {"name": "mkdocs", "highlightjs": False}
RATE = "Tokens / sec / GPU"
CONTENT = 'article.md-typeset, [role="main"]'


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(scope="module", params=["material", "mkdocs"])
def theme(request):
    return request.param


@pytest.fixture(scope="module")
def team(theme, tmp_path_factory):
    """As `init` makes it, with two versions and a nightly series that slows down at b12."""
    team = Sandbox(tmp_path_factory.mktemp(theme))
    team("init", "--ci", "none")
    look = {"theme": OWN_THEME} if theme == "mkdocs" else {"markdown_extensions": ["pymdownx.superfences"]}
    team.write("mkdocs.yml", yaml.safe_load(team.read("mkdocs.yml")) | look)
    pages = {"training": {"baseline": {"system": "h100"}, "group_by": ["model"]}, "best": {"layouts": "best"}}
    team.write("perfdocs.yml", {"pages": pages})
    for release, seconds in (("v1", 2), ("v2", 1)):
        team.add_run(release, seconds=seconds)
        team.add_run(release, seconds=seconds / 2, facts=H100 | {"system": "gb200"})
    for night in range(1, 17):
        team.add_run("nightly", "--build", f"b{night:02}", seconds=4 if night < 12 else 5)
    team("render")
    team.commit()
    return team


@pytest.fixture(scope="module")
def published(team, tmp_path_factory):
    folder = tmp_path_factory.mktemp("published")
    team.git("init", "--bare", folder / "remote.git")
    team.git("remote", "add", "origin", folder / "remote.git")
    for release in ("v1", "v2", "nightly"):
        team("publish", "--release", release)
    team.git("clone", "--branch=gh-pages", folder / "remote.git", folder / "pages")
    with serving(folder / "pages") as address:
        yield address, folder / "pages"


def _sorts_filters_and_draws(page, root):
    page.goto(f"{root}/performance/training/")
    rows = page.locator(".perfdocs-table tbody tr:visible")
    for fastest in (1, 0):
        page.get_by_role("button", name=RATE).click()
        expect(rows.nth(fastest)).to_contain_text("GB200")
    page.get_by_placeholder("Filter rows").fill("h100")
    expect(rows).to_have_count(1)
    charts = page.locator("img[src*='charts/']").evaluate_all("all => all.map(one => one.naturalWidth > 0)")
    assert set(charts) == {True}
    page.goto(f"{root}/performance/models/explorer/?system=GB200")
    expect(rows).to_have_count(1)


def test_a_built_site_sorts_filters_and_draws_and_fits_a_phone(browser, team):
    team("build")
    for width in (1280, 375):
        with serving(team.root / "site") as address, tab(browser, address, width) as page:
            _sorts_filters_and_draws(page, "")
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            expect(page.locator(".perfdocs-table th").first).to_have_css("position", "sticky")


def test_a_preview_does_too_and_tells_of_materials_end(browser, team, theme, tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    monkeypatch.delenv("NO_MKDOCS_2_WARNING", raising=False)
    with (terminal := tmp_path / "terminal").open("w") as stream:
        server = team.start("serve", "--port", port, stdout=stream)
    try:
        eventually(lambda: "Serving on" in terminal.read_text(), 120)
        with tab(browser, f"http://127.0.0.1:{port}") as page:
            _sorts_filters_and_draws(page, "")
    finally:
        server.terminate()
        server.wait(30)
    assert ("2027-05-05" in terminal.read_text()) == (theme == "material")


def test_switching_versions_keeps_the_page_and_an_old_one_says_so(browser, published, theme):
    with tab(browser, published[0]) as page:
        page.goto("/")
        page.wait_for_url("**/latest/")
        _sorts_filters_and_draws(page, "/latest")
        # From the archive, v1 is found at the head of its own site.
        page.goto("/latest/performance/archive/training/v1/")
        for release in ("v1", "v2", "nightly"):
            if theme == "material":
                page.locator(".md-version__current").hover(force=True)
                page.locator(".md-version__link", has_text=release).click()
            else:
                page.get_by_label("Version").select_option(release)
            page.wait_for_url(f"**/{release}/performance/training/", wait_until="networkidle")
            expect(page.locator(CONTENT)).to_contain_text(f"Release {release}.")
            expect(page.locator(".perfdocs-old")).to_have_count(int(release != "v2"))
        page.get_by_role("link", name="Go to v2.").click()
        page.wait_for_url("**/latest/performance/training/")


def test_each_published_site_opens_on_its_own_figures_and_leads_to_the_trends(browser, published, team):
    committed = tree_bytes(team.root / "docs")
    with tab(browser, published[0]) as page:
        for release, rate in (("v1", "32,768"), ("v2", "65,536"), ("nightly", "13,107")):
            page.goto(f"/{release}/")
            expect(page.locator(".perfdocs-table td").nth(1)).to_contain_text(rate)
        page.goto("/nightly/performance/changes/")
        page.locator(CONTENT).get_by_role("link", name="v2", exact=True).first.click()
        expect(page.locator(CONTENT)).to_contain_text("Release v2.")
        for release in ("latest", "nightly"):
            page.goto(f"/{release}/")
            page.get_by_role("link", name="Trends: nightly").click()
            expect(page.locator(CONTENT)).to_contain_text("First bad build: b12")
    team("build", "--release", "nightly")
    assert tree_bytes(team.root / "docs") == committed


def test_a_trend_labels_the_first_bad_build_and_draws_noise_as_noise(browser, project):
    for night in range(1, 31):
        build = ("--build", f"2026-01-{night:02}")
        project.add_run("nightly", *build, "--name", "steady", seconds=1 + night % 2 / 100)
        project.add_run("nightly", *build, "--name", "slows", seconds=1 if night < 26 else 1.2)
    project("render")
    with (
        serving(project.root / "docs/performance/charts/trends/nightly") as address,
        tab(browser, address) as page,
    ):
        page.goto("/")
        page.set_content(project.read("docs/performance/charts/trends/nightly/steady.svg"))
        assert page.locator("polyline").evaluate("line => line.getBBox().height") < 10
        page.set_content(project.read("docs/performance/charts/trends/nightly/slows.svg"))
        labels = page.locator("text").all_text_contents()
        assert ("2026-01-26" in labels, "2026-01-25" in labels) == (True, False)


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 1280), ("light", 375)])
def test_axe_finds_nothing_serious_on_any_kind_of_page(browser, published, theme, scheme, width):
    address, folder = published
    kinds = ["", "training", "changes", "archive/training/v1", "layouts/best/v2", "trends/nightly"]
    kinds += ["models/llama-3-8b", "models/explorer"]
    evidence = sorted(path.name for path in (folder / "v2/performance/evidence/v2").glob("*-*"))
    kinds += {"-against-" in name: f"evidence/v2/{name}" for name in evidence}.values()
    assert len(kinds) == 10
    found = []
    with tab(browser, address, width, color_scheme=scheme) as page:
        for path in ("/v1/", *(f"/v2/performance/{kind}/?tokens=1T" for kind in kinds)):
            page.goto(re.sub("//", "/", path), wait_until="networkidle")
            page.evaluate("scheme => document.documentElement.setAttribute('data-bs-theme', scheme)", scheme)
            page.evaluate("document.querySelectorAll('.perfdocs-picker').forEach(one => (one.open = true))")
            # The theme draws the buttons of a code block.
            ours = {"include": [CONTENT, ".perfdocs-versions"], "exclude": [".md-code__nav"]}
            found += [
                (path, one["id"], one["nodes"][0]["html"][:150], one["nodes"][0]["failureSummary"][:300])
                for one in Axe().run(page, ours).response["violations"]
                if one["impact"] in ("serious", "critical")
            ]
    assert found == []
