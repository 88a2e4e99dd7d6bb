"""The device and the process group, with a clock that waits for both."""

import json
import os
import platform
import re
import resource
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist

from perfdocs.frameworks.builtin.spec import RefusalError, Spec, packages_for
from perfdocs.model.catalogue import Catalogue, System
from perfdocs.version import __version__


def cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.is_file() else None
    return named[1] if named else platform.processor() or platform.machine()


def require_system(spec: Spec, gpu_name: str | None) -> None:
    wanted = spec.facts.get("system")
    if wanted in (None, "cpu"):
        return
    known = spec.system or {"name": wanted, "label": wanted, "aliases": ()}
    system = System(known["name"], known["label"], tuple(known["aliases"]))
    if Catalogue({}, {system.name: system}).system(gpu_name) is None:
        raise RefusalError(
            f"The recipe is for {system.label}, and this machine has {gpu_name or 'no GPU'}. "
            f"Run it on {system.label}, or extend the recipe with this machine's own system."
        )


class Device:
    def __init__(self, spec: Spec) -> None:
        self.rank, self.world = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
        index = int(os.environ.get("LOCAL_RANK", 0))
        self.is_gpu = spec.facts.get("system") != "cpu" and torch.cuda.is_available()
        if self.is_gpu and index >= torch.cuda.device_count():
            raise RefusalError(f"This machine has only {torch.cuda.device_count()} GPUs. Lower 'gpus'.")
        self.name = torch.cuda.get_device_name(index) if self.is_gpu else cpu_name()
        require_system(spec, self.name if self.is_gpu else None)
        if self.is_gpu and spec.precision == "fp8" and torch.cuda.get_device_capability(index) < (8, 9):
            raise RefusalError(f"{self.name} has no FP8 units. Use bf16.")
        self.torch = torch.device("cuda", index) if self.is_gpu else torch.device("cpu")
        self._uses_bf16, self._packages = spec.precision != "fp32", packages_for(spec.precision)
        if self.is_gpu:
            torch.cuda.set_device(self.torch)
        if spec.threads:
            torch.set_num_threads(spec.threads)
        if self.world > 1:
            dist.init_process_group("nccl" if self.is_gpu else "gloo")

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.torch.type, torch.bfloat16, enabled=self._uses_bf16)

    def now(self) -> float:
        """The time, once every rank's queued work is done."""
        if self.world > 1:
            dist.all_reduce(torch.zeros(1, device=self.torch))
        if self.is_gpu:
            torch.cuda.synchronize()
        return time.perf_counter()

    @contextmanager
    def timed(self, times: dict[str, float], name: str) -> Iterator[None]:
        start = self.now()
        yield
        times[name] = self.now() - start

    def mean(self, value: torch.Tensor) -> float:
        total = value.detach().float().clone()
        if self.world > 1:
            dist.all_reduce(total)
        return total.item() / self.world

    def peak_memory_gib(self) -> float:
        if self.is_gpu:
            return torch.cuda.max_memory_allocated() / 2**30
        unit = 1 if sys.platform == "darwin" else 1024
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 2**30

    def environment(self) -> dict[str, str]:
        key, detail = ("cuda", torch.version.cuda) if self.is_gpu else ("threads", torch.get_num_threads())
        packages = {name: version(name) for name in self._packages} | {"perfdocs": __version__}
        return {"device": self.name, key: str(detail), "python": platform.python_version(), **packages}

    def log(self, entry: dict[str, Any]) -> None:
        if self.rank == 0:
            sys.stdout.write(json.dumps(entry) + "\n")
            sys.stdout.flush()

    def close(self) -> None:
        if self.world > 1:
            dist.destroy_process_group()
