"""All that is known of older formats. Loading calls `upgrade`, and then sees only today's.

Stored files never change. What would take a second look at them is a function here, called on need.
"""

import json
import math
import re
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from perfdocs.logs.reading import find_jobs, read_job
from perfdocs.measure.method import Window
from perfdocs.model.catalogue import Catalogue, builtin_catalogue
from perfdocs.model.facts import TASK_VARIANTS, Facts, with_catalogue_names
from perfdocs.model.releases import release_key
from perfdocs.project.project import Project
from perfdocs.recipes.recipe import facts_of
from perfdocs.results.cited import Cited
from perfdocs.results.measured import LOG_FILE, RECORD_FILE, STEPS_FILE, Measured, run_id, stated_by
from perfdocs.results.scrubbing import Scrubbers, scrubbed_texts
from perfdocs.util.files import digest
from perfdocs.util.findings import PerfdocsError

# Version 0.1 left this where it had dropped a run's steps. What it holds is under no digest, and is not read.
PRUNED_FILE = "pruned.json"
# What this version or a later one stored needs no second look. Raise it when a rule gets stricter.
_RULES_SINCE = release_key("0.2.0")
# Whether its task was a guess, which of its facts its log stated, and how that log ended.
_UNRECORDED_IN_1 = ("guesses", "statements", "ending", "fp8_scaling")
_KEYS_SINCE_2 = (
    "origins",
    "stored_for",
    "is_named",
    "last_report",
    "stated",
    "ends_in_error",
    "url",
    "started_at",
)
# A log may give these though they are not among what it `stated`, since a cut copy gives them otherwise.
_UNSTATED = ("steps", "task", "global_batch_size")


def upgrade(run: Measured, stored: bytes, catalogue: Catalogue, scrubbers: Scrubbers) -> Measured:
    """A run as it was just read, as today's code would have stored it."""
    if not follows_rules(run) or scrubbers.usual.knows_one_in(stored):
        run = _scrubbed_anew(run, scrubbers)
    if run.format == 1:
        run = run.replaced(unrecorded=_UNRECORDED_IN_1, ended_at_step=_early_end(run))
    return _with_known_names(run, catalogue)


def follows_rules(run: Measured) -> bool:
    """Whether its texts were scrubbed as they would be today."""
    version = str(run.versions.get("perfdocs"))
    return run.format > 1 and version[:1].isdigit() and release_key(version) >= _RULES_SINCE


def _scrubbed_anew(run: Measured, scrubbers: Scrubbers) -> Measured:
    record = run.record()
    texts = scrubbed_texts(record, scrubbers.of(record))
    if not (changed := {key: value for key, value in texts.items() if value != record[key]}):
        return run
    if "log" in changed:
        changed["log"] = replace(run.log, **changed["log"])
    if "findings" in changed:
        changed["findings"] = [
            replace(one, **new) for one, new in zip(run.findings, texts["findings"], strict=True)
        ]
    return replace(run, **changed)


def _early_end(run: Measured) -> int | None:
    """Format 1 calls a run ok whose log plans nothing, however early it ends."""
    first, last, reports = run.window["first"], run.window["last"], run.window["reports"]
    if not (run.window["spec"] == Window.spec and first and last and reports > 1):
        return None
    # The last report may have been left out of the window, and the last steps may have no report.
    is_early = last + 2 * (last - first) / (reports - 1) < run.facts.get("steps", math.inf) < math.inf
    return last if is_early else None


def _with_known_names(run: Measured, catalogue: Catalogue) -> Measured:
    """What a project's own catalogue adds is an edit, and counts as one."""
    if names := _new_names(run.facts.get("model"), run.facts.get("system"), catalogue):
        run = run.replaced(facts=run.facts | names)
    if recipe := run.recipe:
        fields = recipe["fields"]
        if names := _new_names(fields.get("model"), fields.get("system"), catalogue):
            recipe = recipe | {"fields": fields | names}
        model = builtin_catalogue().models.get(recipe["fields"].get("model"))
        if model and not recipe.get("architecture"):
            recipe = recipe | {"architecture": model.architecture()}
    return run if recipe is run.recipe else run.replaced(recipe=recipe)


@lru_cache(maxsize=4096)
def _new_names(model: str | None, system: str | None, catalogue: Catalogue) -> Any:
    ours = builtin_catalogue()
    found = (
        ("model", model, catalogue.model(model), ours.model(model)),
        ("system", system, catalogue.system(system), ours.system(system)),
    )
    return {
        key: one.name for key, name, one, built_in in found if one and one is built_in and one.name != name
    }


