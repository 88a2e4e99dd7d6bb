import pytest

from support.sandbox import megatron_log, tables

BASE = {"model": "llama3-8b", "system": "h100", "precision": "bf16", "seq_length": 4096}
SWEEP = BASE | {"global_batch_size": 128, "matrix": {"gpus": [8, 16], "parallel.tp": [1, 2, 3]}}
NAMES = ["s-gpus8-tp1", "s-gpus8-tp2", "s-gpus16-tp1", "s-gpus16-tp2"]


def names(project, *which):
    return [one["name"] for one in project.json("recipes", *which)]


def test_each_combination_that_can_run_is_a_recipe(project):
    project.recipes(s=SWEEP)
    assert names(project, "s") == NAMES
    assert project("recipes", "s").err.count("Left out: s-gpus") == 2
    assert project.json("lint") == []
    assert project.json("recipes", "s-gpus16-tp2")["fields"].items() >= {"gpus": 16, "parallel.tp": 2}.items()
    assert "left out of its sweep" in project("recipes", "s-gpus8-tp3", status=2).err


def test_names_do_not_depend_on_how_the_matrix_is_written(project):
    project.recipes(s=SWEEP | {"matrix": {"parallel": {"tp": [2, 1]}, "gpus": [16, 8]}})
    assert sorted(names(project, "s")) == sorted(NAMES)


def test_a_matrix_is_inherited_pinned_dropped_and_listed_in_a_suite(project):
    project.recipes(
        s=SWEEP, a={"extends": "s", "gpus": 8}, b={"extends": "s", "matrix": None}, c="s-gpus8-tp2"
    )
    project.write("recipes/suites/all.txt", "a\nb\nc\n")
    assert names(project, "all") == ["a-tp1", "a-tp2", "b", "c"]


@pytest.mark.parametrize(
    ("matrix", "words"),
    [
        ({"gpu": [8, 16]}, "Did you mean 'gpus'"),
        ({"gpus": [8, "many"], "parallel.tp": [1, 2]}, "gpus"),
        ({"gpus": []}, "a list of values"),
        ({"gpus": [8, 8]}, "twice"),
        ({"tp": [1, 2]}, "write 'parallel.tp'"),
        ({"gpus": [8], "exclude": [{"gpus": 16}]}, "has no 'exclude'"),
        ({"gpus": [8], "size": [{"gpus": 16}, {"gpus": 32}]}, "both set gpus"),
        ({"gpus": [8], "parallel.tp": [3, 5]}, "no combination can run"),
        ({key: list(range(1, 12)) for key in ("gpus", "steps", "micro_batch_size")}, "1,331 combinations"),
    ],
)
def test_a_faulty_matrix_is_one_error(project, matrix, words):
    project.recipes(s=SWEEP | {"matrix": matrix})
    (finding,) = project.json("lint", status=1)
    assert words in finding["message"] and finding["line"]


def test_whole_layouts_are_listed_under_parallel(project):
    project.recipes(s=SWEEP | {"gpus": 8, "matrix": {"parallel": [{"tp": 2, "pp": 2}, {"tp": 4}]}})
    assert names(project, "s") == ["s-tp2-pp2", "s-tp4"]


def test_a_field_that_a_child_sets_leaves_the_rest_of_its_axis(project):
    sizes = [{"gpus": 8}, {"gpus": 8, "global_batch_size": 256}, {"gpus": 16, "global_batch_size": 256}]
    project.recipes(_s=SWEEP | {"matrix": {"size": sizes}}, a={"extends": "_s", "global_batch_size": 64})
    found = {one["name"]: one["fields"]["global_batch_size"] for one in project.json("recipes", "a")}
    assert found == {"a-gpus8": 64, "a-gpus16": 64}


def test_recipes_takes_a_pattern_and_says_what_it_leaves_out(project):
    project.recipes(s=SWEEP)
    assert names(project, "s-gpus8-*") == NAMES[:2]
    assert project("recipes", "s-gpus8-*").err.count("Left out") == 1
    assert "left out of its sweep" in project("run", "s-*-tp3", "--release", "v1", status=2).err


def test_run_takes_a_pattern(project):
    project.recipes(s={"trainer": "command", "command": ["true"], "matrix": {"options.rate": [1, 2, 10]}})
    planned = project.json("run", "s-rate_1*", "--release", "v1", "--dry-run")
    assert [one["command"] for one in planned] == ["true --rate=1", "true --rate=10"]
    assert "no recipe" in project("run", "t-*", "--release", "v1", status=2).err


def store(project, recipe, seconds, ending="", **log):
    text = megatron_log(seconds, seed=len(recipe) + seconds, **log)
    path = project.write(f"{recipe}.log", text[:-900] + ending if ending else text)
    project("import", path, "--recipe", recipe, "--release", "v1", status=1 if ending else 0)


