"""The Trainer protocol: a recipe in, a command out. docs/reference/plugins.md is its reference."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal

from perfdocs.model.facts import DEFAULTS
from perfdocs.project.plugins import Plugin
from perfdocs.project.project import Project
from perfdocs.project.settings import Cluster
from perfdocs.recipes.recipe import JUDGING_FIELDS, ConfigFile, Recipe
from perfdocs.recipes.tree import Tree
from perfdocs.util.findings import Finding, PerfdocsError

# perfdocs itself acts on these.
_ALWAYS_HONOURED = {"trainer", "system", "gpus", "env", *JUDGING_FIELDS}


@dataclass(frozen=True)
class Placement:
    """Where a job runs."""

    nodes: int
    gpus_per_node: int
    python: str
    project_root: Path
    job_folder: Path
    # Where the trainer's code is.
    checkout: Path
    is_local: bool
    cluster: Cluster = field(repr=False)
    project: Project = field(repr=False)


@dataclass(frozen=True)
class Handover:
    """Not public: the command is a team's own launcher, which calls sbatch itself."""

    # Where it will put the job's logs.
    logs: Path
    sbatch_options: Sequence[str] = ()
    # How many jobs it chains, each with the whole time limit.
    jobs: int = 1


@dataclass(frozen=True)
class Command:
    arguments: Sequence[str]
    workdir: Path
    # On a cluster, whether it starts once on each node or once for each GPU.
    start: Literal["per-node", "per-gpu"] = "per-node"
    env: Mapping[str, str] = field(default_factory=dict)
    # Why it cannot start from here, where that is known beforehand. A dry run still prints it.
    obstacle: str | None = None
    # For a trainer with its own sbatch script: given the shell line to run, its name and variables.
    own_script: Callable[[str], tuple[str, dict[str, str]]] | None = None
    handover: Handover | None = None

    def __post_init__(self) -> None:
        if isinstance(self.arguments, str) or not self.arguments or self.start not in ("per-node", "per-gpu"):
            raise ValueError("a Command needs a list of arguments, and its start is per-node or per-gpu")


class Trainer(Plugin):
    kind = "trainer"
    _types: ClassVar = {
        "label": str | None,
        "checkout": str | Path,
        "fields": Collection,
        "required": Collection,
    }
    # Its name on a page.
    label: ClassVar[str | None] = None
    # The fields that it honours, singly as 'parallel.tp' or as a whole section. Any other is refused.
    fields: ClassVar[Collection[str]] = ()
    required: ClassVar[Collection[str]] = ()
    # Where its code is, unless the cluster's `checkouts` says otherwise.
    checkout: ClassVar[str] = "."
    # Not public: fields for which it has values of its own, so that leaving one out is not our default.
    _chooses: ClassVar[Collection[str]] = ()

    def command(self, recipe: Recipe, place: Placement) -> Command:
        raise NotImplementedError("a trainer needs the method 'command'")


class ConfiguredTrainer(Trainer):
    """Not public: a trainer whose own file a recipe names under `config`, and which logs to a folder."""

    def is_config(self, data: dict[str, Any]) -> bool:
        """Whether a file that lies among the recipes is one of these, and no recipe."""
        raise NotImplementedError

    def config_reader(self, tree: Tree) -> Callable[[str, str, dict[str, Any]], ConfigFile]:
        """A function of a file's path, its text, and a recipe's options."""
        raise NotImplementedError

    def layout_faults(self, recipe: Recipe) -> Iterator[Finding]:
        raise NotImplementedError


def refuse_unhonoured(recipe: Recipe, trainer: type[Trainer]) -> None:
    honoured = {*_ALWAYS_HONOURED, *trainer.fields, *trainer.required}
    for key, value in (own_fields(recipe) if recipe.config.launch else recipe.fields).items():
        if honoured.isdisjoint((key, key.partition(".")[0])) and value != DEFAULTS.get(key):
            advice = ", and pass the trainer's own in options" if "options" in honoured else ""
            raise refuse(recipe, key, f"it has no flag for it. Remove it{advice}.")


def own_fields(recipe: Recipe) -> dict[str, Any]:
    """Those in which it departs from its config file or its source. One that it unset is None."""
    inherited = recipe.config.fields
    own = {key: value for key, value in recipe.fields.items() if inherited.get(key) != value}
    unset = {
        key: recipe.get(key) for key in inherited if recipe.get(key) != inherited[key] and key not in own
    }
    return {key: value for key, value in (own | unset).items() if key not in JUDGING_FIELDS}


def lacking_for_launcher(place: Placement) -> str | None:
    if place.is_local or place.cluster.executor not in (None, "slurm"):
        return "its team's launcher submits to Slurm. Give --on with a Slurm cluster of perfdocs.yml."
    if unset := [key for key in ("account", "partition", "image") if not getattr(place.cluster, key)]:
        return f"its team's launcher needs the cluster's {' and '.join(unset)}. Set that in perfdocs.yml."
    return None


def torchrun(place: Placement) -> list[str]:
    """On Slurm, the script gives each node its rank and the master's address in the environment."""
    rendezvous = ["--standalone"] if place.is_local else ["--nnodes", str(place.nodes)]
    workers = ["--nproc-per-node", str(place.gpus_per_node)]
    return [place.python, "-m", "torch.distributed.run", *rendezvous, *workers]


def refuse(recipe: Recipe, key: str, reason: str) -> PerfdocsError:
    """A setting that a trainer cannot honour is refused, never ignored."""
    origin = recipe.origin_of(key, *(name for name in recipe.fields if name.startswith(f"{key}.")))
    message = f"{recipe.name}: trainer {recipe.get('trainer')} cannot honour {key}: {reason}"
    return PerfdocsError(message, origin.file, origin.line, "refused")


def override_value(value: object) -> str:
    """A value in Hydra's override grammar."""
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
