"""prune: dropping the logs of old builds. Steps stay, since identity, notes and checks rest on them."""

from dataclasses import dataclass

from perfdocs.importing.verify import verify_run
from perfdocs.importing.writing import writing
from perfdocs.model.releases import is_version
from perfdocs.results.load import runs_among
from perfdocs.results.measured import LOG_FILE, Measured
from perfdocs.results.shown.editions import Results
from perfdocs.review.history import builds_in_order, history_of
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
    for run in _spare_runs(results, release, keep):
        if has_errors(found := verify_run(run.path, project.root)):
            findings += found
        else:
            pruned.append(run)
    logs = [project.root / run.path / LOG_FILE for run in pruned]
    size = sum(log.stat().st_size for log in logs)
    if not dry_run:
        with writing(project):
            for log in logs:
                log.unlink(missing_ok=True)
    return Pruned(release, len({run.point for run in pruned}), len(pruned), size), findings


def _spare_runs(results: Results, release: str, keep: int) -> list[Measured]:
    """Not those of the latest builds, those that a table shows, or those on either side of a change."""
    own = results.of_release(release)
    runs = runs_among(own)
    ran = {run.point for run in runs}
    latest = set([build for build in builds_in_order(runs) if build in ran][-keep:])
    shifts = (shift for trend in history_of(results, own)[0] for shift in trend.shifts)
    rows = [*results.rows(release), *(point.row for one in shifts for point in (one.before, one.after))]
    wanted = {run for row in rows if row for run in row.repeats}
    # Where a record lacks what its log stated, only the logs show that two imports are one job.
    wanted |= {run for run in runs if "statements" in run.unrecorded and run.imports}
    old = (run for run in runs if run.point not in latest and run not in wanted)
    return [run for run in old if LOG_FILE in run.stored_files]
