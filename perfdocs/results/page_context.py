"""Release, system, precision, model and task, from the headings and bullets above a table."""

import re
from itertools import pairwise

from perfdocs.model.catalogue import Catalogue, spelling_free
from perfdocs.model.facts import KNOWN_TASKS, precision_name

_WORDS = re.compile(r"[\w.+-]+")
_VERSION = re.compile(r"v?\d{1,4}(?:\.\d{1,4}){1,3}(?:-?rc\d{1,3})?|v\d{1,4}", re.I)
_KEYS = {
    "system": "system",
    "hardware": "system",
    "gpu": "system",
    "model": "model",
    "dataset": "dataset",
    "trainingbackend": "backend",
    "backend": "backend",
    "algorithm": "task",
    "task": "task",
}
_TASK_WORDS = {name: name for name in KNOWN_TASKS} | {"pretraining": "pretrain"}


def task_name(text: str) -> str:
    return _TASK_WORDS.get(spelling_free(text), text.lower())


def read_context(context: list[tuple[str, str]], catalogue: Catalogue) -> dict[str, str]:
    """Cells, by field, that hold for every row. What stands nearer to the table wins."""
    found: dict[str, str] = {}
    for key, value in context:
        is_heading = not key
        if is_heading and ":" in value and _is_key(value.partition(":")[0]):
            key, _, value = value.partition(":")
        name, value = spelling_free(key), value.strip().rstrip(".")
        if name in _KEYS:
            found[_KEYS[name]] = value
        elif name == "precision":
            found |= _precisions(value)
        elif name in ("release", "version", "container") and (version := _VERSION.search(value)):
            found["release"] = version[0]
        elif not key:
            found |= _from_heading(value[:300], catalogue)
    return found


def datasets_by_task(context: list[tuple[str, str]]) -> dict[str, str]:
    """From a line such as 'GRPO dataset: A; DAPO dataset: B'."""
    parts = (part.strip() for key, value in context if key for part in f"{key}: {value}".split(";"))
    found = (re.fullmatch(r"([\w-]+) dataset: *(.+?)\.?", part, re.I) for part in parts)
    return {task_name(one[1]): one[2] for one in found if one}


def _is_key(text: str) -> bool:
    return spelling_free(text) in (*_KEYS, "precision", "release", "version", "container")


def _precisions(text: str) -> dict[str, str]:
    precisions = {}
    for part in re.split(r"[,;/]| and ", text):
        for word in [word for word in _WORDS.findall(part) if precision_name(word)][:1]:
            is_generation = re.search("generation|rollout", part, re.I)
            precisions["generation.precision" if is_generation else "precision"] = word
    return precisions


def _from_heading(text: str, catalogue: Catalogue) -> dict[str, str]:
    if catalogue.model(text):
        return {"model": text}
    words = [word.strip(".") for word in _WORDS.findall(text)]
    stated = _precisions(text)
    names_release = len(words) == 1 or re.search(r"release|container|version|nemo|bridge", text, re.I)
    for word, following in pairwise([*words, ""]):
        if catalogue.system(word):
            pair = f"{word} {following}"
            stated["system"] = pair.strip() if catalogue.system(pair) else word
        elif spelling_free(word) in _TASK_WORDS:
            stated["task"] = word
        elif _VERSION.fullmatch(word) and (names_release or re.match(r"v\d+\.|\d\d\.\d\d|v\d+$", word)):
            stated.setdefault("release", word)
    if re.search(r"nemo[ -]?rl", text, re.I):
        stated["trainer"] = "nemo-rl"
    return stated
