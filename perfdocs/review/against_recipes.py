"""Holding each published row against the recipe that it claims to show."""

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
    rows: Iterable[Cited], recipes: Iterable[Recipe]
) -> Iterator[tuple[Cited, Finding]]:
    by_model: dict[str, list[tuple[Recipe, Facts]]] = {}
    for recipe in recipes:
        own = facts_of(recipe.stored)
        facts = clean_facts(
            {**DEFAULTS, "parallel.vp": 1, **own, "generation.batch_size": generation_batch(own)}
        )
        by_model.setdefault(spelling_free(facts.get("model", "")), []).append((recipe, facts))
    by_model.pop("", None)
    for row in rows:
        candidates = [
            (
                recipe,
                {
                    key: (row.facts.get(key), facts.get(key))
                    for key in _SETUP
                    if _differs(row.facts, facts, key)
                },
            )
            for recipe, facts in by_model.get(spelling_free(row.facts.get("model", "")), ())
            if "gpus" in row.facts and not any(_differs(row.facts, facts, key) for key in _IDENTITY)
        ]
        if not candidates:
            continue
        # Another length is more likely another recipe than a slip.
        recipe, wrong = min(candidates, key=lambda pair: ("seq_length" in pair[1], len(pair[1])))
        if wrong:
            details = "; ".join(f"{key} is {page} here and {own} there" for key, (page, own) in wrong.items())
            yield (
                row,
                error("recipe-mismatch", f"The row differs from the recipe {recipe.origin}: {details}."),
            )


def _differs(page: Facts, recipe: Facts, key: str) -> bool:
    return key in page and key in recipe and page.get(key) != recipe.get(key)
