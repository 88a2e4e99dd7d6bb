"""Results as a DataFrame."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from perfdocs.model.facts import COUNT_KEYS, FACT_KEYS
from perfdocs.model.metrics import METRICS
from perfdocs.results.result import Result

_IDENTITY = (
    "id",
    "release",
    "name",
    "kind",
    "build",
    "status",
    "passing",
    "superseded",
    "withdrawn",
    "source",
    "path",
)


def result_values(result: Result) -> dict[str, Any]:
    identity = (
        *(result.id, result.release, result.name, result.kind, result.build, result.status),
        *(result.is_passing, result.superseded, bool(result.withdrawn), result.source, result.path),
    )
    facts = {key: result.facts.get(key) for key in FACT_KEYS}
    return (
        dict(zip(_IDENTITY, identity, strict=True))
        | facts
        | {name: result.figures.get(name) for name in METRICS}
    )


def results_frame(results: Iterable[Result]) -> pd.DataFrame:
    frame = pd.DataFrame(
        [result_values(result) for result in results], columns=[*_IDENTITY, *FACT_KEYS, *METRICS]
    )
    return frame.astype(dict.fromkeys(COUNT_KEYS, "Int64") | dict.fromkeys(METRICS, "float64"))
