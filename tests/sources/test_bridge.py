import pytest

import perfdocs
from benchmarks import repositories
from benchmarks.repositories import CONSTANTS, FUNCTIONS, LIBRARY, function
from perfdocs.frameworks.megatron import source
from perfdocs.util import limits
from support import teams
from support.plugins import configure
from support.runs import store
from support.sandbox import Sandbox, megatron_log, tree_bytes
from support.teams import BF16, FP8, GB200, H100_FILE, append, fields

V1, V2, SC = (f"LLAMA3_8B_PRETRAIN_CONFIG_H100_{one}" for one in ("BF16_V1", "BF16_V2", "FP8_SC_V1"))
CODE = f"""\
BASE_LLAMA3_8B_PRETRAIN_CONFIG_H100_BF16 = Workload(
    num_gpus=8,
    global_batch_size=128,
)
{V1} = replace(BASE_LLAMA3_8B_PRETRAIN_CONFIG_H100_BF16, cuda_graph_impl="local")
{V2} = {V1}
{SC} = replace(BASE_LLAMA3_8B_PRETRAIN_CONFIG_H100_BF16, tensor_model_parallel_size=2)
LLAMA3_8B_PRETRAIN_CONFIG_H100_NVFP4_V1 = {V1}
"""


@pytest.fixture
def bridge(nowhere):
    return teams.bridge(nowhere)


@pytest.fixture
def constants(nowhere):
    return teams.adopt(nowhere, "megatron-bridge", repositories.bridge_constants(CODE, [V1, V2, SC]))


def test_functions_are_recipes_with_their_names_sizes_and_environment(bridge):
    found = fields(bridge)
    assert set(found) == {BF16, FP8, GB200}
    assert found[FP8] == {
        **{
            "trainer": "megatron-bridge",
            "model": "llama3-8b",
            "task": "pretrain",
            "system": "h100",
            "gpus": 8,
        },
        **{"precision": "fp8", "fp8_scaling": "current", "seq_length": 4096, "steps": 20},
        **{"global_batch_size": 256, "micro_batch_size": 1},
        **{"env.HIGH_PRIORITY": "1", "env.MAX_CONNECTIONS": "8"},
    }
    assert [found[GB200][key] for key in ("task", "gpus", "precision")] == ["lora", 4, "mxfp8"]
    assert [one["name"] for one in bridge.json("recipes", "gb200")] == [GB200]


def test_constants_are_recipes_where_their_family_exports_them(constants):
    found = fields(constants)
    assert set(found) == {V1, V2, SC}
    sizes = [
        found[SC][key] for key in ("gpus", "global_batch_size", "seq_length", "parallel.tp", "fp8_scaling")
    ]
    assert sizes == [8, 128, 4096, 2, "blockwise"]


def test_a_constants_change_is_listed_once_at_the_line_that_was_edited(constants):
    constants.edit(CONSTANTS, "global_batch_size=128", "global_batch_size=256")
    constants.edit(CONSTANTS, '"local"', '"full"')
    diff = constants.json("diff", "HEAD")
    assert diff["changed"][V2] == {
        "global_batch_size": [128, 256],
        "config.workload.cuda_graph_impl": ["local", "full"],
    }
    assert list(diff["origins"][V2].values()) == [f"{CONSTANTS}:6", f"{CONSTANTS}:8"]
    assert diff["gpu_hours"] == 3 * 8 * 0.5


def test_an_alias_is_a_recipe_and_its_precision_is_the_one_that_runs(bridge):
    append(bridge, H100_FILE, f"\nllama3_8b_pretrain_8gpu_h100_fp8sc_config = {FP8}\n")
    assert fields(bridge)["llama3_8b_pretrain_8gpu_h100_fp8sc_config"]["fp8_scaling"] == "current"


@pytest.mark.parametrize(
    ("file", "old", "new", "key", "recipes"),
    [
        (H100_FILE, "'local'", "'full'", "config.model.cuda_graph_impl", 1),
        (H100_FILE, "base(), 256", "base(), 512", "global_batch_size", 1),
        (LIBRARY, "fusion = True", "fusion = False", "config.model.apply_rope_fusion", 3),
        (LIBRARY, "= 4096", "= 2048", "seq_length", 3),
        (LIBRARY, "    cfg.model.apply_rope_fusion = True\n", "", "config.model.apply_rope_fusion", 3),
        (f"{FUNCTIONS}/environment.py", ": 1", ": 0", "env.HIGH_PRIORITY", 3),
        (H100_FILE, "'local'", "'local'; cfg.model.layers.append(1)", "config.model.layers.append()", 1),
        (H100_FILE, "'local'", "'local'; import x; x.tune(cfg.model, 2)", "config.model.tune()", 1),
    ],
)
def test_every_assigned_setting_counts_and_diff_names_the_edited_file(bridge, file, old, new, key, recipes):
    bridge.edit(file, old, new)
    diff = bridge.json("diff", "HEAD")
    assert [list(own) for own in diff["changed"].values()] == [[key]] * recipes
    assert diff["origins"][FP8][key].partition(":")[0] == file
    assert len(diff["needs_run"]) == recipes


