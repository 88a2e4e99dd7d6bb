"""init, plugins, render, build, serve and publish."""

import signal
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from perfdocs.cli.common import TableFormat, fail, print_records, say, say_findings, this_project

if TYPE_CHECKING:
    from perfdocs.output.render import Render
    from perfdocs.output.shelf import Shelf
    from perfdocs.project.project import Project

AsOf = Annotated[str | None, Option("--release", help="Show the pages as of this release.")]
Force = Annotated[bool, Option("--force", help="Replace or empty pages anyway. Keeps a copy of your files.")]


def init(
    folder: Annotated[Path, Argument(metavar="[DIR]", help="Default: here.")] = Path(),
    ci: Annotated[
        Literal["github", "gitlab", "none"] | None,
        Option(help="Whose CI job to write. Default: the one in use."),
    ] = None,
) -> None:
    """Start a project, in a folder of its own or in a team's repository. Overwrites nothing."""
    from perfdocs.project import starting
    from perfdocs.project.own_address import own_address

    started = starting.init(folder, ci)
    if started.team:
        say(f"Found {started.team.name} recipes.")
    if started.tool:
        say(f"Found {started.tool.name} docs. The generated pages go in {started.settings.output}/.")
    for name, action in started.files.items():
        if action != "kept" or (folder / name).exists():
            say(f"{action:5} {folder / name}")
    if started.files.get(starting.GITLAB_FILE) == "wrote":
        say(f"Add 'include: [local: {starting.GITLAB_FILE}]' to .gitlab-ci.yml.")
    for name, action in started.files.items():
        if action == "wrote" and name.startswith((".github/", ".gitlab/")) and not own_address():
            say(f"In {name}, give PERFDOCS_REQUIREMENT the address from which pip installs perfdocs.")
    first = "'perfdocs run smoke --release v1' or 'perfdocs import'"
    if started.team:
        first = f"'perfdocs recipes' and 'perfdocs cite {started.team.page_file} --source URL'"
    elif started.tool:
        first = "'perfdocs import' or 'perfdocs cite'"
    say(f"Next, in that folder: {first}, then 'perfdocs serve'.")


def plugins(style: TableFormat = "table") -> None:
    """List the readers, trainers, executors and recipe sources, and say which fail to load."""
    from perfdocs.gate import PROTOCOLS
    from perfdocs.importing.parse_logs import known_here
    from perfdocs.project.plugins import Offer

    registry, keys = known_here()[1], ("kind", "name", "origin")
    offers = sorted((one.kind, one.name, one.origin) for one in registry.offers() if isinstance(one, Offer))
    print_records(style, [dict(zip(keys, one, strict=True)) for one in offers], keys)
    say_findings(faults := registry.faults(PROTOCOLS))
    sys.exit(1 if faults else 0)


def schema(
    kind: Annotated[Literal["settings", "recipes"], Argument(help="For perfdocs.yml, or for a recipe file.")],
) -> None:
    """Print a JSON Schema, with which an editor completes and checks a file."""
    from perfdocs.recipes.schema import schema_text

    print(schema_text(kind), end="")


def render(
    check: Annotated[bool, Option("--check", help="Write nothing; fail with a diff if out of date.")] = False,
    release: AsOf = None,
    force: Force = False,
) -> None:
    """Write the Markdown pages, and fill marked regions."""
    from perfdocs.results.stamps import release_stamps
    from perfdocs.util.parallel import meanwhile

    project = this_project()
    # Looking at a large store takes as long as these imports.
    with meanwhile(partial(release_stamps, project)) as stamps:
        from perfdocs.output.cache import surveyed
        from perfdocs.output.outdated import PageReview
        from perfdocs.output.shelf import Shelf
        from perfdocs.output.writer import write_pages

        shelf = None if check else Shelf(project, stamps())
    if shelf:
        with surveyed(project) as survey:
            written = write_pages(_loaded(project, release, shelf), survey, force=force)
        say_findings(written.warnings)
        counts = f"{len(written.changed):,} written, {len(written.removed):,} removed"
        counts += f", {len(written.files):,} in all"
        say(f"Files in {project.settings.output}: {counts}. Charts drawn: {written.charts_drawn:,}.")
        return
    review = PageReview(_loaded(project, release))
    print("".join(review.diffs.values()), end="")
    say_findings(obstacles := review.obstacles())
    if obstacles:
        sys.exit(1)
    if review.diffs:
        fail(f"error: Out of date: {', '.join(review.diffs)}. Run 'perfdocs render' and commit the pages.")
    say("The pages are up to date.")


