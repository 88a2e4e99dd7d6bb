import importlib
import re

import pytest

import perfdocs
from support.needs import REPOSITORY
from support.plugins import IMPORTS, acme_log, add_plugins, configure, forget_modules, plugin, reader
from support.runs import parse
from support.sandbox import megatron_log, table_printer

KINDS = {"reader": "Reader", "trainer": "Trainer", "executor": "Executor", "source": "RecipeSource"}
ALL_FOUR = "".join(
    [
        reader(name="ours"),
        plugin(
            "Trainer",
            "ours",
            f"def command(self, recipe, place): return perfdocs.Command([{acme_log()!r}], place.job_folder)",
        ),
        plugin(
            "Executor",
            "ours",
            "def submit(self, plan):\n (plan.job.folder / 'run.log').write_text(*plan.command.arguments)\n"
            " print('submitting')\n return 'ticket'",
            "def poll(self, job): print('polling'); return 'completed'",
        ),
        plugin(
            "RecipeSource",
            "ours",
            "def recipes(self, files): print('listing'); yield dict(name='job', file='x', trainer='ours')",
        ),
    ]
)
ENTRIES = {f"{kind}.ours": f"Ours{protocol}" for kind, protocol in KINDS.items()}


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Leaves on the path what installing a package of one module does."""
    site = tmp_path / "site"

    def install(source, entries, name="our_package"):
        info = site / f"{name}-1.0.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        lines = [f"{entry} = {name}:{target}\n" for entry, target in entries.items()]
        (info / "entry_points.txt").write_text("[perfdocs]\n" + "".join(lines))
        (site / f"{name}.py").write_text(IMPORTS + source)
        monkeypatch.syspath_prepend(site)
        importlib.invalidate_caches()

    yield install
    forget_modules(site)


def added(project):
    return {tuple(one.values()) for one in project.json("plugins") if one["origin"] != "built in"}


def test_the_built_in_plug_ins_are_listed_without_a_project(nowhere):
    assert {"kind": "reader", "name": "megatron", "origin": "built in"} in nowhere.json("plugins")


@pytest.mark.parametrize("origin", ["ours.py", "package our_package"])
def test_all_four_kinds_work_together_and_print_to_standard_error(project, install, origin):
    if origin == "ours.py":
        add_plugins(project, ours=ALL_FOUR)
    else:
        install(ALL_FOUR, ENTRIES)
    assert added(project) == {(kind, "ours", origin) for kind in KINDS}
    configure(project, sources=[{"kind": "ours"}], clusters={"lab": {"executor": "ours"}})
    done = project("run", "job", "--release", "v1", "--on", "lab", "--wait", "--format", "json")
    assert done.json[0]["step_time_s"] == 0.5
    assert {"listing", "submitting", "polling"} <= set(done.err.splitlines())


def test_a_packages_reader_needs_no_project(nowhere, install):
    install(reader(), {"reader.acme": "AcmeReader"})
    assert parse(nowhere, acme_log())["reader"] == "acme"


def test_only_a_class_with_a_name_is_a_plug_in(project):
    add_plugins(project, ours="class Base(perfdocs.Reader): pass\nclass Other: name = 'x'\n" + reader())
    assert added(project) == {("reader", "acme", "ours.py")}


def test_a_file_is_found_from_the_projects_root(project):
    project.write("tools/ours.py", IMPORTS + reader())
    configure(project, plugins=["tools/ours.py"])
    below = type(project)(project.root / "recipes")
    assert parse(below, acme_log())["reader"] == "acme"


def test_a_file_imports_installed_packages_but_not_its_neighbours(project):
    project.write("tools/neighbour.py", "")
    project.write("tools/ours.py", IMPORTS + "import yaml\n" + reader())
    configure(project, plugins=["tools/ours.py"])
    project("plugins")
    project.edit("tools/ours.py", "import yaml", "import neighbour")
    assert "No module named 'neighbour'" in project("plugins", status=1).err


def test_a_plug_in_is_imported_when_it_is_first_needed(project, install):
    install("print('imported')\n" + reader(), {"reader.acme": "AcmeReader"})
    assert "imported" not in project("parse", project.write("a.log", megatron_log())).err
    assert "imported" in project("parse", project.write("b.log", acme_log())).err


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("import absent_module", "ours.py:3, with ModuleNotFoundError"),
        ("def broken(:", "ours.py, line 3"),
        ("sys.exit(0)", "ours.py:3"),
        ("class Unnamed(perfdocs.Reader): pass", "defines no plug-in"),
        ("raise perfdocs.PerfdocsError('No licence. Get one.')", "No licence. Get one."),
        (reader("name = 3"), "name"),
    ],
    ids=["import", "syntax", "exit", "no name", "refusal", "name is no text"],
)
def test_a_file_that_does_not_load_fails_plugins_lint_and_check(project, source, words):
    add_plugins(project, ours=source)
    (message,) = project("plugins", status=1).err.splitlines()
    assert words in message
    for command in ("lint", "check"):
        assert sum(words in finding["message"] for finding in project.json(command, status=1)) == 1


def test_a_missing_file_is_named(project):
    configure(project, plugins=["absent.py"])
    assert "absent.py does not exist" in project("plugins", status=1).err


@pytest.mark.parametrize(
    ("source", "entries"),
    [
        ("import absent_module", {"reader.acme": "AcmeReader"}),
        (reader(), {"reader.acme": "Misspelt"}),
        (reader(), {"trainer.acme": "AcmeReader"}),
        (reader(), {"raeder.acme": "AcmeReader"}),
        (reader(), {"acme": "AcmeReader"}),
        ("def function(): pass", {"reader.acme": "function"}),
    ],
    ids=["import", "no such class", "other kind", "misspelt kind", "no kind", "no class"],
)
def test_a_package_that_does_not_load_fails_plugins_and_lint(project, install, source, entries):
    install(source, entries)
    (message,) = project("plugins", status=1).err.splitlines()
    assert "acme" in message or "KIND.NAME" in message
    assert len(project.json("lint", status=1)) == 1


def test_one_that_fails_stops_only_what_needs_it(project, install):
    install("import absent_module", {"trainer.theirs": "Trainer", "reader.theirs": "Reader"})
    add_plugins(project, broken="import absent_module", ours=reader())
    assert parse(project, acme_log())["reader"] == "acme"
    project.recipes(job={"trainer": "command", "command": table_printer()}, other={"trainer": "theirs"})
    assert project.json("run", "job", "--release", "v1")[0]["status"] == "ok"
    assert "absent_module" in project("run", "other", "--release", "v1", status=1).err


@pytest.mark.parametrize("protocol", KINDS.values())
def test_two_of_one_kind_cannot_share_a_name(project, protocol):
    add_plugins(project, one=plugin(protocol, "ours"), two=plugin(protocol, "ours"))
    assert "one.py and two.py" in project("plugins", status=1).err


def test_nor_can_a_file_and_a_package(project, install):
    install(reader(), {"reader.acme": "AcmeReader"})
    add_plugins(project, ours=reader())
    assert "package our_package and ours.py" in project("plugins", status=1).err


def test_a_second_name_for_a_class_is_no_second_plug_in(project):
    add_plugins(project, ours=reader() + "Old = AcmeReader\n")
    assert added(project) == {("reader", "acme", "ours.py")}


@pytest.mark.parametrize(
    ("protocol", "name"), [("Reader", "megatron"), ("Trainer", "command"), ("Executor", "local")]
)
def test_the_built_in_names_are_taken(project, protocol, name):
    add_plugins(project, ours=plugin(protocol, name))
    assert f"'{name}': built in and ours.py" in project("plugins", status=1).err
    project.recipes(job={"trainer": "command", "command": table_printer()})
    assert project.json("run", "job", "--release", "v1")[0]["status"] == "ok"


@pytest.mark.parametrize("name", [name for name in perfdocs.__all__ if not name.startswith("__")])
def test_every_public_name_is_in_the_manual(name):
    manual = "".join(page.read_text() for page in (REPOSITORY / "docs/reference").glob("*.md"))
    assert hasattr(perfdocs, name)
    assert re.search(rf"`(perfdocs\.)?{name}[`(]", manual)
