import pytest

from support.runs import JOB, store, unrendered_page
from support.sandbox import tables

PIVOT = 'results.pivot_table(index={index}, columns="precision", values={values})'


@pytest.mark.parametrize(
    ("expression", "first_row"),
    [
        (
            PIVOT.format(index='"system"', values='"step_time_s"'),
            {"System": "gb200", "bf16": "1.00", "fp8": "n/a"},
        ),
        (
            PIVOT.format(index='["system", "gpus"]', values='["step_time_s"]'),
            {"System": "gb200", "#-GPUs": "8", "step_time_s / bf16": "1.00", "step_time_s / fp8": "n/a"},
        ),
        ('results.groupby("system").step_time_s.max()', {"System": "gb200", "Step time (s)": "1.00"}),
        ('results[results.system == "gb200"][["gpus"]]', {"#-GPUs": "8"}),
    ],
)
def test_a_table_keeps_the_labels_of_its_rows_and_shows_no_row_numbers(project, expression, first_row):
    for seconds, change in ((3, {}), (2, {"precision": "fp8"}), (1, {"system": "gb200"})):
        store(project, "v1", seconds, recipe=None, config=JOB | change)
    project.write("templates/own.md.j2", f"## T\n\n{{{{ {expression} | table }}}}\n")
    project.write("perfdocs.yml", {"pages": {"own": {"template": "own.md.j2"}}})
    rows = tables(unrendered_page(project, "own").replace("&#35;", "#"))["T"]
    assert rows[0] == first_row
