"""Citing a corrected table replaces that table's rows, and no other's."""

import pytest

import perfdocs
from support.sandbox import tree_bytes

HEADER = ["Model", "System", "Precision", "GPUs", "GBS", '"Training [TP,PP]"', "Tokens/sec/GPU"]
ROW = ["Llama 3 8B", "H100", "BF16", "8", "128", '"[1,2]"', "6500"]
CORRECTIONS = ["Llama 3 70B", "H200", "FP8", "80", "256", '"[2,1]"', "9000"]
OTHER = ["Qwen3 30B-A3B", "GB200", "BF16", "16", "512", '"[1,1]"', "20000"]


def _cite(project, *rows, flags=(), status=0):
    table = project.write("t.csv", "".join(",".join(row) + "\n" for row in (HEADER, *rows)))
    source = ("--source", "https://example.com/p", "--release", "v1")
    return project("cite", table, *source, *flags, "--format", "json", status=status)


def _rates(project):
    return perfdocs.load_results(project.root).tokens_per_s_per_gpu.tolist()


@pytest.mark.parametrize("cell", range(len(ROW)))
def test_whichever_cell_was_corrected(project, cell):
    _cite(project, OTHER)
    _cite(project, [*ROW[:cell], CORRECTIONS[cell], *ROW[cell + 1 :]])
    done = _cite(project, ROW)
    assert (done.json[0]["replaced"], done.json[0]["kept"], "--replace" in done.err) == (1, 1, True)
    assert _rates(project) == [20000, 6500]
    assert project.json("check") == []


def test_a_row_that_the_table_lost_or_rewrote_goes_with_it(project):
    _cite(project, CORRECTIONS, OTHER)
    _cite(project, ROW, OTHER)
    assert _rates(project) == [6500, 20000]


def test_citing_one_of_two_tables_again_changes_nothing(project):
    for row in (ROW, OTHER):
        _cite(project, row)
    before = tree_bytes(project.root / "results")
    assert _cite(project, ROW).json[0]["changed"] is False
    assert tree_bytes(project.root / "results") == before


def test_replace_drops_the_other_tables_and_mends_a_damaged_file(project):
    file = _cite(project, OTHER).json[0]["file"]
    project.write(file, "nonsense\n1\n")
    assert "--replace" in _cite(project, ROW, status=2).err
    _cite(project, ROW, flags=["--replace"])
    assert _rates(project) == [6500]


def test_citing_another_table_does_not_bless_an_edit(project):
    file = _cite(project, OTHER, CORRECTIONS).json[0]["file"]
    project.write(file, "".join(project.read(file).splitlines(True)[:2]))
    assert "Restore the file" in _cite(project, ROW, status=2).err
