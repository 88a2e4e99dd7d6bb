"""Every problem in a project's recipes, in one pass."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches

from perfdocs.measure.checks import CheckError, parse_check
from perfdocs.model.catalogue import Catalogue
from perfdocs.model.facts import KNOWN_TASKS
from perfdocs.project.project import Project
from perfdocs.recipes.book import Book
from perfdocs.recipes.recipe import Origin, Recipe
from perfdocs.recipes.rules import violations
from perfdocs.recipes.trainer import Trainer
from perfdocs.util.findings import Finding, PerfdocsError, error, fault, has_errors, suggest, warning


def lint_book(book: Book, project: Project) -> list[Finding]:
    findings = [*book.problems, *(problem for entry in book.entries.values() for problem in entry.problems)]
    findings += [problem for suite in book.suites.values() for problem in suite.problems]
    unknown_systems = set()
    for recipe in book.recipes.values():
        for finding in lint_recipe(book, recipe, project):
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
        if name in book.suites and name not in book.sweeps:
            message = "a suite has the same name, and 'run' takes the suite. Rename one."
            findings.append(_warning(name, entry.origin(), "name-clash", message))
    return sorted(dict.fromkeys(findings), key=lambda finding: (finding.file or "", finding.line or 0))


def lint_selected(book: Book, names: Iterable[str], project: Project) -> list[Finding]:
    """The problems of these recipes and suites alone."""
    names = list(names)
    findings = [problem for name in names if name in book.suites for problem in book.suites[name].problems]
    findings += [problem for name in names if name in book.sweeps for problem in book.problems_of(name)]
    for name in book.expand(names):
        findings += book.problems_of(name)
        findings += lint_recipe(book, book.recipes[name], project) if name in book.recipes else []
    return list(dict.fromkeys([*findings, *book.file_problems]))


def upstream_mistakes(book: Book, names: Iterable[str], project: Project) -> dict[str, list[Finding]]:
    """For those of these recipes that come from a source and have an error, their findings."""
    found = {name: lint_selected(book, [name], project) for name in names if book.entries[name].source}
    ours = set(book.problems)
    own = {name: [one for one in findings if one not in ours] for name, findings in found.items()}
    return {name: findings for name, findings in own.items() if has_errors(findings)}


def lint_recipe(book: Book, recipe: Recipe, project: Project) -> Iterator[Finding]:
    catalogue = project.catalogue
    found = [*violations(recipe, catalogue), *_checks(recipe, catalogue)]
    # A field that was dropped as faulty is already reported.
    if not book.problems_of(recipe.name):
        found += _trainer(recipe, project)
    for violation in found:
        origin = recipe.origin_of(*violation.keys)
        origin = origin if origin.line or recipe.config.launch else recipe.origin_of("config")
        finding_of = warning if violation.severity == "warning" else error
        yield finding_of(violation.code, f"{recipe.name}: {violation.message}", origin.file, origin.line)
    if (system := recipe.get("system")) and not catalogue.system(system):
        # A team's own name for a system is no misspelling.
        guess = "" if recipe.config.launch else f"{suggest(system, catalogue.systems)} "
        advice = f"{guess}perfdocs.yml can add it."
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


def _checks(recipe: Recipe, catalogue: Catalogue) -> Iterator[Finding]:
    for expression in recipe.get("checks") or ():
        try:
            parse_check(expression, catalogue.metrics)
        except CheckError as problem:
            message = f"the check '{expression[:200]}' is not valid: {str(problem).rstrip('.')}."
            yield fault("bad-check", message, "checks")
