"""Format 1 was stored by a scrubber that missed more. Its files stay as they are, and are shown without."""

import json
from pathlib import Path

from perfdocs.recipes.recipe import StoredRecipe
from perfdocs.results.measured import Measured
from perfdocs.util.secrets import Scrubber, secret_values


def _scrubber(recipe: StoredRecipe | None) -> Scrubber:
    fields = recipe["fields"] if recipe else {}
    return Scrubber(secret_values({key: value for key, value in fields.items() if key.startswith("env.")}))


def scrubbed_anew(run: Measured) -> Measured:
    if run.format == 1:
        scrubbed = _scrubber(run.recipe).data
        for name in ("recipe", "build", "accepted", "admitted", "provenance", "facts"):
            setattr(run, name, scrubbed(getattr(run, name)))
    return run


def record_to_publish(run: Measured, path: Path) -> Path | str:
    """The stored run.json itself, unless it holds a secret."""
    if run.format != 1:
        return path
    stored = json.loads(path.read_bytes())
    scrubbed = _scrubber(stored.get("recipe")).data(stored)
    return path if scrubbed == stored else json.dumps(scrubbed, indent=1) + "\n"
