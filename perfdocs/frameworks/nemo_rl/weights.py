"""Which weights NeMo RL loads. A placeholder is never launched, and a checkpoint is never swapped."""

import os
import re
from typing import Any

from perfdocs.frameworks.nemo_rl.keys import KEYS, overrides_in
from perfdocs.model.catalogue import Catalogue, spelling_free
from perfdocs.recipes.recipe import WEIGHTS, Recipe
from perfdocs.recipes.trainer import Placement, refuse

_MODEL, _TOKENIZER = KEYS["model"], "policy.tokenizer.name"
# Such as "/path/to/checkpoint", "<MODEL>", "???" or a sentence that says what to do.
_PLACEHOLDER = re.compile(r"^(?:/?path/to/|<.*>$|\?\?\?$|$|[^/.~$\\]\S*\s)", re.I)
# The hub has these in FP8, and NeMo RL trains only a copy that was converted to BF16.
_NEEDS_CONVERTING = ("deepseek-v3",)
_ADVICE = f"Give the checkpoint's path in the option {_MODEL}."


def weight_overrides(recipe: Recipe, place: Placement, *, has_own_model: bool) -> dict[str, Any]:
    if recipe.hf_config:
        advice = "it loads weights, so give a Hugging Face name instead of a config.json."
        raise refuse(recipe, "model", advice)
    given = {key.lstrip("+"): value for key, value in recipe.section("options").items()}
    if recipe.config.launch:
        given = overrides_in(place.cluster.launcher_args) | given
    loaded, tokenizer = map(recipe.config.values.get, (_MODEL, _TOKENIZER))
    own = (
        _own_weights(recipe, loaded, place.project.catalogue)
        if has_own_model and _MODEL not in given
        else None
    )
    weights = given.get(_MODEL) or own or loaded
    # A script may take the checkpoint from a variable, and `unset_checkpoint` asks for that.
    if _is_placeholder(weights) and not (weights == loaded and _variable(recipe)):
        raise refuse(recipe, "model", f"'{weights!s:.100}' is a placeholder. {_ADVICE}")
    overrides = {_MODEL: own} if own else {}
    # Many files name the model a second time there.
    is_left_behind = tokenizer and (tokenizer == loaded or _is_placeholder(tokenizer))
    if is_left_behind and weights and weights != tokenizer and _TOKENIZER not in given:
        overrides[_TOKENIZER] = weights
    return overrides


def unset_checkpoint(recipe: Recipe, place: Placement, overrides: dict[str, Any]) -> str | None:
    """The variable without which a script would fall back on a placeholder."""
    is_replaced = _MODEL in overrides_in(place.cluster.launcher_args) | overrides
    name, known = _variable(recipe), os.environ | place.cluster.env | recipe.section("env")
    if name and not is_replaced and _is_placeholder(known.get(name) or recipe.config.values.get(_MODEL)):
        return name
    return None


def _variable(recipe: Recipe) -> str | None:
    weights = str(recipe.config.values.get(WEIGHTS))
    return weights[1:] if weights.startswith("$") else None


def _is_placeholder(name: object) -> bool:
    return isinstance(name, str) and bool(_PLACEHOLDER.search(name))


def _own_weights(recipe: Recipe, loaded: Any, catalogue: Catalogue) -> str | None:
    """What the field `model` asks for. None where it only names what the config file loads."""
    written, model = str(recipe.model_as_written), recipe.model
    if "/" in written or _is_placeholder(written):
        return written
    if isinstance(loaded, str):
        other = catalogue.model(recipe.config.fields.get("model"))
        if loaded.startswith(("/", ".", "~", "$", "\\$")) or _variable(recipe) or _is_placeholder(loaded):
            if other and other != model:
                raise refuse(recipe, "model", f"its config loads a checkpoint of {other.name}. {_ADVICE}")
            return None
        # A converted or tuned copy on the hub has the model's name within its own.
        names = (model.name, *model.aliases) if model else (written,)
        if not other and any(spelling_free(name) in spelling_free(loaded) for name in names):
            return None
    if model is None:
        return written
    if model.name in _NEEDS_CONVERTING:
        raise refuse(recipe, "model", f"the hub has it in FP8, and NeMo RL needs it in BF16. {_ADVICE}")
    if not model.hf_name:
        raise refuse(recipe, "model", f"the catalogue has no Hugging Face name for it. {_ADVICE}")
    # The catalogue takes a tuning, such as an Instruct model, for its base. The weights differ.
    owner, _, name = model.hf_name.rpartition("/")
    tunings = (one for one in model.aliases if spelling_free(one) == spelling_free(written))
    tuning = next((one for one in tunings if re.search(r"-(Instruct|Base)\b", one)), name)
    return f"{owner}/{tuning.removeprefix('Meta-') if tuning != name else name}".lstrip("/")
