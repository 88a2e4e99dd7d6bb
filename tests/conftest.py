import pytest
from hypothesis import HealthCheck, settings

from support.sandbox import Sandbox

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def nowhere(tmp_path):
    """A folder that is no project."""
    (tmp_path / "my project").mkdir()
    return Sandbox(tmp_path / "my project")


@pytest.fixture
def project(nowhere):
    nowhere("init")
    return nowhere
