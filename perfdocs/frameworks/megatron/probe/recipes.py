"""Finds the recipes below the current folder, resolves each, and writes them to the file that it is given."""

import dataclasses
import inspect
import json
import logging
import re
import signal
import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

from perfdocs.frameworks.megatron.names import CONSTANTS, FUNCTIONS, RecipeName, parse_name
from perfdocs.frameworks.megatron.probe.importing import ROOT, Failed, Importer, describe
from perfdocs.frameworks.megatron.probe.settings import settings_of
from perfdocs.frameworks.megatron.probe.stand_ins import StandIn, assigning_files, trace_dataclasses

_SECONDS_EACH = 10
# The keys of a constant's own fields begin so.
WORKLOAD = "workload"


def _named_in(file: Path) -> dict[str, int]:
    """The names that a file defines, with their lines. It need not be valid Python."""
    lines = enumerate(file.read_text(errors="replace").splitlines(), 1)
    found = ((re.match(r"def (\w+)\(|(\w+)\s*(?::[^=]*)?=", line), number) for number, line in lines)
    return {name[1] or name[2]: number for name, number in found if name}


def _module(file: Path, below: str) -> Any:
    return import_module(".".join(file.relative_to(ROOT / below).with_suffix("").parts))


def _function(file: Path, name: str, parts: RecipeName) -> list[Any] | None:
    function = getattr(_module(file, "src"), name)
    if not isinstance(config := function(), StandIn) and not dataclasses.is_dataclass(config):
        raise TypeError(f"it returns {type(config).__name__}, not a configuration")
    return list(settings_of(config))


def _constant(file: Path, name: str, parts: RecipeName) -> list[Any] | None:
    constant = getattr(_module(file, "scripts/performance"), name)
    family = import_module(f"configs.{parts.family}")
    if isinstance(constant, Failed):
        raise constant.problem
    # The launcher finds only what the family exports.
    if not dataclasses.is_dataclass(constant) or not hasattr(family, name):
        return None
    # The sizes count even where they are the class's defaults.
    settings = [
        (f"{WORKLOAD}.{key}", value, None) for key, value in vars(constant).items() if type(value) is int
    ]
    settings += settings_of(constant, WORKLOAD)
    if (builder := getattr(family, f"{parts.model}_{parts.task}_config_{parts.gpu}", None)) is not None:
        given = {"precision": parts.precision, "config_variant": parts.variant or "default"}
        taken = given if isinstance(builder, Failed) else inspect.signature(builder).parameters
        settings += settings_of(builder(**{key: value for key, value in given.items() if key in taken}))
    return settings


def _candidates() -> Iterator[tuple[Path, str, int, RecipeName, Callable[[], list[Any] | None]]]:
    for folder, resolve in ((CONSTANTS, _constant), (FUNCTIONS, _function)):
        for file in sorted((ROOT / folder).glob("*/**/*.py")):
            family = file.relative_to(ROOT / folder).parts[0]
            for name, line in _named_in(file).items():
                if (parts := parse_name(name, family)) and parts.is_constant == (folder == CONSTANTS):
                    yield file, name, line, parts, partial(resolve, file, name, parts)


def _out_of_time(*arguments: object) -> NoReturn:
    raise TimeoutError(f"it ran past its time limit of {_SECONDS_EACH} seconds")


def main(output: str) -> None:
    logging.disable()
    signal.signal(signal.SIGALRM, _out_of_time)
    trace_dataclasses()
    sys.meta_path.insert(0, Importer())
    recipes = {}
    for file, name, line, parts, resolve in _candidates():
        recipe: dict[str, Any] = {"file": file.relative_to(ROOT).as_posix(), "line": line}
        assigning_files.clear()
        signal.alarm(_SECONDS_EACH)
        try:
            if (settings := resolve()) is None:
                continue
            recipe |= {"settings": settings, "files": list(assigning_files)}
        except (Exception, SystemExit) as problem:
            recipe["problem"] = describe(problem)
        finally:
            signal.alarm(0)
        recipes[name] = recipe | {"family": parts.family}
    Path(output).write_text(json.dumps(recipes), encoding="utf-8")
