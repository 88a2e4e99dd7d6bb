"""From a recipe to a job that is ready to start."""

import os
import shlex
import sys
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime

from perfdocs.jobs.executor import Executor, Plan
from perfdocs.jobs.job import Job, job_folder
from perfdocs.project.plugins import blaming
from perfdocs.project.project import Project
from perfdocs.project.settings import Cluster
from perfdocs.recipes.recipe import Recipe
from perfdocs.recipes.trainer import Placement, Trainer, refuse, refuse_unhonoured
from perfdocs.util.files import slug
from perfdocs.util.findings import PerfdocsError, suggest
from perfdocs.util.git import Git
from perfdocs.util.secrets import redact_data

LOCAL = "local"


@dataclass(frozen=True)
class Target:
    """What one `run` command has in common for all of its recipes."""

    release: str
    cluster_name: str
    cluster: Cluster
    build: str | None
    time_limit: str | None

    @property
    def executor(self) -> str:
        return self.cluster.executor or (LOCAL if self.cluster_name == LOCAL else "slurm")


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
    target = Target(release, name, cluster, build or cluster.image, time_limit)
    try:
        project.plugins.get(Executor, target.executor)
        for trainer in cluster.checkouts:
            project.plugins.get(Trainer, trainer)
    except PerfdocsError as problem:
        raise project.settings_error(problem.finding.message, "clusters", name) from None
    return target


def plan_job(project: Project, recipe: Recipe, target: Target) -> Plan:
    if recipe.get("trainer") is None:
        message = f"{recipe.name}: it names no trainer, so it can only be imported. Add 'trainer' to run it."
        raise PerfdocsError(message, recipe.origin.file, recipe.origin.line, "refused")
    now = datetime.now(UTC)
    job_id = f"{now:%Y%m%d-%H%M%S}-{slug(recipe.name)[:60]}-{os.urandom(3).hex()}"
    trainer = project.plugins.get(Trainer, recipe.get("trainer"))
    place = _placement(project, recipe, trainer, target, job_id)
    with blaming(f"trainer.{trainer.name}"):
        refuse_unhonoured(recipe, trainer)
        command = trainer().command(recipe, place)
        env = {"PYTHONUNBUFFERED": "1", **command.env, **target.cluster.env, **recipe.section("env")}
        arguments, env = list(map(str, command.arguments)), {name: str(value) for name, value in env.items()}
    job = Job(
        id=job_id,
        folder=place.job_folder,
        executor=target.executor,
        recipe=recipe.stored,
        model=asdict(recipe.model) if recipe.model else None,
        release=target.release,
        build=target.build,
        cluster=target.cluster_name,
        container=target.cluster.image,
        commit=Git(project.root).head(),
        command=_portable(arguments, place),
        submitted_at=now.isoformat(),
    )
    time_limit = target.time_limit or recipe.get("time_limit") or target.cluster.time_limit
    return Plan(
        job, replace(command, arguments=arguments, env=env), place, time_limit, recipe.get("system") != "cpu"
    )


def _placement(
    project: Project, recipe: Recipe, trainer: type[Trainer], target: Target, job_id: str
) -> Placement:
    gpus, cluster = recipe.get("gpus") or 1, target.cluster
    system = project.catalogue.system(recipe.get("system"))
    node_size = (
        cluster.gpus_per_node or recipe.config.gpus_per_node or (system.gpus_per_node if system else 8)
    )
    is_local = target.executor == LOCAL
    per_node = gpus if is_local else min(gpus, node_size)
    if gpus % per_node:
        raise refuse(recipe, "gpus", f"{gpus} do not fill nodes of {per_node}. Use a multiple of {per_node}.")
    folder = job_folder(project, job_id)
    checkout = project.root / cluster.checkouts.get(trainer.name, trainer.checkout)
    python = cluster.python or "python"
    return Placement(
        gpus // per_node, per_node, python, project.root, folder, checkout, is_local, cluster, project
    )


def _portable(arguments: list[str], place: Placement) -> str:
    """The command for the record: no secret, and no path that holds only on this machine."""
    shown = [
        "python" if word == sys.executable else word.replace(f"{place.project_root}/", "")
        for word in arguments
    ]
    return shlex.join(redact_data(shown))
