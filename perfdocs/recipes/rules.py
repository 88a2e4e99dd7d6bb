"""What keeps a recipe's sizes from running together."""

from collections.abc import Iterator

from perfdocs.model.catalogue import Catalogue
from perfdocs.model.facts import DEFAULTS, SUPERVISED_TASKS, clean_facts, generation_batch
from perfdocs.project.plugins import built_in
from perfdocs.recipes.layout import Layout
from perfdocs.recipes.recipe import Recipe, rope_scaling
from perfdocs.recipes.trainer import ConfiguredTrainer
from perfdocs.util.findings import Finding, fault


def violations(recipe: Recipe, catalogue: Catalogue) -> list[Finding]:
    return [*_layout(recipe), *_precision(recipe, catalogue), *_context(recipe), *_generation(recipe)]


def _layout(recipe: Recipe) -> Iterator[Finding]:
    for trainer in built_in(ConfiguredTrainer).values():
        if recipe.get("config") or recipe.get("trainer") == trainer.name:
            return trainer().layout_faults(recipe)
    return Layout(
        DEFAULTS | recipe.fields, recipe.model, recipe.section("options"), recipe.config.values
    ).violations()


def _precision(recipe: Recipe, catalogue: Catalogue) -> Iterator[Finding]:
    system = catalogue.system(recipe.get("system"))
    if recipe.get("fp8_scaling") and recipe.get("precision") != "fp8":
        yield fault(
            "unused-field", "'fp8_scaling' needs 'precision: fp8'. Set it, or remove one.", "fp8_scaling"
        )
    for key in ("precision", "generation.precision"):
        precision = recipe.get(key)
        if (
            system
            and system.peak_tflops
            and precision not in (None, "fp32", *system.peak_tflops, *system.unrated)
        ):
            message = f"{system.label} has no {precision}. Use one of {', '.join(system.peak_tflops)}."
            yield fault("precision", message, key, "system")


def _context(recipe: Recipe) -> Iterator[Finding]:
    rope, length = rope_scaling(recipe), recipe.get("seq_length")
    keys = ("seq_length", "rope_scaling.factor")
    factor = rope.get("factor", None if rope else 1)
    if not isinstance(factor, int | float) or factor < 1:
        yield fault("rope-scaling", "rope_scaling needs a 'factor' of 1 or more. Add it.", *keys[::-1])
        return
    # Fine-tuning is how a model's context is extended.
    if not rope and recipe.get("task") in ("sft", "lora"):
        return
    context = recipe.model.context if recipe.model else None
    original = rope.get("original_max_position_embeddings")
    original = original if isinstance(original, int) and original > 0 else context
    if length and original and length > max(original * factor, context or 0):
        reach = f"{original} x rope factor {factor:g}" if rope else f"{context}"
        cause = f"seq_length {length} is beyond the model's context of {reach}."
        advice = f"Set rope_scaling with a factor of {-(-length * 100 // original) / 100:g} or more"
        yield fault("context-length", f"{cause} {advice}, or shorten it.", *keys)


def _generation(recipe: Recipe) -> Iterator[Finding]:
    if recipe.section("generation") and recipe.get("task") in SUPERVISED_TASKS:
        message = f"'generation' is for RL, and the task is {recipe.get('task')}. Set the task."
        yield fault("unused-field", message, "task")
    total, apart = recipe.get("gpus"), recipe.get("generation.gpus")
    engine = recipe.get("generation.tp") * recipe.get("generation.pp")
    if total and apart and apart >= total:
        message = f"generation.gpus {apart} leaves none of {total} GPUs to train on. Lower it."
        yield fault("generation-layout", message, "generation.gpus", "gpus")
    elif total and (apart or total) % engine:
        cause = f"{apart or total} generation GPUs are not a multiple of generation tp x pp = {engine}."
        yield fault("generation-layout", f"{cause} Change one.", "generation.tp", "generation.pp", "gpus")
    samples, batch = generation_batch(clean_facts(recipe.fields)), recipe.get("global_batch_size")
    if samples and batch and samples % batch:
        cause = f"the {samples} generated samples are not a multiple of global_batch_size {batch}."
        yield fault("batch-size", f"{cause} Change one.", "global_batch_size", "generation.prompts")
