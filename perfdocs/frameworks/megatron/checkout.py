"""Which Megatron-Bridge a job will run: its checkout's, or else the one that the recipe names."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from perfdocs.frameworks.megatron.names import SCRIPTS
from perfdocs.recipes.recipe import Recipe
from perfdocs.recipes.trainer import Placement, refuse

Version = tuple[int, int]
OLDEST, BOOTSTRAPPED = (0, 3), (0, 6)
# When each of these flags and values entered its argument parser.
_SINCE = {
    **dict.fromkeys(("--gres", "h100", "b200", "b300", "gb200", "gb300"), OLDEST),
    **dict.fromkeys(("-E", "vr200", "r100"), (0, 4)),
    "c4": (0, 5),
    "peft": BOOTSTRAPPED,
}


@dataclass(frozen=True)
class BridgeCheckout:
    version: Version
    # Where it is on this machine, if it is.
    folder: Path | None = None
    parser: str = ""

    @property
    def script(self) -> str:
        """bootstrap.py sets a recipe's variables before PyTorch is imported, and becomes run_script.py."""
        return f"{SCRIPTS}/{'bootstrap' if self.version >= BOOTSTRAPPED else 'run_script'}.py"

    def takes(self, word: str) -> bool:
        """Whether its parser has this flag or choice."""
        return f'"{word}"' in self.parser or (word in _SINCE and self.version >= _SINCE[word])


def checkout_for(recipe: Recipe, place: Placement) -> BridgeCheckout:
    stated = recipe.get("options.bridge_version")
    named = re.fullmatch(r"v?(\d)\.(\d{1,2})(?:\.\d+)?", str(stated))
    if stated is not None and not named:
        raise refuse(recipe, "options.bridge_version", "give one of Bridge's releases, such as v0.6.0.")
    version = (int(named[1]), int(named[2])) if named else OLDEST
    folder = _outside_the_container(place)
    if not os.access(folder / SCRIPTS, os.R_OK):
        return BridgeCheckout(version)
    info = _text(folder / "src/megatron/bridge/package_info.py")
    if found := re.search(r"^MAJOR = (\d+)\s+MINOR = (\d+)", info, re.M):
        version = int(found[1]), int(found[2])
    # The main branch had the number 0.6 before it had that release's scripts.
    has_bootstrap = (folder / SCRIPTS / "bootstrap.py").is_file()
    version = max(version, BOOTSTRAPPED) if has_bootstrap else min(version, (0, 5))
    return BridgeCheckout(version, folder, _text(folder / SCRIPTS / "argument_parser.py"))


def _outside_the_container(place: Placement) -> Path:
    mounts = (mount.split(":")[:2] for mount in place.cluster.mounts if place.cluster.image and ":" in mount)
    holding = [(Path(inner), outer) for outer, inner in mounts if place.checkout.is_relative_to(inner)]
    if not holding:
        return place.checkout
    inner, outer = max(holding)
    return place.project_root / outer / place.checkout.relative_to(inner)


def _text(file: Path) -> str:
    return file.read_text(errors="replace") if file.is_file() else ""
