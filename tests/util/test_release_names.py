import subprocess
import sys
from itertools import pairwise

import pytest

from perfdocs.model.releases import is_version, release_key

ORDERED = """V1 v1.0.dev1 1.0a1 1.0-beta.2 v1.0-rc1 v1.0rc10 1.0 v1.0 1.0.post2 1.0.0 r1.2 v1.2.0 v1.2.0+cu126
v1.2.0+cu128 v1.2.1 26.1 26.02 26.2 26.02.01 26.10"""


def test_versions_have_one_order_without_ties():
    assert all(map(is_version, ORDERED.split()))
    assert all(release_key(older) < release_key(newer) for older, newer in pairwise(ORDERED.split()))


@pytest.mark.parametrize("name", ["nightly", "pr-123", "rc1", "rv1", "2025-12", "2025-12-24", "202512241800"])
def test_other_names_come_before_every_version(name):
    assert not is_version(name)
    assert release_key(name) < release_key("0")


def test_a_version_with_a_build_label_heads_the_page(project):
    for release in ("v1.1.0", "v1.2.0+cu128", "nightly"):
        project.add_run(release)
    assert "Release **v1.2.0+cu128**" in project.page()


def test_sorting_file_names_does_not_import_packaging():
    code = "import sys, perfdocs.model.releases; sys.exit('packaging.version' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
