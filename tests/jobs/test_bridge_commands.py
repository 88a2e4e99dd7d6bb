import sys

import pytest

import perfdocs
from support import launchers
from support.cluster import running_cluster
from support.commands import RUN, Planner
from support.sandbox import Sandbox, megatron_log

RECIPE = {
    "trainer": "megatron-bridge",
    "model": "llama3-8b",
    "system": "h100",
    "gpus": 8,
    "precision": "bf16",
}
SCRIPTS = "bridge/scripts/performance"
NEW = {"bridge_version": "v0.6.0"}


@pytest.fixture
def command(project):
    return Planner(project, RECIPE)


def check_out(command, minor, *scripts, **cluster):
    command.project.write("bridge/src/megatron/bridge/package_info.py", f"MAJOR = 0\nMINOR = {minor}\n")
    for name in ("run_script.py", *scripts):
        command.project.write(f"{SCRIPTS}/{name}", "")
    command.cluster(**{"checkouts": {"megatron-bridge": "bridge"}} | cluster)


def test_without_a_checkout_the_recipe_names_the_version_or_else_it_is_the_oldest(command):
    old, new = (command(task="lora", seq_length=2048, options=options) for options in (None, NEW))
    assert all(word in old for word in ("/run_script.py ", " --task lora ", " model.seq_length=2048 "))
    assert all(word in new for word in ("/bootstrap.py ", " --task peft ", " -sl 2048 "))
    assert "bridge_version" not in new
    assert "such as v0.6.0" in command.refusal(options={"bridge_version": "26.04"})


def test_the_checkout_wins_over_the_recipes_version(command):
    check_out(command, 6)
    assert "/run_script.py " in command(options=NEW)
    check_out(command, 6, "bootstrap.py")
    words = command(task="lora", options={"bridge_version": "v0.3.1"})
    assert ("/bootstrap.py " in words, " --task peft " in words) == (True, True)


def test_a_checkout_is_found_behind_a_mount(command):
    check_out(
        command,
        6,
        "bootstrap.py",
        checkouts={},
        mounts=[f"{command.project.root}/bridge:/opt/Megatron-Bridge"],
    )
    assert " /opt/Megatron-Bridge/scripts/performance/bootstrap.py " in command()


def test_only_the_sizes_that_a_recipe_states_are_passed(command):
    assert not {"-tp", "-pp", "-cp", "-vp", "-ep", "-et", "-gb", "-mb", "-sl"} & set(command().split())
    assert " -tp 1 -mb 1 -vp None " in command(parallel={"tp": 1, "vp": 1}, micro_batch_size=1)


def test_a_size_that_bridge_chose_is_current_until_the_recipe_states_another(project):
    project.recipes(job=RECIPE)
    stated = f"  tensor_model_parallel_size {'.' * 22} 2\n  train_iters"
    log = project.write("job.log", megatron_log().replace("  train_iters", stated))
    (run,) = project.json("import", log, "--release", "v1", "--recipe", "job")
    assert "fact-conflict" not in str(run["findings"])
    (row,) = perfdocs.load_results(project.root).to_dict("records")
    assert not row["stale"]
    project.recipes(job=RECIPE | {"parallel": {"tp": 1}})
    assert perfdocs.load_results(project.root).stale.all()
    assert "parallel.tp was 2 and is now 1" in project.page().replace("\\", "")


def test_fsdp_is_turned_on_or_off_or_left_to_bridge(command):
    assert "megatron_fsdp" not in command()
    assert " --use_megatron_fsdp true " in command(parallel={"fsdp": True})
    for off in ({"parallel": {"fsdp": False}}, {"options": {"use_megatron_fsdp": False}}):
        assert " ddp.use_megatron_fsdp=false dist.use_megatron_fsdp=false " in command(**off)


@pytest.mark.parametrize(
    ("change", "wanted"),
    [
        ({"precision": "fp8"}, "-c fp8_cs"),
        ({"precision": "fp8", "fp8_scaling": "blockwise"}, "-c fp8_sc"),
        ({"precision": "fp8", "options": {"compute_dtype": "fp8_sc"}}, "-c fp8_sc"),
        ({"dataset": "SQuAD", "options": {"dataset_root": "/d"}}, "--data squad --dataset_root /d"),
        ({"dataset": "Ours", "options": {"data": "squad", "dataset_root": "/d"}}, "--data squad"),
        (
            {"dataset": "rp2", "options": {"index_mapping_dir": "/i", "dataset_paths": ["/a", "/b"]}},
            "--dataset_paths /a /b --data rp2",
        ),
        ({"options": {"deterministic": True, "nccl_ub": True}}, "--deterministic --nccl_ub true"),
        ({"options": {"pp_layout": "Et*32L"}}, "--pipeline_model_parallel_layout Et*32L"),
        ({"system": "h200", "options": {"gpu": "h100"}}, "-g h100"),
        ({"model": "kimi-k2"}, "-m kimi -mr kimi_k2"),
        ({"model": "nemotron-3.5-lightning", "options": NEW}, "-m nemotronh -mr nemotron_3_5_lightning"),
    ],
)
def test_what_is_honoured(command, change, wanted):
    assert f" {wanted} " in command(**change)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"precision": "fp8", "fp8_scaling": "delayed"}, "delayed scaling"),
        ({"options": {"compute_dtype": "fp8_cs"}}, "asks for bf16"),
        ({"options": {"task": "sft"}}, "task is pretrain"),
        ({"dataset": "fineweb"}, "would train on mock data"),
        ({"dataset": "squad"}, "needs the option dataset_root"),
        ({"dataset": "c4", "options": {"c4_root": "/c4"}}, "from v0.5"),
        ({"parallel": {"fsdp": 2}}, "all data-parallel ranks"),
        ({"parallel": {"fsdp": False}, "options": {"use_megatron_fsdp": True}}, "says otherwise"),
        ({"system": "h200"}, "no recipes for h200"),
        ({"model": "nemotron-3-ultra"}, "from v0.6"),
        ({"model": "mixtral-8x7b"}, "model_recipe_name"),
        ({"options": {"launcher": "bridge"}}, "use true"),
        ({"options": {"launcher": True, "pp_layout": "(Et*32L)"}}, "without quotes"),
    ],
)
def test_what_is_refused(command, change, reason):
    assert reason in command.refusal(**change)


def test_a_yaml_recipe_can_go_through_bridges_launcher(command):
    check_out(command, 6, "bootstrap.py", "setup_experiment.py")
    words = command(options={"launcher": True}, parallel={"tp": 2}, env={"A": "1", "B": "two words"})
    assert words.startswith(" python scripts/performance/setup_experiment.py -a perf -p batch ")
    assert words.endswith(" --gres gpu:8 -E A=1 -tp 2 logger.log_throughput=true ")


def test_the_launcher_must_be_on_this_machine(command):
    command.plan(options={"launcher": True})
    assert "'checkouts'" in command.project(*RUN, status=1).err


def test_a_yaml_recipes_job_is_collected_from_the_launchers_folder(tmp_path):
    command = Planner(project := Sandbox(tmp_path), RECIPE)
    check_out(command, 3, python=sys.executable)
    project.write(f"{SCRIPTS}/setup_experiment.py", launchers.BRIDGE)
    project.write("bridge/training.log", megatron_log())
    command.plan(options={"launcher": True})
    with running_cluster() as cluster:
        (job,) = cluster.perfdocs(project, *RUN, "--wait")
    (row,) = perfdocs.load_results(project.root).itertuples()
    assert (job["status"], row.name, row.stale) == ("ok", "job", False)
