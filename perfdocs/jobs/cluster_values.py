"""A cluster's paths and names, with `~` and variables filled in, since no shell ever reads them."""

import os
import re
from pathlib import Path

from perfdocs.project.project import Project
from perfdocs.project.settings import Cluster

_VARIABLE = re.compile(r"\$([A-Za-z_]\w*)|\$\{([A-Za-z_]\w*)\}")
# At the start of a path, of which a mount has two.
_HOME = re.compile(r"(?<![^:,])~(?![^/:,])")


def filled_in(project: Project, name: str, cluster: Cluster) -> Cluster:
    def fill(key: str, text: str) -> str:
        def value_of(found: re.Match[str]) -> str:
            if value := os.environ.get(found[1] or found[2]):
                return value
            message = f"'{key}' uses {found[0]}, which is not set. Export it, or write its value."
            raise project.settings_error(message, "clusters", name, key)

        return _VARIABLE.sub(value_of, _HOME.sub(lambda _: str(Path.home()), text))

    texts = {key: getattr(cluster, key) for key in ("account", "partition", "image", "python")}
    return cluster.model_copy(
        update={
            **{key: fill(key, text) for key, text in texts.items() if text},
            "mounts": [fill("mounts", mount) for mount in cluster.mounts],
            "checkouts": {trainer: fill("checkouts", path) for trainer, path in cluster.checkouts.items()},
        }
    )
