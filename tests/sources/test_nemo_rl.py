import pytest

import perfdocs
from benchmarks.repositories import CONFIGS, RL_BASE, SCRIPTS, rl_script
from perfdocs.util import limits
from support import teams
from support.plugins import configure
from support.sandbox import tree_bytes
from support.teams import GRPO, GRPO_GB200, NIGHTLY, append, fields, rl_log

SCRIPT, YAML = f"{SCRIPTS}/{GRPO}.sh", f"{CONFIGS}/{GRPO}.yaml"
NEEDS = [
    'if [[ -z "$WEIGHTS" ]]; then exit 1; fi',
    ': "${WEIGHTS:?Set it}"',
    '[[ -z "${WEIGHTS:-}" ]] && exit 1',
]


@pytest.fixture
def rl(nowhere):
    return teams.nemo_rl(nowhere)


def test_the_performance_suites_are_the_default_and_name_the_system(rl):
    assert {name: own["system"] for name, own in fields(rl).items()} == {GRPO: "h100", GRPO_GB200: "gb200"}
    assert [one["name"] for one in rl.json("recipes", "performance_gb200")] == [GRPO_GB200]


@pytest.mark.parametrize(
    ("select", "names"),
    [
        ("nightly", {NIGHTLY}),
        (NIGHTLY, {NIGHTLY}),
        ("grpo-*", {GRPO, GRPO_GB200}),
        ("*", {GRPO, GRPO_GB200, NIGHTLY}),
    ],
)
def test_other_suites_come_on_request(rl, select, names):
    configure(rl, sources=[{"kind": "nemo-rl", "select": select}])
    assert set(fields(rl)) == names


def test_the_script_gives_overrides_steps_checks_variables_and_resources(rl):
    overrides = (
        "cluster.num_nodes=$NUM_NODES '++policy.scales=[1, 0.5]' ~policy.megatron_cfg.apply_rope_fusion"
    )
    rl.write(SCRIPT, rl_script("export NVLS=${NVLS:-0}\nLOCAL=1", overrides, "NUM_NODES=4\nSEGMENT_SIZE=2"))
    recipe = rl.json("recipes", GRPO)
    own, config = recipe["fields"], recipe["config"]
    assert (own["steps"], own["gpus"], own["time_limit"]) == (10, 32, "1:30:00")
    assert own["checks"] == ['max(data["step_time_s"]) < 100', "data['loss']['10'] < 3"]
    assert {key: own[key] for key in own if key.startswith("env.")} == {"env.NVLS": "0"}
    assert (config["policy.scales"], "policy.megatron_cfg.apply_rope_fusion" in config) == ([1, 0.5], False)
    script = [config[f"script.{key}"] for key in ("entry_point", "nodes", "segment")]
    assert script == ["examples/run_grpo.py", 4, 2]


def test_a_script_that_wraps_another_is_followed(rl):
    block = "# == BEGIN CONFIG ==\nNUM_MINUTES=5\n# == END CONFIG ==\n"
    rl.write(
        SCRIPT, f'{block}export NAME={GRPO}\nexec "$(dirname "$0")/{NIGHTLY}.sh" policy.precision=float16\n'
    )
    own = fields(rl)[GRPO]
    assert (own["steps"], own["precision"], own["time_limit"]) == (10, "fp16", "0:05:00")


@pytest.mark.parametrize("guard", NEEDS)
def test_a_required_variable_stops_only_a_launch(rl, guard, monkeypatch):
    rl.write(SCRIPT, rl_script(guard, "policy.model_name=$WEIGHTS"))
    assert (fields(rl)[GRPO]["model"], rl.json("lint")) == ("qwen3-32b", [])
    cluster = {
        "account": "a",
        "partition": "p",
        "image": "i",
        "env": {"HF_HOME": "h", "HF_DATASETS_CACHE": "d"},
    }
    configure(rl, clusters={"ours": cluster})
    assert "it needs WEIGHTS" in rl("run", GRPO, "--release", "v1", "--on", "ours", status=1).err
    monkeypatch.setenv("WEIGHTS", "/weights")
    assert "WEIGHTS" not in rl("run", GRPO, "--release", "v1", "--on", "ours", "--dry-run").err


