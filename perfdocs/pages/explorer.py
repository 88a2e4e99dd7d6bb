"""The explorer's page, and the file of all rows that its script loads."""

import json
from operator import itemgetter
from typing import Any

from perfdocs.pages.files import Files
from perfdocs.pages.labels import platform_order, system_label
from perfdocs.pages.markdown import relative
from perfdocs.pages.models import EXPLORER, Audited, ModelRows, Placed, likeness, set_up, task_title
from perfdocs.pages.tables.columns import training_layout
from perfdocs.pages.templating import PageRenderer
from perfdocs.results.cited import Cited
from perfdocs.results.shown.footnotes import notes_of

_ALL_ROWS = "all-rows.json"


def explorer_files(renderer: PageRenderer, models: list[tuple[ModelRows, Audited]]) -> Files:
    at = renderer.paths.model(f"{EXPLORER}.md")
    listed = [{"label": model.label, "link": relative(model.file, at)} for model, _ in models]
    pieces = [piece for own in renderer.parts(EXPLORER, _pieces, models) for piece in own]
    rows = ",".join(text for _, text in sorted(pieces, key=itemgetter(0)))
    page = renderer.page(at, "explorer.md.j2", {"models": listed, "rows_file": _ALL_ROWS})
    return {renderer.paths.model(_ALL_ROWS): f"[{rows}]\n"} | page


def _pieces(renderer: PageRenderer, model: ModelRows, audited: Audited) -> list[list[Any]]:
    """For each platform of the model, its place in the order, and its rows as a piece of a JSON list."""
    platforms: dict[tuple[Any, ...], list[dict[str, Any]]] = {}
    for one in model.rows:
        order = platform_order(one.result, renderer.catalogue)
        platforms.setdefault(order, []).append(_record(renderer, model, one, audited))
    return [[list(order), json.dumps(own, separators=(",", ":"))[1:-1]] for order, own in platforms.items()]


def _record(renderer: PageRenderer, model: ModelRows, one: Placed, audited: Audited) -> dict[str, Any]:
    """Its links lead from the file of rows to Markdown pages."""
    catalogue, paths, at = renderer.catalogue, renderer.paths, renderer.paths.model(_ALL_ROWS)
    result = one.result
    printed = result.printed if isinstance(result, Cited) else {}
    return {
        "model": model.label,
        "system": system_label(result, catalogue) or "Unknown",
        "precision": result.facts.get("precision", "unknown").upper(),
        "task": task_title([one]),
        "release": f"{one.page_title} {one.release}",
        "setup": set_up(result, catalogue, one.row.variant),
        "newest": one.is_newest,
        "kind": result.kind,
        "is_rl": result.family == "rl",
        **{key: result.facts.get(key) for key in ("gpus", "global_batch_size", "seq_length")},
        "layout": training_layout({**result.facts, "printed": printed}),
        "tokens_per_s_per_gpu": one.rate or None,
        "likeness": likeness(one),
        "notes": [*notes_of(one.row), *audited.get(result, ())],
        "model_page": relative(model.file, at),
        "page": relative(one.page_path, at),
        "source": relative(paths.evidence(result), at) if one.row.run else result.source,
    }
