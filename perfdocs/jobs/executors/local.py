"""Running a job on this machine, and leaving none of its processes behind."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from perfdocs.jobs.executor import Executor, Plan
from perfdocs.jobs.job import Job, updating
from perfdocs.jobs.progress import ProgressMeter
from perfdocs.model.endings import State

_GRACE_SECONDS = 5
_JOB_VARIABLE = "PERFDOCS_JOB"


class LocalExecutor(Executor):
    name = "local"

    def _start(self, plan: Plan, show_progress: Callable[[str], None]) -> None:
        """Runs the job to its end."""
        job, me = plan.job, psutil.Process()
        job.state, job.runner = "running", (me.pid, me.create_time())
        job.save()
        job.state, job.detail = _run(plan, self.logs(job), show_progress)
        with updating(plan.place.project, job) as stored:
            stored.state, stored.detail = job.state, job.detail

    def poll(self, job: Job) -> tuple[State, str]:
        if runner_of(job):
            return "running", ""
        stop_processes(job.id)
        return "vanished", "the perfdocs process that ran it was killed"

    def cancel(self, job: Job) -> None:
        if runner := runner_of(job):
            with suppress(psutil.Error):
                runner.terminate()


def _run(plan: Plan, log: Path, show_progress: Callable[[str], None]) -> tuple[State, str]:
    job = plan.job
    with log.open("wb") as output, _interruption() as interrupted:
        try:
            process = subprocess.Popen(
                plan.command.arguments,
                cwd=plan.command.workdir,
                env={**os.environ, **plan.command.env, _JOB_VARIABLE: job.id},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except (OSError, ValueError) as problem:
            return "failed", f"the command could not start: {problem}"
        meter, deadline = ProgressMeter(log, plan, show_progress), time.monotonic() + plan.time_limit_s
        try:
            while not interrupted.is_set():
                with suppress(subprocess.TimeoutExpired):
                    process.wait(0.25)
                meter.update()
                if (status := process.returncode) is not None:
                    ending = f"killed by signal {-status}" if status < 0 else f"exit status {status}"
                    return ("failed", ending) if status else ("completed", "")
                if time.monotonic() > deadline:
                    return "timeout", f"stopped at its time limit of {plan.time_limit}"
            return "cancelled", "interrupted"
        finally:
            stop_processes(job.id, process)


@contextmanager
def _interruption() -> Iterator[threading.Event]:
    """Ctrl-C, a closed terminal and `perfdocs cancel` set the event, so that clean-up is not cut short."""
    event = threading.Event()
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    names = [signal.SIGINT, signal.SIGTERM] + ([] if under_nohup else [signal.SIGHUP])
    caught = names if threading.current_thread() is threading.main_thread() else []
    previous = {name: signal.signal(name, lambda *_: event.set()) for name in caught}
    try:
        yield event
    finally:
        for name, handler in previous.items():
            signal.signal(name, handler)


def stop_processes(job_id: str, leader: subprocess.Popen[bytes] | None = None) -> None:
    """torchrun's workers start their own sessions and may be orphaned, so they are found by a variable."""
    for stop in (signal.SIGTERM, signal.SIGKILL):
        everyone = psutil.process_iter(["environ"])
        members = {one for one in everyone if (one.info["environ"] or {}).get(_JOB_VARIABLE) == job_id}
        if leader:
            with suppress(psutil.Error):
                if leader.returncode is None:
                    members.update(psutil.Process(leader.pid).children(recursive=True))
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(leader.pid, stop)
        for member in members:
            with suppress(psutil.Error):
                member.send_signal(stop)
        deadline = time.monotonic() + _GRACE_SECONDS
        while any(map(_is_alive, members)) and time.monotonic() < deadline:
            time.sleep(0.05)
        for member in filter(_is_alive, members):
            with suppress(psutil.Error):
                member.kill()
    if leader:
        leader.wait()


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def runner_of(record: Job) -> psutil.Process | None:
    """The perfdocs process that is running this job, if it still lives."""
    if record.runner:
        with suppress(psutil.Error):
            process = psutil.Process(record.runner[0])
            if abs(process.create_time() - record.runner[1]) < 2 and _is_alive(process):
                return process
    return None
