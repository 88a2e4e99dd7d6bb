"""A model or GPU that joins the built-in catalogue must leave the runs that were stored before current."""

from typing import Any

from perfdocs.model.catalogue import Catalogue, builtin_catalogue
from perfdocs.results.measured import Measured


def with_known_names(run: Measured, catalogue: Catalogue) -> Measured:
    """As it would be stored today. What a project's own catalogue adds is an edit, and counts as one."""
    run.facts |= _names(run.facts, catalogue)
    if run.recipe:
        fields = run.recipe["fields"] | _names(run.recipe["fields"], catalogue)
        model, architecture = (
            builtin_catalogue().models.get(fields.get("model")),
            run.recipe.get("architecture"),
        )
        if model and not architecture:
            run.recipe = run.recipe | {"architecture": model.architecture()}
        run.recipe = run.recipe | {"fields": fields}
    return run


def _names(values: Any, catalogue: Catalogue) -> Any:
    ours = builtin_catalogue()
    model, system = catalogue.model(values.get("model")), catalogue.system(values.get("system"))
    found = (("model", model, ours.model), ("system", system, ours.system))
    return {key: one.name for key, one, built_in in found if one and one is built_in(values[key])}
