"""What a trainer hands to an executor."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from perfdocs.project.settings import Cluster
from perfdocs.recipes.recipe import Recipe
from perfdocs.util.findings import PerfdocsError

_CHECKOUTS = {
    "megatron-bridge": "/opt/Megatron-Bridge",
    "megatron-lm": "/opt/megatron-lm",
    "nemo-rl": "/opt/nemo-rl",
}


@dataclass(frozen=True)
class Placement:
    """Where a job runs."""

    cluster: Cluster
    nodes: int
    gpus_per_node: int
    python: str
    project_root: Path
    job_folder: Path
    is_local: bool

    def checkout(self, trainer: str) -> Path:
        given = {str(name): path for name, path in self.cluster.checkouts.items()}
        return self.project_root / given.get(trainer, _CHECKOUTS[trainer])


@dataclass(frozen=True)
class Command:
    arguments: list[str]
    workdir: Path
    # How Slurm starts it: once on each node, once for each GPU, or through NeMo RL's ray.sub.
    start: Literal["per-node", "per-gpu", "ray"] = "per-node"
    env: dict[str, str] = field(default_factory=dict)
    # Why it cannot start from here, where that is known beforehand. A dry run still prints it.
    obstacle: str | None = None


def torchrun(place: Placement) -> list[str]:
    """On Slurm, the script gives each node its rank and the master's address in the environment."""
    rendezvous = ["--standalone"] if place.is_local else ["--nnodes", str(place.nodes)]
    return [
        place.python,
        "-m",
        "torch.distributed.run",
        *rendezvous,
        "--nproc-per-node",
        str(place.gpus_per_node),
    ]


def refuse(recipe: Recipe, key: str, reason: str) -> PerfdocsError:
    """A setting that a trainer cannot honour is refused, never ignored."""
    origin = recipe.origin_of(key, *(name for name in recipe.fields if name.startswith(f"{key}.")))
    message = f"{recipe.name}: trainer {recipe.get('trainer')} cannot honour {key}: {reason}"
    return PerfdocsError(message, origin.file, origin.line, "refused")


def refuse_fields(recipe: Recipe, *keys: str) -> None:
    for key in keys:
        if recipe.fields.get(key) or recipe.section(key):
            raise refuse(
                recipe, key, "it has no flag for it. Remove it, and pass the trainer's own in options."
            )


def override_value(value: object) -> str:
    """A value in Hydra's override grammar, which Megatron-Bridge and NeMo RL both use."""
    if isinstance(value, list):
        return f"[{','.join(map(override_value, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{override_value(item)}" for key, item in value.items()) + "}"
    if value is None or isinstance(value, bool):
        return "null" if value is None else str(value).lower()
    text = str(value)
    if text and all(character.isalnum() or character in "_-./+:@" for character in text):
        return text
    return "'" + text.replace("'", "\\'") + "'"
