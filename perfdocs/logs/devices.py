"""Lines that name the GPU, which job scripts print under any trainer. A mere mention of one misleads."""

import re

from perfdocs.logs.launches import Launch
from perfdocs.logs.scanner import Handler, Listener

_NAME = r"((?:NVIDIA|AMD Instinct) (?!Graphics Device)[A-Z][\w-]{1,30}(?: [\w-]{1,20}){0,4}?)"
_FORMS = (
    rf"\bGPU \d{{1,2}}: {_NAME}(?: \(UUID|\s*$)",  # nvidia-smi -L, and PyTorch's collect_env
    rf"\| +\d{{1,2}} +{_NAME} +O(?:n|ff) ",  # nvidia-smi's table
    rf"(?i:\b(?:device|gpu|card)[ _]?(?:name|type|model|series)?)['\"]?"
    rf"\s*[:=]\s*['\"]?{_NAME}(?:['\",]|\s*$)",
)
_LINE = re.compile("|".join(_FORMS))


class Devices(Listener):
    def __init__(self) -> None:
        # Each name, with the first line that has it.
        self.lines: dict[str, int] = {}

    def handlers(self) -> dict[str, Handler]:
        return dict.fromkeys(("NVIDIA ", "AMD Instinct "), self._line)

    def _line(self, text: str, number: int) -> None:
        if len(self.lines) < 2 and (found := _LINE.search(text[:1000])):
            self.lines.setdefault(found[found.lastindex or 0], number)

    def named_in(self, launches: list[Launch]) -> list[Launch]:
        """A log that names two kinds of GPU states neither."""
        for name in self.lines if len(self.lines) == 1 else ():
            for launch in (launch for launch in launches if "system" not in launch.facts):
                launch.facts["system"] = launch.environment["device"] = name
        return launches
