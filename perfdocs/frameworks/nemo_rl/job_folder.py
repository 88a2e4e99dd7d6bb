"""The folder that NeMo RL's launcher and ray.sub leave behind."""

import re
from pathlib import Path

from perfdocs.frameworks.nemo_rl.keys import ONLY_LOGS, overrides_in
from perfdocs.logs.folders import JobFolder, Started, all_files, is_events, may_be_log, plain_name
from perfdocs.util import limits
from perfdocs.util.files import read_text

_RAY_LOGS = re.compile(r"(\d+)(?:-(\d+))?-logs")
_EXPERIMENT = re.compile(r"exp_\d+")
_LOGS = ("ray-driver.log", "run.log", "metrics.json")
_LAUNCH = "continue.sh"
_COMMAND = re.compile(r'^COMMAND="(.*)"', re.M)
_ASSIGNMENT = re.compile(r"""(?<!\S)([A-Za-z_]\w*)=(?:"([^"]*)"|'([^']*)'|([^\s\\]*))""")
_LAUNCHERS_OWN = ("CONTAINER", "MOUNTS", "SANDBOX_", "GPUS_PER_NODE")


def _variables(script: str) -> dict[str, str]:
    """The launcher pastes EXTRA_ENV before its own, in front of sbatch."""
    head = re.sub(r"(?m)^\s*#.*", "", _COMMAND.sub("", script)).partition("\nsbatch ")[0]
    found = _ASSIGNMENT.findall(head)
    return {name: "".join(value) for name, *value in found if not name.startswith(_LAUNCHERS_OWN)}


def _logs_of_snapshot(folder: Path, children: list[Path], files: list[Path]) -> list[Path] | None:
    """The rest is a copy of the repository, with test data that looks like logs."""
    tests = [one for one in [folder / "tests/test_suites"] if one.is_dir()]
    places = [*tests, *(one for one in children if _RAY_LOGS.fullmatch(one.name))]
    below = [
        file for one in places for file in all_files(one) if plain_name(file) in _LOGS or is_events(file)
    ]
    # Only Slurm's own output tells why a job never reached its script.
    return below or [file for file in files if file.name.startswith("slurm-")] or ([] if tests else None)


def _is_bare_snapshot(folder: Path) -> bool:
    """The launcher stopped early, or a person made the snapshot and ran one test in it."""
    tests = folder / "tests/test_suites"
    if not (folder.resolve().parent.name.startswith("code_snapshots") and tests.is_dir()):
        return False
    return len({file.parent for file in all_files(tests) if plain_name(file) in _LOGS}) <= 1


class RayFolder(JobFolder):
    source = "nemo-rl"

    def started(self, folder: Path) -> Started:
        """A snapshot has its script's name, and so has the folder that the script writes to."""
        folder = folder.resolve()
        snapshot = next((one for one in (folder, *folder.parents[:5]) if (one / _LAUNCH).is_file()), None)
        if snapshot is None and _is_bare_snapshot(folder):
            ran = (file for file in all_files(folder / "tests/test_suites") if plain_name(file) in _LOGS)
            return Started([*{file.parent.name for file in ran}, folder.name], code=folder)
        if snapshot is None:
            return Started([folder.name, folder.parent.name])
        command = _COMMAND.search(launch := read_text(snapshot / _LAUNCH, limits.YAML_BYTES))
        words = command[1].split() if command else []
        overrides = {key: value for key, value in overrides_in(words).items() if not ONLY_LOGS.search(key)}
        scripts = [Path(word).stem for word in words if word.endswith(".sh")]
        return Started([*scripts[:1], snapshot.name], overrides, code=snapshot, env=_variables(launch))

    def logs_in(self, folder: Path, children: list[Path], files: list[Path]) -> list[Path] | None:
        names = set(map(plain_name, files))
        is_snapshot = _LAUNCH in names or _is_bare_snapshot(folder)
        if is_snapshot and (own := _logs_of_snapshot(folder, children, files)) is not None:
            return own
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
