"""Recognising W&B's files. Every command imports this, so the reading itself is imported on use."""

from pathlib import Path
from typing import Any

from perfdocs.logs.console import BuiltinReader, UsedLines
from perfdocs.logs.folders import plain_name
from perfdocs.logs.launches import Launch
from perfdocs.logs.opening import LogStream
from perfdocs.logs.wandb.run_folder import RunFolder
from perfdocs.project.plugins import Plugins
from perfdocs.util.findings import PerfdocsError

MAGIC = b":W&B\xe1\xbe"
# Opens what is stored in place of a run file.
EXTRACT_OPENING = b'{"wandb_extract": 1}\n'


def is_run_file(head: bytes, name: str) -> bool:
    """Also one that has lost its header or lies in an archive, which must not pass for text either."""
    return MAGIC in head or head.startswith(EXTRACT_OPENING) or plain_name(Path(name)).endswith(".wandb")


class WandbReader(BuiltinReader):
    name = "wandb"
    job_folder = RunFolder()

    def recognises(self, head: bytes) -> bool:
        return is_run_file(head, self.file)

    def read(self, stream: LogStream, plugins: Plugins) -> list[Launch]:
        from perfdocs.logs.wandb.joining import read_runs

        return read_runs(stream, plugins)

    def read_document(self, document: Any) -> list[Launch] | None:
        keys = document.keys() if isinstance(document, dict) else set[str]()
        if "_wandb" in keys or {"_runtime", "_timestamp"} <= keys or {"startedAt", "python"} <= keys:
            cause = "This is the summary or the metadata of a W&B run, which has no steps."
            raise PerfdocsError(f"{cause} Give the run's .wandb file.", code="no-speed")
        return None


class ExportReader(BuiltinReader):
    """The CSV files of W&B's web pages: a chart, or the table of runs."""

    name = "wandb-csv"
    is_text = True

    def recognises(self, head: bytes) -> bool:
        header = head.partition(b"\n")[0]
        is_chart = b" - " in header and b"__MIN" in header and b"__MAX" in header
        return is_chart or (
            header.startswith(b'"Name",') and (b'"Runtime"' in header or b'"State"' in header)
        )

    def read(self, stream: LogStream, plugins: Plugins) -> list[Launch]:
        from perfdocs.logs.wandb.exports import read_export

        return read_export(stream, plugins)

    def lines_used(self, stream: LogStream) -> UsedLines:
        return dict.fromkeys(range(1, sum(len(chunk.splitlines()) for chunk in stream.chunks()) + 1))
