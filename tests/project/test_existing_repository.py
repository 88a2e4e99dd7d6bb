"""init, the site and the CI jobs in a repository that has docs or recipes of its own."""

import os
import re
import socket
import subprocess
import sys
from urllib.error import URLError
from urllib.request import ProxyHandler, build_opener

import pytest
import yaml

from benchmarks.repositories import RL_BASE
from support import teams
from support.needs import REPOSITORY, program
from support.sandbox import H100, Sandbox, eventually, tree_bytes
from support.team_pages import RL_PAGE, TRAINING_PAGE, outline, with_markers

WORKFLOW = ".github/workflows/perfdocs.yml"
# What MkDocs would refuse, and Sphinx and Fern take.
THEIR_LINK = "# Guide\n\n[Home](index)\n[Anchor](#guide)\n[Code](../setup.py)\n"
BRIDGE_RECIPE = """
from megatron.bridge.training.config import ConfigContainer

def kimi_k2_pretrain_8gpu_gb300_bf16_config():
    cfg = ConfigContainer()
    cfg.train.global_batch_size, cfg.model.seq_length = 128, 4096
    return cfg
"""
RL_SCRIPT = """
# === BEGIN CONFIG ===
NUM_NODES=1
# === END CONFIG ===
uv run examples/run_grpo.py --config examples/job.yaml
"""
RL_CONFIG = {
    "grpo": {"num_prompts_per_step": 4, "num_generations_per_prompt": 32, "max_num_steps": 20},
    "policy": {
        "model_name": "Qwen/Qwen3-32B",
        "precision": "bfloat16",
        "train_global_batch_size": 128,
        "max_total_sequence_length": 4096,
    },
    "cluster": {"num_nodes": 1, "gpus_per_node": 8},
}


def _sphinx(repository, *pages):
    repository.write("setup.py", "")
    repository.write("docs/conf.py", 'extensions = ["myst_parser"]\nmyst_heading_anchors = 5\n')
    repository.write("docs/guide.md", THEIR_LINK)
    repository.write("docs/index.md", "\n".join(["# Docs\n\n```{toctree}", "guide", *pages, "```\n"]))


def _fern(repository):
    repository.write("docs/fern/fern.config.json", "{}")
    repository.write("docs/guide.md", THEIR_LINK)


