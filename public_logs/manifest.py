"""The manifest: where each public log lies, its digest, and where its source states each fact."""

from pathlib import Path
from typing import Literal

import yaml
from pydantic import BaseModel

MANIFEST = Path("public_logs/manifest.yml")
# A line's number, or "name" for the file's name, and the words that stand there.
Place = tuple[int | Literal["name"], str]


class PublicRow(BaseModel, extra="forbid"):
    name: str
    run_by: str
    # The SHA-256 of each file, by its path. Several logs are repeats, in one folder.
    logs: dict[str, str]
    # Files from which the reader takes facts by itself.
    beside: dict[str, str] = {}
    window: str = "later-half"
    # By file, the place of each KEY=VALUE that is given with --set.
    stated: dict[str, dict[str, Place]] = {}

    @property
    def assignments(self) -> list[str]:
        return [assignment for places in self.stated.values() for assignment in places]


class PublicSource(BaseModel, extra="forbid"):
    repository: str
    commit: str
    licence: str
    runs: list[PublicRow]

    def address(self, path: str) -> str:
        return f"https://github.com/{self.repository}/blob/{self.commit}/{path}"

    def credit(self, row: PublicRow) -> str:
        return f"{row.run_by}. Published in {self.repository} ({self.licence})"


class Manifest(BaseModel, extra="forbid"):
    release: str
    sources: list[PublicSource]


def load_manifest(root: Path) -> Manifest:
    return Manifest.model_validate(yaml.safe_load((root / MANIFEST).read_bytes()))
