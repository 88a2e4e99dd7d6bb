"""The one DataFrame of results. Its index is the results themselves."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

import pandas as pd

from perfdocs.model.catalogue import Catalogue
from perfdocs.model.facts import COUNT_KEYS, FACT_KEYS, generation_batch
from perfdocs.project.settings import Selection
from perfdocs.results.load import Result

_OWN = ("id", "release", "name", "kind", "build", "status", "source", "path", "family")


def results_frame(results: Sequence[Result], catalogue: Catalogue) -> pd.DataFrame:
    def typed(values: list[object], dtype: str) -> pd.Series:
        return pd.Series(values, dtype=dtype)

    columns = {key: typed([getattr(one, key) for one in results], "object") for key in _OWN}
    columns["credit"] = typed([one.credit for one in results], "object")
    columns["passing"] = typed([one.is_passing for one in results], "bool")
    columns["superseded"] = typed([one.superseded for one in results], "bool")
    columns["withdrawn"] = typed([bool(one.withdrawn) for one in results], "bool")
    for key in FACT_KEYS:
        dtype = "Int64" if key in COUNT_KEYS else "object"
        columns[key] = typed([one.facts.get(key) for one in results], dtype)
    columns["generation.batch_size"] = typed([generation_batch(one.facts) for one in results], "Int64")
    for name in catalogue.metrics:
        columns[name] = typed([one.figures.get(name) for one in results], "float64")
    return pd.DataFrame(columns).set_axis(pd.Index(results, dtype=object))


def selected(frame: pd.DataFrame, selection: Selection, catalogue: Catalogue) -> pd.DataFrame:
    canonical = {"model": catalogue.model_name, "system": catalogue.system_name}
    if selection.credited is not None:
        frame = frame[frame.credit.notna() == selection.credited]
    for key, wanted in selection.model_dump(exclude_defaults=True, exclude={"credited"}).items():
        given = [wanted] if isinstance(wanted, str) else wanted
        patterns = [canonical.get(key, str)(pattern).lower() for pattern in given]
        values = frame[key].fillna("").str.lower()
        # A row that was stored before the catalogue knew its model has its source's spelling.
        spellings = {value: (value, canonical.get(key, str)(value).lower()) for value in values.unique()}
        matching = [
            value
            for value, own in spellings.items()
            if any(one == pattern or fnmatchcase(one, pattern) for one in own for pattern in patterns)
        ]
        frame = frame[values.isin(matching)]
    return frame
