"""What launchers and terminals add to a line: colours and prefixes."""

import re

COLOUR = re.compile(r"\x1b\[[0-9;?]{0,40}+[A-Za-z]")
NUMBER = r"[-+]?(?:[0-9][0-9,]{0,30}(?<!,)(?:\.[0-9]{0,30}+)?+(?:[eE][-+]?[0-9]{1,3})?+|(?i:nan|inf)\b)"

_PREFIX = re.compile(
    r"(?:"
    r" {0,8}\d{1,6}: "  # srun -l
    r"|\[(?:default|rank ?)\d{1,6}\]:"  # torchrun
    r"|\[\d{1,3},\d{1,6}\]<std(?:out|err)>:"  # mpirun
    r"|[\w.-]{1,60}/\d{1,4} "  # NeMo-Run
    r"|\[?\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[\d.,:+Z]{0,16}+\]? "  # a log collector's time
    r"|\d{1,3}(?:\.\d{1,3}){3}: "  # pdsh
    r"|\(\w{1,80}(?:\[rank=\d{1,6}\])? pid=\d{1,9}(?:, ip=[\d.]{7,15})?\) "  # Ray
    r"){1,5}"
)
_RANK = re.compile(r"^ {0,8}(\d{1,6}): |\[(?:default|rank[ =]?)(\d{1,6})\]|\[rank-(\d{1,6})/")


def plain(line: str) -> str:
    return COLOUR.sub("", line) if "\x1b" in line else line


def without_prefix(line: str) -> str:
    prefix = _PREFIX.match(line)
    return line[prefix.end() :] if prefix else line


def rank_spans(prefix: str) -> dict[str, tuple[int, int]]:
    """Where the rank stands. Under srun and torchrun together there are two parts: node, then process."""
    found = (match.span(match.lastindex or 0) for match in _RANK.finditer(prefix[:300]))
    return dict(zip(("_rank", "_local_rank"), found, strict=False))
