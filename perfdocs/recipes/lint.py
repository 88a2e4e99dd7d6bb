"""Every problem in a project's recipes, in one pass."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches

from perfdocs.measure.checks import CheckError, parse_check
from perfdocs.model.catalogue import Catalogue
from perfdocs.model.facts import DEFAULTS, KNOWN_TASKS, SUPERVISED_TASKS, clean_facts, generation_batch
from perfdocs.project.plugins import built_in
from perfdocs.project.project import Project
from perfdocs.recipes.book import Book
from perfdocs.recipes.layout import Layout
from perfdocs.recipes.recipe import Origin, Recipe, rope_scaling
from perfdocs.recipes.trainer import ConfiguredTrainer, Trainer
from perfdocs.util.findings import Finding, PerfdocsError, error, fault, has_errors, suggest, warning


def lint_book(book: Book, project: Project) -> list[Finding]:
    findings = [*book.problems, *(problem for entry in book.entries.values() for problem in entry.problems)]
    findings += [problem for suite in book.suites.values() for problem in suite.problems]
    unknown_systems = set()
    for recipe in book.recipes.values():
        for finding in _lint_recipe(book, recipe, project):
            # A source has dozens of recipes for a system, and once is enough.
            if finding.code == "unknown-system" and book.entries[recipe.name].source:
                if recipe.get("system") in unknown_systems:
                    continue
                unknown_systems.add(recipe.get("system"))
            findings.append(finding)
    used = {parent for entry in book.entries.values() for parent in entry.parents}
    for name, entry in book.entries.items():
        if name.startswith("_") and name not in used:
            message = "nothing extends this base. Point the recipes meant to use it at it, or remove it."
            findings.append(_warning(name, entry.origin(), "unused-base", message))
        if name in book.suites:
            message = "a suite has the same name, and 'run' takes the suite. Rename one."
            findings.append(_warning(name, entry.origin(), "name-clash", message))
    return sorted(dict.fromkeys(findings), key=lambda finding: (finding.file or "", finding.line or 0))


def lint_selected(book: Book, names: Iterable[str], project: Project) -> list[Finding]:
    """The problems of these recipes and suites alone."""
    names = list(names)
    findings = [problem for name in names if name in book.suites for problem in book.suites[name].problems]
    for name in book.expand(names):
        findings += book.problems_of(name)
        findings += _lint_recipe(book, book.recipes[name], project) if name in book.recipes else []
    return list(dict.fromkeys([*findings, *book.file_problems]))


def upstream_mistakes(book: Book, names: Iterable[str], project: Project) -> dict[str, list[Finding]]:
    """For those of these recipes that come from a source and have an error, their findings."""
    found = {name: lint_selected(book, [name], project) for name in names if book.entries[name].source}
    ours = set(book.problems)
    own = {name: [one for one in findings if one not in ours] for name, findings in found.items()}
    return {name: findings for name, findings in own.items() if has_errors(findings)}


def _lint_recipe(book: Book, recipe: Recipe, project: Project) -> Iterator[Finding]:
    catalogue = project.catalogue
    violations = [*_layout(recipe), *_precision(recipe, catalogue), *_context(recipe), *_generation(recipe)]
    violations += _checks(recipe, catalogue)
    # A field that was dropped as faulty is already reported.
    if not book.problems_of(recipe.name):
        violations += _trainer(recipe, project)
    for violation in violations:
        origin = recipe.origin_of(*violation.keys)
        origin = origin if origin.line or recipe.config.launch else recipe.origin_of("config")
        yield error(violation.code, f"{recipe.name}: {violation.message}", origin.file, origin.line)
    if (system := recipe.get("system")) and not catalogue.system(system):
        advice = f"{suggest(system, catalogue.systems)} perfdocs.yml can add it."
        message = f"system '{system}' is unknown and gets no MFU. {advice}"
        yield _warning(recipe.name, recipe.origin_of("system"), "unknown-system", message)
    task = recipe.get("task")
    if task not in KNOWN_TASKS and (alike := get_close_matches(task[:200], KNOWN_TASKS, 1, 0.75)):
        message = f"the task '{task}' is taken as one of your own. Did you mean '{alike[0]}'?"
        yield _warning(recipe.name, recipe.origin_of("task"), "unknown-task", message)


def _warning(name: str, origin: Origin, code: str, message: str) -> Finding:
    return warning(code, f"{name}: {message}", origin.file, origin.line)


def _trainer(recipe: Recipe, project: Project) -> Iterator[Finding]:
    trainer = recipe.get("trainer")
    try:
        required = project.plugins.get(Trainer, trainer).required if trainer else ()
    except PerfdocsError as problem:
        yield fault("bad-value", problem.finding.message, "trainer")
        return
    for key in required:
        if not (recipe.get(key) or recipe.section(key)):
            yield fault("missing-field", f"trainer {trainer} needs '{key}'. Add it.")
    if recipe.get("command") and trainer != "command":
        yield fault("unused-field", "'command' needs 'trainer: command'. Set it, or remove one.", "command")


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


def _checks(recipe: Recipe, catalogue: Catalogue) -> Iterator[Finding]:
    for expression in recipe.get("checks") or ():
        try:
            parse_check(expression, catalogue.metrics)
        except CheckError as problem:
            message = f"the check '{expression[:200]}' is not valid: {str(problem).rstrip('.')}."
            yield fault("bad-check", message, "checks")