def test_a_comment_or_another_folder_is_no_change(bridge, tmp_path):
    append(bridge, LIBRARY, "# A comment\n")
    assert bridge.json("diff", "HEAD")["changed"] == {}
    assert bridge.json("recipes", BF16)["config"]["checkpoint.save"] == "out"


def test_a_setting_that_no_log_states_makes_a_row_stale(bridge):
    store(bridge, "v1", recipe=FP8, seconds=[20.0] * 20)
    assert perfdocs.load_results(bridge.root).stale.tolist() == [False]
    bridge.edit(H100_FILE, "'local'", "'full'")
    assert "config.model.cuda_graph_impl was local and is now full" in bridge.page()


def test_a_blockwise_log_is_no_evidence_for_current_scaling(bridge):
    for number, (scaling, is_stale) in enumerate((("blockwise", True), ("tensorwise", False))):
        arguments = f"  fp8 ...... hybrid\n  fp8_recipe ...... {scaling}\n  seq_length"
        log = megatron_log(batch=256, seed=number).replace("  seq_length", arguments)
        bridge("import", bridge.write("run.log", log), "--release", "v1", "--recipe", FP8)
        assert ("fp8_scaling was blockwise" in bridge.page()) is is_stale


def test_the_hubs_name_in_a_log_is_the_recipes_model_and_another_is_not(bridge):
    append(bridge, H100_FILE, function(name := "ours_pretrain_8gpu_h100_bf16_config", "bf16", 128))
    bridge.edit(LIBRARY, "meta-llama/Meta-Llama-3-8B", "us/Ours-9B")
    for release, model, is_stale in (("v1", "us/Ours-9B", False), ("v2", "us/Theirs", True)):
        log = megatron_log().replace("  seq_length", f"  hf_model_id ...... {model}\n  seq_length")
        bridge("import", bridge.write("run.log", log), "--release", release, "--recipe", name)
        assert ("did not follow its recipe" in bridge.page()) is is_stale


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("raise SystemExit(3)", "SystemExit"),
        ("return", "not a configuration"),
    ],
)
def test_a_recipe_that_raises_is_one_finding_and_stops_nothing_else(bridge, line, words):
    bridge.edit(H100_FILE, "cfg.model.cuda_graph_impl = 'local'", line)
    (finding,) = bridge.json("lint", status=1)
    assert (finding["code"], finding["file"], words in finding["message"]) == (
        "unreadable-recipe",
        H100_FILE,
        True,
    )
    assert set(fields(bridge)) == {BF16, GB200}
    diff = bridge.json("diff", "HEAD")
    assert (list(diff["unreadable"]), diff["removed"]) == ([FP8], [])
    assert "can no longer be read" in bridge("diff", "HEAD", "--require-evidence", status=1).err
    bridge("render")
    bridge("check")


def test_a_syntax_error_loses_only_its_file(bridge):
    append(bridge, H100_FILE, "def broken(:\n")
    assert set(fields(bridge)) == {GB200}
    assert {one["line"] for one in bridge.json("lint", status=1)} == {bridge.read(H100_FILE).count("\n")}


def test_a_constant_that_raises_loses_only_itself(constants):
    constants.edit(CONSTANTS, "tensor_model_parallel_size=2", "no_such_size=2")
    assert set(fields(constants)) == {V1, V2}


def test_an_upstream_mistake_fails_check_only_once_it_is_used(bridge):
    bridge.edit(H100_FILE, "base(), 256", "base(), 100")
    assert bridge.codes("lint") == ["batch-size"]
    bridge("render")
    assert [one["severity"] for one in bridge.json("check")] == ["warning"]
    assert "error" in [
        one["severity"]
        for one in bridge.json("check", "--suite", "h100", status=1)
        if one["code"] == "batch-size"
    ]
    done = bridge("run", "h100", "--release", "v1", "--dry-run", "--format", "json", status=1)
    assert ([plan["recipe"] for plan in done.json], f"{FP8}: refused" in done.err) == ([BF16], True)


