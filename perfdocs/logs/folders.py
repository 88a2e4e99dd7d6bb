"""Finding the logs of each job in the folders that launchers leave behind."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from perfdocs.logs.opening import LogFile
from perfdocs.model.releases import natural_key
from perfdocs.util.findings import PerfdocsError

NOT_A_LOG = ("unknown-format", "empty", "no-steps")
_COMPRESSED = re.compile(r"\.(?:gz|zst|xz|bz2)$")
_NEMO_RUN_LOG = re.compile(r"log-(.+?)(?:_\d+)?_\d+\.out")
_RAY_LOGS = re.compile(r"(\d+)(?:-(\d+))?-logs")
_NEMO_RL_FILES = ("ray-driver.log", "run.log", "metrics.json")
_EVENT_FOLDERS = {"tensorboard", "tb", "tb_logs"}
_SKIPPED_FOLDERS = {"ray", "wandb", "ckpts", "checkpoints", "code", "golden_values", "__pycache__", "venv"}
_SKIPPED_FILES = re.compile(r"(?:train|val)_data_step|ray-head|ray-worker|sbatch_|env_\d|[._]")
_LOG_SUFFIXES = ("", ".log", ".out", ".err", ".txt", ".json", ".jsonl", ".csv", ".tsv")


@dataclass
class JobLogs:
    """Files to read together. The files of a chain are launches in order; chains may repeat each other."""

    name: str
    chains: list[list[LogFile]]
    side_files: list[LogFile] = field(default_factory=list)
    # A file that was only found in a folder, and whose name does not promise a log.
    optional: bool = False

    @property
    def sources(self) -> list[LogFile]:
        return [*(source for chain in self.chains for source in chain), *self.side_files]

    def may_pass_over(self, problem: PerfdocsError) -> bool:
        return self.optional and problem.finding.code in NOT_A_LOG


def find_jobs(path: Path) -> list[JobLogs]:
    if not path.is_dir():
        return [JobLogs(str(path), [[LogFile.of(path)]])]
    jobs = list(_jobs_below(path))
    if not jobs:
        raise PerfdocsError("The folder holds no log. Give the folder that the job wrote to.", path)
    return jobs


def _name(path: Path) -> str:
    return _COMPRESSED.sub("", path.name)


def _is_events(path: Path) -> bool:
    return "tfevents" in path.name


def _listing(folder: Path) -> tuple[list[Path], list[Path]]:
    _, folders, files = next(os.walk(folder), ("", [], []))
    return (
        [
            folder / name
            for name in sorted(folders, key=natural_key)
            if name not in _SKIPPED_FOLDERS and not name.startswith(".") and not (folder / name).is_symlink()
        ],
        [folder / name for name in sorted(files, key=natural_key) if (folder / name).is_file()],
    )


def _all_files(folder: Path) -> list[Path]:
    folders, files = _listing(folder)
    return [*files, *(file for child in folders for file in _all_files(child))]


def _may_be_log(path: Path) -> bool:
    suffix = Path(_name(path)).suffix.lower()
    is_named_like_one = _is_events(path) or suffix in _LOG_SUFFIXES or not suffix[1:].isalpha()
    return is_named_like_one and not _SKIPPED_FILES.match(path.name)


def _jobs_below(folder: Path) -> Iterator[JobLogs]:
    folders, files = _listing(folder)
    names, children = {_name(file) for file in files}, {child.name for child in folders}
    is_nemo_rl = (
        "ray-driver.log" in names
        or any(_RAY_LOGS.fullmatch(child) or re.fullmatch(r"exp_\d+", child) for child in children)
        or ("run.log" in names and ("metrics.json" in names or any((folder / "logs").glob("exp_*"))))
    )
    if is_nemo_rl:
        found = [file for file in _all_files(folder) if _name(file) in _NEMO_RL_FILES or _is_events(file)]
        yield _job(folder, [*found, *(file for file in files if file.suffix == ".log" and _may_be_log(file))])
    elif any(map(_NEMO_RUN_LOG.fullmatch, names)) or children & _EVENT_FOLDERS or any(map(_is_events, files)):
        yield _job(folder, [file for file in _all_files(folder) if _may_be_log(file)])
    else:
        for file in filter(_may_be_log, files):
            promised = _name(file).endswith((".log", ".out")) or _name(file) == "metrics.json"
            yield JobLogs(str(file), [[LogFile.of(file)]], optional=not promised)
        for child in folders:
            yield from _jobs_below(child)


def _job(folder: Path, files: list[Path]) -> JobLogs:
    chains: dict[object, list[Path]] = {}
    for file in sorted(set(files), key=_launch_order):
        chains.setdefault(_chain_of(file), []).append(file)
    scripts = [folder.parent / f"{folder.resolve().name}_sbatch.sh", *sorted(folder.glob("*_sbatch.sh"))]
    side_files = [folder / "configs" / "ConfigContainer.yaml", folder / "ConfigContainer.yaml", *scripts]
    return JobLogs(
        str(folder),
        [[LogFile.of(file) for file in chain] for chain in chains.values()],
        [LogFile.of(file) for file in side_files if file.is_file()],
    )


def _chain_of(file: Path) -> object:
    if launch := _NEMO_RUN_LOG.fullmatch(_name(file)):
        return file.parent, launch[1]
    if _name(file) == "ray-driver.log":
        return file.parent.parent, "ray"
    if _is_events(file):
        experiment = next((parent for parent in file.parents if re.fullmatch(r"exp_\d+", parent.name)), None)
        return (experiment.parent if experiment else file.parent), "events"
    return file


def _launch_order(file: Path) -> list[list[tuple[int, str]]]:
    """By job and restart number. File times say nothing once a folder has been copied."""
    parts = [_RAY_LOGS.sub(lambda logs: f"{logs[1]}-{logs[2] or 0}", part) for part in file.parts]
    return [natural_key(part) for part in parts]
