"""How a job can end: the one list, for Slurm's states and for the lines that Slurm adds to a log."""

from typing import Literal, NamedTuple

State = Literal[
    "pending", "running", "completed", "failed", "timeout", "preempted", "cancelled", "out-of-memory",
    "node-failure", "vanished",
]  # fmt: skip


class Ending(NamedTuple):
    state: State
    slurm_states: tuple[str, ...]
    # What Slurm writes in the log, and what a run's findings call that.
    signs: tuple[str, ...] = ()
    cause: str = ""


# Of several signs in one log, the first here tells the state.
ENDINGS = (
    Ending("completed", ("COMPLETED",)),
    Ending("failed", ("FAILED",)),
    Ending("timeout", ("TIMEOUT", "DEADLINE"), ("DUE TO TIME LIMIT",), "time limit"),
    Ending("preempted", ("PREEMPTED",), ("DUE TO PREEMPTION",), "preempted or requeued"),
    Ending("node-failure", ("NODE_FAIL", "BOOT_FAIL"), ("DUE TO NODE FAILURE",), "node failure"),
    Ending("out-of-memory", ("OUT_OF_MEMORY",), ("oom-kill", "oom_kill"), "out of memory"),
    Ending("vanished", (), ("DUE TO JOB REQUEUE",), "preempted or requeued"),
    Ending("cancelled", ("CANCELLED",), ("CANCELLED AT ",), "cancelled"),
)