@pytest.mark.parametrize(("loaded", "is_stale"), [("/data/bf16", False), ("/data/Meta-Llama-3-8B", True)])
def test_the_users_checkpoint_is_the_recipes_model_unless_it_names_another(rl, loaded, is_stale):
    rl.write(SCRIPT, rl_script(NEEDS[0], "policy.model_name=$WEIGHTS"))
    dump = f"Final config:\n{ {'grpo': {'max_num_steps': 10}, 'policy': {'model_name': loaded}} }\n"
    rl("import", rl.write("run.log", dump + rl_log()), "--release", "v1", "--recipe", GRPO)
    assert perfdocs.load_results(rl.root).stale.tolist() == [is_stale]


def test_reading_a_script_changes_nothing(rl, tmp_path):
    kept = rl.write("../kept/file", "text")
    rl.write(SCRIPT, rl_script(f"rm -rf {kept.parent}; touch {tmp_path}/made; echo text > $HERE/written"))
    before = tree_bytes(rl.root)
    assert GRPO in fields(rl)
    assert {name: data for name, data in tree_bytes(rl.root).items() if ".perfdocs" not in name} == before
    assert (kept.exists(), (tmp_path / "made").exists()) == (True, False)


@pytest.mark.parametrize(
    ("file", "text", "words"),
    [
        (SCRIPT, None, "does not exist"),
        (YAML, None, "does not exist"),
        (YAML, "defaults: absent.yaml\n", "absent.yaml"),
        (YAML, "policy: [\n", ""),
        (SCRIPT, "if then\n", "syntax error"),
        (SCRIPT, "while :; do :; done\n", "time limit"),
    ],
)
def test_one_that_cannot_be_read_is_a_finding_and_loses_no_other(rl, monkeypatch, file, text, words):
    monkeypatch.setattr(limits, "SCRIPT_SECONDS", 3)
    rl.write(file, text) if text else (rl.root / file).unlink()
    (finding,) = rl.json("lint", status=1)
    assert (finding["code"], words in finding["message"]) == ("unreadable-recipe", True)
    assert set(fields(rl)) == {GRPO_GB200}


@pytest.mark.parametrize(
    ("file", "old", "new", "key", "line"),
    [
        (RL_BASE, "length: 4096", "length: 2048", "seq_length", 5),
        (RL_BASE, "fusion: true", "fusion: false", "config.policy.megatron_cfg.apply_rope_fusion", 8),
        (YAML, "yaml\n", "yaml\npolicy: {train_global_batch_size: 16}\n", "global_batch_size", 2),
        (SCRIPT, "/logs", "/logs grpo.num_prompts_per_step=16", "generation.prompts", 14),
        (SCRIPT, "common.env\n", "common.env\nexport NVLS=0", "env.NVLS", 4),
        (SCRIPT, "run_grpo.py", "run_vlm_grpo.py", "config.script.entry_point", 13),
    ],
)
def test_diff_lists_a_change_once_in_the_file_that_was_edited(rl, file, old, new, key, line):
    rl.edit(file, old, new)
    diff = rl.json("diff", "HEAD")
    assert diff["origins"][GRPO] == {key: f"{file}:{line}"}


def test_a_scripts_step_count_is_placed_at_its_variable(rl):
    rl.edit(SCRIPT, "MAX_STEPS=10", "MAX_STEPS=20")
    diff = rl.json("diff", "HEAD")
    assert diff["origins"][GRPO]["steps"] == f"{SCRIPT}:7"
    assert diff["gpu_hours"] == 2 * 8 * 1.5


def test_a_new_time_limit_needs_no_run(rl):
    rl.edit(SCRIPT, "=90", "=120")
    diff = rl.json("diff", "HEAD")
    assert (list(diff["changed"][GRPO]), diff["needs_run"]) == (["time_limit"], [])


