"""Keeps a local job's time limit if perfdocs is killed."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from perfdocs.jobs.executors.processes import processes_of, stop_processes
from perfdocs.jobs.job import Job

TIMEOUT_FILE = "timed-out"


@contextmanager
def watching(job: Job, leader: int, seconds: int) -> Iterator[None]:
    """A shell waits on a pipe from us, at no cost to the benchmark. The pipe closes when we die."""
    arguments = [job.id, str(leader), str(time.time() + seconds), str(job.folder / TIMEOUT_FILE)]
    command = ["/bin/sh", "-c", 'read -r _; exec "$@"', "sh", sys.executable, "-m", __name__, *arguments]
    silent = subprocess.DEVNULL
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=silent, stderr=silent, start_new_session=True
    ) as shell:
        try:
            yield
        finally:
            shell.kill()


def _keep_limit(job_id: str, leader: str, deadline: str, mark: str) -> None:
    while processes_of(job_id, int(leader)):
        if (left := float(deadline) - time.time()) <= 0:
            Path(mark).touch()
            stop_processes(job_id, int(leader))
            return
        time.sleep(min(left, 5))


if __name__ == "__main__":
    _keep_limit(*sys.argv[1:])
