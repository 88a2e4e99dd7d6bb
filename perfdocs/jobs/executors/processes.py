"""Finding and stopping the processes of a local job."""

import os
import signal
import time
from contextlib import suppress

import psutil

from perfdocs.jobs.job import Job

JOB_VARIABLE = "PERFDOCS_JOB"
_GRACE_SECONDS = 5


def processes_of(job_id: str, leader: int | None = None) -> set[psutil.Process]:
    """torchrun's workers start their own sessions and may be orphaned, so they are found by a variable."""
    members = set()
    for one in psutil.process_iter(["environ"]):
        with suppress(OSError, psutil.Error):
            if (one.info["environ"] or {}).get(JOB_VARIABLE) == job_id or os.getsid(one.pid) == leader:
                members.update([one, *one.children(recursive=True)] if one.pid == leader else [one])
    return set(filter(_is_alive, members))


def stop_processes(job_id: str, leader: int | None = None) -> None:
    for stop in (signal.SIGTERM, signal.SIGKILL):
        members = processes_of(job_id, leader)
        for member in members:
            with suppress(psutil.Error):
                member.send_signal(stop)
        deadline = time.monotonic() + _GRACE_SECONDS
        while any(map(_is_alive, members)) and time.monotonic() < deadline:
            time.sleep(0.05)
        for member in filter(_is_alive, members):
            with suppress(psutil.Error):
                member.kill()


def this_process() -> tuple[int, float]:
    return os.getpid(), psutil.Process().create_time()


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def runner_of(record: Job) -> psutil.Process | None:
    """The perfdocs process that is running or submitting this job, if it still lives."""
    if record.runner:
        with suppress(psutil.Error):
            process = psutil.Process(record.runner[0])
            if abs(process.create_time() - record.runner[1]) < 2 and _is_alive(process):
                return process
    return None
