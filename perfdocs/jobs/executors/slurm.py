"""Submitting to Slurm, and learning what became of a job with or without sacct."""

import os
import re
import subprocess
import time
from pathlib import Path

from perfdocs.jobs import job as records
from perfdocs.jobs.executors.sbatch import LAUNCH_MARK, job_name, submission_for
from perfdocs.jobs.job import Job, State
from perfdocs.jobs.plan import Plan
from perfdocs.project.project import Project
from perfdocs.util.findings import PerfdocsError
from perfdocs.util.secrets import redact

_ANSWER_SECONDS = 60
# A preempted job shows as ended for a moment before Slurm requeues it.
_REQUEUE_SECONDS = 30
_ENDINGS: dict[str, State] = {
    "COMPLETED": "completed",
    "FAILED": "failed",
    "TIMEOUT": "timeout",
    "DEADLINE": "timeout",
    "CANCELLED": "cancelled",
    "OUT_OF_MEMORY": "out-of-memory",
    "PREEMPTED": "preempted",
    "NODE_FAIL": "node-failure",
    "BOOT_FAIL": "node-failure",
}
_LOG_ENDINGS: dict[str, State] = {
    "DUE TO TIME LIMIT": "timeout",
    "DUE TO PREEMPTION": "preempted",
    "DUE TO NODE FAILURE": "node-failure",
    "oom-kill": "out-of-memory",
    "oom_kill": "out-of-memory",
    "DUE TO JOB REQUEUE": "vanished",
    "CANCELLED AT": "cancelled",
}
_NEVER_STARTS = re.compile(
    r"held|NeverSatisfied|Partition(Time|Node)Limit|PartitionConfig|PerJobLimit|Invalid|BadCon", re.I
)


class SlurmUnreachableError(PerfdocsError):
    """Slurm gave no answer, which says nothing about the job."""


def _call(
    *arguments: str, cwd: str | None = None, env: dict[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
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
        return subprocess.CompletedProcess(arguments, 124, "", f"no answer in {_ANSWER_SECONDS} s")
    except OSError as problem:
        return subprocess.CompletedProcess(arguments, 127, "", f"{problem.filename}: {problem.strerror}")


def _complaint(done: subprocess.CompletedProcess[str]) -> str:
    return redact(" ".join(done.stderr.split()))[:400]


def submit(project: Project, plan: Plan) -> Job:
    submission, record = submission_for(plan), plan.record
    project.scratch("jobs")
    plan.place.job_folder.mkdir()
    if submission.script:
        (plan.place.job_folder / records.SCRIPT_FILE).write_text(submission.script, encoding="utf-8")
    done = _call(*submission.arguments, cwd=submission.workdir, env=submission.env | submission.secrets)
    slurm_id = re.search(r"^(?:Submitted batch job )?(\d+)", done.stdout, re.M)
    if done.returncode or not slurm_id:
        message = (
            f"{record.name}: sbatch failed: {_complaint(done)}. Check the cluster's settings, "
            "on a login node."
        )
        raise PerfdocsError(message, code="sbatch")
    record.slurm_id = slurm_id[1]
    records.save(project, record)
    return record


def cancel(record: Job) -> None:
    done = _call("scancel", str(record.slurm_id))
    if done.returncode:
        raise PerfdocsError(
            f"scancel {record.slurm_id} failed: {_complaint(done)}. Try again on a login node."
        )


def will_not_start(record: Job) -> bool:
    return record.state == "pending" and _NEVER_STARTS.search(record.detail) is not None


def refresh(record: Job, folder: Path) -> None:
    """Ask the queue, then accounting, then what the job itself left."""
    done = _call("squeue", "--noheader", "--states=all", "--jobs", str(record.slurm_id), "--format=%T|%r|%j")
    if done.returncode and "Invalid job id" not in done.stderr:
        raise SlurmUnreachableError(
            f"squeue failed: {_complaint(done)}. Try again on a login node.", code="slurm"
        )
    state, reason, name = [*done.stdout.strip().split("|", 2), "", ""][:3]
    # Slurm reuses ids, so the name must match too.
    if name != job_name(record.id):
        record.state, record.detail = _after_the_queue(record, folder)
        return
    ending = _ENDINGS.get(state)
    if ending in ("preempted", "node-failure"):
        record.interrupted_at = record.interrupted_at or time.time()
        ending = ending if time.time() - record.interrupted_at > _REQUEUE_SECONDS else None
    else:
        record.interrupted_at = None
    if ending:
        record.state, record.detail = (_own_account(folder) if ending == "failed" else None) or (ending, "")
    else:
        is_waiting = state in ("PENDING", "PREEMPTED", "NODE_FAIL", "SPECIAL_EXIT") or state.startswith(
            "REQUEUE"
        )
        record.state = "pending" if is_waiting else "running"
        record.detail = reason if is_waiting and reason != "None" else ""


def _after_the_queue(record: Job, folder: Path) -> tuple[State, str]:
    query = ("--noheader", "--parsable2", "--allocations", "--format=State,JobName%200")
    for line in reversed(_call("sacct", "--jobs", str(record.slurm_id), *query).stdout.splitlines()):
        state, _, name = line.partition("|")
        # sacct can say REQUEUED or RUNNING for ever about a job that has left the queue.
        if name == job_name(record.id) and (ending := _ENDINGS.get(state.partition(" ")[0])):
            return (_own_account(folder) if ending == "failed" else None) or (ending, "")
    if account := _own_account(folder):
        return account
    if record.cancel_requested or record.interrupted_at:
        return "cancelled" if record.cancel_requested else "preempted", ""
    return "vanished", "it left the queue with no trace of how it ended"


def _own_account(folder: Path) -> tuple[State, str] | None:
    exit_file = folder / records.EXIT_FILE
    status = exit_file.read_text(errors="replace").strip() if exit_file.is_file() else ""
    if status == "0":
        return "completed", ""
    for log in (folder / records.LOG_FILE, folder / "slurm.out"):
        if log.is_file():
            with log.open("rb") as stream:
                stream.seek(max(0, log.stat().st_size - 2**20))
                last_launch = stream.read().decode(errors="replace").rpartition(LAUNCH_MARK)[2]
            for sign, state in _LOG_ENDINGS.items():
                # srun also cancels the other tasks of a step in which one failed.
                is_of_job = sign != "CANCELLED AT" or re.search(
                    r"\*\*\* JOB \d+ ON \S+ CANCELLED", last_launch
                )
                if sign in last_launch and is_of_job:
                    return state, ""
    return ("failed", f"exit status {status}") if status else None
