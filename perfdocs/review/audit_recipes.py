"""What the project's recipes say about the rows of a published table."""

from collections.abc import Iterable, Iterator

from perfdocs.model.catalogue import spelling_free
from perfdocs.model.facts import DEFAULTS, Facts, clean_facts, generation_batch
from perfdocs.recipes.recipe import Recipe, facts_of
from perfdocs.results.cited import Cited
from perfdocs.util.findings import Finding, error

# These say which benchmark a row is. The rest says how it was set up, and must then agree.
_IDENTITY = ("task", "system", "precision", "gpus", "generation.off_policy_steps")
_SETUP = (
    *("seq_length", "global_batch_size", "micro_batch_size", "generation.batch_size", "generation.precision"),
    *(f"parallel.{key}" for key in ("tp", "cp", "ep", "pp", "vp")),
    *("generation.tp", "generation.pp"),
)


def audit_against_recipes(
    rows: list[Cited], recipes: Iterable[Recipe]
) -> Iterator[tuple[Cited, Finding | None]]:
    """Each row that has a recipe, with what differs."""
    by_model: dict[str, list[tuple[Recipe, Facts]]] = {}
    for recipe in recipes:
        own = facts_of(recipe.stored)
        implied = {"parallel.vp": 1, "generation.batch_size": generation_batch(own)}
        facts = clean_facts({**DEFAULTS, **implied, **own})
        by_model.setdefault(spelling_free(facts.get("model", "")), []).append((recipe, facts))
    by_model.pop("", None)
    for row in rows:
        candidates = [
            (recipe, _differences(row.facts, facts, _SETUP))
            for recipe, facts in by_model.get(spelling_free(row.facts.get("model", "")), ())
            if "gpus" in row.facts and not _differences(row.facts, facts, _IDENTITY)
        ]
        if not candidates:
            continue
        # Another length is more likely another recipe than a slip.
        recipe, wrong = min(candidates, key=lambda pair: ("seq_length" in pair[1], len(pair[1])))
        details = "; ".join(f"{key} is {page} here and {own} there" for key, (page, own) in wrong.items())
        message = f"The row differs from the recipe {recipe.origin}: {details}."
        yield row, error("recipe-mismatch", message) if wrong else None


def _differences(page: Facts, recipe: Facts, keys: Iterable[str]) -> dict[str, tuple[object, object]]:
    pairs = {key: (page.get(key), recipe.get(key)) for key in keys if key in page and key in recipe}
    return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}
