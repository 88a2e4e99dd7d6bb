"""Long logs take a quicker way than short ones. It must give what the text says, at any chunk size."""

import json
import random
import re

import numpy as np
import pytest

from benchmarks import other_logs
from perfdocs.logs.detect import read_file
from perfdocs.logs.opening import CHUNK_BYTES, LogFile
from perfdocs.model.steps import was_logged
from perfdocs.project.plugins import Plugins
from perfdocs.util.findings import PerfdocsError

ROWS = list(other_logs.table_rows(5000))


@pytest.fixture(params=[3000, CHUNK_BYTES])
def read(request, tmp_path):
    def rows(text):
        (tmp_path / "log").write_text(text)
        _, (launch,) = read_file(LogFile.of(tmp_path / "log"), Plugins(), chunk_bytes=request.param)
        return launch.rows

    return rows


def as_csv(rows, delimiter=","):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in [ROWS[0], *(row.values() for row in rows)])


def as_json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def test_every_bullet_of_a_long_rl_log_lands_on_its_step(read):
    chance = random.Random(1)
    steps = [other_logs.rl_step(step, 2000, chance) for step in range(1, 2001)]
    rows = read("".join(steps))
    for label, name, factor in (
        ("Loss", "loss", 1),
        ("Total step time", "step_time_s", 1),
        ("policy_training", "timing/train/policy_training", 1),
        ("E2E (Tokens/sec/gpu)", "tokens_per_s_per_gpu", 1),
        ("Utilization", "performance/train_fp_utilization", 100),
    ):
        written = [float(re.search(rf" {re.escape(label)}: ([-\d.]+)", step)[1]) / factor for step in steps]
        assert rows[name].tolist() == written


def test_timers_that_differ_only_in_a_digit_stay_apart(read):
    step = "Timing:\n  • Total step time: 9.00s\n  • stage1: 1.00s\n  • stage2: 2.00s\n│ • stage3: 3.00s\n"
    rows = read(step * 200)
    timers = {name: set(values) for name, values in rows.items() if "stage" in name}
    assert timers == {"timing/train/stage1": {1}, "timing/train/stage2": {2}}


@pytest.mark.parametrize("write", [as_csv, as_json_lines])
def test_a_long_table_equals_its_text(read, write):
    rows = read(write(ROWS))
    assert all(rows[name].tolist() == [row[name] for row in ROWS] for name in ROWS[0])


@pytest.mark.parametrize(("write", "blank"), [(as_csv, ""), (as_json_lines, None)])
def test_deep_in_a_table_a_gap_is_no_nan_and_a_further_row_adds_to_its_step(read, write, blank):
    given = [dict(row) for row in ROWS]
    given[3000]["loss"], given[4000]["loss"] = blank, float("nan")
    given.insert(4501, dict.fromkeys(ROWS[0], blank) | {"step": 4501, "loss": 7.5})
    rows = read(write(given))
    assert np.flatnonzero(np.isnan(rows["loss"])).tolist() == [3000, 4000]
    assert np.flatnonzero(~was_logged(rows, "loss")).tolist() == [3000]
    assert (rows["loss"][4500], rows["step_time_s"][4500]) == (7.5, ROWS[4500]["step_time_s"])


def test_a_bad_cell_deep_in_a_table_is_named_with_its_line(read):
    with pytest.raises(PerfdocsError, match="'fast' under step_time_s") as caught:
        read(as_csv([*ROWS[:4000], ROWS[4000] | {"step_time_s": "fast"}, *ROWS[4001:]]))
    assert caught.value.finding.line == 4002


@pytest.mark.parametrize("delimiter", [",", "\t"])
@pytest.mark.parametrize(
    "cell", [".5", "5.", "+5", "05", "5E-3", " 5 ", "0.1234567890123456789012", "9" * 30, "9" * 400]
)
def test_each_way_to_write_a_number_holds_deep_in_a_table(read, delimiter, cell):
    rows = read(as_csv([*ROWS[:4000], ROWS[4000] | {"loss": cell}, *ROWS[4001:]], delimiter))
    assert rows["loss"][4000] == float(cell)


def test_a_short_row_does_not_make_up_for_a_long_one(read):
    long, short = ROWS[4000] | {"further": 1}, dict(list(ROWS[4001].items())[:-1])
    with pytest.raises(PerfdocsError, match="7 cells under 6 headings"):
        read(as_csv([*ROWS[:4000], long, short, *ROWS[4002:]]))


def test_decimal_commas_hold_to_the_end_of_a_long_table(read):
    rows = read(as_csv(ROWS, ";").replace(".", ","))
    assert rows["loss"].tolist() == [row["loss"] for row in ROWS]
