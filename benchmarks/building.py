"""A cold build of this repository's site, against MkDocs alone on the same pages."""

import shutil
import sys
from pathlib import Path

from benchmarks.timing import PERFDOCS, median_run, timed

_REPOSITORY = Path(__file__).parents[1]


def _copy(target):
    for name in timed(["git", "ls-files", "-z"], _REPOSITORY).output.strip("\0").split("\0"):
        if name.partition("/")[0] in ("docs", "recipes", "results", "perfdocs.yml", "mkdocs.yml"):
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(_REPOSITORY / name, target / name)


def run(folder, report):
    ours, bare = [], []
    for turn in range(5):
        _copy(root := folder / str(turn))
        ours.append(timed([*PERFDOCS, "build"], root))
        shutil.rmtree(root / "site")
        config = root / "mkdocs.yml"
        config.write_text(config.read_text().replace("\n  - perfdocs\n", "\n"))
        bare.append(timed([sys.executable, "-m", "mkdocs", "build", "--quiet"], root))
    ours, bare = median_run(ours), median_run(bare)
    report.note(f"build, cold: {ours.seconds:.1f} s; MkDocs alone {bare.seconds:.1f} s")
    report.at_most("build: time over that of MkDocs alone", ours.seconds / bare.seconds, 2)
