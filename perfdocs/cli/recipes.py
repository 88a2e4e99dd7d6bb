"""recipes, lint and diff."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from perfdocs.cli.options import FindingsFormat, ReportFormat, TableFormat
from perfdocs.cli.output import print_json, print_records, report_findings, say, say_findings
from perfdocs.util.text import printable

if TYPE_CHECKING:
    from perfdocs.recipes.book import Book
    from perfdocs.recipes.recipe import Recipe
    from perfdocs.review.diff import RecipeDiff

_LISTED = ("model", "task", "trainer", "system", "gpus", "precision")


def recipes(
    name: Annotated[str | None, typer.Argument(help="A recipe to show resolved, or a suite to list.")] = None,
    style: TableFormat = "table",
) -> None:
    """List recipes, or show one resolved, with where each value came from."""
    from perfdocs.project.project import open_project
    from perfdocs.recipes.book import load_book

    book = load_book(open_project())
    if name is not None and (name in book.entries or name not in book.suites):
        _show(book.bases.get(name) or book.recipe(name), style)
        return
    _list(book, book.expand([name]) if name else list(book.recipes), style)
    say_findings(book.problems)
    raise typer.Exit(1 if book.problems else 0)


def _list(book: "Book", names: list[str], style: str) -> None:
    records: list[dict[str, Any]] = [
        {"name": name, **{key: book.recipes[name].get(key) for key in _LISTED}}
        | {"suites": [title for title, suite in book.suites.items() if name in suite.recipes]}
        for name in names
        if name in book.recipes
    ]
    keys = ("name", *_LISTED, "suites")
    flat = [record | {"suites": " ".join(record["suites"])} for record in records]
    rows = [["n/a" if record[key] is None else record[key] for key in keys] for record in flat]
    headings = ("Recipe", "Model", "Task", "Trainer", "System", "GPUs", "Precision", "Suites")
    print_records(style, records, keys, headings, rows)


def _show(recipe: "Recipe", style: str) -> None:
    from perfdocs.recipes.recipe import shown

    fields = recipe.stored["fields"]
    rows = [(key, shown(value), str(recipe.origins[key])) for key, value in fields.items()]
    if style == "json":
        origins = {key: vars(recipe.origins[key]) for key in fields}
        print_json({"name": recipe.name, "extends": recipe.parents, "fields": fields, "origins": origins})
    else:
        keys = ("field", "value", "origin")
        print_records(
            style, [dict(zip(keys, row, strict=True)) for row in rows], keys, ("Field", "Value", "From")
        )


def lint(style: FindingsFormat = "table") -> None:
    """Check every recipe, suite and plug-in."""
    from perfdocs import gate
    from perfdocs.project.project import open_project
    from perfdocs.recipes.book import load_book

    project = open_project()
    report_findings(gate.lint(project, load_book(project)), style)


def diff(
    ref: Annotated[str, typer.Argument(help="A git branch, tag or commit.")],
    require_evidence: Annotated[
        bool, typer.Option("--require-evidence", help="Fail while a run is missing.")
    ] = False,
    style: ReportFormat = "table",
) -> None:
    """Show what changed in the resolved recipes since a git ref, and the evidence for it."""
    from perfdocs.pages.comparisons import diff_markdown
    from perfdocs.project.project import open_project
    from perfdocs.review.diff import diff_recipes
    from perfdocs.review.records import diff_record

    diffs = diff_recipes(open_project(), ref)
    if style == "json":
        print_json(diff_record(diffs))
    elif style == "markdown":
        print(diff_markdown(diffs, ref), end="")
    else:
        _print_diffs(diffs, ref)
    if require_evidence and (needed := [one.name for one in diffs if one.needs_run]):
        say(
            f"error: No current, passing result for: {', '.join(needed)}. Run them, and commit their results."
        )
        raise typer.Exit(1)


def _print_diffs(diffs: list["RecipeDiff"], ref: str) -> None:
    from perfdocs.pages.comparisons import diff_summary, evidence_lines, field_cells, run_command

    lines = []
    for one in diffs:
        lines.append(f"{one.name} ({one.kind})")
        lines += [f"  {key}: {old} -> {new}, {origin}" for key, old, new, origin in field_cells(one)]
        lines += [*(f"  {line}" for line in evidence_lines(one)), ""]
    lines.append(diff_summary(diffs, ref))
    if needed := [one.name for one in diffs if one.needs_run]:
        lines.append(f"  {run_command(needed)}")
    print("\n".join(map(printable, lines)))
