"""Pushing one version of the site with mike. A push is never forced: a rejected one is made again."""

import os
import random
import time
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from mike import commands as mike
from mike.git_utils import GitEmptyCommit, GitError

from perfdocs.model.releases import newest_version
from perfdocs.util.findings import PerfdocsError
from perfdocs.util.git import Git, complaint

LATEST = "latest"
# GitHub Pages does not follow a symbolic link, which is what mike makes by default.
_COPY = mike.AliasType.copy
_ATTEMPTS = 8
_PRIVATE = "perfdocs-publish-"


@dataclass(frozen=True)
class Destination:
    remote: str = "origin"
    branch: str = "gh-pages"


@dataclass(frozen=True)
class Deployed:
    versions: list[str]
    latest: str | None
    changed: bool


def require_destination(git: Git, release: str, to: Destination) -> None:
    git.require_repository("Publishing")
    if release.lower() in (LATEST, "index.html", "versions.json"):
        raise PerfdocsError(f"The published site keeps the name '{release}' for itself. Rename the release.")
    if to.remote not in (git.answer("remote") or "").split():
        advice = "Add it with 'git remote add', or give --remote."
        raise PerfdocsError(f"git has no remote '{to.remote}'. {advice}")
    if git.answer("check-ref-format", f"refs/heads/{to.branch}") is None:
        raise PerfdocsError(f"'{to.branch}' cannot name a branch. Give another --branch.")


def push_version(git: Git, site: Path, release: str, to: Destination, *, dry_run: bool) -> Deployed:
    _clear_abandoned(git)
    for attempt in range(_ATTEMPTS):
        time.sleep(random.uniform(0, 0.3 * attempt))
        # A private branch, so that neither a local gh-pages nor another publish in this checkout is touched.
        with _holding(git, branch := f"{_PRIVATE}{os.urandom(6).hex()}"):
            base = _fetch(git, to, branch)
            versions, latest = _commit(git, site, release, branch)
            published = Deployed(versions, latest, git.answer("rev-parse", f"refs/heads/{branch}") != base)
            if dry_run or not published.changed:
                return published
            pushed = git.attempt("push", "--quiet", to.remote, f"refs/heads/{branch}:refs/heads/{to.branch}")
            if not pushed.returncode:
                return published
    cause = f"{to.remote} refused {_ATTEMPTS} pushes to {to.branch}: {complaint(pushed)}."
    raise PerfdocsError(f"{cause} Check the right to write there.", code="push-refused")


@contextmanager
def _holding(git: Git, branch: str) -> Iterator[None]:
    """Deletes the branch at the end. The lock shows that it is in use, and ends with a killed process."""
    # Worktrees share their branches, and this folder.
    lock = git.folder / os.fsdecode(git.run("rev-parse", "--git-common-dir").strip()) / f"{branch}.held"
    with FileLock(lock, timeout=0):
        try:
            yield
        finally:
            git.attempt("update-ref", "-d", f"refs/heads/{branch}")
            with suppress(OSError):
                lock.unlink()


def _clear_abandoned(git: Git) -> None:
    pattern = f"refs/heads/{_PRIVATE}{'[0-9a-f]' * 12}"
    for branch in (git.answer("for-each-ref", "--format=%(refname:lstrip=2)", pattern) or "").split():
        with suppress(Timeout), _holding(git, branch):
            pass


def _fetch(git: Git, to: Destination, branch: str) -> str | None:
    if not git.run("ls-remote", "--heads", to.remote, f"refs/heads/{to.branch}").strip():
        return None
    refspec = f"refs/heads/{to.branch}:refs/heads/{branch}"
    git.run("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--refmap=", to.remote, refspec)
    return git.answer("rev-parse", f"refs/heads/{branch}")


def _commit(git: Git, site: Path, release: str, branch: str) -> tuple[list[str], str | None]:
    # A CI checkout has no identity.
    for setting, fallback in (("name", "perfdocs"), ("email", "perfdocs@localhost")):
        if not git.answer("config", f"user.{setting}"):
            os.environ.setdefault(f"GIT_COMMITTER_{setting.upper()}", fallback)
    config = {"site_dir": str(site), "use_directory_urls": True}
    try:
        with chdir(git.folder):
            earlier = [str(one.version) for one in mike.list_versions(branch)]
            versions = list(dict.fromkeys([release, *earlier]))
            latest = newest_version(versions)
            aliases = [LATEST] if latest == release else []
            message = f"Publish {release} from {(git.head() or 'an uncommitted tree')[:19]}"
            deploy = mike.deploy(
                config,
                release,
                aliases=aliases,
                update_aliases=True,
                alias_type=_COPY,
                branch=branch,
                message=message,
            )
            with suppress(GitEmptyCommit), deploy:
                pass
            if latest and (git.answer("ls-tree", branch, "--full-tree", LATEST) or "").startswith("120000"):
                mike.delete([LATEST], branch=branch, message=f"Remove the link {LATEST}")
                mike.alias(
                    config,
                    latest,
                    [LATEST],
                    alias_type=_COPY,
                    branch=branch,
                    message=f"Copy {latest} to {LATEST}",
                )
            default = LATEST if mike.list_versions(branch).find(LATEST) else release
            with suppress(GitEmptyCommit):
                mike.set_default(default, branch=branch, message=f"Point the site's root at {default}")
    except (GitError, ValueError) as problem:
        message = f"mike could not add {release}: {problem}. Check versions.json on that branch."
        raise PerfdocsError(message) from None
    return versions, latest
