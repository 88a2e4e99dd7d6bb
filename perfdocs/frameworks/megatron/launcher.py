"""A recipe of Bridge's own, started by its setup_experiment.py, which adds the team's tuning."""

import os
from typing import Any

from perfdocs.frameworks.megatron.names import LAUNCHER, RecipeName
from perfdocs.recipes.recipe import Recipe
from perfdocs.recipes.trainer import Command, Handover, Placement, lacking_for_launcher, own_fields, refuse

SIZES = {
    "-tp": "parallel.tp",
    "-pp": "parallel.pp",
    "-cp": "parallel.cp",
    "-ep": "parallel.ep",
    "-et": "parallel.etp",
    "-gb": "global_batch_size",
    "-mb": "micro_batch_size",
    "-sl": "seq_length",
    "-ms": "steps",
}
_SELECTING = ("model", "task", "system", "precision", "fp8_scaling", "dataset")


def through_launcher(recipe: Recipe, place: Placement, options: list[str]) -> Command:
    launch, cluster = recipe.config.launch, place.cluster
    names, own = RecipeName(**launch["names"]), own_fields(recipe)
    # Among the functions, the GPU count selects the recipe too.
    for key in own.keys() & {*_SELECTING, *(() if names.is_constant else ("gpus",))}:
        raise refuse(recipe, key, "Bridge's launcher selects a recipe by it. Extend the recipe that has it.")
    token = (os.environ | cluster.env).get("HF_TOKEN") if "--offline" not in cluster.launcher_args else None
    flags = {
        **{"-a": cluster.account, "-p": cluster.partition, "-i": cluster.image},
        **{"-m": names.family, "-mr": names.model, "--task": names.task, "-g": names.gpu},
        **{"-c": names.precision, "-ng": recipe.get("gpus"), "-gn": place.gpus_per_node},
        **{"-cv": names.variant, "--domain": launch["domain"], "-l": place.job_folder, "-hf": token},
        "--gres": cluster.gres and "--gres" in launch["flags"] and f"gpu:{place.gpus_per_node}",
        "-cm": ",".join(cluster.mounts),
    }
    arguments = [
        *(place.python, LAUNCHER),
        *(word for flag, value in flags.items() if value for word in (flag, value)),
        *([f"-cs={','.join(cluster.srun_args)}"] if cluster.srun_args else []),
        *_variables(recipe, own, place),
        *cluster.launcher_args,
        *_sizes(recipe, own),
        *options,
    ]
    return Command(
        list(map(str, arguments)),
        place.project_root / launch["checkout"],
        env={"NEMORUN_HOME": str(place.job_folder)},
        obstacle=lacking_for_launcher(place),
        handover=Handover(place.job_folder / "experiments"),
    )


def _sizes(recipe: Recipe, own: dict[str, Any]) -> list[Any]:
    """Only what a recipe that extends Bridge's has changed."""
    # On other GPUs, the launcher would scale the batch.
    changed = {*own, *(["global_batch_size"] if "gpus" in own else [])}
    for key in changed & set(SIZES.values()):
        if not recipe.get(key):
            raise refuse(recipe, key, "the launcher cannot unset it. Give a value.")
    words = [word for flag, key in SIZES.items() if key in changed for word in (flag, recipe.get(key))]
    if "parallel.vp" in own:
        words += ["-vp", own["parallel.vp"] if (own["parallel.vp"] or 1) > 1 else "None"]
    if "parallel.fsdp" in own:
        if not own["parallel.fsdp"]:
            raise refuse(
                recipe, "parallel.fsdp", "the launcher cannot turn it off. Extend a recipe without it."
            )
        words += ["--use_megatron_fsdp", "true"]
    # Before v0.6, -sl reaches only the dataset.
    return [*words, *([f"model.seq_length={own['seq_length']}"] if "seq_length" in own else [])]


def _variables(recipe: Recipe, own: dict[str, Any], place: Placement) -> list[str]:
    changed = {key.removeprefix("env."): value for key, value in own.items() if key.startswith("env.")}
    for name in (name for name, value in changed.items() if value is None):
        raise refuse(recipe, f"env.{name}", "Bridge's recipe sets it again. Give it a value.")
    pairs = [f"{name}={value}" for name, value in (place.cluster.env | changed).items() if name != "HF_TOKEN"]
    if "-E" in recipe.config.launch["flags"]:
        return [word for pair in pairs for word in ("-E", pair)]
    # -ce cannot hold a comma. Such a value still reaches the job, through the environment of sbatch.
    plain = [pair for pair in pairs if "," not in pair]
    return ["-ce", ",".join(plain)] if plain else []
