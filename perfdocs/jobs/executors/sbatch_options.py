"""What a job asks Slurm for. A benchmark needs whole nodes, close together."""

import os
import re
import shlex
from collections.abc import Collection, Sequence

from perfdocs.jobs.executor import Plan
from perfdocs.jobs.job import LOG_FILE
from perfdocs.util.findings import PerfdocsError


def job_name(job_id: str) -> str:
    return f"perfdocs-{job_id}"


def as_words(options: Sequence[str]) -> list[str]:
    """An option may be typed as in a script, with a blank before its value."""
    try:
        return [
            word for one in options for word in (shlex.split(one) if re.match(r"-[\w-]+ ", one) else [one])
        ]
    except ValueError:
        raise PerfdocsError(
            "A Slurm option of the cluster has a quote that is not closed. Close it.", "perfdocs.yml"
        ) from None


def given(options: Sequence[str], *names: str) -> str | None:
    """The value that the last of these options has, in any spelling."""
    words, value = as_words(options), None
    for word, following in zip(words, [*words[1:], ""], strict=False):
        for name in names:
            opening = f"{name}=" if name.startswith("--") else name
            value = (
                following
                if word == name
                else word.removeprefix(opening)
                if word.startswith(opening)
                else value
            )
    return value


def refuse_moving_the_log(plan: Plan) -> None:
    """The job would run, and leave nothing to read."""
    redirecting = ("--output", "-o", "--error", "-e")
    for key, names in (("sbatch_args", (*redirecting, "--chdir", "-D")), ("srun_args", redirecting)):
        for name in (name for name in names if given(getattr(plan.place.cluster, key), name) is not None):
            cause = f"{name} in '{key}' would move the job's log from where perfdocs reads it."
            advice = f"Remove it. The log is {LOG_FILE} in the job's folder."
            raise plan.place.project.settings_error(f"{cause} {advice}", "clusters", plan.job.cluster, key)


def segment_size(nodes: int, rack_nodes: int) -> int:
    return max(size for size in range(1, rack_nodes + 1) if nodes % size == 0)


def resources(plan: Plan) -> list[str]:
    """Ours. Those that would clash with one of the cluster's own are left out."""
    place, cluster = plan.place, plan.place.cluster
    system = place.project.catalogue.system(plan.job.recipe["fields"].get("system"))
    rack = system.rack_nodes if system and cluster.segment else 0
    states_memory = given(cluster.sbatch_args, "--mem", "--mem-per-cpu", "--mem-per-gpu") is not None
    options = {
        "job-name": job_name(plan.job.id),
        # A second mark, for a cluster that names its jobs itself.
        "comment": job_name(plan.job.id),
        "nodes": place.nodes,
        "time": plan.time_limit,
        "account": cluster.account,
        "partition": cluster.partition,
        "gres": f"gpu:{place.gpus_per_node}" if plan.uses_gpus and cluster.gres else None,
        "mem": "0" if cluster.all_memory and not states_memory else None,
        "segment": segment_size(place.nodes, rack) if rack else None,
    }
    is_exclusive = cluster.exclusive and given(cluster.sbatch_args, "--oversubscribe", "-s") is None
    return [
        *(f"--{name}={value}" for name, value in options.items() if value),
        *["--exclusive"] * is_exclusive,
    ]


def exporting(plan: Plan, names: Collection[str]) -> list[str]:
    """Under --export=NONE or a list, the variables that travel in sbatch's environment must be named."""
    mode = given(plan.place.cluster.sbatch_args, "--export") or os.environ.get("SBATCH_EXPORT", "ALL")
    if not names or "ALL" in mode.upper().split(","):
        return []
    return [f"--export={','.join([*([] if mode.upper() in ('NONE', 'NIL') else [mode]), *names])}"]