def _loaded(project: "Project", release: str | None, shelf: "Shelf | None" = None) -> "Render":
    from perfdocs.importing.writing import ignored_results
    from perfdocs.output.render import render_of

    made = render_of(project, release, shelf=shelf)
    say_findings([*ignored_results(project), *made.findings()])
    if made.trials:
        say(f"Only the preview shows {', '.join(made.trials)}. A name under 'series' would get a page.")
    return made


def build(release: AsOf = None, force: Force = False) -> None:
    """Render, then build the site strictly into site/."""
    from perfdocs.site.building import build_site

    project = this_project()
    site = build_site(project, release, None, force=force, warn=say_findings)
    say(f"Built {project.shown(site / 'index.html')}")


def serve(port: Annotated[int, Option(min=1, max=65535, help="On 127.0.0.1.")] = 8000) -> None:
    """Preview the site, reloading when a result, recipe, template or setting changes."""
    from perfdocs.project.project import project_root
    from perfdocs.site.building import serve_site

    # A preview started in the background ignores Ctrl-C, and must still clean up when it is ended.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    serve_site(project_root(), port)


def release(
    version: Annotated[str, Argument(help="The version that has shipped, such as 26.02.")],
    suite: Annotated[list[str] | None, Option(help="Require this suite, instead of perfdocs.yml's.")] = None,
) -> None:
    """Run the gate, then record the version, so that later edits to recipes leave its pages as they are."""
    from perfdocs import release as releasing
    from perfdocs.results.released import RELEASED_FILE
    from perfdocs.util.findings import has_errors

    project = this_project()
    findings, is_new = releasing.release(project, version, suite or ())
    say_findings(findings)
    if has_errors(findings):
        fail(f"The gate failed, so {version} is not released.")
    record = project.shown(project.results / version / RELEASED_FILE)
    say(f"Released {version}. Commit {record}." if is_new else f"{version} is already released.")


def publish(
    release: Annotated[str, Option(help="The release to publish, which also names its version of the site.")],
    remote: Annotated[str, Option(help="The git remote to push to.")] = "origin",
    branch: Annotated[str, Option(help="The branch that holds the site.")] = "gh-pages",
    dry_run: Annotated[bool, Option("--dry-run", help="Do everything but push.")] = False,
) -> None:
    """Run the gate, then push one version of the site."""
    from perfdocs import publish as publishing
    from perfdocs.site.publishing import Destination

    destination = Destination(remote, branch)
    findings, published = publishing.publish(this_project(), release, destination, dry_run=dry_run)
    say_findings(findings)
    if published is None:
        fail("The gate failed, so nothing was published.")
    if release in published.versions:
        action = (
            "Already published:" if not published.changed else "Would publish" if dry_run else "Published"
        )
    else:
        say(f"{release} has no result left that is not withdrawn or failed.")
        action = "There is no" if not published.changed else "Would take down" if dry_run else "Took down"
    say(f"{action} {release} on {remote} {branch}. Versions: {', '.join(published.versions) or 'none'}.")
    for version in published.outdated:
        remedy = f"Run 'perfdocs publish --release {version}' to bring it up to date."
        say(f"warning: The published site of {version} may show a withdrawn or private result. {remedy}")
    say(f"latest is {published.latest}." if published.latest else "No version is latest yet.")
