"""What several commands share: options, and the project that they run in."""

from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

if TYPE_CHECKING:
    from perfdocs.project.project import Project

_FORMAT = Option("--format", help="How to print the result.")

TableFormat = Annotated[Literal["table", "json", "csv", "markdown"], _FORMAT]
ReportFormat = Annotated[Literal["table", "json", "markdown"], _FORMAT]
FindingsFormat = Annotated[Literal["table", "json", "csv", "markdown", "github"], _FORMAT]

Release = Annotated[str, Option(help="The release that the results belong to, such as v1.2.")]
Build = Annotated[str | None, Option(help="The software under test. Default: the container image.")]
Columns = Annotated[
    list[str] | None,
    Option("--column", metavar="HEADING=FIELD", help="Say what a column holds, or 'ignore'. Repeatable."),
]


def this_project() -> "Project":
    from perfdocs.project.project import open_project

    return open_project()
