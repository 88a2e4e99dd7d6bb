import pytest

from support.needs import shared, shared_cases
from support.sandbox import as_flags

LOGS = [one for one in shared_cases("cases/reported/expected.json") if not str(one.id).endswith(".md")]


def picked(found, expected):
    return {
        key: picked(found[key], one) if isinstance(one, dict) else found[key] for key, one in expected.items()
    }


@pytest.mark.parametrize(("name", "case"), LOGS)
def test_logs_after_faults_that_people_met(name, case, nowhere):
    (run,) = nowhere.json(
        "parse", shared("cases/reported") / name, *as_flags(case.get("set", {})), status=None
    )
    (expected,) = case["runs"]
    assert picked(run, expected) == {
        key: pytest.approx(one, rel=1e-3) if isinstance(one, float) else one for key, one in expected.items()
    }
    assert run["findings"] or not case.get("wants_finding")
