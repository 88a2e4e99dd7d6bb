"""The arguments that Bridge's launcher handed to a job, read back from the job's script."""

import argparse
import re
import shlex
from contextlib import suppress

from perfdocs.frameworks.megatron.names import RecipeName, names_selected_by
from perfdocs.logs.folders import Started

_SELECTING = {
    "model": ("-mr", "--model_recipe_name"),
    "task": ("--task",),
    "gpus": ("-ng", "--num_gpus"),
    "gpu": ("-g", "--gpu"),
    "precision": ("-c", "--compute_dtype"),
    "variant": ("-cv", "--config_variant"),
}
_DEFAULTS = {"task": "pretrain", "precision": "bf16"}
# These change what runs, and no log's facts show it. The flags for sizes are left to those facts.
_TUNING = """
    use_recipes use_tokendrop use_megatron_fsdp nccl_ub cuda_graph_impl cuda_graph_scope moe_a2a_overlap
    recompute_num_layers:rl activation_offload_layers:ol recompute_modules moe_flex_dispatcher_backend
    deterministic hidden_size num_layers num_moe_experts pipeline_model_parallel_layout first_k_dense_replace
    optimizer_type enable_nsys:en pytorch_profiler:pyp
""".split()  # noqa: SIM905
# The launcher adds the first to every job.
_ONLY_LOGS = re.compile(r"train\.manual_gc|logger\.|checkpoint\.|train\.train_iters")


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
    overrides = {name: value for name, value in given.items() if value is not None and "=" not in str(value)}
    for setting in filter(None, (re.fullmatch(r"\+{0,2}([a-z_]+\.[\w.]+)=(.*)", word) for word in words)):
        if not _ONLY_LOGS.match(setting[1]):
            overrides[setting[1]] = _value(setting[2])
    return Started(names_selected_by(names), overrides, int(names.gpus) if names.gpus.isdecimal() else None)


def _value(text: str) -> object:
    from perfdocs.util import yamlio

    return yamlio.scalar(text)
