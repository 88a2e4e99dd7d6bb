"""The folder that NeMo-Run leaves for a job of Megatron-Bridge, and the facts in its files."""

import re
from dataclasses import replace
from pathlib import Path

from perfdocs.frameworks.megatron.arguments import arguments_from_bridge, facts_from_arguments
from perfdocs.frameworks.megatron.launch_line import started_by
from perfdocs.logs.folders import JobFolder, Started, all_files, may_be_log, plain_name
from perfdocs.logs.opening import LogFile
from perfdocs.model.facts import Facts, clean_facts
from perfdocs.util import limits
from perfdocs.util.files import read_text

_LOG = re.compile(r"log-(.+?)(?:_\d+)?_\d+\.out")


class NemoRunFolder(JobFolder):
    source = "megatron-bridge"

    def started(self, folder: Path) -> Started | None:
        scripts = [file for file in self.side_files(folder) if file.suffix == ".sh" and file.is_file()]
        for script in scripts:
            if started := started_by(read_text(script, limits.YAML_BYTES)):
                return replace(started, code=folder / "code" if (folder / "code").is_dir() else None)
        return None

    def logs_in(self, folder: Path, children: list[Path], files: list[Path]) -> list[Path] | None:
        return list(filter(may_be_log, all_files(folder))) if any(map(self.chain_of, files)) else None

    def chain_of(self, file: Path) -> object:
        return (file.parent, launch[1]) if (launch := _LOG.fullmatch(plain_name(file))) else None

    def side_files(self, folder: Path) -> list[Path]:
        scripts = [folder.parent / f"{folder.resolve().name}_sbatch.sh", *sorted(folder.glob("*_sbatch.sh"))]
        scripts += sorted(folder.glob("scripts/*.sh"))
        return [folder / "configs" / "ConfigContainer.yaml", folder / "ConfigContainer.yaml", *scripts]

    def side_facts(self, file: LogFile) -> Facts:
        from perfdocs.util import yamlio

        text = read_text(Path(file.name), limits.YAML_BYTES)
        if file.name.endswith(".sh"):
            return _script_facts(text)
        config = yamlio.load(text, file.name).data
        arguments = arguments_from_bridge(config) if isinstance(config, dict) else {}
        return clean_facts(facts_from_arguments(arguments))


def _script_facts(script: str) -> Facts:
    def option(*names: str) -> str | None:
        found = re.search(rf"(?<![\w-])(?:{'|'.join(names)})[= ]['\"]?([^\s'\"]{{1,500}})", script)
        return found[1] if found else None

    nodes, per_node = option("--nodes") or "", option("--gpus-per-node", "--ntasks-per-node") or ""
    are_counts = re.fullmatch(r"[0-9]{1,6} [0-9]{1,6}", f"{nodes} {per_node}")
    is_bridge = any(f"{name}.py" in script for name in ("run_script", "run_recipe", "bootstrap"))
    stated = {
        "gpus": option("--num_gpus", "-ng") or (int(nodes) * int(per_node) if are_counts else None),
        "system": option("--gpu", "-g") if is_bridge else None,
        "model": option("--model_recipe_name", "-mr"),
        "container": option("--container-image"),
    }
    return clean_facts(stated)
