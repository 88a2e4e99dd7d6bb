"""Slurm's commands. A query that fails raises, since it says nothing about any job."""

import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from functools import cache
from subprocess import CompletedProcess
from typing import NamedTuple

from perfdocs.util.findings import PerfdocsError
from perfdocs.util.secrets import redact

NO_ANSWER = "slurm"
_ANSWER_SECONDS = 60
# A user's own defaults would hide jobs from a query, make sbatch start several or wait, or move a log.
_UNWANTED = re.compile(r"(?:SQUEUE|SACCT|SCANCEL)_.*|SBATCH_(?:WAIT|ARRAY_INX|ERROR)|SRUN_(?:OUTPUT|ERROR)")
_MAY_HAVE_ARRIVED = re.compile(r"timed out|no answer in|Zero Bytes|Transport endpoint|Connection reset", re.I)


class Listed(NamedTuple):
    """A job as squeue or sacct shows it."""

    handle: str
    state: str
    reason: str
    comment: str
    workdir: str
    script: str
    name: str
    cluster: str = ""


def call(*arguments: str, cwd: str | None = None, env: Mapping[str, str] = {}) -> CompletedProcess[str]:
    inherited = {name: value for name, value in os.environ.items() if not _UNWANTED.fullmatch(name)}
    if arguments[0] != "sbatch":
        inherited.pop("SLURM_CLUSTERS", None)
    try:
        return subprocess.run(
            arguments,
            cwd=cwd,
            env=inherited | dict(env),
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


def complaint(done: CompletedProcess[str]) -> str:
    lines = (re.sub(r"^\w+: error: ", "", line).rstrip(". ") for line in done.stderr.splitlines())
    return redact("; ".join(" ".join(line.split()) for line in lines if line))[:400]


def may_have_arrived(words: str) -> bool:
    """Whether a submission that failed with these words may be a job all the same."""
    return _MAY_HAVE_ARRIVED.search(words) is not None


def answer(*arguments: str, unless: str | None = None) -> str:
    """`unless` is a complaint that only means that there is no such job."""
    done = call(*arguments)
    if done.returncode and not (unless and unless in done.stderr):
        advice = "The jobs go on. Try again later, on a login node of their cluster."
        code = "no-slurm" if done.returncode == 127 else NO_ANSWER
        raise PerfdocsError(f"{arguments[0]} failed: {complaint(done)}. {advice}", code=code)
    return done.stdout


@cache
def own_cluster() -> str:
    found = re.search(r"^ClusterName *= *(\S+)", answer("scontrol", "show", "config"), re.M)
    return found[1] if found else ""


def reaching(cluster: str | None) -> list[str]:
    """The option names a cluster only where it must, as it needs the accounting database."""
    return [f"--clusters={cluster}"] if cluster and cluster != own_cluster() else []


def queue(cluster: str | None, handles: Sequence[str] | None) -> list[Listed]:
    """With no handles, all jobs of this user."""
    which = f"--jobs={','.join(handles)}" if handles else f"--user={os.getuid()}"
    options = ("--noheader", "--all", "--states=all", "--format=%i\t%T\t%r\t%k\t%Z\t%o\t%j")
    found, named = [], ""
    for line in answer("squeue", *reaching(cluster), which, *options, unless="Invalid job id").splitlines():
        if line.startswith("CLUSTER: "):
            named = line.removeprefix("CLUSTER: ").strip()
        elif len(cells := line.split("\t", 6)) == 7:
            found.append(Listed(*cells)._replace(cluster=named))
    return found


def accounts(cluster: str | None, handles: Sequence[str]) -> list[Listed] | None:
    """None for a cluster that keeps none."""
    options = ("--noheader", "--parsable2", "--allocations", "--delimiter=\t")
    fields = "--format=JobIDRaw,State,Reason,Comment,WorkDir,ExitCode,JobName"
    try:
        lines = answer("sacct", *reaching(cluster), f"--jobs={','.join(handles)}", *options, fields)
    except PerfdocsError as problem:
        if problem.finding.code == "no-slurm" or "storage is disabled" in problem.finding.message:
            return None
        raise
    rows = (Listed(*cells) for line in lines.splitlines() if len(cells := line.split("\t", 6)) == 7)
    return [row._replace(state=row.state.partition(" ")[0], script="") for row in rows]