def test_a_page_shows_the_best_layout_and_links_to_the_rest(project):
    project.write("perfdocs.yml", {"pages": {"best": {"layouts": "best"}}})
    project.recipes(s=SWEEP)
    store(project, "s-gpus8-tp1", 10)
    store(project, "s-gpus8-tp2", 8)
    store(project, "s-gpus16-tp2", 5, gpus=16)
    store(project, "s-gpus16-tp1", 4, "\ntorch.OutOfMemoryError: CUDA out of memory.\n", gpus=16)
    page = project.page("best")
    rows = [(row["#-GPUs"], row["TP"], row["Scaling efficiency"]) for row in tables(page)["H100 BF16"]]
    assert rows == [("8", "2", "100% (base)"), ("16", "2", "80% (strong)")]
    assert "strong scaling" in page and "(layouts/best/v1.md)" in page
    rest = project.read("docs/performance/layouts/best/v1.md")
    assert len(tables(rest)["H100 BF16"]) == 3
    assert ["**fastest**" in row["Source"] for row in tables(rest)["H100 BF16"]] == [False, True, True]
    (failed,) = tables(rest)["Layouts that failed"]
    assert (failed["Recipe"], failed["Cause"]) == ("s-gpus16-tp1", "It ran out of memory.")
    assert "#-GPUs 16" in failed["Layout"].replace("&#35;", "#") and "| s-gpus8-tp3 |" in rest
    evidence = project.read(f"docs/performance/layouts/best/{failed['Source'].partition('(')[2][:-1]}")
    assert "This run is in no table" in evidence and "| Throughput |" not in evidence
    assert "against H100 BF16, 8 GPUs, s-gpus8-tp2." in page
    assert project.json("check") == []


def test_a_base_on_the_cpu_is_named_by_its_size_too(project):
    project.write("perfdocs.yml", {"pages": {"all": {"columns": ["gpus", "scaling_efficiency"]}}})
    project.recipes(s=BASE | {"system": "cpu", "matrix": {"gpus": [1, 2]}})
    for gpus in (1, 2):
        store(project, f"s-gpus{gpus}", 10 / gpus, gpus=gpus)
    assert "against CPU BF16, 1 device." in project.page("all")


def test_weak_scaling_needs_a_batch_that_grows_with_the_gpus(project):
    project.write("perfdocs.yml", {"pages": {"all": {"columns": ["gpus", "scaling_efficiency"]}}})
    sizes = [(8, 128), (16, 256), (32, 256 + 128)]
    project.recipes(s=BASE | {"matrix": {"size": [{"gpus": n, "global_batch_size": b} for n, b in sizes]}})
    for seconds, (gpus, batch) in zip((9, 10, 11), sizes, strict=True):
        store(project, f"s-gpus{gpus}-gbs{batch}", seconds, gpus=gpus, batch=batch)
    cells = [row["Scaling efficiency"] for row in tables(project.page("all"))["H100 BF16"]]
    assert cells == ["100% (base)", "90% (weak)", "n/a"]


def test_a_layout_that_runs_out_of_memory_before_its_first_step_is_listed_so(project):
    project.write("perfdocs.yml", {"pages": {"best": {"layouts": "best"}}})
    command = ["sh", "-c", "echo torch.OutOfMemoryError: CUDA out of memory.; exit 1"]
    project.recipes(s=SWEEP | {"trainer": "command", "command": command})
    store(project, "s-gpus8-tp2", 8)
    project("run", "s-gpus8-tp1", "--release", "v1", status=1)
    project("render")
    (failed,) = tables(project.read("docs/performance/layouts/best/v1.md"))["Layouts that failed"]
    assert (failed["Cause"], "TP 1" in failed["Layout"]) == ("It ran out of memory.", True)


def test_the_base_of_an_efficiency_is_on_the_page_even_if_it_is_not_the_fastest(project):
    project.write("perfdocs.yml", {"pages": {"best": {"layouts": "best"}}})
    for seconds, gpus, batch in ((10, 8, 128), (20, 8, 512), (6, 16, 128)):
        project.add_run("v1", seconds=seconds, gpus=gpus, batch=batch)
    rows = tables(project.page("best"))["H100 BF16"]
    assert sorted(row["Scaling efficiency"] for row in rows) == ["100% (base)", "83% (strong)", "n/a"]


def test_a_sweep_with_a_page_of_its_own_is_on_another_only_by_name(project):
    pages = {"best": {"layouts": "best"}, "all": {}, "named": {"select": {"name": "s-*"}}}
    project.write("perfdocs.yml", {"pages": pages})
    project.recipes(s=SWEEP)
    store(project, "s-gpus8-tp1", 10)
    assert [bool(tables(project.page(name))) for name in pages] == [True, False, True]
