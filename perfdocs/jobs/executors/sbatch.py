"""What is handed to sbatch. Secrets travel in its environment, never in a script."""

import shlex
from dataclasses import dataclass

from perfdocs.jobs.executor import Plan
from perfdocs.jobs.job import EXIT_FILE, LOG_FILE, SCRIPT_FILE
from perfdocs.recipes.trainer import Placement
from perfdocs.util.findings import PerfdocsError
from perfdocs.util.secrets import is_secret, redact_data

LAUNCH_MARK = "perfdocs: launch"
_RANKS = {
    "per-node": 'export PET_NODE_RANK="$SLURM_NODEID" NODE_RANK="$SLURM_NODEID"',
    "per-gpu": 'export RANK="$SLURM_PROCID" LOCAL_RANK="$SLURM_LOCALID" WORLD_SIZE="$SLURM_NTASKS"',
}


@dataclass(frozen=True)
class Submission:
    arguments: list[str]
    workdir: str
    env: dict[str, str]
    secrets: dict[str, str]
    # None where the trainer brings its own script.
    script: str | None

    def shown(self) -> str:
        settings = [f"{name}={shlex.quote(value)}" for name, value in self.env.items()]
        line = " ".join([*settings, shlex.join(self.arguments)])
        return self.script or f"cd {shlex.quote(self.workdir)} && {line}\n"


def job_name(job_id: str) -> str:
    return f"perfdocs-{job_id}"


def submission_for(plan: Plan) -> Submission:
    secrets = {name: value for name, value in plan.command.env.items() if is_secret(name, value)}
    env = {name: value for name, value in plan.command.env.items() if name not in secrets}
    words: list[str] = []
    for word, redacted in zip(plan.command.arguments, redact_data(list(plan.command.arguments)), strict=True):
        if word != redacted:
            secrets[name := f"PERFDOCS_SECRET_{len(words)}"] = word
        words.append(shlex.quote(word) if word == redacted else f'"${name}"')
    command, exit_file = " ".join(words), shlex.quote(str(plan.place.job_folder / EXIT_FILE))
    if plan.command.own_script:
        line = f'{command}; status=$?; echo "$status" > {exit_file}; exit "$status"'
        name, settings = plan.command.own_script(line)
        log = str(plan.place.job_folder / "slurm.out").replace("%", "%%")
        arguments = ["sbatch", "--parsable", *_resources(plan), f"--output={log}", "--open-mode=append", name]
        return Submission(arguments, str(plan.command.workdir), env | settings, secrets, None)
    script = _script(plan, command, env, exit_file)
    return Submission(["sbatch", "--parsable", SCRIPT_FILE], str(plan.place.job_folder), {}, secrets, script)


def _resources(plan: Plan) -> list[str]:
    cluster = plan.place.cluster
    options = {
        "job-name": job_name(plan.job.id),
        "nodes": plan.place.nodes,
        "time": plan.time_limit,
        "account": cluster.account,
        "partition": cluster.partition,
        "gres": f"gpu:{plan.place.gpus_per_node}" if plan.uses_gpus and cluster.gres else None,
    }
    return [*(f"--{name}={value}" for name, value in options.items() if value), *cluster.sbatch_args]


def _directive(option: str) -> str:
    if any(character in option for character in '"\\\n\r'):
        cause = f"The Slurm option {option!r} holds a quote, backslash or line break."
        raise PerfdocsError(f"{cause} Remove it from the cluster.", "perfdocs.yml")
    name, equals, value = option.partition("=")
    return f'#SBATCH {name}="{value}"' if equals and shlex.quote(value) != value else f"#SBATCH {option}"


def mounts(place: Placement, *needed: object) -> str:
    paths = (place.project_root, *needed)
    return ",".join(dict.fromkeys([*place.cluster.mounts, *(f"{path}:{path}" for path in paths)]))


def _script(plan: Plan, command: str, env: dict[str, str], exit_file: str) -> str:
    cluster, place = plan.place.cluster, plan.place
    tasks = place.gpus_per_node if plan.command.start == "per-gpu" else 1
    # One log, appended to, keeps a requeued job's launches in order.
    options = [f"--ntasks-per-node={tasks}", f"--output={LOG_FILE}", "--open-mode=append", "--requeue"]
    srun = ["srun", "--kill-on-bad-exit=1", *cluster.srun_args]
    if cluster.image:
        srun += [f"--container-image={cluster.image}", f"--container-mounts={mounts(place)}"]
        srun += [f"--container-workdir={plan.command.workdir}"]
    each_task = shlex.quote(f'{_RANKS[plan.command.start]}; exec "$@"')
    lines = [
        "#!/bin/bash",
        *map(_directive, [*options, *_resources(plan)]),
        "",
        f"rm -f {exit_file}",
        f'echo "{LAUNCH_MARK} $((${{SLURM_RESTART_COUNT:-0}} + 1)) of Slurm job $SLURM_JOB_ID"',
        'first_node=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)',
        r"""MASTER_ADDR=$(scontrol show node "$first_node" | sed -n 's/.*NodeAddr=\([^ ]*\).*/\1/p')""",
        'export MASTER_ADDR="${MASTER_ADDR:-$first_node}" MASTER_PORT=$((20000 + SLURM_JOB_ID % 10000))',
        'export PET_MASTER_ADDR="$MASTER_ADDR" PET_MASTER_PORT="$MASTER_PORT"',
        *(f"export {name}={shlex.quote(value)}" for name, value in env.items()),
        f"cd {shlex.quote(str(plan.command.workdir))} &&",
        f"  {shlex.join(srun)} bash -c {each_task} perfdocs \\",
        f"    {command}",
        "status=$?",
        f'echo "$status" > {exit_file}',
        'exit "$status"',
    ]
    return "\n".join(lines) + "\n"
