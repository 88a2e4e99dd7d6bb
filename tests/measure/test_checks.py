import pytest

from support.runs import JOB, NAN, messages, record, release_faults, steps_log, store, warmed

X = 'data["x"]'
COLUMNS = {
    "x": [3, 1, 4, 15, 9, 40],
    "gaps": [None, 2, None, 4, None, None],
    "broken": [1, NAN, 3, 3, 3, 3],
    "loss": [6, 5, 4, 3, 2, 1],
}
WRONG_USE = "it divides by zero, or gives a function the wrong arguments"


def outcomes(project, checks, status):
    project.recipes(job=JOB | {"checks": list(checks)})
    stored = record(project, store(project, "v1", 2, status=status, **COLUMNS))
    return {check["expression"]: (check["passed"], check["detail"]) for check in stored["checks"]}


@pytest.mark.parametrize(
    "values",
    [
        pytest.param(
            {f"mean({X})": 12, f"median({X})": 6.5, f"min({X})": 1, f"max({X})": 40, f"len({X})": 6}
            | {"abs(-3)": 3, f"ratio_above({X}, 9)": 0.5, f"ratio_above({X}, threshold=1)": 1},
            id="functions",
        ),
        pytest.param(
            {f"mean({X}, 2, 4)": 2.5, f"mean({X}, 5)": 24.5, f"mean({X}, -3, -1)": 12, f"mean({X}, -1)": 40}
            | {f"mean({X}, 0, 2)": 3, f"median({X}, 2, 5)": 4, f"median({X}, -3)": 15}
            | {f"mean({X}, start=2, end=4)": 2.5, f"mean({X}, range_start=2, range_end=4)": 2.5},
            id="bounds are steps, and the end is left out",
        ),
        pytest.param(
            {
                f"mean({X}, ignore_top_p=0.25)": 4.25,
                f"mean({X}, ignore_top_p=1)": 1,
                f"mean({X}, 3, 0, 0.5)": 6.5,
            },
            id="the largest values may be ignored",
        ),
        pytest.param(
            {"7 + 2": 9, "7 - 2": 5, "7 * 2": 14, "7 / 2": 3.5, f'-{X}["3"]': -4, f'+{X}["3"]': 4},
            id="arithmetic",
        ),
        pytest.param(
            {'len(data["gaps"])': 2, 'mean(data["gaps"], -1)': 4, 'mean(data["broken"], 3)': 3},
            id="only logged steps in range count",
        ),
        pytest.param(
            {'data["train/loss"]["2"]': 5, 'data["elapsed time per iteration (ms)"]["6"]': 2000},
            id="a tag reads in its own unit",
        ),
        pytest.param(
            {
                "step_time_s": 2,
                'data["loss"]': 2,
                'mean(data["loss"])': 3.5,
                'data["tokens_per_s_per_gpu"]': 500,
            },
            id="a figure stands where a series cannot",
        ),
    ],
)
def test_a_check_works_out_its_value(project, values):
    wanted = {f"{text} == {value}": (True, f"the value is {value}") for text, value in values.items()}
    assert outcomes(project, wanted, status=0) == wanted


def test_each_comparison_holds_up_to_its_boundary(project):
    holds = {"<": [3], "<=": [2, 3], ">": [1], ">=": [1, 2], "==": [2], "!=": [1, 3]}
    wanted = {
        f"2 {sign} {right}": (right in rights, "the value is 2")
        for sign, rights in holds.items()
        for right in (1, 2, 3)
    }
    wanted |= {
        '"4" in data["gaps"]': (True, "step 4 is there"),
        '"3" in data["gaps"]': (False, "step 3 is not there"),
    }
    assert outcomes(project, wanted, status=1) == wanted


def test_what_cannot_be_worked_out_fails_and_says_why(project):
    causes = {
        'max(data["broken"])': "the value at step 2 is NaN",
        'data["broken"]["2"]': "data['broken']['2'] is NaN",
        f"mean({X}, 7)": "the range holds no step",
        f"mean({X}, 1, 1)": "the range holds no step",
        f'{X}["7"]': "data['x'] has no step 7",
        'mean(data["gapz"])': "the log has no 'gapz'. Did you mean 'gaps'?",
        "reward": "the run has no reward",
        'data["reward"]': "the run has no reward",
        X: "data['x'] is no number; take its mean(), or one step",
        "mean(3)": 'a function was given a number where it needs a series such as data["train/loss"]',
        f"mean({X}, ignore_top_p=1.5)": "ignore_top_p must lie between 0 and 1",
        f"mean({X}, ignore_top_p=-0.5)": "ignore_top_p must lie between 0 and 1",
        "1 / 0": WRONG_USE,
        f"min({X}, 2)": WRONG_USE,
    }
    wanted = {f"{text} != 12345": (False, cause) for text, cause in causes.items()}
    assert outcomes(project, wanted, status=1) == wanted


def test_a_failed_check_is_an_error_and_the_run_is_no_evidence(project):
    checks = ["step_time_s > 1", "step_time_s > 3", 'mean(data["stepp"]) > 0']
    project.recipes(job={"checks": checks})
    project.write("log", steps_log(warmed(2, 2, 2)))
    (run,) = project.json("import", "log", "--release", "v1", "--recipe", "job", status=1)
    assert (run["status"], run["passing"]) == ("ok", False)
    assert [(one["code"], one["file"]) for one in run["findings"]] == [("check-failed", "log")] * 2
    assert run["findings"][0]["message"] == "The check step_time_s > 3 fails: the value is 2."
    assert (
        f"Its last run: It fails the check {checks[1]}; {checks[2]}."
        in release_faults(project)["missing-result"]
    )


@pytest.mark.parametrize(
    ("check", "cause"),
    [
        ("mean(", "its brackets, quotes or operators are wrong"),
        ("mfu", "it must be one comparison"),
        ("0 < mfu < 1", "it must be one comparison"),
        ("mfu is 1", "it must be one comparison"),
        ("mfuu > 0", "'mfuu' is no figure. Did you mean 'mfu'?"),
        ("0 < 1 + -mfuu", "'mfuu' is no figure"),
        (f"mean({X}, start=mfuu) > 0", "'mfuu' is no figure"),
        (f"meen({X}) > 0", "'meen' is no function. Did you mean 'mean'?"),
        (f"{X}[10] > 0", "tags and steps are text in quotes"),
        ('data[1]["10"] > 0', "tags and steps are text in quotes"),
        ('other["x"] > 0', "tags and steps are text in quotes"),
        ("2 ** 3 > 0", "'2 ** 3' is not allowed in a check"),
        ("mfu.real > 0", "'mfu.real' is not allowed in a check"),
        pytest.param("-" * 200 + "1 > 0", "it nests deeper than the limit", id="deep"),
        pytest.param("1" + " " * 99_999 + "> 0", "it is longer than the limit", id="long"),
    ],
)
def test_lint_says_why_a_check_is_malformed(project, check, cause):
    project.recipes(job={"checks": [" mfu > 0.1 ", check]})
    findings = project.json("lint", status=1)
    assert len(findings) == 1
    assert f"is not valid: {cause}" in messages(findings)["bad-check"]
