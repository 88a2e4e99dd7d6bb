"""prune: dropping the logs and steps of old builds. Their records, and so their figures, stay."""

import json
from dataclasses import dataclass

from perfdocs.model.releases import is_version
from perfdocs.results.editions import Results
from perfdocs.results.measured import LOG_FILE, PRUNED_FILE, SERIES_FILE, STEPS_FILE, Measured
from perfdocs.results.verify import verify_run
from perfdocs.results.write import writing
from perfdocs.review.history import builds_in_order, history_of
from perfdocs.util.files import write_if_changed
from perfdocs.util.findings import Finding, PerfdocsError, has_errors


@dataclass
class Pruned:
    release: str
    builds: int
    runs: int
    bytes: int


def require_no_version(release: str) -> None:
    if is_version(release):
        raise PerfdocsError(f"{release} is a version, whose logs are always kept. Name one such as nightly.")


def prune(results: Results, release: str, keep: int, *, dry_run: bool) -> tuple[Pruned, list[Finding]]:
    """A run that fails its verification is left as it is, so that pruning hides no edit."""
    require_no_version(release)
    project, pruned, findings = results.project, list[Measured](), list[Finding]()
    size = 0
    for run in _spare_runs(results, release, keep):
        folder = project.root / run.path
        files = [folder / name for name in (LOG_FILE, STEPS_FILE, SERIES_FILE) if (folder / name).is_file()]
        found = verify_run(run.path, project.root, project.plugins) if files else []
        findings += found if has_errors(found) else []
        if files and not has_errors(found):
            pruned.append(run)
            size += sum(file.stat().st_size for file in files)
    if not dry_run:
        with writing(project):
            for run in pruned:
                _drop_files(results, run)
    return Pruned(release, len({run.point for run in pruned}), len(pruned), size), findings


def _spare_runs(results: Results, release: str, keep: int) -> list[Measured]:
    """Not those of the latest builds, those that a table shows, or those on either side of a change."""
    own = results.of_release(release)
    runs = [one for one in own.index if isinstance(one, Measured)]
    ran = {run.point for run in runs}
    latest = set([build for build in builds_in_order(runs) if build in ran][-keep:])
    shifts = (shift for trend in history_of(results, own)[0] for shift in trend.shifts)
    rows = [*results.rows(release), *(point.row for one in shifts for point in (one.before, one.after))]
    wanted = {run for row in rows if row for run in row.repeats}
    return [run for run in runs if run.point not in latest and run not in wanted]


def _drop_files(results: Results, run: Measured) -> None:
    folder = results.project.root / run.path
    # The mark comes first, so that an interruption leaves a sound store. It keeps what steps gave.
    added = {name: run.figures.get(name) for name in results.project.catalogue.added_metrics}
    write_if_changed(folder / PRUNED_FILE, json.dumps({"figures": added, "checks": run.outcomes}) + "\n")
    for name in (LOG_FILE, STEPS_FILE, SERIES_FILE):
        (folder / name).unlink(missing_ok=True)
