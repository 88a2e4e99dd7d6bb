"""notes.yml: what people say about a release's results, by run or row id."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from perfdocs.project.settings import Reason
from perfdocs.results.cited import Cited
from perfdocs.results.measured import Measured
from perfdocs.util import limits, yamlio
from perfdocs.util.files import read_text
from perfdocs.util.findings import Finding, PerfdocsError, error, suggest
from perfdocs.util.schema import Strict, Text, first_fault, refuse_duplicates
from perfdocs.util.secrets import redact_data

NOTES_FILE = "notes.yml"
_DENIALS = ("no", "n", "off", "false", "none", "null", "0", "n/a")


class Note(Strict):
    withdrawn: Reason | None = None
    accept: Reason | None = None
    note: Text | None = None


_NOTES = TypeAdapter(dict[str, Note])


def apply_notes(path: Path, shown: str, results: Sequence[Measured | Cited]) -> list[Finding]:
    """Returns a finding for each note about nothing, since a mistyped id would leave a bad row in place."""
    document = yamlio.load_versioned(read_text(path, limits.YAML_BYTES, shown), shown)
    refuse_duplicates(document)
    try:
        notes = _NOTES.validate_python(document.data)
    except ValidationError as invalid:
        raise first_fault(invalid, document) from None
    _refuse_unclear_reasons(document)
    for result in results:
        # A note follows the job, under whichever of its imports it was written. The later import's wins.
        for one in result.imports if isinstance(result, Measured) else [result]:
            if one.id in notes:
                said = redact_data(notes[one.id].model_dump(exclude_none=True))
                result.withdrawn = _reason(said.get("withdrawn", result.withdrawn))
                result.admitted = _reason(said.get("accept", result.admitted))
                result.note = said.get("note", result.note)
    ids = {result.id for result in results}
    return [
        error("unknown-id", f"No result of this release has the id '{key}'. {suggest(key, ids)}", shown, line)
        for key in notes
        if key not in ids and (line := document.line_of((key,)))
    ]


def _refuse_unclear_reasons(document: yamlio.Document) -> None:
    """The schema takes an empty key for an absent one, and 'no' for a reason."""
    for key, note in document.data.items():
        for verb, reason in (note or {}).items():
            # `false` has always meant that the line does not hold.
            if verb == "note" or reason is False or reason == "false":
                continue
            place = (document.file, document.line_of((key, verb)), "bad-value")
            if reason is None:
                raise PerfdocsError(
                    f"'{verb}' has no reason. Write one after it, or delete the line.", *place
                )
            if str(reason).lower().strip(" .") in _DENIALS:
                message = f"'{verb}' takes a reason, and '{reason}' would count as one."
                raise PerfdocsError(f"{message} Delete the line, or write the reason.", *place)


def _reason(text: str | None) -> str | None:
    return {"false": None, "true": "no reason given"}.get(text or "", text)
