"""What a team's launcher was asked to set on top of a recipe, as far as it makes another run."""

import re
from collections.abc import Iterable
from typing import Any

from perfdocs.logs.folders import Started
from perfdocs.model.facts import COUNT_KEYS
from perfdocs.project.settings import Cluster
from perfdocs.recipes.recipe import WEIGHTS, Recipe
from perfdocs.recipes.sameness import may_be_same
from perfdocs.util.secrets import is_secret
from perfdocs.util.secrets.names import Suspicion, looks_random, suspicion

# Variables that say where things are, who runs them, or what is logged and installed.
_INCIDENTAL = re.compile(
    r"^(?:HF|HUGGING_?FACE|WANDB|MLFLOW|COMET|SWANLAB|TENSORBOARD|AWS|UV|PIP|GIT|NCCL_DEBUG)(?:_|$)"
    r"|(?:^|_)(?:LOGS?|LOGGING|LOGLEVEL|VERBOSITY|OFFLINE|VENVS|PYTHONUNBUFFERED)(?:_|$)"
    r"|(?:^|_)(?:\w*PATH|\w*DIR|HOME|ROOT|FILE|UR[LI]|ENDPOINT|ADDR|PORT|USER|USERNAME|ACCOUNT)$"
    r"|(?:^|_)(?:(?:JOB|RUN|EXP|EXPERIMENT)_(?:ID|NAME)|PROJECT)$|^(?:HTTPS?|NO|ALL)_PROXY$",
    re.I,
)


def overrides_of(recipe: Recipe, started: Started, clusters: Iterable[Cluster]) -> dict[str, Any]:
    """Under the keys of `changes`."""
    found, sizes = dict[str, Any](), started.sizes.copy()
    for key, value in started.overrides.items():
        if not may_be_same(value, was := recipe.config.values.get(key)):
            found[f"config.{key}" if key in recipe.config.values else f"options.{key}"] = value
            repeated = recipe.config.repeats.get(f"config.{key}", ())
            sizes |= {name: value for name in repeated if name in COUNT_KEYS and recipe.get(name) == was}
    for name, size in sizes.items():
        # A longer run has reached the recipe's steps too.
        if type(size) is int and size > 0 and (name != "steps" or size < (recipe.get(name) or 0)):
            found |= {name: size} if size != recipe.get(name) else {}
    # What a cluster sets is no part of a recipe, whoever launches the job.
    usual = {pair for cluster in clusters for pair in cluster.env.items()}
    asked_for = (*recipe.config.launch.get("needs", ()), str(recipe.config.values.get(WEIGHTS))[1:])
    for name, value in started.env.items():
        own = recipe.fields.get(f"env.{name}")
        is_usual = (name, value) in usual if own is None else str(own) == value
        if not (is_usual or name in asked_for or _says_where_or_who(name, value)):
            found[f"env.{name}"] = value
    return found


def _says_where_or_who(name: str, value: str) -> bool:
    is_private = suspicion(name) >= Suspicion.STRONG or is_secret(name, value) or looks_random(value)
    return is_private or bool(_INCIDENTAL.search(name) or re.search(r"[/@~]", value))
