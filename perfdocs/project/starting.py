"""init: a new project, beside whatever is already there."""

from contextlib import suppress
from pathlib import Path

from perfdocs.util.files import bundled

_STARTER = Path(__file__).parent / "starter"


def init(folder: Path) -> dict[str, bool]:
    """For each of the project's files, whether it was written. One that exists is kept."""
    sources = {
        "perfdocs.yml": _STARTER / "perfdocs.yml",
        "mkdocs.yml": _STARTER / "mkdocs.yml",
        "docs/index.md": _STARTER / "index.md",
        ".gitignore": _STARTER / "gitignore",
        ".github/workflows/perfdocs.yml": _STARTER / "workflow.yml",
        **{name: bundled(name) for name in ("recipes/smoke.yaml", "recipes/suites/smoke.txt")},
    }
    (folder / "results").mkdir(parents=True, exist_ok=True)
    return {name: _create(folder / name, source.read_bytes()) for name, source in sources.items()}


def _create(path: Path, content: bytes) -> bool:
    # MkDocs takes either as the home page, and refuses to have both.
    if path.name == "index.md" and path.with_name("README.md").exists():
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError), path.open("xb") as stream:
        stream.write(content)
        return True
    return False
