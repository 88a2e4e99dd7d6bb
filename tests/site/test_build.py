import os
import shutil
import subprocess
import sys

import pytest

from support.sandbox import H100, PERFDOCS, copy_of_this_project, tree_bytes


def _run(project, *command, **env):
    done = subprocess.run(command, cwd=project.root, env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(autouse=True)
def _two_releases(project):
    for release, seconds in (("v1", 1.25), ("v2", 2.5)):
        for system in ("h100", "gb200"):
            project.add_run(release, seconds=seconds, facts=H100 | {"system": system})


def test_every_build_gives_the_same_bytes_and_plain_mkdocs_too(project):
    _run(project, *PERFDOCS, "build", "--release", "v2", PYTHONHASHSEED="1")
    first = tree_bytes(project.root / "site")
    for folder in ("site", ".perfdocs", "docs/performance"):
        shutil.rmtree(project.root / folder)
    _run(project, sys.executable, "-m", "mkdocs", "build", "--strict", PYTHONHASHSEED="2")
    assert tree_bytes(project.root / "site") == first
    # Now MkDocs finds the pages in docs/ by itself.
    _run(project, *PERFDOCS, "build")
    assert tree_bytes(project.root / "site") == first


def test_an_earlier_release_is_built_without_touching_the_committed_pages(project):
    project("render")
    before = tree_bytes(project.root / "docs")
    project("build", "--release", "v1")
    assert "<strong>v1</strong>" in project.read("site/performance/training/index.html")
    assert not list((project.root / "site").rglob("v2"))
    assert tree_bytes(project.root / "docs") == before
    assert "no release 'v3'" in project("build", "--release", "v3", status=2).err


def test_a_broken_link_fails_the_build(project):
    project.write("docs/more.md", "[gone](gone.md)\n")
    assert "gone.md" in project("build", status=1).err


@pytest.mark.parametrize(
    "config", ["site_name: [", "site_name: x\ntheme: absent\n", "- a\n", "site_name: x\nplugins: 3\n"]
)
def test_a_broken_mkdocs_yml_is_named(project, config):
    project.write("mkdocs.yml", config)
    assert project("build", status=2).err.startswith("error: mkdocs.yml")


def test_an_existing_site_needs_no_change(project):
    project.write("mkdocs.yml", "site_name: Theirs\n")
    project("build")
    assert "perfdocs.js" in project.read("site/performance/training/index.html")


def test_the_pages_build_under_sphinx_with_myst(project):
    project("render")
    project.write("docs/conf.py", 'extensions = ["myst_parser"]\nmyst_enable_extensions = ["dollarmath"]\n')
    project.write("docs/index.md", "# Docs\n\n```{toctree}\n:glob:\n\nperformance/*\n```\n")
    _run(project, sys.executable, "-m", "sphinx", "-W", "-q", "docs", "html")
    assert "<p>2.50</p></td>" in project.read("html/performance/training.html")
    assert list((project.root / "html/_downloads").glob("*/h100-bf16.csv"))


def test_this_site_builds_under_zensical_with_its_pages(tmp_path):
    copy = copy_of_this_project(tmp_path / "copy")
    copy("render")
    _run(copy, sys.executable, "-m", "zensical", "build", "--strict")
    page = copy.read("site/performance/nemo-rl/index.html")
    assert all(words in page for words in ("H100 FP8", "<table>", "perfdocs.js"))
    assert list((copy.root / "site/performance/evidence").glob("*/smoke-dense-*/index.html"))