def test_a_teachers_nodes_do_not_train(rl):
    teachers = "{enabled: true, default_teacher_cfg: {num_nodes: 1, gpus_per_node: 8}}"
    section = (
        f"{{enabled: true, teacher_model_by_agent_name: {{a: m, b: m}}, non_colocated_teachers: {teachers}}}"
    )
    append(rl, YAML, "cluster: {num_nodes: 3}\n")
    rl.edit(SCRIPT, "NUM_NODES=1", "NUM_NODES=3")
    assert rl.codes("lint") == ["batch-size"]
    append(rl, YAML, f"on_policy_distillation: {section}\n")
    assert rl.json("lint") == []


@pytest.mark.parametrize("task", ["ppo", "distillation"])
def test_other_training_loops_give_their_task_and_steps(rl, task):
    rl.edit(RL_BASE, "grpo:", f"{task}:")
    rl.edit(SCRIPT, "grpo.max", f"{task}.max")
    own = fields(rl)[GRPO]
    assert (own["task"], own["steps"], own["generation.prompts"]) == (task, 10, 8)


@pytest.mark.parametrize("ending", ["if then", "if true; then", 'echo "open', "[[ a b ]]"])
def test_a_syntax_error_after_the_training_is_found(rl, ending):
    append(rl, SCRIPT, f"{ending}\n")
    (finding,) = rl.json("lint", status=1)
    assert (finding["code"], finding["file"], finding["line"] > 20) == ("unreadable-recipe", SCRIPT, True)


def test_a_variable_is_placed_in_the_sourced_file_that_exports_it(rl):
    append(rl, f"{SCRIPTS}/common.env", "export NVLS=0\n")
    assert rl.json("diff", "HEAD")["origins"][GRPO] == {"env.NVLS": f"{SCRIPTS}/common.env:6"}


def test_a_script_that_asks_for_other_nodes_than_its_config_uses_gets_a_warning(rl):
    rl.edit(SCRIPT, "NUM_NODES=1", "NUM_NODES=4")
    assert [(one["severity"], one["code"]) for one in rl.json("lint")] == [("warning", "nodes")]
    assert "asks Slurm for 4 nodes" in rl("diff", "HEAD").out
    append(rl, YAML, "env: {should_use_nemo_gym: true}\n")
    assert rl.json("lint") == []


def test_the_performance_suite_decides_the_system_and_two_must_agree(rl):
    rl.write("tests/test_suites/nightly_gb200.txt", SCRIPT)
    assert fields(rl)[GRPO]["system"] == "h100"
    append(rl, "tests/test_suites/performance_gb200.txt", SCRIPT)
    (finding,) = rl.json("lint", status=1)
    assert "performance and performance_gb200 list it for different systems" in finding["message"]


def test_a_system_that_a_suite_names_is_not_taken_for_a_misspelling(rl):
    rl.git("mv", "tests/test_suites/performance_gb200.txt", "tests/test_suites/performance_xh200.txt")
    (finding,) = rl.json("lint")
    assert finding["message"].endswith("'xh200' is unknown and gets no MFU. perfdocs.yml can add it.")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        (
            "nightly",
            "performance, performance_gb200. A source's other suites and recipes come with its 'select'",
        ),
        ("2N4G", f"such as {GRPO_GB200}."),
        ("qwen3*8g", f"such as {GRPO}."),
    ],
)
def test_an_unknown_name_leads_to_the_right_one(rl, name, words):
    assert words in rl("recipes", name, status=2).err


def test_a_warning_leaves_no_combination_out_of_a_sweep(rl):
    rl.edit(SCRIPT, "NUM_NODES=1", "NUM_NODES=4")
    rl.recipes(sizes={"extends": GRPO, "matrix": {"micro_batch_size": [1, 2]}})
    assert len(rl.json("recipes", "sizes")) == 2
