"""Following a recipe through its renames, by what its stored runs show."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise

from perfdocs.model.facts import DEFINING_KEYS
from perfdocs.recipes.book import Book
from perfdocs.recipes.recipe import Recipe, facts_of, fingerprint
from perfdocs.recipes.sameness import FingerprintKeys
from perfdocs.results.measured import Measured
from perfdocs.results.result import by_release
from perfdocs.results.shown.builds import build_places, lateness

# For each recipe, under its last name, its runs from first to last.
Lineages = dict[str, list[Measured]]
# From the surest sign that an edited recipe is still the same benchmark to the loosest.
_LIKENESSES = (tuple(DEFINING_KEYS), ("model", "task", "system", "precision", "gpus"))


class RecipeFinder:
    """Today's recipe for a run: the one of its name, of its later name, or that runs the same thing."""

    def __init__(self, recipes: Mapping[str, Recipe]) -> None:
        self._recipes, self._key = recipes, FingerprintKeys()

    @cached_property
    def _by_fingerprint(self) -> dict[str | None, Recipe]:
        return {self._key(recipe.fingerprint): recipe for recipe in reversed(list(self._recipes.values()))}

    def __call__(self, run: Measured) -> Recipe | None:
        if run.recipe is None or not self._recipes:
            return None
        last = run.last_of_lineage or run
        return (
            self._recipes.get(last.name)
            or self._by_fingerprint.get(self._key(run.fingerprint))
            or self._by_fingerprint.get(self._key(last.fingerprint))
            or self._by_fingerprint.get(self._key(planned(last)))
        )

    def name_of(self, run: Measured) -> str:
        """The name of the row that it belongs to."""
        return (self(run) or run.standing or run.last_of_lineage or run).name


def planned(run: Measured) -> str | None:
    """The fingerprint of the recipe that was stored with it, whether or not it followed that."""
    return fingerprint(run.recipe, run.harmless) if run.recipe else None


def arranged(runs: Iterable[Measured], book: Book) -> dict[Measured, Measured]:
    """Each run that is not superseded, with its build's place and its lineage, both within its release."""
    found = {}
    for own in by_release(run for run in runs if not run.superseded).values():
        places, lasts = build_places(own), dict[Measured, Measured]()
        placed = {run: _placed(run, places[run.point]) for run in own}
        for name, lineage in _lineages(list(placed.values()), book).items():
            lasts |= dict.fromkeys(lineage, next(run for run in reversed(lineage) if run.name == name))
        for run, new in placed.items():
            last = None if lasts.get(new, new) is new else lasts[new]
            # A run that is right stays the same object, so that what was worked out for it still holds.
            right = (
                one for one in (run, new) if (one.build_place, one.last_of_lineage) == (new.build_place, last)
            )
            found[run] = next(right, None) or new.replaced(last_of_lineage=last)
    return found


def _placed(run: Measured, place: int) -> Measured:
    is_right = run.build_place == place and run.last_of_lineage is None
    return run if is_right else run.replaced(build_place=place, last_of_lineage=None)


def _lineages(runs: Sequence[Measured], book: Book) -> Lineages:
    """Only a name that no recipe has today can have been given up for another."""
    living = {*book.recipes, *book.unreadable}
    lineages: Lineages = {}
    for run in sorted((run for run in runs if run.recipe), key=lateness):
        lineages.setdefault(run.name, []).append(run)
    if any(name not in living for name in lineages):
        _join_equal(lineages, living)
        # A recipe also lives on under a new name that has not run yet.
        finder = RecipeFinder(book.recipes)
        living |= {name for name, own in lineages.items() if finder(own[-1])}
        for keys in _LIKENESSES:
            _join_successors(lineages, living, keys)
    return lineages


def _join(lineages: Lineages, old: str, new: str) -> None:
    lineages[new] = sorted([*lineages.pop(old), *lineages[new]], key=lateness)


def _join_equal(lineages: Lineages, living: Collection[str]) -> None:
    """A rename: another name has run what this one ran last."""
    key = FingerprintKeys()
    plans = {run: key(planned(run)) for own in lineages.values() for run in own}

    def by_build(name: str) -> dict[int, set[str | None]]:
        found: dict[int, set[str | None]] = {}
        for run in lineages[name]:
            found.setdefault(run.build_place, set()).add(plans[run])
        return found

    def could_follow(old: str, new: str) -> bool:
        """Two that ran different things side by side are a recipe and its edited copy."""
        ours, theirs = by_build(old), by_build(new)
        return all(ours[place] & theirs[place] for place in ours.keys() & theirs.keys())

    holders: dict[str | None, dict[str, None]] = {}
    for name in sorted(lineages, key=lambda one: (one in living, lateness(lineages[one][-1])), reverse=True):
        own = lineages[name]
        others = () if name in living else holders.get(plans[own[-1]], ())
        heirs = [other for other in others if could_follow(name, other)]
        # Of twins, the one that began last is the one that took over.
        heir = max(heirs, key=lambda other: lateness(lineages[other][0]), default=name)
        if heirs:
            _join(lineages, name, heir)
        for run in own:
            holders.setdefault(plans[run], {})[heir] = None


def _join_successors(lineages: Lineages, living: Collection[str], keys: Sequence[str]) -> None:
    """A rename with an edit: one benchmark ends, and the only one like it begins in the next build."""

    def likeness(run: Measured) -> Hashable:
        facts = facts_of(run.recipe or {})
        return tuple(repr(facts.get(key)) for key in keys) if "model" in facts else None

    places = sorted({run.build_place for own in lineages.values() for run in own})
    following = dict(pairwise(places))
    ending: dict[tuple[int, Hashable], list[str]] = {}
    beginning: dict[tuple[int, Hashable], list[str]] = {}
    for name, own in lineages.items():
        beginning.setdefault((own[0].build_place, likeness(own[0])), []).append(name)
        if name not in living and own[-1].build_place in following and (kind := likeness(own[-1])):
            ending.setdefault((following[own[-1].build_place], kind), []).append(name)
    for handover in sorted(ending, key=lambda handover: handover[0]):
        if len(ending[handover]) == len(beginning.get(handover, ())) == 1:
            _join(lineages, ending[handover][0], beginning[handover][0])
