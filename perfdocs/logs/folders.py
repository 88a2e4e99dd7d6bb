"""Finding the logs of each job in the folders that launchers leave behind."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar

from perfdocs.logs.launches import Reading
from perfdocs.logs.opening import LogFile
from perfdocs.model.facts import Facts
from perfdocs.model.releases import natural_key
from perfdocs.util.findings import PerfdocsError

WITHOUT_STEPS = ("unknown-format", "empty", "no-steps")
NOT_A_LOG = (*WITHOUT_STEPS, "no-speed", "plugin")
_COMPRESSED = re.compile(r"\.(?:gz|zst|xz|bz2)$")
_EVENT_FOLDERS = {"tensorboard", "tb", "tb_logs"}
_GOLDEN = "golden_values"
_SKIPPED_FOLDERS = {"ray", "ckpts", "checkpoints", "code", _GOLDEN, "__pycache__", "venv"}
_SKIPPED_FILES = re.compile(r"(?:train|val)_data_step|ray-head|ray-worker|sbatch_|env_\d|[._]")
_LOG_SUFFIXES = ("", ".log", ".out", ".err", ".txt", ".json", ".jsonl", ".csv", ".tsv", ".wandb")


@dataclass
class JobLogs:
    """Files to read together. The files of a chain are launches in order; chains may repeat each other."""

    name: str
    chains: list[list[LogFile]]
    side_files: list[tuple["JobFolder", LogFile]] = field(default_factory=list)
    # A file that was only found in a folder, and whose name does not promise a log.
    optional: bool = False
    # Where the folder is one that a launcher laid out.
    launcher: "JobFolder | None" = None
    # Whether it was only found in a folder, whatever its name.
    is_found: bool = False

    @property
    def sources(self) -> list[LogFile]:
        return [source for chain in self.chains for source in chain] + [file for _, file in self.side_files]

    def may_pass_over(self, problem: PerfdocsError) -> bool:
        """One that is named like a log is still an error if it is damaged, or has steps and no speed."""
        code = problem.finding.code
        return (self.optional and code != "lfs-pointer") or (self.is_found and code in WITHOUT_STEPS)


@dataclass(frozen=True)
class Started:
    """What a launcher was asked to run."""

    # The recipe is the first of these that exists.
    names: list[str]
    # What was set on top of the recipe, and is not only about logging.
    overrides: dict[str, Any] = field(default_factory=dict)
    gpus: int | None = None
    # The job's own copy of the repository.
    code: Path | None = None
    # The variables that a person added to the launcher's own.
    env: dict[str, str] = field(default_factory=dict)
    # The fields that were given by flags of their own, such as the steps.
    sizes: dict[str, Any] = field(default_factory=dict)


class JobFolder:
    """The way in which one launcher lays out a job's files."""

    # The kind of source whose recipes it starts.
    source: ClassVar[str | None] = None

    def started(self, folder: Path) -> Started | None:
        raise NotImplementedError

    def jobs_in(self, folder: Path, children: list[Path], files: list[Path]) -> list[JobLogs]:
        """For a folder that holds several jobs, or whose other files must not be read."""
        return []

    def logs_in(self, folder: Path, children: list[Path], files: list[Path]) -> list[Path] | None:
        """None for a folder that is not one job of this launcher."""
        raise NotImplementedError

    def chain_of(self, file: Path) -> object:
        """Equal for the files that are launches of one job, and None for a file of another launcher."""
        raise NotImplementedError

    def why_no_log(self, folder: Path) -> str | None:
        """For a folder without logs that is one job of this launcher."""
        return None

    def in_launch_order(self, name: str) -> str:
        """A part of a path, spelled so that it sorts by launch."""
        return name

    def side_files(self, folder: Path) -> list[Path]:
        """Where files that state facts may lie."""
        return []

    def beside(self, file: Path) -> list[Path]:
        """The same, for a file that is a job by itself."""
        return []

    def stated_in(self, file: LogFile) -> tuple[Facts, dict[str, Any]]:
        """A side file's facts and settings."""
        return {}, {}

    def finish(self, folder: Path, runs: list[Reading]) -> None:
        """For what can only be told from all of the folder's runs."""


def jobs_in(path: Path, launchers: Sequence[JobFolder]) -> list[JobLogs]:
    if not path.is_dir():
        return [_alone(path, launchers)]
    if jobs := list(_jobs_below(path, launchers)):
        return jobs
    advice = _where_to_look(path, launchers) or "Give the folder that the job wrote to."
    raise PerfdocsError(f"The folder holds no log. {advice}", path)


