"""init: a new project, beside whatever is already there."""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from perfdocs.project.locate import SETTINGS_FILE, DocsTool, docs_tool, mkdocs_file
from perfdocs.project.own_address import own_address
from perfdocs.project.project import TeamRepository, settings_or_defaults, team_at
from perfdocs.project.settings import Settings
from perfdocs.util.files import bundled
from perfdocs.util.git import Git

STARTER = Path(__file__).parent / "starter"
GITLAB_FILE = ".gitlab/perfdocs.yml"
Service = Literal["github", "gitlab", "none"]

_ON_TAGS = '  push:\n    tags: ["*"]\n'
# Those of a numbered version are of releases that have shipped.
_FERN_COPIES = "docs/fern/versions/nightly/pages/**/%s.mdx"
_STORED = ("v1/cited-a.csv", "v1/notes.yml", "v1/a/1/run.json", "v1/a/1/steps.csv", "v1/a/1/log.gz")


@dataclass(frozen=True)
class NewProject:
    team: type[TeamRepository] | None
    # None where the project has the folder to itself, and makes its own site.
    tool: DocsTool | None
    settings: Settings
    # For each file, "wrote", "kept" or "added to".
    files: dict[str, str]


def init(folder: Path, service: Service | None = None) -> NewProject:
    """A file that exists is kept, but .gitignore and .gitattributes get the lines that they lack."""
    folder.mkdir(parents=True, exist_ok=True)
    root = folder.resolve()
    team, tool = team_at(root), _their_tool(root)
    is_guest = bool(team or tool)
    files = {SETTINGS_FILE: _create(root / SETTINGS_FILE, _settings_text(root, team, tool))}
    settings = settings_or_defaults(root)
    has_own_site = not is_guest and settings.output == Settings().output
    site = {"mkdocs.yml": "mkdocs.yml", "docs/index.md": "index.md"} if has_own_site else {}
    contents = {name: _starter(starter) for name, starter in site.items()}
    if service is None:
        service = (
            "gitlab" if (root / ".gitlab-ci.yml").exists() and not (root / ".github").exists() else "github"
        )
    if service == "github":
        # In a team's repository a tag is their release, and gh-pages may be their site.
        parts = ("github.yml", "github-nightly.yml", *([] if is_guest else ["github-publish.yml"]))
        workflow = "".join(map(_starter, parts))
        contents[".github/workflows/perfdocs.yml"] = workflow.replace(_ON_TAGS, "") if is_guest else workflow
    elif service == "gitlab":
        contents[GITLAB_FILE] = _starter("gitlab.yml")
    files |= {name: _create(root / name, text) for name, text in contents.items()}
    files[".gitignore"] = _append(root / ".gitignore", list(_ignore_rules(root, settings, is_guest)))
    if is_guest:
        # So that a pull request does not unfold hundreds of stored runs.
        folded = f"/{settings.results.replace(' ', '[[:space:]]')}/*/*/** linguist-generated"
        files[".gitattributes"] = _append(root / ".gitattributes", [folded])
    (root / settings.results).mkdir(parents=True, exist_ok=True)
    if not is_guest:
        (root / settings.recipes / "suites").mkdir(parents=True, exist_ok=True)
    return NewProject(team, tool, settings, files)


def _starter(name: str) -> str:
    text = (STARTER / name).read_text("utf-8")
    return text.replace("OWN_ADDRESS", own_address()) if "OWN_ADDRESS" in text else text


def _their_tool(root: Path) -> DocsTool | None:
    """A site that an earlier init started is ours."""
    tool, config = docs_tool(root), mkdocs_file(root)
    if tool and tool.name == "MkDocs" and config:
        return None if config.read_text("utf-8", "replace") == _starter("mkdocs.yml") else tool
    return tool


def add_smoke_recipes(root: Path, settings: Settings) -> list[str]:
    """The files that were written."""
    texts = {
        f"{settings.recipes}/{name}": bundled(f"recipes/{name}").read_text("utf-8")
        for name in ("smoke.yaml", "suites/smoke.txt")
    }
    return [name for name, text in texts.items() if _create(root / name, text) == "wrote"]


