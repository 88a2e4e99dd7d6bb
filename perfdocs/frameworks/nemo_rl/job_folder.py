"""The folder that NeMo RL's launcher and ray.sub leave behind."""

import re
from pathlib import Path

from perfdocs.logs.folders import JobFolder, all_files, is_events, may_be_log, plain_name

_RAY_LOGS = re.compile(r"(\d+)(?:-(\d+))?-logs")
_EXPERIMENT = re.compile(r"exp_\d+")
_LOGS = ("ray-driver.log", "run.log", "metrics.json")


class RayFolder(JobFolder):
    def logs_in(self, folder: Path, children: list[Path], files: list[Path]) -> list[Path] | None:
        names = set(map(plain_name, files))
        has_logs = any(_RAY_LOGS.fullmatch(one.name) or _EXPERIMENT.fullmatch(one.name) for one in children)
        is_test = "run.log" in names and ("metrics.json" in names or any((folder / "logs").glob("exp_*")))
        if "ray-driver.log" in names or has_logs or is_test:
            below = [file for file in all_files(folder) if plain_name(file) in _LOGS or is_events(file)]
            return [*below, *(file for file in files if file.suffix == ".log" and may_be_log(file))]
        return None

    def chain_of(self, file: Path) -> object:
        if plain_name(file) == "ray-driver.log":
            return file.parent.parent, "ray"
        experiment = next((parent for parent in file.parents if _EXPERIMENT.fullmatch(parent.name)), None)
        return (experiment.parent, "events") if experiment and is_events(file) else None

    def in_launch_order(self, name: str) -> str:
        return _RAY_LOGS.sub(lambda logs: f"{logs[1]}-{logs[2] or 0}", name)