def _where_to_look(folder: Path, launchers: Sequence[JobFolder]) -> str | None:
    known = (launcher.why_no_log(folder) for launcher in launchers)
    skipped = (folder / name for name in sorted(_SKIPPED_FOLDERS) if (folder / name).is_dir())
    own = (f"{one} was not searched. If the logs are there, give that folder." for one in skipped)
    below = (_where_to_look(child, launchers) for child in _listing(folder)[0])
    return next((advice for group in (known, own, below) for advice in group if advice), None)


def _alone(file: Path, launchers: Sequence[JobFolder]) -> JobLogs:
    side = [(launcher, LogFile.of(other)) for launcher in launchers for other in launcher.beside(file)]
    return JobLogs(str(file), [[LogFile.of(file)]], side, launcher=side[0][0] if side else None)


def plain_name(path: Path) -> str:
    return _COMPRESSED.sub("", path.name)


def is_events(path: Path) -> bool:
    return "tfevents" in path.name


def _listing(folder: Path) -> tuple[list[Path], list[Path]]:
    _, folder_names, file_names = next(os.walk(folder), ("", [], []))
    wanted = (name for name in folder_names if name not in _SKIPPED_FOLDERS and not name.startswith("."))
    folders = (folder / name for name in sorted(wanted, key=natural_key))
    files = (folder / name for name in sorted(file_names, key=natural_key))
    return [one for one in folders if not one.is_symlink()], [one for one in files if one.is_file()]


def all_files(folder: Path) -> list[Path]:
    folders, files = _listing(folder)
    # W&B keeps copies of the console there, beside its own logs.
    return [*files, *(file for child in folders if child.name != "wandb" for file in all_files(child))]


def may_be_log(path: Path) -> bool:
    suffix = Path(plain_name(path)).suffix.lower()
    is_named_like_one = is_events(path) or suffix in _LOG_SUFFIXES or not suffix[1:].isalpha()
    return is_named_like_one and not _SKIPPED_FILES.match(path.name)


def _jobs_below(folder: Path, launchers: Sequence[JobFolder]) -> Iterator[JobLogs]:
    folders, files = _listing(folder)
    if jobs := [job for launcher in launchers for job in launcher.jobs_in(folder, folders, files)]:
        yield from jobs
        return
    claims = ((launcher, launcher.logs_in(folder, folders, files)) for launcher in launchers)
    owner, logs = next((claim for claim in claims if claim[1] is not None), (None, None))
    has_events = any(one.name in _EVENT_FOLDERS for one in folders) or any(map(is_events, files))
    if logs is None and has_events and not _is_collection(folders):
        logs = list(filter(may_be_log, all_files(folder)))
    if logs is not None:
        yield replace(_job(folder, logs, launchers), launcher=owner)
        return
    for file in filter(may_be_log, files):
        promised = plain_name(file).endswith((".log", ".out", ".wandb")) or plain_name(file) == "metrics.json"
        yield replace(_alone(file, launchers), optional=not promised, is_found=True)
    below = [job for child in folders for job in _jobs_below(child, launchers)]
    yield from below
    # Beside a launcher's job, golden values only repeat its steps.
    golden = folder / _GOLDEN
    if golden.is_dir() and not golden.is_symlink() and not any(job.launcher for job in below):
        yield from _jobs_below(golden, launchers)


def _is_collection(children: list[Path]) -> bool:
    """Console logs in several folders, which are not named for holding a job's logs."""
    others = (one for one in children if not re.search(r"log|slurm|wandb|rank|node", one.name, re.I))
    return sum(any(map(_is_console, all_files(one))) for one in others) > 1


def _is_console(file: Path) -> bool:
    return may_be_log(file) and plain_name(file).endswith((".log", ".out"))


def _job(folder: Path, files: list[Path], launchers: Sequence[JobFolder]) -> JobLogs:
    def launch_order(file: Path) -> list[tuple[tuple[int, str], ...]]:
        """By job and restart number. File times say nothing once a folder has been copied."""
        parts = file.parts
        for launcher in launchers:
            parts = tuple(map(launcher.in_launch_order, parts))
        return list(map(natural_key, parts))

    chains: dict[object, list[LogFile]] = {}
    for file in sorted(set(files), key=launch_order):
        named = next(filter(None, (launcher.chain_of(file) for launcher in launchers)), None)
        chain = named or ((file.parent, "events") if is_events(file) else file)
        chains.setdefault(chain, []).append(LogFile.of(file))
    side = [(one, LogFile.of(file)) for one in launchers for file in one.side_files(folder) if file.is_file()]
    return JobLogs(str(folder), list(chains.values()), side)
