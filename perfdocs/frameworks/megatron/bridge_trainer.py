"""Megatron-Bridge: its launcher for its own recipes. Ours start its script directly, or ask for that too."""

from perfdocs.frameworks.megatron import bridge_arguments as arguments
from perfdocs.frameworks.megatron.checkout import checkout_for
from perfdocs.frameworks.megatron.launcher import launch_ours, launch_theirs
from perfdocs.recipes.recipe import Recipe
from perfdocs.recipes.trainer import Command, Placement, Trainer, refuse, torchrun


class BridgeTrainer(Trainer):
    name = "megatron-bridge"
    label = "Megatron-Bridge"
    checkout = "/opt/Megatron-Bridge"
    required = ("model", "system", "gpus", "precision")
    fields = ("task", "parallel", "dataset", "options", "fp8_scaling", *arguments.SIZES.values())
    _chooses = ("micro_batch_size", *(f"parallel.{size}" for size in ("tp", "pp", "cp", "ep", "fsdp")))

    def command(self, recipe: Recipe, place: Placement) -> Command:
        options, wants_launcher = arguments.options_of(recipe), recipe.get("options.launcher")
        if wants_launcher not in ((None, True) if recipe.config.launch else (None, True, False)):
            raise refuse(recipe, "options.launcher", "use true, or remove it.")
        if recipe.config.launch:
            return launch_theirs(recipe, place, options)
        checkout = checkout_for(recipe, place)
        names = arguments.selection(recipe, options, checkout)
        options = arguments.with_fields(recipe, options, checkout)
        if wants_launcher:
            return launch_ours(recipe, place, checkout, names, options)
        # Its default is below /nemo_run, which only its launcher mounts. From v0.5, that ends the job.
        options.setdefault("save_config_filepath", place.job_folder / "ConfigContainer.yaml")
        words = [
            *(torchrun(place) if place.is_local else [place.python]),
            place.checkout / checkout.script,
            *("-m", names.family, "-mr", names.model, "--task", names.task, "-g", names.gpu),
            *("-c", names.precision, "-ng", names.gpus, "-gn", place.gpus_per_node),
            *arguments.size_arguments(recipe.fields),
            *arguments.option_arguments(options),
        ]
        return Command(list(map(str, words)), place.job_folder, "per-gpu")
