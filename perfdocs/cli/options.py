"""Options that several commands share."""

from typing import Annotated, Literal

import typer

_FORMAT = typer.Option("--format", help="How to print the result.")

TableFormat = Annotated[Literal["table", "json", "csv", "markdown"], _FORMAT]
ReportFormat = Annotated[Literal["table", "json", "markdown"], _FORMAT]
FindingsFormat = Annotated[Literal["table", "json", "csv", "markdown", "github"], _FORMAT]

Release = Annotated[
    str, typer.Option("--release", help="The release that the results belong to, such as v1.2.")
]
Build = Annotated[
    str | None, typer.Option("--build", help="The software under test. Default: the container image.")
]