def test_lint_allows_long_fine_tuning_and_idle_sequence_parallelism(bridge):
    lines = ("cfg.model.seq_length = 131072", "cfg.model.sequence_parallel = True")
    append(bridge, H100_FILE, function("llama3_8b_sft_8gpu_h100_bf16_config", "bf16", 8, *lines))
    assert bridge.json("lint") == []
    bridge.edit(H100_FILE, "llama3_8b_sft_8gpu_h100_bf16", "llama3_8b_pretrain_8gpu_h100_bf16_long")
    assert bridge.codes("lint") == ["context-length"]


def test_their_code_gets_a_copy_and_none_of_the_callers_variables(bridge, monkeypatch):
    monkeypatch.setenv("OUR_SETTING", "private")
    code = (
        "import os; open('mark', 'w'); print('noise'); cfg.model.seen = os.environ.get('OUR_SETTING', 'no')"
    )
    bridge.edit(H100_FILE, "cfg.model.cuda_graph_impl = 'local'", code)
    before = tree_bytes(bridge.root)
    assert bridge.json("recipes", FP8)["config"]["model.seen"] == "no"
    assert {name: data for name, data in tree_bytes(bridge.root).items() if ".perfdocs" not in name} == before


def test_reading_has_a_time_limit(bridge, monkeypatch):
    monkeypatch.setattr(limits, "SOURCE_SECONDS", 1)
    bridge.edit(H100_FILE, "cfg.model.cuda_graph_impl = 'local'", "while True: pass")
    assert "time limit of 1 seconds" in bridge("lint", status=1).out


def test_a_reading_is_cached_by_content(bridge, monkeypatch):
    first = fields(bridge)
    monkeypatch.setattr(source, "run_apart", lambda *_: (1, "It was read again"))
    bridge.write(H100_FILE, bridge.read(H100_FILE).replace("\n", "\r\n"))
    assert (fields(bridge), bridge.json("diff", "HEAD")["changed"]) == (first, {})
    append(bridge, H100_FILE, "# Edited\n")
    assert "It was read again" in bridge("lint", status=1).out


def test_a_damaged_cache_is_read_anew(bridge):
    first = fields(bridge)
    for path in (bridge.root / ".perfdocs/sources").iterdir():
        path.write_text("[{")
    assert fields(bridge) == first


@pytest.mark.parametrize(
    ("select", "names"), [("gb200", {GB200}), (["*_fp8*"], {FP8, GB200}), ([BF16], {BF16})]
)
def test_select_takes_suites_and_names(bridge, select, names):
    configure(bridge, sources=[{"kind": "megatron-bridge", "select": select}])
    assert set(fields(bridge)) == names


def test_a_pattern_that_takes_nothing_and_a_wrong_path_are_errors(bridge):
    configure(bridge, sources=[{"kind": "megatron-bridge", "select": "h10"}])
    assert "Did you mean 'h100'?" in bridge("lint", status=1).out
    configure(bridge, sources=[{"kind": "megatron-bridge", "path": "src"}])
    assert "finds no recipe in 'src'" in bridge("lint", status=1).out


def test_diff_uses_todays_settings_where_the_ref_has_none(bridge):
    bridge.git("rm", "--cached", "perfdocs.yml")
    bridge.git("commit", "--message=Before perfdocs")
    bridge.edit(H100_FILE, "base(), 256", "base(), 512")
    assert list(bridge.json("diff", "HEAD")["changed"]) == [FP8]


def test_a_submodule_is_read_at_the_commit_that_the_ref_pins(nowhere):
    (nowhere.root / "bridge").mkdir()
    inner = teams.bridge(Sandbox(nowhere.root / "bridge"))
    (inner.root / "perfdocs.yml").unlink()
    nowhere.write("perfdocs.yml", {"sources": [{"kind": "megatron-bridge", "path": "bridge"}]})
    nowhere.commit()
    inner.edit(H100_FILE, "base(), 256", "base(), 512")
    inner.commit()
    diff = nowhere.json("diff", "HEAD")
    assert diff["changed"] == {FP8: {"global_batch_size": [256, 512]}}
    assert diff["origins"][FP8]["global_batch_size"].startswith(f"bridge/{FUNCTIONS}/")


def test_a_yaml_recipe_that_extends_one_follows_its_settings(bridge):
    bridge.recipes(ours={"extends": FP8, "global_batch_size": 64})
    bridge.commit()
    bridge.edit(H100_FILE, "'local'", "'full'")
    bridge.edit(H100_FILE, "base(), 256", "base(), 512")
    assert bridge.json("diff", "HEAD")["changed"]["ours"] == {
        "config.model.cuda_graph_impl": ["local", "full"]
    }
