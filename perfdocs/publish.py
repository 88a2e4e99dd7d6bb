"""publish: the gate, a strict build, and one version pushed."""

import tempfile
from pathlib import Path

from perfdocs.gate import check
from perfdocs.model.releases import checked_release
from perfdocs.project.project import Project
from perfdocs.site.building import build_site
from perfdocs.site.publishing import Deployed, Destination, push_version, require_destination
from perfdocs.util.findings import Finding, has_errors
from perfdocs.util.git import Git


def publish(
    project: Project, release: str, to: Destination, *, dry_run: bool
) -> tuple[list[Finding], Deployed | None]:
    git = Git(project.root)
    git.require_repository("Publishing")
    # The build renders afresh, so only pages that git holds can be out of date in a way that matters.
    findings = check(project, checked_release(release), only_tracked_pages=True)
    if has_errors(findings):
        return findings, None
    require_destination(git, release, to)
    with tempfile.TemporaryDirectory(prefix="perfdocs-site-") as folder:
        site = build_site(project, release, Path(folder), is_versioned=True)
        return findings, push_version(git, site, release, to, dry_run=dry_run)
