"""The texts of a run's record, without secrets and without people's names."""

from collections.abc import Mapping
from functools import cache, cached_property
from typing import Any

from perfdocs.util.secrets import Scrubber, secret_values
from perfdocs.util.secrets.scrubber import without_people, without_user_names

TEXT_KEYS = (
    "name",
    "build",
    "accepted",
    "checks",
    "findings",
    "facts",
    "provenance",
    "recipe",
    "stages",
    "log",
    "defaults",
    "labels",
    "log_path",
)


def scrubbed_texts(record: Mapping[str, Any], scrubber: Scrubber) -> dict[str, Any]:
    """Those entries of a run's record. Its digests and keys only look like secrets, and stay."""
    texts = {
        key: scrubber.data(record[key]) for key in TEXT_KEYS if key in record and key not in ("log", "stages")
    }
    texts["stages"] = scrubbed_tags(record["stages"], scrubber)
    texts |= {key: scrubbed_tags(record[key], scrubber) for key in ("stage_ranks",) if key in record}
    if incidental := record.get("incidental_settings"):
        texts["incidental_settings"] = scrubbed_settings(incidental, scrubber)
    log = dict(record.get("log", {}))
    log |= {key: without_user_names(scrubber.data(log[key])) for key in ("stated",) if key in log}
    texts["log"] = log | {key: scrubber.data(log[key]) for key in ("url", "credit") if key in log}
    for finding in texts["findings"]:
        finding["message"] = without_people(finding["message"])
    texts |= {
        key: without_user_names(texts[key])
        for key in ("facts", "build", "defaults", "labels")
        if key in texts
    }
    origin = without_user_names(texts["provenance"])
    environment = {key: without_people(text) for key, text in origin["environment"].items()}
    return texts | {"provenance": origin | {"environment": environment}}


def scrubbed_tags(table: Mapping[str, Any], scrubber: Scrubber) -> dict[str, Any]:
    """A log names its own fields, and may do so with a path or a token."""
    return {without_people(scrubber.text(tag)): values for tag, values in table.items()}


def scrubbed_settings(settings: Mapping[str, str], scrubber: Scrubber) -> dict[str, str]:
    """A reader has taken out all that looks like a secret, but does not know those of a recipe."""
    whole = "\n".join([*settings, *settings.values()])
    if not any(secret in whole for secret in scrubber.known):
        return dict(settings)
    return {scrubber.text(key): scrubber.text(value) for key, value in settings.items()}


def scrubber_for(record: Mapping[str, Any]) -> Scrubber:
    return Scrubber(secret_values(_environment(record)))


def _environment(record: Mapping[str, Any]) -> dict[str, Any]:
    fields = record["recipe"]["fields"] if record.get("recipe") else {}
    return {key: value for key, value in fields.items() if key.startswith("env.")}


class Scrubbers(dict[str, Scrubber]):
    """For the records of one release, most of whose texts repeat."""

    @cached_property
    def usual(self) -> Scrubber:
        return Scrubber()

    def of(self, record: Mapping[str, Any]) -> Scrubber:
        if (key := repr(_environment(record))) not in self:
            self[key] = scrubber = scrubber_for(record)
            scrubber.text = cache(scrubber.text)  # type: ignore[method-assign]
        return self[key]