def _settings_text(root: Path, team: type[TeamRepository] | None, tool: DocsTool | None) -> str:
    usual, is_guest = Settings(), bool(team or tool)
    folders = {key: _free_folder(root, key, must_be_new=is_guest) for key in ("results", "recipes")}
    if tool and tool.name in ("MkDocs", "Zensical") and (docs := tool.folder.resolve()).is_relative_to(root):
        folders["output"] = (docs / "performance").relative_to(root).as_posix()
    elif is_guest:
        # Outside their docs, so that their build neither lists our pages nor warns of them.
        folders["output"] = _free_folder(root, "perf-pages", must_be_new=True)
    lines = [f"{key}: {name}" for key, name in folders.items() if name != getattr(usual, key)]
    if team:
        lines += [*team.method, "sources:", f"  - {{kind: {team.name}, path: .}}"]
        lines += ["pages:", f"  {team.page_name}:", *(f"    {line}" for line in _page_lines(root, team))]
    stated = "".join(f"{line}\n" for line in ["", *lines]) if lines else ""
    return _starter("perfdocs.yml") + stated + ("" if is_guest else _starter("examples.yml"))


def _page_lines(root: Path, team: type[TeamRepository]) -> Iterator[str]:
    yield f"look: {team.name}"
    if (page := root / team.page_file).is_file():
        yield from team.departures(page.read_text("utf-8", "replace"))
        copies = (one.relative_to(root).as_posix() for one in sorted(root.glob(_FERN_COPIES % page.stem)))
        files = [team.page_file, *copies]
        yield f"into: [{', '.join(files)}]" if files[1:] else f"into: {team.page_file}"
        yield "require_region: false  # Delete this line once each page has its two markers."


def _free_folder(root: Path, usual: str, *, must_be_new: bool) -> str:
    """The first name that git does not ignore, and that holds no file of the team's."""
    other = f"perf-{usual.removeprefix('perf-')}"
    names = [
        usual,
        other,
        f"benchmark-{usual.removeprefix('perf-')}",
        *(f"{other}-{n}" for n in range(2, 100)),
    ]
    free = [name for name in names if not (must_be_new and _holds_files(root / name))]
    ignored = Git(root).ignored([f"{name}/" for name in free], even_tracked=True)
    return next((name for name in free if f"{name}/" not in ignored), free[0])


def _holds_files(path: Path) -> bool:
    return any(one.is_file() for one in itertools.chain([path], path.rglob("*")))


def _ignore_rules(root: Path, settings: Settings, is_guest: bool) -> Iterator[str]:
    git, results = Git(root), settings.results
    ours = [".perfdocs/"] if is_guest and _holds_files(root / "site") else ["site/", ".perfdocs/"]
    ignored = git.ignored(ours, even_tracked=True)
    yield from (f"/{name}" for name in ours if name not in ignored)
    if git.ignored([f"{results}/{name}" for name in _STORED], even_tracked=True):
        yield from (f"!/{results}/", f"!/{results}/**")


def _create(path: Path, text: str) -> str:
    # MkDocs takes either as the home page, and refuses to have both.
    if path.name == "index.md" and path.with_name("README.md").exists():
        return "kept"
    path.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError), path.open("xb") as stream:
        stream.write(text.encode())
        return "wrote"
    return "kept"


def _append(path: Path, lines: list[str]) -> str:
    old = path.read_bytes() if path.is_file() else b""
    missing = [line.encode() for line in lines if line.encode() not in old.splitlines()]
    if not missing:
        return "kept"
    ending = b"\r\n" if b"\r\n" in old else b"\n"
    with path.open("ab") as stream:
        stream.write(ending if old and not old.endswith(b"\n") else b"")
        stream.writelines(line + ending for line in missing)
    return "added to" if old else "wrote"