def matches_its_id(stored: bytes, run: Measured) -> bool:
    """`stored` is its run.json. A tool may have rewritten that, so it is also tried as we would write it."""
    id_of = _id_in_format_1 if run.format == 1 else run_id
    if id_of(stored) == run.id:
        return True
    later = {1: (*_KEYS_SINCE_2, "given"), 2: ("given",)}.get(run.format, ())
    record = {key: value for key, value in run.record().items() if key not in later}
    record["log"] = {key: value for key, value in record["log"].items() if key not in later}
    return id_of(json.dumps(record)) == run.id


def _id_in_format_1(record: str | bytes) -> str:
    entries = json.loads(record).items()
    return digest({key: value for key, value in entries if key not in ("id", "stored_at")}, 12)


def stated_in_log(run: Measured, project: Project) -> Facts:
    """Format 1 does not tell the log's facts from those given with it, so its log is read again."""
    if run.log.stated is not None:
        return run.log.stated
    with suppress(PerfdocsError):
        readings = read_job(find_jobs(project.root / run.path / LOG_FILE)[0], project.plugins)
        return stated_by(readings[min(run.log.index, len(readings) - 1)])
    return run.facts


def given_with(run: Measured, fresh: Measured, catalogue: Catalogue) -> list[str]:
    """Its `given`. Before format 3, that is whatever comes from neither its log nor its recipe.

    `fresh` is a new import of its job, and speaks for the log where the record does not.
    """
    if run.format >= 3:
        return run.given
    stated = set((fresh.log.stated if run.log.stated is None else run.log.stated) or ())
    stated |= {key for key in _UNSTATED if key in fresh.facts}
    if run.facts.get("task") in TASK_VARIANTS.get(fresh.facts.get("task", ""), ()):
        stated.discard("task")
    planned = with_catalogue_names(facts_of(run.recipe), catalogue) if run.recipe else {}
    conflicts = [finding.message for finding in run.findings if finding.code == "fact-conflict"]
    given = [
        key
        for key, value in run.settable_facts.items()
        if (key not in stated and planned.get(key) != value)
        or any(one.startswith(f"{key} is {value} by --set") for one in conflicts)
    ]
    window = Window.parse(run.recipe["fields"].get("window") if run.recipe else None)
    given += ["window"] if run.window["spec"] != window.spec else []
    return given + (["build"] if run.build != run.provenance["container"] else [])


def untraced_facts(stored: Measured, new: Measured) -> str | None:
    """A warning for the facts of a format 1 record that `new` has otherwise."""
    now, earlier = new.settable_facts, stored.settable_facts if stored.format == 1 else {}
    if not (unsure := ", ".join(f"{key}={one}" for key, one in earlier.items() if now.get(key) != one)):
        return None
    return (
        f"Run {stored.id} had {unsure}, and the log now says otherwise. Format 1 does not record whether "
        "that came from --set, so it is not kept. To keep it, import again with all flags."
    )


def has_lost_steps(folder: Path) -> bool:
    """Whether they were pruned, and not deleted by hand."""
    return (folder / PRUNED_FILE).exists() and not (folder / STEPS_FILE).exists()


def forget_pruning(folder: Path) -> None:
    (folder / PRUNED_FILE).unlink(missing_ok=True)


def upgrade_cells(row: dict[str, Any], above: Cited | None) -> dict[str, Any]:
    """A line of a cited file, as it would be written today. One that never had a digest gets None."""
    if not row.get("table"):
        # Format 1 does not number its tables, but a table's rows are on consecutive lines.
        is_next = above and row.get("line") == str((above.line or 0) + 1)
        row = row | {"table": str(above.table + (not is_next) if above else 0)}
    return row | {"digest": None} if row["format"] == "1" else row


def former_releases(folder: Path) -> set[str]:
    """Version 0.1 did not write a cited file's release into it, but the runs beside it have theirs."""
    records = (path.read_text(errors="replace") for path in folder.glob(f"*/*/{RECORD_FILE}"))
    return {name for text in records for name in re.findall(r'"stored_for": *"([^"]+)"', text)}


def with_former_id(row: Cited) -> Cited:
    """Version 0.1 did not read a dataset that is stated for each task, and so gave the row another id."""
    if "dataset" not in row.facts:
        return row
    facts = {key: value for key, value in row.facts.items() if key != "dataset"}
    former = row.replaced(facts=facts).own_id() + "".join(row.id.partition("-")[1:])
    return row.replaced(earlier_ids=[*row.earlier_ids, former])
