"""One of NeMo RL's own test scripts, started by its tools/launch."""

import os
import re
from typing import Any

from perfdocs.frameworks.nemo_rl.weights import unset_checkpoint
from perfdocs.recipes.recipe import Recipe
from perfdocs.recipes.trainer import (
    Command,
    Handover,
    Placement,
    lacking_for_launcher,
    override_value,
    own_fields,
    refuse,
)
from perfdocs.util.git import Git

# The launcher pastes these into a script without quotes.
_UNSAFE = re.compile(r"[^\w=+@%:,./\[\]-]", re.ASCII)
_REQUIRED = ("HF_HOME", "HF_DATASETS_CACHE")
# Left in the user's shell, these would keep it from submitting, or change the run behind its record.
_CLEARED = ("DRYRUN", "WATCH", "BASE_LOG_DIR", "EXTRA_ENV", "TEST_DRYRUN", "EXP_NAME")


def through_launcher(recipe: Recipe, place: Placement, overrides: dict[str, Any]) -> Command:
    launch, cluster = recipe.config.launch, place.cluster
    checkout = place.project_root / launch["checkout"]
    for key in own_fields(recipe).keys() & recipe.config.fields.keys():
        if key.startswith("env."):
            raise refuse(recipe, key, f"{launch['script']} exports it. Change it there.")
    extra = [f"++{key}={override_value(value)}" for key, value in overrides.items()]
    for word in filter(_UNSAFE.search, extra):
        raise refuse(recipe, "options", f"tools/launch cannot pass on {word}. Set it in the YAML file.")
    # The launcher reuses a snapshot of the same name as it is, old code and old metrics too.
    snapshots = place.job_folder / "code_snapshots"
    env = {
        **dict.fromkeys(_CLEARED, ""),
        **{"CONTAINER": cluster.image, "ACCOUNT": cluster.account, "PARTITION": cluster.partition},
        "MOUNTS": ",".join(cluster.mounts),
        "GPUS_PER_NODE": str(place.gpus_per_node),
        "EXCLUDE_GRES": "" if cluster.gres else "1",
        "CODE_SNAPSHOT_DIRNAME": os.path.relpath(snapshots, checkout),
        "EXTRA_SCRIPT_ARGS": " ".join([*cluster.launcher_args, *extra]),
    }
    nodes = [f"--nodes={place.nodes}"] if "gpus" in own_fields(recipe) else []
    return Command(
        ["bash", "tools/launch", launch["script"]],
        checkout,
        env={name: value or "" for name, value in env.items()},
        obstacle=lacking_for_launcher(place) or _obstacle(recipe, place, overrides),
        handover=Handover(snapshots, nodes, launch["jobs"]),
    )


def _obstacle(recipe: Recipe, place: Placement, overrides: dict[str, Any]) -> str | None:
    launch, known = recipe.config.launch, os.environ | place.cluster.env | recipe.section("env")
    if unset := [name for name in (*_REQUIRED, *launch["needs"]) if not known.get(name)]:
        return f"it needs {' and '.join(unset)}. Export that, or set it in the cluster's 'env'."
    if name := unset_checkpoint(recipe, place, overrides):
        return f"it needs a checkpoint's path in {name}. Export that, or set it in the cluster's 'env'."
    if _UNSAFE.search(str(place.project_root)):
        return "tools/launch cannot work in a path with a space or a sign in it. Move the checkout."
    checkout = place.project_root / launch["checkout"]
    tracked = Git(checkout).tracked(".")
    for file in recipe.config.files:
        if os.path.relpath(place.project_root / file, checkout) not in tracked:
            return f"the job gets only files that git tracks. Run 'git add {file}'."
    return None
