"""From a recipe to a job that is ready to start."""

import os
import shlex
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime

from perfdocs.frameworks.builtin import trainer as builtin
from perfdocs.frameworks.generic import command as any_command
from perfdocs.frameworks.megatron import bridge_trainer as megatron_bridge
from perfdocs.frameworks.megatron import lm_trainer as megatron_lm
from perfdocs.frameworks.nemo_rl import trainer as nemo_rl
from perfdocs.jobs.job import Job, job_folder
from perfdocs.model.catalogue import Catalogue
from perfdocs.project.project import Project
from perfdocs.project.settings import Cluster
from perfdocs.recipes.recipe import Recipe
from perfdocs.recipes.trainer import Command, Placement, refuse
from perfdocs.util.files import slug
from perfdocs.util.findings import PerfdocsError, suggest
from perfdocs.util.git import Git
from perfdocs.util.schema import seconds_of
from perfdocs.util.secrets import redact_data

LOCAL = "local"
TRAINERS: dict[str, Callable[[Recipe, Placement, Catalogue], Command]] = {
    "builtin": builtin.command,
    "megatron-bridge": megatron_bridge.command,
    "megatron-lm": megatron_lm.command,
    "nemo-rl": nemo_rl.command,
    "command": any_command.command,
}


@dataclass(frozen=True)
class Target:
    """What one `run` command has in common for all of its recipes."""

    release: str
    cluster_name: str
    cluster: Cluster
    build: str | None
    time_limit: str | None

    @property
    def is_local(self) -> bool:
        return self.cluster_name == LOCAL


@dataclass(frozen=True)
class Plan:
    record: Job
    command: Command
    place: Placement
    time_limit: str
    uses_gpus: bool

    @property
    def gpu_hours(self) -> float:
        """At most: the whole time limit."""
        gpus = self.place.nodes * self.place.gpus_per_node
        return gpus * seconds_of(self.time_limit) / 3600 if self.uses_gpus else 0.0


def target_for(
    project: Project, release: str, on: str | None, build: str | None, time_limit: str | None
) -> Target:
    clusters = {LOCAL: Cluster()} | project.settings.clusters
    name = on or LOCAL
    if name not in clusters:
        message = f"There is no cluster '{name}'. {suggest(name, clusters)} Add yours under 'clusters'."
        raise project.settings_error(message, "clusters")
    cluster = clusters[name]
    if name == LOCAL and (cluster.image or cluster.partition or cluster.account):
        message = "'local' means this machine, without Slurm or a container. Give the cluster another name."
        raise project.settings_error(message, "clusters", LOCAL)
    return Target(release, name, cluster, build or cluster.image, time_limit)


def plan_job(project: Project, recipe: Recipe, target: Target) -> Plan:
    if recipe.get("trainer") is None:
        message = f"{recipe.name}: it names no trainer, so it can only be imported. Add 'trainer' to run it."
        raise PerfdocsError(message, recipe.origin.file, recipe.origin.line, "refused")
    now = datetime.now(UTC)
    job_id = f"{now:%Y%m%d-%H%M%S}-{slug(recipe.name)[:60]}-{os.urandom(3).hex()}"
    place = _placement(project, recipe, target, job_id)
    command = TRAINERS[recipe.get("trainer")](recipe, place, project.catalogue)
    env = {"PYTHONUNBUFFERED": "1"} | command.env | target.cluster.env | recipe.section("env")
    record = Job(
        id=job_id,
        recipe=recipe.stored,
        model=asdict(recipe.model) if recipe.model else None,
        release=target.release,
        build=target.build,
        cluster=target.cluster_name,
        container=target.cluster.image,
        commit=Git(project.root).head(),
        command=_portable(command.arguments, place),
        submitted_at=now.isoformat(),
    )
    time_limit = target.time_limit or recipe.get("time_limit") or target.cluster.time_limit
    return Plan(record, replace(command, env=env), place, time_limit, recipe.get("system") != "cpu")


def _placement(project: Project, recipe: Recipe, target: Target, job_id: str) -> Placement:
    gpus, cluster = recipe.get("gpus") or 1, target.cluster
    system = project.catalogue.system(recipe.get("system"))
    node_size = (
        cluster.gpus_per_node
        or recipe.config.get("cluster.gpus_per_node")
        or (system and system.gpus_per_node)
    )
    per_node = (
        gpus if target.is_local else min(gpus, node_size if isinstance(node_size, int) and node_size else 8)
    )
    if gpus % per_node:
        raise refuse(recipe, "gpus", f"{gpus} do not fill nodes of {per_node}. Use a multiple of {per_node}.")
    # Only the built-in trainer lives in our own environment.
    is_ours = recipe.get("trainer") == "builtin" and not cluster.image
    python = cluster.python or (sys.executable if is_ours else "python")
    folder = job_folder(project, job_id)
    return Placement(cluster, gpus // per_node, per_node, python, project.root, folder, target.is_local)


def _portable(arguments: list[str], place: Placement) -> str:
    """The command for the record: no secret, and no path that holds only on this machine."""
    shown = [
        "python" if word == sys.executable else word.replace(f"{place.project_root}/", "")
        for word in arguments
    ]
    return shlex.join(redact_data(shown))
