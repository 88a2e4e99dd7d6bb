"""The page "Measured from public logs", its manifest, and the command that rebuilds its results."""

import hashlib
import json
import os
import re
import subprocess
import sys

import pytest

from perfdocs.model.catalogue import builtin_catalogue
from perfdocs.model.facts import parse_assignments, with_catalogue_names
from public_logs.manifest import load_manifest
from support.needs import REPOSITORY
from support.sandbox import megatron_log, tables, tree_bytes

MANIFEST = load_manifest(REPOSITORY)
ROWS = {row.name: (source, row) for source in MANIFEST.sources for row in source.runs}
RECORDS = {file: json.loads(file.read_bytes()) for file in REPOSITORY.glob("results/*/*/*/run.json")}


def rows_of(page):
    return tables((REPOSITORY / f"docs/performance/{page}.md").read_text())


def names_on(page):
    links = (row["Source"] for table in rows_of(page).values() for row in table)
    return sorted(re.search(r"([^/]+)-\w{12}\.md", link)[1] for link in links)


def test_the_page_has_its_rows_and_each_is_in_the_manifest():
    counts = {title: len(rows) for title, rows in rows_of("public").items()}
    assert counts["H100 BF16"] >= 5 and counts["H100 FP8"] >= 3
    assert sum(count for title, count in counts.items() if title.startswith("GB200")) >= 8
    assert len(ROWS) >= 30
    assert len({re.sub(r"_v[\d.]+$", "", source.repository) for source in MANIFEST.sources}) >= 4
    assert names_on("public") == sorted(ROWS)
    assert {record["name"] for record in RECORDS.values() if record["log"].get("credit")} == set(ROWS)


def test_no_footnote_gives_a_range_from_a_figure_to_itself():
    page = (REPOSITORY / "docs/performance/public.md").read_text()
    assert "runs, each at " in page and not re.search(r"from (\S+) to \1 ", page)


def test_the_page_of_our_own_runs_has_none_of_them():
    assert names_on("measured") and not set(names_on("measured")) & set(ROWS)


@pytest.mark.parametrize("file", ["mkdocs.yml", "docs/index.md"])
def test_the_page_leads_the_site(file):
    assert re.search(r"performance/(?!index)(\S+)\.md", (REPOSITORY / file).read_text())[1] == "public"
    assert (
        re.search(r"\]\(([\w-]+)\.md\)", (REPOSITORY / "docs/performance/index.md").read_text())[1]
        == "public"
    )


@pytest.mark.parametrize("name", ROWS)
def test_a_row_is_what_the_manifest_says(name):
    source, row = ROWS[name]
    assert re.fullmatch(r"[0-9a-f]{40}", source.commit)
    records = {file: record for file, record in RECORDS.items() if record["name"] == name}
    found = [(record["log"]["url"], record["provenance"]["sha256"]) for record in records.values()]
    assert sorted(found) == sorted((source.address(path), digest) for path, digest in row.logs.items())
    stated = with_catalogue_names(parse_assignments(row.assignments), builtin_catalogue())
    for file, record in records.items():
        given = {key: record["facts"][key] for key, origin in record["origins"].items() if origin == "person"}
        assert given == stated
        assert record["facts"].keys() >= {"model", "system", "precision", "gpus"}
        assert (record["log"]["credit"], record["window"]["spec"]) == (source.credit(row), row.window)
        assert {one.name for one in file.parent.iterdir()} <= {"run.json", "steps.csv", "series.json.gz"}


@pytest.fixture
def published(project):
    log = project.write("files/acme/runs/logs/a.log", megatron_log())
    project.write("files/acme/runs/README.md", "# A run\nGPU: H100\n")
    row = {
        "name": "acme",
        "run_by": "Acme",
        "logs": {"logs/a.log": hashlib.sha256(log.read_bytes()).hexdigest()},
        "stated": {"README.md": {"system=h100": [2, "GPU: H100"]}},
    }
    source = {"repository": "acme/runs", "commit": "0" * 40, "licence": "MIT", "runs": [row]}
    project.write("public_logs/manifest.yml", {"release": "v1", "sources": [source]})
    return project


def rebuild(project):
    command, env = (
        [sys.executable, "-m", "public_logs", "files"],
        os.environ | {"PYTHONPATH": str(REPOSITORY)},
    )
    return subprocess.run(command, cwd=project.root, env=env, capture_output=True, text=True)


def test_rebuilding_changes_only_what_the_manifest_changed(published):
    own = published.add_run("v1", seconds=2.0)
    assert "1 added" in rebuild(published).stdout
    before = tree_bytes(published.root / "results")
    assert "1 unchanged, 0 added, 0 removed" in rebuild(published).stdout
    assert tree_bytes(published.root / "results") == before
    published.edit("public_logs/manifest.yml", "run_by: Acme", "run_by: Acme Labs")
    assert "0 unchanged, 1 added, 1 removed" in rebuild(published).stdout
    assert "Run by Acme Labs." in published.page()
    assert (published.root / own["path"]).is_dir()
    assert published.codes("check", status=0) == []


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("logs/a.log", megatron_log(0.5), "does not match its digest"),
        ("logs/a.log", None, "is missing"),
        ("README.md", "GPU: H100\nGPU: A100\n", "README.md:2: It does not say 'GPU: H100'"),
    ],
    ids=["edited", "missing", "other line"],
)
def test_other_files_than_the_manifests_are_refused(published, file, text, cause):
    path = published.root / "files/acme/runs" / file
    path.write_text(text) if text else path.unlink()
    done = rebuild(published)
    assert (done.returncode, cause in done.stderr) == (1, True)
    assert not list(published.root.glob("results/*/*"))
