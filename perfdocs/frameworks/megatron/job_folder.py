"""The folder that NeMo-Run leaves for a job of Megatron-Bridge, and the facts in its files."""

import argparse
import re
import shlex
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from perfdocs.frameworks.megatron.arguments import arguments_from_bridge, facts_from_arguments
from perfdocs.frameworks.megatron.names import RecipeName, names_selected_by
from perfdocs.logs.folders import JobFolder, Started, all_files, may_be_log, plain_name
from perfdocs.logs.opening import LogFile
from perfdocs.logs.settings import echoed_in, leaves
from perfdocs.model.facts import Facts, clean_facts
from perfdocs.util import limits
from perfdocs.util.files import read_text

_SELECTING = {
    "model": ("-mr", "--model_recipe_name"),
    "task": ("--task",),
    "gpus": ("-ng", "--num_gpus"),
    "gpu": ("-g", "--gpu"),
    "precision": ("-c", "--compute_dtype"),
    "variant": ("-cv", "--config_variant"),
}
_SIZES = {
    "steps": ("-ms", "--max_steps"),
    "global_batch_size": ("-gb", "--global_batch_size"),
    "micro_batch_size": ("-mb", "--micro_batch_size"),
    "seq_length": ("-sl", "--seq_length"),
    "parallel.tp": ("-tp", "--tensor_model_parallel_size"),
    "parallel.pp": ("-pp", "--pipeline_model_parallel_size"),
    "parallel.cp": ("-cp", "--context_parallel_size"),
    "parallel.vp": ("-vp", "--virtual_pipeline_model_parallel_size"),
    "parallel.ep": ("-ep", "--expert_model_parallel_size"),
    "parallel.etp": ("-et", "--expert_tensor_parallel_size"),
}
_DEFAULTS = {"task": "pretrain", "precision": "bf16"}
# These change what runs, and no log's facts show it.
_TUNING = """
    use_recipes use_tokendrop use_megatron_fsdp nccl_ub cuda_graph_impl cuda_graph_scope moe_a2a_overlap
    recompute_num_layers:rl activation_offload_layers:ol recompute_modules moe_flex_dispatcher_backend
    deterministic hidden_size num_layers num_moe_experts pipeline_model_parallel_layout first_k_dense_replace
    optimizer_type enable_nsys:en pytorch_profiler:pyp
""".split()  # noqa: SIM905
# The launcher adds the first to every job.
_ONLY_LOGS = re.compile(r"train\.manual_gc|logger\.|checkpoint\.")


def started_by(script: str) -> Started | None:
    line = re.search(r"(?:run_script|run_recipe|bootstrap)\.py +(-[^\n]*)", script.replace("\\\n", " "))
    if not line:
        return None
    # It stands inside bash -c '...', whose closing quote is no part of it.
    text = line[1].replace("'\"'\"'", "'").rstrip()
    words = text.rstrip("'\"").split()
    for whole in (text[:-1], text):
        with suppress(ValueError):
            words = shlex.split(whole)
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    for name, flags in _SELECTING.items():
        parser.add_argument(*flags, dest=name, default=_DEFAULTS.get(name, ""))
    for name, _, short in (entry.partition(":") for entry in _TUNING):
        parser.add_argument(f"--{name}", *([f"-{short}"] if short else []), nargs="?", const=True)
    for name, flags in _SIZES.items():
        parser.add_argument(*flags, dest=name, nargs="?", type=_value)
    parser.add_argument("-ce", "--custom_env_vars", dest="listed", default="")
    parser.add_argument("-E", "--env", dest="single", action="append", default=[])
    parser.add_argument("-cb", "--custom_bash_cmds", dest="commands", action="append", nargs="*", default=[])
    known = set(parser._option_string_actions)
    # argparse would take an unknown -gb for -g with the value b.
    ours = [
        word if word.partition("=")[0] in known or not word.startswith("-") else "--other" for word in words
    ]
    try:
        given = vars(parser.parse_known_args(ours)[0])
    except argparse.ArgumentError:
        return None
    names = RecipeName("", **{name: given.pop(name).lower() for name in _SELECTING})
    if not (names.model and names.gpu):
        return None
    pairs = [*given.pop("listed").split(","), *given.pop("single")]
    pairs += [word for command in given.pop("commands") if "export" in command for word in command]
    env = {pair[1]: pair[2] for pair in (re.fullmatch(r"(\w+)=(.*)", one) for one in pairs) if pair}
    sizes = {name: given.pop(name) for name in _SIZES}
    overrides = {name: value for name, value in given.items() if value is not None and "=" not in str(value)}
    for setting in filter(None, (re.fullmatch(r"\+{0,2}([a-z_]+\.[\w.]+)=(.*)", word) for word in words)):
        if not _ONLY_LOGS.match(setting[1]):
            overrides[setting[1]] = _value(setting[2])
    sizes["steps"] = overrides.pop("train.train_iters", sizes["steps"])
    gpus = int(names.gpus) if names.gpus.isdecimal() else None
    return Started(names_selected_by(names), overrides, gpus, env=env, sizes=sizes)


def _value(text: str) -> object:
    from perfdocs.util import yamlio

    return yamlio.scalar(text)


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

    def why_no_log(self, folder: Path) -> str | None:
        if output := max(folder.glob("sbatch_*.out"), default=None):
            return f"The job did not get as far as training. See why in {output}."
        is_ours = (folder.parent / f"{folder.resolve().name}_sbatch.sh").is_file()
        return "The job has not started. Import it once it has ended." if is_ours else None

    def chain_of(self, file: Path) -> object:
        return (file.parent, launch[1]) if (launch := _LOG.fullmatch(plain_name(file))) else None

    def side_files(self, folder: Path) -> list[Path]:
        scripts = [folder.parent / f"{folder.resolve().name}_sbatch.sh", *sorted(folder.glob("*_sbatch.sh"))]
        scripts += sorted(folder.glob("scripts/*.sh"))
        return [folder / "configs" / "ConfigContainer.yaml", folder / "ConfigContainer.yaml", *scripts]

    def stated_in(self, file: LogFile) -> tuple[Facts, dict[str, Any]]:
        from perfdocs.util import yamlio

        text = read_text(Path(file.name), limits.YAML_BYTES)
        if file.name.endswith(".sh"):
            return _script_facts(text), echoed_in(text.encode())
        config = yamlio.load(text, file.name).data
        if not isinstance(config, dict):
            return {}, {}
        return clean_facts(facts_from_arguments(arguments_from_bridge(config))), leaves(config)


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
