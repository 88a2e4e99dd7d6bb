"""Cited rows that differ in an unknown column, in a fact with no column, or only in their address."""

import pytest

import perfdocs
from support.runs import JOB, messages, shown, store
from support.sandbox import tree_bytes

ADDRESS = "https://example.com/t"
HEADER = "Model,System,Precision,#-GPUs,CUDA graphs,Tokens / sec / GPU"
ON, OFF = "Llama 3 8B,H100,BF16,8,on,6500", "Llama 3 8B,H100,BF16,8,off,6000"
UNRELATED = "Qwen3 30B-A3B,H100,BF16,16,on,9000"
TABLE = "| Algorithm | Model | System | Tokens / sec / GPU |\n|-|-|-|-|\n| GRPO | Ours | H100 | {} |\n\n"


def _cite(project, *lines, source=ADDRESS, header=HEADER):
    table = project.write("table", "\n".join([header, *lines, ""]))
    return project("cite", table, "--source", source, "--release", "v1")


def _results(project):
    return perfdocs.load_results(project.root)


def _rates(project):
    return sorted(_results(project).tokens_per_s_per_gpu)


def test_a_table_that_differs_in_an_unknown_column_is_another_table(project):
    assert "leaves them out of its tables: 'CUDA graphs'." in _cite(project, ON, UNRELATED).err
    _cite(project, OFF)
    assert _rates(project) == [6000, 6500, 9000]
    _cite(project, OFF.replace("6000", "6100"))
    assert (_rates(project), project.json("check")) == ([6100, 6500, 9000], [])


def test_such_rows_are_no_duplicates_and_a_footnote_tells_them_apart(project):
    _cite(project, ON, OFF, UNRELATED)
    assert shown(project)[1] == ["CUDA graphs: on.", "CUDA graphs: off."]
    assert project.codes("audit", "table", status=0) == ["nothing-checked"]


def test_an_edit_of_an_unknown_cell_is_noticed(project):
    _cite(project, ON)
    (file,) = project.root.glob("results/v1/*.csv")
    project.edit(file, '""on""', '""off""')
    assert project.codes("check") == ["edited"]


def test_a_row_stored_without_its_unknown_cells_is_replaced_and_keeps_its_id(project):
    _cite(project, ON.replace("on,", ""), header=HEADER.replace("CUDA graphs,", ""))
    ids = _results(project).id.tolist()
    _cite(project, f"{ON},a", header=f"{HEADER},Rack")
    assert _results(project).id.tolist() == ids


def test_rows_that_differ_in_their_backend_say_so(project):
    parts = (
        f"## Part\n* Training Backend: {name}\n\n{TABLE.format(len(name))}"
        for name in ("Megatron-core", "DTensor")
    )
    _cite(project, *parts, header="")
    assert "1. Backend: Megatron-core.\n2. Backend: DTensor." in project.page("rl")


def test_recipes_that_look_alike_are_named(project):
    project.recipes(plain=JOB, tuned=JOB | {"env": {"CONNECTIONS": 32}})
    for name in ("plain", "tuned"):
        store(project, "v1", recipe=name)
    assert shown(project)[1] == ["Recipe: plain.", "Recipe: tuned."]


@pytest.mark.parametrize("addresses", [("t", "t/"), ("t/", "t"), ("t?v=1#a", "t/?v=1#a")])
def test_a_trailing_slash_makes_no_other_address(project, addresses):
    first, second = (f"https://example.com/{one}" for one in addresses)
    _cite(project, ON, source=first)
    before = tree_bytes(project.root / "results")
    _cite(project, ON, source=second)
    assert tree_bytes(project.root / "results") == before
    _cite(project, ON.replace("6500", "6600"), source=second)
    assert _rates(project) == [6600]


def test_one_configuration_from_two_addresses_gets_a_warning(project):
    _cite(project, ON, UNRELATED)
    assert "repeats" not in _cite(project, OFF, source=f"{ADDRESS}#off").err
    said = _cite(project, ON.replace("6500", "6600"), source=f"{ADDRESS}#h100").err
    assert all(words in said for words in ("repeats 1 configuration", "#h100", "with other figures"))
    assert list(messages(project.json("check"))) == ["cited-twice"]
    results = _results(project)
    (row,) = results.id[results.tokens_per_s_per_gpu == 6500]
    project.write("results/v1/notes.yml", {row: {"withdrawn": "Outdated."}})
    assert project.json("check") == []


def test_an_id_from_before_the_dataset_was_read_keeps_working(project):
    _cite(project, TABLE.format(1581), header="")
    (old,) = _results(project).id
    project.write("results/v1/notes.yml", {old: {"withdrawn": "Outdated."}})
    _cite(project, TABLE.format(1581), header="* GRPO dataset: Sums; DAPO dataset: Proofs\n")
    (row,) = _results(project).itertuples()
    assert (row.dataset, row.id != old, row.withdrawn) == ("Sums", True, True)


def test_a_note_on_a_corrected_row_is_offered_the_rows_in_words(project):
    _cite(project, ON)
    project.write("results/v1/notes.yml", {_results(project).id.iloc[0]: {"note": "Warm cache."}})
    said = _cite(project, ON.replace("6500", "6600")).err, project("render", status=2).err
    assert all("llama3-8b, h100, bf16, 8 GPUs, 6,600 tokens/s/GPU, line 2" in one for one in said)
