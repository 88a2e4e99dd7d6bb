"""Submitting to Slurm, and learning what became of a job with or without sacct."""

import os
import re
import subprocess
import time
from pathlib import Path
from subprocess import CompletedProcess

from perfdocs.jobs.executor import Executor, Plan
from perfdocs.jobs.executors.handover import launch, shown_launch
from perfdocs.jobs.executors.sbatch import LAUNCH_MARK, job_name, submission_for
from perfdocs.jobs.job import EXIT_FILE, LOG_FILE, SCRIPT_FILE, HandedOver, Job
from perfdocs.model.endings import ENDINGS, State
from perfdocs.util.findings import PerfdocsError
from perfdocs.util.secrets import redact

_ANSWER_SECONDS = 60
# A preempted job shows as ended for a moment before Slurm requeues it.
_REQUEUE_SECONDS = 30
_ENDINGS = {name: ending.state for ending in ENDINGS for name in ending.slurm_states}
_NEVER_STARTS = re.compile(
    r"held|NeverSatisfied|Partition(Time|Node)Limit|PartitionConfig|PerJobLimit|Invalid|BadCon", re.I
)


def _call(
    *arguments: str, cwd: str | None = None, env: dict[str, str] | None = None
) -> CompletedProcess[str]:
    try:
        return subprocess.run(
            arguments,
            cwd=cwd,
            env=os.environ | (env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_ANSWER_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return CompletedProcess(arguments, 124, "", f"no answer in {_ANSWER_SECONDS} s")
    except OSError as problem:
        return CompletedProcess(arguments, 127, "", f"{problem.filename}: {problem.strerror}")


def _failure(what: str, done: CompletedProcess[str], code: str, advice: str = "Try again") -> PerfdocsError:
    complaint = redact(" ".join(done.stderr.split()))[:400]
    return PerfdocsError(f"{what} failed: {complaint}. {advice} on a login node.", code=code)


class SlurmExecutor(Executor):
    name = "slurm"

    def script(self, plan: Plan) -> str:
        return shown_launch(plan) if plan.command.handover else submission_for(plan).shown()

    def submit(self, plan: Plan) -> str:
        if handover := plan.command.handover:
            *earlier, last = launch(plan)
            name = _call("squeue", "--noheader", "--states=all", "--jobs", last, "--format=%j").stdout.strip()
            logs = str(handover.logs.relative_to(plan.job.folder))
            plan.job.handed_over = HandedOver(logs=logs, slurm_name=name or None, earlier=earlier)
            return last
        submission = submission_for(plan)
        if submission.script:
            (plan.job.folder / SCRIPT_FILE).write_text(submission.script, encoding="utf-8")
        done = _call(*submission.arguments, cwd=submission.workdir, env=submission.env | submission.secrets)
        slurm_id = re.search(r"^(?:Submitted batch job )?(\d+)", done.stdout, re.M)
        if done.returncode or not slurm_id:
            raise _failure(f"{plan.job.name}: sbatch", done, "sbatch", "Check the cluster's settings,")
        return slurm_id[1]

    def cancel(self, job: Job) -> None:
        # The last first, or it would start when the one before it ends.
        chain = [str(job.handle), *reversed(job.handed_over.earlier if job.handed_over else [])]
        if (done := _call("scancel", *chain)).returncode:
            raise _failure(f"scancel {job.handle}", done, "bad-input")

    def poll(self, job: Job) -> tuple[State, str]:
        """Ask the queue, then accounting, then what the job itself left."""
        done = _call("squeue", "--noheader", "--states=all", "--jobs", str(job.handle), "--format=%T|%r|%j")
        if done.returncode and "Invalid job id" not in done.stderr:
            raise _failure("squeue", done, "slurm")
        state, reason, name = [*done.stdout.strip().split("|", 2), "", ""][:3]
        # Slurm reuses ids, so the name must match too.
        if not _is_named(job, name):
            return _after_the_queue(job)
        ending = _ENDINGS.get(state)
        if ending in ("preempted", "node-failure"):
            job.interrupted_at = job.interrupted_at or time.time()
            if time.time() - job.interrupted_at <= _REQUEUE_SECONDS:
                return "pending", "" if reason == "None" else reason
        else:
            job.interrupted_at = None
        if ending:
            return (_own_account(job.folder) if ending == "failed" else None) or (ending, "")
        if state in ("PENDING", "SPECIAL_EXIT") or state.startswith("REQUEUE"):
            return "pending", "" if reason == "None" else reason
        return "running", ""

    def logs(self, job: Job) -> Path:
        is_there = job.handed_over and (job.folder / job.handed_over.logs).is_dir()
        return job.folder / (job.handed_over.logs if job.handed_over and is_there else LOG_FILE)

    def _is_stuck(self, job: Job) -> bool:
        return job.state == "pending" and _NEVER_STARTS.search(job.detail) is not None


def _is_named(job: Job, name: str) -> bool:
    if job.handed_over:
        return bool(name) and job.handed_over.slurm_name in (None, name)
    return name == job_name(job.id)


def _after_the_queue(job: Job) -> tuple[State, str]:
    query = ("--noheader", "--parsable2", "--allocations", "--format=State,JobName%200")
    for line in reversed(_call("sacct", "--jobs", str(job.handle), *query).stdout.splitlines()):
        state, _, name = line.partition("|")
        # sacct can say REQUEUED or RUNNING for ever about a job that has left the queue.
        if _is_named(job, name) and (ending := _ENDINGS.get(state.partition(" ")[0])):
            return (_own_account(job.folder) if ending == "failed" else None) or (ending, "")
    if account := _own_account(job.folder):
        return account
    if job.cancel_requested or job.interrupted_at:
        return "cancelled" if job.cancel_requested else "preempted", ""
    if job.handed_over:
        # Its script leaves no exit status, and its log shows whether it reached its last step.
        return "completed", "Slurm has forgotten how it ended, so its log decides"
    return "vanished", "it left the queue with no trace of how it ended"


def _own_account(folder: Path) -> tuple[State, str] | None:
    exit_file = folder / EXIT_FILE
    status = exit_file.read_text(errors="replace").strip() if exit_file.is_file() else ""
    if status == "0":
        return "completed", ""
    for log in filter(Path.is_file, (folder / LOG_FILE, folder / "slurm.out")):
        with log.open("rb") as stream:
            stream.seek(max(0, log.stat().st_size - 2**20))
            last_launch = stream.read().decode(errors="replace").rpartition(LAUNCH_MARK)[2]
        # srun also cancels the other tasks of a step in which one failed.
        is_of_job = re.search(r"\*\*\* JOB \d+ ON \S+ CANCELLED", last_launch)
        for one in ENDINGS:
            if any(sign in last_launch for sign in one.signs) and (is_of_job or one.state != "cancelled"):
                return one.state, ""
    return ("failed", f"exit status {status}") if status else None
