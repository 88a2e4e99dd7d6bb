"""A project's files, in the working tree or as they were at a commit."""

import posixpath
from pathlib import Path

from perfdocs.util import limits
from perfdocs.util.files import decode, read_text
from perfdocs.util.findings import PerfdocsError
from perfdocs.util.git import Git


class Tree:
    """Paths are relative to the project's root, with forward slashes."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def files_below(self, folder: str) -> list[str]:
        found = (path for path in (self.root / folder).rglob("*") if path.is_file())
        return sorted(path.relative_to(self.root).as_posix() for path in found)

    def read(self, path: str) -> str | None:
        return read_text(self.root / path, limits.YAML_BYTES, path) if (self.root / path).is_file() else None

    def find(self, path: str, beside: str) -> tuple[str, str] | None:
        """A file that a recipe names, looked for from the project's root and then beside the recipe."""
        for candidate in (path, posixpath.join(posixpath.dirname(beside), path)):
            candidate = posixpath.normpath(candidate)
            if "\0" not in candidate and len(candidate) < 1000 and (text := self.read(candidate)) is not None:
                return candidate, text
        return None


class CommittedTree(Tree):
    def __init__(self, root: Path, commit: str) -> None:
        super().__init__(root)
        self._git, self._commit = Git(root), commit

    def files_below(self, folder: str) -> list[str]:
        return sorted(self._git.files_at(self._commit, folder))

    def read(self, path: str) -> str | None:
        data = self._git.read_at(self._commit, path)
        if data is None:
            return super().read(path) if self._is_outside_history(path) else None
        if len(data) > limits.YAML_BYTES:
            message = f"The file is over the size limit of {limits.YAML_BYTES // limits.MIB} MiB."
            raise PerfdocsError(message, path)
        return decode(data, path)

    def _is_outside_history(self, path: str) -> bool:
        """Such as a trainer's own checkout, which is the same on both sides of a diff."""
        folder = (self.root / path).parent
        if not folder.is_dir():
            return False
        top = ("rev-parse", "--show-toplevel")
        return Git(folder).answer(*top) != self._git.answer(*top) or bool(self._git.ignored([path]))
