"""Tables of steps that were sorted, joined or mixed on their way to us."""

import json

import pytest

from support.runs import messages, parse


def as_csv(rows):
    return "step,step_time_s\n" + "".join(f"{step},{seconds}\n" for step, seconds in rows)


def as_json_lines(rows):
    return "".join(json.dumps({"step": step, "step_time_s": seconds}) + "\n" for step, seconds in rows)


def among_other_output(rows):
    return "Starting\n" + as_json_lines(rows)


pytestmark = pytest.mark.parametrize("saved", [as_csv, as_json_lines, among_other_output])
ROWS = [(step, 9.0 if step <= 60 else 2.0) for step in range(1, 121)]


@pytest.mark.parametrize(
    "rows",
    [sorted(ROWS, key=lambda row: str(row[0])), sorted(ROWS, key=lambda row: row[1]), ROWS[::-1]],
    ids=["as text", "by time", "backwards"],
)
def test_rows_may_come_in_any_order(nowhere, saved, rows):
    run = parse(nowhere, saved(rows))
    assert (run["reports"], run["window"]["first"], run["step_time_s"]) == (120, 61, 2)


def test_a_step_that_comes_again_is_still_a_resume(nowhere, saved):
    run = parse(nowhere, saved([*ROWS[:70], *ROWS[60:]]))
    assert (run["reports"], run["window"]["first"]) == (120, 31)


@pytest.mark.parametrize(("factor", "codes"), [(2, ["several-speeds"]), (1.01, [])])
def test_two_runs_in_one_table_are_not_one_in_silence(nowhere, saved, factor, codes):
    rows = [(step, seconds * share) for step, seconds in ROWS for share in (factor, 1)]
    assert list(messages(parse(nowhere, saved(rows))["findings"])) == codes
