"""What changed in all that a source's recipes rest on: submodules, packages, container and launcher."""

import posixpath
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from perfdocs.project.project import Project
from perfdocs.recipes.book import Book
from perfdocs.recipes.pins import CONTENT, LOCKS, WHOLE, content_pin, is_dockerfile, pins_in
from perfdocs.recipes.repository import RepositorySource
from perfdocs.recipes.source import RecipeSource
from perfdocs.util.git import Git
from perfdocs.util.secrets import redact_data

# Packages that decide a training's speed, and so are named even where only a lock has them.
_DECISIVE = re.compile(
    "torch$|transformer|vllm|sglang|triton|ray$|flash|deep|megatron|nvidia-(nccl|cudnn|cublas)"
)
_EXACT = re.compile(r"\d[\w.+]*")


@dataclass(frozen=True)
class Dependency:
    name: str
    # None where there was none, or is none.
    old: str | None
    new: str | None
    file: str
    recipes: tuple[str, ...]
    # Whether only a lock names it, so that it may just have followed another.
    is_indirect: bool = False

    @property
    def is_content(self) -> bool:
        """Whether it is a file that has no version."""
        return (self.old or self.new or "").startswith(CONTENT)


def changed_dependencies(project: Project, commit: str, book: Book) -> list[Dependency]:
    """What has another version or content first, and what only a lock names last."""
    found: dict[str, Dependency] = {}
    for number, settings in enumerate(project.settings.sources):
        source = project.plugins.get(RecipeSource, settings.kind)
        resting = tuple(name for name in book.recipes if _is_from(number, name, book))
        changes = list(_changes(project.root, settings.path, commit, source)) if resting else []
        locks = {file for name, file, *_ in changes if name != file and posixpath.basename(file) in LOCKS}
        declared = {name for name, file, *_ in changes if file not in locks}
        # What the repository pins by hand comes before what its lock has followed.
        names = [name for name, *_ in changes]
        for name, file, old, new in sorted(changes, key=lambda change: names.index(change[0])):
            folder, base = posixpath.split(file)
            # The lock says what is installed. A range that was reworded or moved changes nothing by itself.
            is_exact = all(_EXACT.fullmatch(version or "") for version in (old, new))
            if base == "pyproject.toml" and folder in map(posixpath.dirname, locks) and not is_exact:
                continue
            old, new = (redact_data({name: version})[name] for version in (old, new))
            is_indirect = not (name in declared or _DECISIVE.match(name))
            recipes = tuple(dict.fromkeys([*(found[name].recipes if name in found else ()), *resting]))
            found[name] = Dependency(name, old, new, file, recipes, is_indirect)
    return sorted(found.values(), key=lambda one: (one.is_indirect, not (one.old and one.new)))


def _is_from(number: int, name: str, book: Book) -> bool:
    entry = book.entries[name]
    return entry.source_number == number or any(_is_from(number, parent, book) for parent in entry.parents)


def _is_named(path: str, patterns: Collection[str]) -> bool:
    matching = [one for one in patterns if fnmatchcase(path, one.removeprefix("!"))]
    return bool(matching) and not any(one.startswith("!") for one in matching)


def _changes(
    root: Path, path: str, commit: str, source: type[RecipeSource]
) -> Iterator[tuple[str, str, str | None, str | None]]:
    """Each as its name, its file, and its version before and after."""
    git = Git(root / path)
    if pinned := Git(root).submodule_at(commit, path):
        # The source is a submodule itself, so its code has moved with its pins.
        if pinned != (head := git.head()):
            yield path, path, pinned, head
        commit = pinned
    changed = git.changed_since(commit)
    for name in sorted(
        changed, key=lambda name: (not changed[name].is_submodule, posixpath.basename(name) in LOCKS)
    ):
        file, is_named = posixpath.normpath(f"{path}/{name}"), _is_named(name, source.dependencies)
        before, after, is_submodule = changed[name]
        if is_submodule:
            if before != after and (is_named or issubclass(source, RepositorySource)):
                yield file, file, before, after
        elif is_named:
            then, now = (
                git.read_at(commit, name),
                (root / file).read_bytes() if (root / file).is_file() else None,
            )
            # A partial or sparse clone may lack a side, and still knows that it is another.
            is_lacking = (before and then is None) or (after and now is None)
            if is_lacking or (
                None in (then, now) and (is_dockerfile(name) or posixpath.basename(name) in LOCKS)
            ):
                yield file, file, before and content_pin(before), after and content_pin(after)
                continue
            old, new = ({} if data is None else pins_in(name, data) for data in (then, now))
            for key in (key for key in old | new if old.get(key) != new.get(key)):
                yield _name_of(key, file), file, old.get(key), new.get(key)


def _name_of(key: str, file: str) -> str:
    holder = file if is_dockerfile(file) else posixpath.dirname(file)
    return file if key == WHOLE else f"{key} ({holder})" if holder else key
