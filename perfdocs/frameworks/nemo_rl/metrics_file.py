"""The metrics.json that NeMo RL's test scripts make from a run's TensorBoard files."""

from typing import Any

from perfdocs.frameworks.nemo_rl.console import NemoRlReader
from perfdocs.logs.console import BuiltinReader
from perfdocs.logs.json_files import as_points, sections_of
from perfdocs.logs.launches import Launch
from perfdocs.logs.series import launch_from_series


class MetricsReader(BuiltinReader):
    name = "nemo-rl-metrics"

    def read_document(self, document: Any) -> list[Launch] | None:
        tagged = sections_of(document) if isinstance(document, dict) and "step" not in document else {}
        if not any(tag.startswith(("train/", "timing/")) for tag in tagged):
            return None
        series = {tag: as_points(values) for tag, values in tagged.items()}
        return [launch_from_series(series, NemoRlReader(self.file))]
