"""What a person gave with a stored import, so that a later import of the job keeps it or names its loss."""

import shlex
from dataclasses import replace
from pathlib import Path

from perfdocs.importing.drafts import ImportOptions
from perfdocs.measure.method import Window
from perfdocs.model.architecture import Model, model_from_hf_config
from perfdocs.model.facts import (
    Facts,
    clean_facts,
    nested,
)
from perfdocs.recipes.recipe import StoredRecipe, method_of
from perfdocs.results.measured import Measured
from perfdocs.results.upgrade import given_with


def carried_over(stored: Measured, fresh: Measured, options: ImportOptions) -> ImportOptions:
    """`options` with what came with `stored`, except --accept. `fresh` is the job as `options` read it."""
    recipe = stored.recipe or (None if stored.is_named else options.recipe)
    method = options.method if recipe else options.usual
    if recipe and stored.recipe:
        # What the launcher was asked for is read from the folder, like the log.
        now = options.recipe or {}
        if now.get("name") == recipe["name"] and "overrides" in now and not stored.log.job:
            recipe = {"overrides": now["overrides"]} | recipe
        method = method_of(recipe, _model_of(recipe), options.usual)
    flags = given_with(stored, fresh, options.catalogue)
    given, defaults = _facts_among(flags, stored), stored.defaults.copy()
    for facts in (given, defaults):
        if facts.get("model", "").endswith(".json") and not Path(facts["model"]).is_file():
            del facts["model"]
    window = Window.parse(stored.window["spec"]) if "window" in flags else method.window
    return replace(
        options,
        method=replace(
            method, window=window, statistic=stored.window["statistic"], given=given, defaults=defaults
        ),
        recipe=recipe,
        has_window="window" in flags,
        build=stored.build if "build" in flags else None,
        name=stored.name if stored.is_named else None,
        url=stored.log.url,
        credit=stored.log.credit,
        own_keep=stored.log.keep,
        labels=stored.labels,
    )


def dropped(stored: Measured, new: Measured, options: ImportOptions) -> list[str]:
    """The flags of `stored` that have no effect on `new`, and to which `options` give no other value."""
    given = given_with(stored, new, options.catalogue)
    facts, now = _facts_among(given, stored), new.settable_facts
    is_window_lost = "window" in given and stored.window["spec"] != new.window["spec"]
    build = stored.build if "build" in given else None
    flags = [
        ("--recipe", stored.recipe and not new.recipe and stored.name),
        ("--name", stored.is_named and not new.is_named and stored.name),
        ("--build", not options.build and build != new.build and build),
        ("--accept", not new.accepted and stored.accepted),
        ("--source", not new.log.url and stored.log.url),
        ("--credit", not new.log.credit and stored.log.credit),
        ("--keep", not new.log.keep and stored.log.keep),
        ("--window", is_window_lost and not options.has_window and stored.window["spec"]),
        ("--statistic", new.window["statistic"] == "mean" != stored.window["statistic"] and "median"),
        *(("--label", f"{key}={value}") for key, value in stored.labels.items() if key not in new.labels),
        *(
            ("--default", f"{key}={value}")
            for key, value in stored.defaults.items()
            if key in stored.settable_facts and key not in now
        ),
        *(
            ("--set", f"{key}={value}")
            for key, value in facts.items()
            if key not in options.method.given and now.get(key) != value
        ),
    ]
    return [shlex.join([flag, str(value)]) for flag, value in flags if value]


def fails_alike(one: Measured, other: Measured) -> bool:
    """Whether a reason for accepting the one holds for the other."""

    def failures(run: Measured) -> set[str]:
        return {finding.message for finding in run.findings if finding.code in (run.status, "check-failed")}

    return one.status == other.status and failures(one) == failures(other)


def _facts_among(given: list[str], run: Measured) -> Facts:
    return clean_facts({key: value for key, value in run.settable_facts.items() if key in given})


def _model_of(recipe: StoredRecipe) -> Model | None:
    """As it was then: the catalogue or the config.json may have changed since."""
    name, architecture = recipe["fields"].get("model"), recipe.get("architecture")
    if not (name and architecture):
        return None
    if name.endswith(".json"):
        return model_from_hf_config(name, nested(architecture), name)
    return Model(name, **architecture)
