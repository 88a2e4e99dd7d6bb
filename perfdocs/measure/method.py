"""How to measure a run, and what is known of it from outside its log."""

from dataclasses import dataclass, field

from perfdocs.measure.figures import Statistic
from perfdocs.measure.window import Window
from perfdocs.model.architecture import Model
from perfdocs.model.facts import Facts


@dataclass(frozen=True)
class Method:
    window: Window = field(default_factory=Window)
    statistic: Statistic = "mean"
    given: Facts = field(default_factory=Facts)
    recipe_facts: Facts = field(default_factory=Facts)
    recipe_model: Model | None = None
    checks: tuple[str, ...] = ()
    # What the recipe loads its model from: a name on the hub, or $VARIABLE for the user's checkpoint.
    recipe_weights: str | None = None
