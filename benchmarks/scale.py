"""render, check and build on 1,000 and on 10,000 runs: 50 or 500 recipes in 20 releases."""

import json
import shutil
import sys
from functools import partial
from itertools import product
from pathlib import Path

from benchmarks import logs
from benchmarks.timing import PERFDOCS, median_run, timed
from perfdocs.importing.drafts import ImportOptions
from perfdocs.importing.import_logs import import_jobs
from perfdocs.logs.reading import find_jobs
from perfdocs.measure.method import Method
from perfdocs.project.project import open_project
from perfdocs.project.starting import init
from perfdocs.recipes.book import load_book
from perfdocs.recipes.recipe import facts_of
from perfdocs.util.parallel import parallel_map

RELEASES = [f"v1.{minor}" for minor in range(20)]
PLAIN = [sys.executable, Path(__file__).with_name("plain_store.py")]
# Half of what version 0.1 took over the plain script, which was 5.1 and 6.8.
MOST_OVER_PLAIN = {"render after one result": 2.5, "check": 3.4}
_PLATFORMS = list(product(("h100", "h200", "b200", "gb200", "gb300"), (8, 16)))


def _write_log(path, gpus, seed):
    path.write_text(logs.arguments(20, gpus) + "".join(logs.reports(20, seed)))


def _fill(root, release):
    """One scratch project for each release, since a store takes one writer at a time and reads all it has."""
    for number, recipe in enumerate(load_book(open_project(root)).recipes.values()):
        if number % 25 == 0:
            init(scratch := root.parent / f"{release}-{number}")
            project = open_project(scratch)
        _write_log(log := scratch / "run.log", recipe.get("gpus"), f"{release} {number}")
        method = Method(recipe_facts=facts_of(recipe.stored))
        options = ImportOptions(method, project.catalogue, project.plugins, recipe=recipe.stored)
        ((imported,),) = import_jobs(project, release, find_jobs(log), options)
        shutil.move(scratch / imported.result.path, root / imported.result.path)
        for settings in scratch.glob(f"results/{release}/settings-*"):
            shutil.copy(settings, root / "results" / release)


def make_project(root, recipes):
    init(root)
    shutil.rmtree(root / "recipes")
    (root / "recipes").mkdir()
    entries = {
        f"model{number}-{system}-{gpus}": {"model": f"model{number}", "system": system, "gpus": gpus}
        for number in range(recipes // len(_PLATFORMS))
        for system, gpus in _PLATFORMS
    }
    (root / "recipes" / "all.yaml").write_text(json.dumps(entries, indent=1))
    for release, name in product(RELEASES, entries):
        (root / "results" / release / name).mkdir(parents=True)
    list(parallel_map(partial(_fill, root), RELEASES))


def _cold(root, command):
    for folder in (".perfdocs", "docs/performance", "site"):
        shutil.rmtree(root / folder, ignore_errors=True)
    return timed([*PERFDOCS, command], root)


def _after_one_result(root, seed):
    _write_log(root / "new.log", 8, seed)
    options = ["--release", RELEASES[-1], "--recipe", "model0-h100-8", "--build", f"rc{seed}"]
    timed([*PERFDOCS, "import", "new.log", *options], root)
    return timed([*PERFDOCS, "render"], root), timed([*PLAIN, "render"], root)


def _cold_check(root, _):
    """As in a fresh clone, which has no cache."""
    cache = (root / ".perfdocs").rename(root.parent / "cache")
    timings = timed([*PERFDOCS, "check"], root), timed([*PLAIN, "check"], root)
    shutil.rmtree(root / ".perfdocs", ignore_errors=True)
    cache.rename(root / ".perfdocs")
    return timings


def _measure(root, recipes, report):
    timed(
        [
            sys.executable,
            "-c",
            f"import {__name__} as s, pathlib; s.make_project(pathlib.Path({str(root)!r}), {recipes})",
        ]
    )
    timings, plain = {"render": _cold(root, "render")}, {}
    for name, work in (("check", _cold_check), ("render after one result", _after_one_result)):
        pairs = [work(root, seed) for seed in range(5)]
        timings[name], plain[name] = map(median_run, zip(*pairs, strict=True))
        report.note(f"{name}, {recipes * 20:,} runs, by the plain script: {plain[name].seconds:.2f} s")
    timings["build"] = _cold(root, "build")
    for name, timing in timings.items():
        last_message = timing.messages.strip().splitlines()[-1]
        report.note(
            f"{name}, {recipes * 20:,} runs: {timing.seconds:.1f} s, {timing.megabytes:.0f} MB. "
            f"{last_message}"
        )
    return timings, plain


def run(folder, report):
    (small, _), (large, plain) = (
        _measure(folder / str(size) / "project", size, report) for size in (50, 500)
    )
    for name in ("render", "check", "build"):
        report.at_most(f"{name}: growth in time", large[name].seconds / small[name].seconds, 11)
        report.at_most(f"{name}: growth in memory", large[name].megabytes / small[name].megabytes, 11)
    for name, most in MOST_OVER_PLAIN.items():
        report.at_most(
            f"{name}: time over the plain script's", large[name].seconds / plain[name].seconds, most
        )
