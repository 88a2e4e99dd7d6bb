"""NeMo RL's entry points: its config file, with the recipe's fields as overrides."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from perfdocs.frameworks.nemo_rl import keys
from perfdocs.frameworks.nemo_rl.keys import COLOCATED, DTENSOR, KEYS, LAYOUT_KEYS, MEGATRON, VLLM
from perfdocs.frameworks.nemo_rl.launcher import through_launcher
from perfdocs.frameworks.nemo_rl.weights import weight_overrides
from perfdocs.jobs.executors.sbatch import mounts
from perfdocs.model.facts import DEFAULTS
from perfdocs.recipes.layout import Layout
from perfdocs.recipes.recipe import ConfigFile, Recipe, rope_scaling
from perfdocs.recipes.trainer import Command, ConfiguredTrainer, Placement, override_value, own_fields, refuse
from perfdocs.recipes.tree import Tree
from perfdocs.util.findings import Finding, PerfdocsError, fault

_BASE_CONFIGS = {"grpo": "grpo_math_1B.yaml", "sft": "sft.yaml", "dpo": "dpo.yaml"}
_LOOPS = {"grpo": "grpo", "dapo": "grpo", "sft": "sft", "lora": "sft", "dpo": "dpo"}
_DTYPES = {"bf16": "bfloat16", "fp16": "float16", "fp32": "float32"}
_SECTIONS = ("policy", "grpo", "cluster", "logger", "checkpointing", "loss_fn")
# None of those sections has one, so they mark a recipe that is named like a section.
_RECIPE_FIELDS = {"extends", "trainer", "config", "task", "model", "system", "gpus", "matrix"}


class NemoRlTrainer(ConfiguredTrainer):
    name = "nemo-rl"
    label = "NeMo RL"
    checkout = "/opt/nemo-rl"
    required = ("gpus",)
    fields = (
        *("config", "task", "backend", "generation", "rope_scaling", "options", *KEYS),
        *(f"parallel.{size}" for size in ("tp", "pp", "cp", "ep", "etp")),
    )

    def command(self, recipe: Recipe, place: Placement) -> Command:
        if recipe.config.launch:
            own = own_fields(recipe)
            for key in (key for key, value in own.items() if value is None and not key.startswith("env.")):
                raise refuse(recipe, key, "the launcher cannot unset it. Give a value.")
            size = {keys.NODES: place.nodes, keys.GPUS_PER_NODE: place.gpus_per_node} if "gpus" in own else {}
            loop = _LOOPS.get(recipe.get("task"), recipe.get("task"))
            return through_launcher(
                recipe, place, size | _overrides(recipe, own, place, loop) | _options(recipe)
            )
        command = Command(_arguments(recipe, place), place.checkout, own_script=partial(_through_ray, place))
        if not place.cluster.image or (place.checkout / "ray.sub").is_file():
            return command
        advice = "Clone NeMo RL where the nodes can read it, and give the cluster checkouts: {nemo-rl: PATH}."
        return replace(command, obstacle=f"ray.sub is not in {place.checkout} on this machine. {advice}")

    def is_config(self, data: dict[str, Any]) -> bool:
        return isinstance(data.get("defaults"), str | list) or any(
            isinstance(section, dict) and not section.keys() & _RECIPE_FIELDS
            for section in map(data.get, _SECTIONS)
        )

    def config_reader(self, tree: Tree) -> Callable[[str, str, dict[str, Any]], ConfigFile]:
        # OmegaConf is slow to import, and most projects have no such file.
        from perfdocs.frameworks.nemo_rl.config_file import NemoRlFiles

        return NemoRlFiles(tree).load

    def layout_faults(self, recipe: Recipe) -> Iterator[Finding]:
        asked, used = (recipe.config.values.get(key) for key in ("script.nodes", keys.NODES))
        # NeMo Gym's judges and reward models run on nodes beyond the cluster's.
        has_gym = recipe.config.values.get("env.should_use_nemo_gym")
        if isinstance(used, int) and asked and (asked < used or (asked > used and not has_gym)):
            cause = f"its script asks Slurm for {asked} nodes, and {keys.NODES} is {used}."
            yield replace(fault("nodes", f"{cause} Change one.", "gpus"), severity="warning")
        yield from self._parallel_faults(recipe)

    def _parallel_faults(self, recipe: Recipe) -> Iterator[Finding]:
        facts = DEFAULTS | recipe.fields
        if teachers := keys.teacher_gpus(recipe.config.values):
            facts["generation.gpus"] = facts.get("generation.gpus", 0) + teachers
        if recipe.get("backend") == "DTensor":
            return Layout(facts | {"parallel.ep": 1}).size_violations()
        values = recipe.config.values
        megatron = {key: value for key, value in values.items() if key.startswith(f"{MEGATRON}.")}
        if recipe.get("trainer") == self.name:
            # Its base configuration sets it, where Megatron's own default is tp.
            facts.setdefault("parallel.etp", 1)
        return Layout(facts, recipe.model, recipe.section("options"), megatron).violations()


def _through_ray(place: Placement, shell_line: str) -> tuple[str, dict[str, str]]:
    if not place.cluster.image:
        message = "NeMo RL's ray.sub needs a container. Set 'image' for the cluster."
        raise PerfdocsError(message, "perfdocs.yml")
    return "ray.sub", {
        "COMMAND": shell_line,
        "CONTAINER": place.cluster.image,
        "MOUNTS": mounts(place, place.checkout),
        "GPUS_PER_NODE": str(place.gpus_per_node),
        "BASE_LOG_DIR": str(place.job_folder),
    }


def _arguments(recipe: Recipe, place: Placement) -> list[str]:
    loop = _LOOPS.get(recipe.get("task"))
    if loop is None:
        raise refuse(recipe, "task", f"use one of {', '.join(_LOOPS)}.")
    # What the config file already says needs no override.
    own = {key: value for key, value in recipe.fields.items() if recipe.config.fields.get(key) != value}
    overrides = {
        keys.NODES: place.nodes,
        keys.GPUS_PER_NODE: place.gpus_per_node,
        **_overrides(recipe, own, place, loop),
        # Checks need tags that only TensorBoard gets.
        "logger.log_dir": str(place.job_folder / "logs"),
        "logger.tensorboard_enabled": True,
        **_options(recipe),
    }
    config = recipe.get("config")
    path = str(place.project_root / config) if config else f"examples/configs/{_BASE_CONFIGS[loop]}"
    arguments = ["uv", "run", f"examples/run_{loop}.py", "--config", path]
    return [*arguments, *(f"++{key}={override_value(value)}" for key, value in overrides.items())]


def _overrides(recipe: Recipe, own: dict[str, Any], place: Placement, loop: str) -> dict[str, Any]:
    rope = rope_scaling(recipe) if any(key.startswith("rope_scaling.") for key in own) else {}
    return {
        **weight_overrides(recipe, place, has_own_model=_has_own_model(recipe, own)),
        **{name.format(loop=loop): own[key] for key, name in keys.PLAIN_KEYS.items() if key in own},
        **_task(recipe, own),
        **_layout(recipe, own),
        **_precision(recipe, own),
        **_generation(own, place),
        **{keys.ROPE + key: value for key, value in rope.items()},
    }


def _options(recipe: Recipe) -> dict[str, Any]:
    return {key.lstrip("+"): value for key, value in recipe.section("options").items()}


def _has_own_model(recipe: Recipe, own: dict[str, Any]) -> bool:
    """A path or a hub's name counts even where the catalogue takes it for the config file's model."""
    written, loaded = recipe.model_as_written or "", recipe.config.values.get(KEYS["model"])
    return "model" in own or ("/" in written and written != loaded)


def _task(recipe: Recipe, own: dict[str, Any]) -> dict[str, Any]:
    if own.get("task") == "lora" or ("task" in own and recipe.config.files and own["task"] != "dapo"):
        raise refuse(recipe, "task", "choose a config file for that task, and leave the field out.")
    return {keys.DYNAMIC_SAMPLING: True} if own.get("task") == "dapo" else {}


def _layout(recipe: Recipe, own: dict[str, Any]) -> dict[str, Any]:
    names = LAYOUT_KEYS[recipe.get("backend") or "Megatron Core"]
    for key in sorted(key for key in own if key.startswith("parallel.") and key not in names and own[key]):
        raise refuse(recipe, key, f"the {recipe.get('backend')} backend has no such size. Remove it.")
    overrides: dict[str, Any] = {}
    if not recipe.config.files:
        overrides = {f"{DTENSOR}.enabled": False, f"{MEGATRON}.enabled": True}
        overrides |= {"policy.optimizer": None, "policy.scheduler": None}
    overrides |= {name: own[key] for key, name in names.items() if key in own}
    if "parallel.tp" in own and recipe.get("backend") != "DTensor":
        overrides[f"{MEGATRON}.sequence_parallel"] = own["parallel.tp"] > 1
        overrides["policy.make_sequence_length_divisible_by"] = own["parallel.tp"]
    return overrides


def _precision(recipe: Recipe, own: dict[str, Any]) -> dict[str, Any]:
    overrides: dict[str, Any] = {}
    training, generation = own.get("precision"), own.get("generation.precision")
    if training in _DTYPES:
        overrides[KEYS["precision"]] = _DTYPES[training]
        if recipe.config.fields.get("precision") in ("fp8", "mxfp8"):
            overrides[f"{MEGATRON}.fp8_cfg.enabled"] = False
    elif training == "fp8" and recipe.get("backend") != "DTensor":
        fp8 = {"enabled": True, "fp8": "e4m3", "fp8_recipe": "blockwise", "fp8_param": False}
        overrides |= {f"{MEGATRON}.fp8_cfg.{key}": value for key, value in fp8.items()}
    elif training:
        raise refuse(recipe, "precision", f"set {training} up in a config file, and leave the field out.")
    if generation == "nvfp4":
        raise refuse(recipe, "generation.precision", "use bf16, fp8 or mxfp8.")
    if generation:
        overrides[KEYS["generation.precision"]] = _DTYPES.get(generation, "fp8")
        if "mxfp8" in (generation, recipe.config.fields.get("generation.precision")):
            overrides[f"{VLLM}.is_mx"] = generation == "mxfp8"
    return overrides


def _generation(own: dict[str, Any], place: Placement) -> dict[str, Any]:
    overrides: dict[str, Any] = {}
    if (age := own.get("generation.off_policy_steps")) is not None:
        overrides[keys.ASYNC] = age > 0
    if age:
        overrides[KEYS["generation.off_policy_steps"]] = age
        overrides["loss_fn.use_importance_sampling_correction"] = True
        overrides[f"{VLLM}.async_engine"] = True
    if gpus := own.get("generation.gpus"):
        overrides[f"{COLOCATED}.enabled"] = False
        overrides[f"{COLOCATED}.resources.num_nodes"] = -(-gpus // place.gpus_per_node)
        overrides[f"{COLOCATED}.resources.gpus_per_node"] = min(gpus, place.gpus_per_node)
    return overrides
