"""Users' text, made safe to show."""

import re

LINE_BREAK = re.compile(r"\r\n|[\n\r\x0b\x0c\x85\u2028\u2029]")
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def printable(text: str) -> str:
    """One line, without the characters that a terminal would obey or XML would refuse."""
    return _UNPRINTABLE.sub("\ufffd", LINE_BREAK.sub(" ", text).replace("\t", " "))


def first_sentence(message: str) -> str:
    """A finding's cause, without its advice."""
    return re.split(r"(?<=\.) (?=[A-Z])", message)[0]
