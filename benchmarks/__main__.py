"""python -m benchmarks [NAME...]: fails if a target is missed."""

import compileall
import os
import platform
import sys
import tempfile
from pathlib import Path

import perfdocs
from benchmarks import building, diffing, history, importing, parsing, scale, verdicts
from benchmarks.timing import Report

BENCHMARKS = {
    "parse": parsing.run,
    "formats": parsing.run_others,
    "import": importing.run,
    "verdicts": verdicts.run,
    "scale": scale.run,
    "diff": diffing.run,
    "site": building.run,
    "changes": history.run_simulation,
    "history": history.run_scale,
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(BENCHMARKS):
        sys.exit(f"There is no benchmark {', '.join(unknown)}. Choose from: {', '.join(BENCHMARKS)}.")
    # As an installed wheel is, even where the environment forbids writing bytecode.
    compileall.compile_dir(Path(perfdocs.__file__).parent, quiet=1)
    report = Report()
    report.note(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    for name in sys.argv[1:] or BENCHMARKS:
        with tempfile.TemporaryDirectory(prefix="perfdocs-bench-") as folder:
            BENCHMARKS[name](Path(folder), report)
    sys.exit(f"Missed: {'; '.join(report.missed)}" if report.missed else 0)