def _builds_under_sphinx(repository):
    command = [sys.executable, "-m", "sphinx", "-W", "-q", "docs", repository.root.parent / "html"]
    done = subprocess.run(command, cwd=repository.root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def _changed(repository):
    return sorted(
        repository.git("status", "--porcelain", "--untracked-files=all").replace('"', "").split("\n")
    )


def _settings(repository):
    return yaml.safe_load(repository.read("perfdocs.yml"))


def _bridge(repository):
    repository.write("src/megatron/bridge/perf_recipes/kimi/gb300/kimi.py", BRIDGE_RECIPE)
    return "megatron-bridge", "training", "docs/performance-summary.md", TRAINING_PAGE


def _rl(repository):
    repository.write("tests/test_suites/performance.txt", "tests/test_suites/grpo-job.sh\n")
    repository.write("tests/test_suites/grpo-job.sh", RL_SCRIPT)
    repository.write("examples/job.yaml", RL_CONFIG)
    repository.write(".gitignore", "results/\n")
    return "nemo-rl", "rl", "docs/about/performance-summary.md", RL_PAGE


@pytest.mark.parametrize("team", [_bridge, _rl])
def test_from_a_teams_clone_to_its_filled_page(nowhere, team):
    kind, name, page, text = team(nowhere)
    nowhere.write(page, text)
    _sphinx(nowhere, page.removeprefix("docs/"))
    nowhere.commit()
    assert f"Found {kind} recipes" in nowhere("init").err
    touched = sorted(line.split()[-1] for line in _changed(nowhere))
    assert touched == [".gitattributes", WORKFLOW, ".gitignore", "perfdocs.yml"]
    assert _settings(nowhere)["sources"] == [{"kind": kind, "path": "."}]
    if team is _rl:
        assert nowhere.read("perfdocs.yml") in (REPOSITORY / "docs/guides/existing-repository.md").read_text()

    nowhere("cite", page, "--source", "https://example.com/p")
    assert f"'<!-- perfdocs:begin {name} -->'" in nowhere("render").err
    assert nowhere.read(page) == text
    nowhere.write(page, with_markers(text, name))
    said = nowhere("render").err
    assert (said.count("warning"), "is kept in .perfdocs/replaced/" in said) == (1, True)
    assert outline(nowhere.read(page)) == outline(text)
    assert nowhere.read(page) != with_markers(text, name)

    (recipe,) = nowhere.json("recipes")
    nowhere.write("steps.csv", "step,step_time_s\n" + "".join(f"{step},8\n" for step in range(1, 21)))
    release = "v3.1" if team is _rl else "30.01"
    nowhere("import", "steps.csv", "--release", release, "--recipe", recipe["name"])
    nowhere("render")
    before, after = outline(text), outline(nowhere.read(page))
    assert len(after) == len(before) + 1
    assert next(row[:2] for row in after if row not in before) in (["DGX-GB300", "8"], ["GRPO", "Qwen3-32B"])

    nowhere.commit()
    nowhere.git("clean", "-fdxq")
    _builds_under_sphinx(nowhere)
    assert nowhere.json("check") == []


@pytest.mark.parametrize(
    ("team", "old", "new"),
    [(_rl, "## NeMo RL", "## Nemo RL"), (_bridge, "#### Model: Kimi_K2", "#### System: DGX-GB200")],
)
def test_init_follows_an_earlier_form_of_the_page(nowhere, team, old, new):
    _, name, page, text = team(nowhere)
    nowhere.write(page, text.replace(old, new))
    nowhere("init")
    nowhere("cite", page, "--source", "https://example.com/p")
    nowhere.write(page, with_markers(text, name))
    nowhere("render")
    assert new in nowhere.read(page)


def test_init_appends_only_what_is_missing(nowhere):
    _fern(nowhere)
    nowhere.write(".gitignore", "/site\r\n*.gz")
    nowhere.write(".gitattributes", "*.png binary\n")
    nowhere.commit()
    nowhere("init")
    ignore = b"/site\r\n*.gz\r\n/.perfdocs/\r\n!/results/\r\n!/results/**\r\n"
    assert (nowhere.root / ".gitignore").read_bytes() == ignore
    path = nowhere.add_run("v1")["path"]
    assert nowhere.git("check-attr", "linguist-generated", f"{path}/run.json").endswith("set")
    assert nowhere.json("check") == []
    before = tree_bytes(nowhere.root)
    nowhere("init")
    assert (tree_bytes(nowhere.root), before[".gitattributes"][:13]) == (before, b"*.png binary\n")


def test_init_takes_no_folder_of_the_teams(nowhere):
    _fern(nowhere)
    for folder in ("results", "recipes", "perf-pages", "site"):
        nowhere.write(f"{folder}/theirs.yaml", "- theirs\n")
    nowhere.commit()
    nowhere("init")
    folders = [_settings(nowhere)[key] for key in ("results", "recipes", "output")]
    assert folders == ["perf-results", "perf-recipes", "benchmark-pages"]
    assert "Built .perfdocs/site/index.html" in nowhere("build").err
    assert (list(tree_bytes(nowhere.root / "site")), "site" in nowhere.read(".gitignore")) == (
        ["theirs.yaml"],
        False,
    )


@pytest.mark.parametrize("name", ["mkdocs.yml", "mkdocs.yaml"])
def test_in_an_mkdocs_site_the_pages_join_it(nowhere, name):
    nowhere.write(name, "site_name: Theirs\ndocs_dir: 'manual' # ours\nnav: [index.md]\n")
    nowhere.write("manual/index.md", "# Home\n")
    nowhere.commit()
    nowhere("init")
    assert len(_changed(nowhere)) == 4
    nowhere.add_run("v1")
    nowhere("build")
    assert "Theirs" in nowhere.read("site/performance/training/index.html")


def test_in_a_zensical_site_they_do_too_and_no_second_configuration_is_written(nowhere):
    nowhere.write("zensical.toml", '[project]\nsite_name = "Theirs"\ndocs_dir = "manual"\n')
    nowhere.write("manual/index.md", "---\nicon: lucide/rocket\n---\n# Home\n")
    assert "Found Zensical docs" in nowhere("init").err
    assert not (nowhere.root / "mkdocs.yml").exists()
    nowhere.add_run("v1")
    nowhere("build")
    assert "Llama" in nowhere.read("manual/performance/training.md")
    assert "Llama" in nowhere.read("site/training/index.html")


@pytest.mark.parametrize("docs", [_sphinx, _fern])
def test_build_and_publish_cover_only_our_pages(nowhere, docs, tmp_path):
    docs(nowhere)
    nowhere.commit()
    theirs = tree_bytes(nowhere.root / "docs")
    nowhere("init")
    nowhere.add_run("v1")
    for _ in range(2):
        assert "Built site/index.html" in nowhere("build").err
    assert "perfdocs.js" in nowhere.read("site/training/index.html")
    nowhere.commit()
    nowhere.git("init", "--bare", tmp_path / "remote")
    nowhere.git("remote", "add", "origin", tmp_path / "remote")
    nowhere("publish", "--release", "v1")
    published = Sandbox(tmp_path / "remote").git("ls-tree", "-r", "--name-only", "gh-pages")
    assert ("v1/training/index.html" in published, "guide" in published) == (True, False)
    assert tree_bytes(nowhere.root / "docs") == theirs


def test_serve_covers_only_our_pages_and_watches_the_moved_results(nowhere):
    _sphinx(nowhere)
    nowhere.write(".gitignore", "results/\n")
    nowhere.commit()
    nowhere("init")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def page(path):
        try:
            return build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/{path}").read().decode()
        except URLError:
            return ""

    with nowhere.start("serve", "--port", port) as server:
        try:
            eventually(lambda: "no result to show" in page(""))
            nowhere.add_run("v1")
            eventually(lambda: "65,536" in page("training/"))
            assert not page("guide/")
        finally:
            server.terminate()


@pytest.mark.parametrize("extra", ["", "nav: [guide.md]\n"])
def test_pages_inside_sphinxs_docs_need_no_toctree_and_build_alone(project, extra):
    _sphinx(project)
    project.write("mkdocs.yml", project.read("mkdocs.yml") + extra)
    for release in ("v1", "v2"):
        project.add_run(release)
    project("build")
    assert [(project.root / "site" / name).is_dir() for name in ("training", "guide")] == [True, False]
    _builds_under_sphinx(project)
    assert project.json("check") == []


def test_a_site_of_our_pages_is_styled_by_an_mkdocs_yml_for_them(nowhere):
    _sphinx(nowhere)
    nowhere("init")
    nowhere.write("mkdocs.yml", "site_name: Styled\ndocs_dir: perf-pages\n")
    nowhere("build")
    assert "Styled" in nowhere.read("site/index.html")


def test_regions_link_to_nothing_outside_sphinxs_docs(nowhere):
    _sphinx(nowhere, "hand")
    nowhere("init")
    nowhere.add_run("v1", facts=H100)
    pages = {name: {"into": "docs/hand.md"} for name in ("one", "two")}
    nowhere.write("perfdocs.yml", _settings(nowhere) | {"pages": pages})
    regions = (f"<!-- perfdocs:begin {name} -->\n<!-- perfdocs:end -->\n" for name in pages)
    nowhere.write("docs/hand.md", "\n".join(["# Hand\n", *regions]))
    nowhere("render")
    assert nowhere.read("docs/hand.md").count("| measured ") == 2
    _builds_under_sphinx(nowhere)


@pytest.mark.parametrize(
    ("file", "comment", "advice"),
    [
        ("docs/hand.md", "[//]: # ({})", "'<!-- perfdocs:begin mine -->'"),
        ("docs/hand.mdx", "<!-- {} -->", "'{/* perfdocs:begin mine */}'"),
        ("docs/hand.mdx", "{/* {} */}", None),
        ("hand.md", "[//]: # ({})", None),
    ],
)
def test_every_kind_of_marker_is_filled_and_an_unfit_one_is_named(project, file, comment, advice):
    _sphinx(project)
    project.add_run("v1")
    project.write("perfdocs.yml", {"pages": {"mine": {"into": file}}})
    project.write(file, with_markers("# Hand\n\n## Old\n", "mine", comment))
    said = project("render").err
    assert advice in said if advice else "Write '" not in said
    assert "65,536" in project.read(file)


def test_the_workflow_publishes_only_in_a_project_of_its_own_or_as_the_guide_adds_it(project):
    own, guest = yaml.safe_load(project.read(WORKFLOW)), Sandbox(project.root / "guest")
    _sphinx(guest)
    guest("init")
    subprocess.run([program("actionlint"), guest.root / WORKFLOW], check=True)
    workflow = yaml.safe_load(guest.read(WORKFLOW))
    # YAML 1.1 reads the key `on` as true.
    assert (list(workflow[True]), "publish" in guest.read(WORKFLOW)) == (["pull_request", "schedule"], False)
    assert workflow["jobs"] | {name: own["jobs"][name] for name in ("publish", "deploy")} == own["jobs"]
    writer = workflow["jobs"]["comment"]
    assert "head.repo.full_name == github.repository" in writer["if"]
    assert not re.search(r"checkout|pip |perfdocs (diff|check)", yaml.safe_dump(writer["steps"], width=999))


def _shell(project, script, **env):
    """With stand-ins: `pip` does nothing, and `gh` notes what it is asked to write."""
    listing = 'if [ "$2" = --paginate ]; then jq "$5" comments.json; else echo "$4 $5" >> gh.txt; fi'
    for name, body in {"pip": "", "gh": listing, "perfdocs": f'"{sys.executable}" -m perfdocs "$@"'}.items():
        project.write(f"bin/{name}", f"#!/bin/sh\n{body}\n").chmod(0o755)
    env = os.environ | env | {"PATH": f"{project.root}/bin:{os.environ['PATH']}"}
    return subprocess.run(["bash", "-ec", script], cwd=project.root, env=env).returncode


def test_a_pull_request_gets_one_comment(project):
    program("jq")
    jobs = yaml.safe_load(project.read(WORKFLOW))["jobs"]
    report = next(step["run"] for step in jobs["check"]["steps"] if step.get("id") == "report")
    files = {"RUNNER_TEMP": ".", "GITHUB_OUTPUT": "out.txt", "GITHUB_STEP_SUMMARY": "summary.md"}
    project.recipes(job={"gpus": 8})
    project.commit()

    def push(*comments):
        for name in ("gh.txt", "out.txt"):
            project.write(name, "")
        listed = (
            f'{{"id": {n}, "user": {{"login": "{who}"}}, "body": "{body}"}}' for n, who, body in comments
        )
        project.write("comments.json", f"[{','.join(listed)}]")
        assert _shell(project, report, BASE="HEAD", **files) == 0
        given = {"CHANGES": project.read("out.txt").strip().removeprefix("changes="), "NUMBER": "7"}
        assert _shell(project, jobs["comment"]["steps"][-1]["run"], GITHUB_REPOSITORY="a/b", **given) == 0
        return project.read("gh.txt").strip()

    base = project.git("rev-parse", "--short=9", "HEAD")
    others = (1, "github-actions[bot]", "Coverage"), (2, "someone", "<!-- perfdocs -->")
    assert push(*others) == ""
    project.recipes(job={"gpus": 16})
    assert push(*others) == "POST repos/a/b/issues/7/comments"
    assert (
        project.read("comment.md")
        == f"<!-- perfdocs -->\n{project('diff', base, '--format', 'markdown').out}"
    )
    assert (
        push((3, "github-actions[bot]", "<!-- perfdocs -->"), *others) == "PATCH repos/a/b/issues/comments/3"
    )


def test_the_report_leaves_out_what_main_gained_meanwhile_and_counts_a_pin(nowhere):
    program("jq")
    project = teams.nemo_rl(nowhere, {"ray.sub": "ray start\n"})
    project("init")
    project.commit()
    project.git("branch", "theirs")
    teams.append(project, RL_BASE, "seed: 3\n")
    project.commit()
    project.git("checkout", "theirs")
    project.write("ray.sub", "ray start --fast\n")
    project.commit()
    project.git("checkout", "--detach", "main")
    project.git("merge", "theirs")
    steps = yaml.safe_load(project.read(WORKFLOW))["jobs"]["check"]["steps"]
    step = next(step for step in steps if step.get("id") == "report")
    files = {"RUNNER_TEMP": ".", "GITHUB_OUTPUT": "out.txt", "GITHUB_STEP_SUMMARY": "summary.md"}
    assert _shell(project, step["run"], **step["env"], **files) == 0
    assert (project.read("out.txt"), "ray.sub" in project.read("summary.md")) == ("changes=1\n", True)


@pytest.mark.parametrize(
    ("url", "address"),
    [
        ("https://example.org/perfdocs", "git+https://example.org/perfdocs@abc"),
        ("https://me:pw@example.org/a", ""),
    ],
)
def test_a_fork_installs_from_where_this_perfdocs_came(nowhere, monkeypatch, url, address):
    nowhere.write("lib/perfdocs-9.dist-info/METADATA", "Name: perfdocs\nVersion: 9\n")
    origin = f'{{"url": "{url}", "vcs_info": {{"commit_id": "abc"}}}}'
    monkeypatch.syspath_prepend(nowhere.write("lib/perfdocs-9.dist-info/direct_url.json", origin).parents[1])
    assert ("give PERFDOCS_REQUIREMENT" in nowhere("init").err) is not bool(address)
    assert f"|| '{address}' }}}}" in yaml.safe_load(nowhere.read(WORKFLOW))["env"]["PERFDOCS_REQUIREMENT"]


@pytest.mark.parametrize(("state", "status"), [("succeed", 0), ("deployment_content_failed", 1)])
def test_a_deployment_is_named_by_the_sites_own_commit(project, state, status):
    program("jq")
    project.commit()
    script = yaml.safe_load(project.read(WORKFLOW))["jobs"]["deploy"]["steps"][-1]["run"]
    stand_ins = f"""curl() {{ echo '{{"value": "t"}}'; }}; gh() {{ echo "$*" >> gh.txt; echo {state}; }}\n"""
    assert _shell(project, stand_ins + script, GITHUB_OUTPUT="out.txt", GITHUB_SHA="the-tags") == status
    assert f"pages_build_version={project.git('rev-parse', 'HEAD')} " in project.read("gh.txt")


def test_the_gitlab_job_reports_and_checks(nowhere):
    nowhere.write(".gitlab-ci.yml", "theirs: {script: make}\n")
    assert "include: [local: .gitlab/perfdocs.yml]" in nowhere("init").err
    assert not (nowhere.root / ".github").exists()
    (job,) = yaml.safe_load(nowhere.read(".gitlab/perfdocs.yml")).values()
    assert (job["stage"], job["needs"]) == (".post", [])
    nowhere.add_run("v1")
    nowhere("render")
    nowhere.commit()
    nowhere.recipes(job={"gpus": 16})
    script, given = "\n".join(job["script"]), {"CI_MERGE_REQUEST_DIFF_BASE_SHA": "HEAD"}
    assert _shell(nowhere, script, PERFDOCS_REQUIREMENT="x", **given) == 0
    assert "job" in nowhere.read(*job["artifacts"]["paths"])
    nowhere.add_run("v2")
    assert _shell(nowhere, script, PERFDOCS_REQUIREMENT="x", **given) == 1


@pytest.mark.parametrize(("service", "folders"), [("gitlab", [".gitlab"]), ("none", [])])
def test_the_ci_service_can_be_chosen(nowhere, service, folders):
    nowhere("init", "--ci", service)
    assert [name for name in (".github", ".gitlab") if (nowhere.root / name).exists()] == folders


def test_a_pull_request_that_only_breaks_a_recipe_counts_as_a_change(nowhere):
    program("jq")
    project = teams.nemo_rl(nowhere)
    project("init")
    steps = yaml.safe_load(project.read(WORKFLOW))["jobs"]["check"]["steps"]
    report = next(step["run"] for step in steps if step.get("id") == "report")
    teams.append(project, RL_BASE, "a: [")
    files = {"RUNNER_TEMP": ".", "GITHUB_OUTPUT": "out.txt", "GITHUB_STEP_SUMMARY": "summary.md"}
    assert _shell(project, report, BASE="HEAD", **files) == 0
    assert project.read("out.txt") == "changes=2\n"
