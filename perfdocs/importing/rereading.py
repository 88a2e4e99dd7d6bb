"""Whether today's readers still get a stored run's step time from its log."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from perfdocs.importing.measuring import measure
from perfdocs.importing.verify import differ
from perfdocs.logs.reader import Reader
from perfdocs.logs.reading import find_jobs, read_job
from perfdocs.measure.method import Method, Window
from perfdocs.model.catalogue import builtin_catalogue
from perfdocs.project.plugins import PATTERN, Plugins, built_in
from perfdocs.project.project import Project
from perfdocs.results.measured import LOG_FILE, Measured
from perfdocs.util.findings import Finding, PerfdocsError, warning
from perfdocs.util.parallel import forked_map
from perfdocs.version import __version__

# After an upgrade, every check would otherwise read every log that was ever stored.
MOST_REREAD = 200


def disagreements(project: Project, runs: Iterable[Measured], release: str | None) -> Iterator[Finding]:
    """In the runs that were stored last, and in all of `release`."""
    added = {reader.name for reader in project.plugins.added(Reader)[0]} - built_in(Reader).keys()
    unsure = [
        run
        for run in sorted(runs, key=lambda run: run.stored_at)
        if (run.reader in added or run.versions.get("perfdocs") != __version__)
        and LOG_FILE in run.stored_files
    ]
    chosen = [run for run in unsure[:-MOST_REREAD] if run.release == release] + unsure[-MOST_REREAD:]
    found = forked_map(lambda run: list(_reread(project.root / run.path, run, project.plugins)), chosen)
    for run, doubts in zip(chosen, found, strict=True):
        yield from (warning("reader-disagrees", doubt, f"{run.path}/{LOG_FILE}") for doubt in doubts)


def _reread(folder: Path, record: Measured, plugins: Plugins) -> Iterator[str]:
    advice = "The stored figure stands; delete the run and import its log again to update it."
    is_ours = record.reader in built_in(Reader) or record.reader.startswith(PATTERN)
    who = "This version of perfdocs" if is_ours else f"The reader '{record.reader}', as it is now,"
    try:
        method = Method(Window.parse(record.window["spec"]), record.window["statistic"], given=record.facts)
        runs = read_job(
            find_jobs(folder / LOG_FILE)[0],
            plugins.knowing(record.facts),
            record.reader if record.reader.startswith(PATTERN) else None,
        )
        times = [measure(run, method, builtin_catalogue(), plugins)[0].figures["step_time_s"] for run in runs]
    except PerfdocsError as problem:
        yield f"{who} cannot read the stored log: {problem.finding.message} {advice}"
        return
    if all(differ(record.figures.get("step_time_s"), seconds) for seconds in times):
        yield f"{who} reads a step time of {times[0]}, not {record.figures['step_time_s']}. {advice}"
