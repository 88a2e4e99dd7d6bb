"""One import of a launcher's whole folder."""

import pytest

import perfdocs
from benchmarks import repositories
from benchmarks.repositories import RL_BASE, SCRIPTS
from support import teams
from support.sandbox import megatron_log
from support.teams import BF16, GB200, GRPO, GRPO_GB200, H100_FILE, NIGHTLY, rl_log

SELECTS = "-m llama -mr llama3_8b -g h100 -ng 8"


def experiment(project, name, arguments, **log):
    folder = f"../experiments/{name}/{name}_1770000000"
    line = f"bash -c 'numactl python /code/run_script.py -a perf {arguments} train.manual_gc=true'"
    project.write(f"{folder}/{name}/scripts/{name}.sh", line)
    project.write(f"{folder}/{name}_sbatch.sh", "#!/bin/bash\n#SBATCH --nodes=1\n")
    project.write(f"{folder}/_CONFIG", "{}")
    project.write(f"{folder}/{name}/log-perf.{name}_7_0.out", megatron_log(seed=len(name), **log))
    return f"{folder}/{name}"


def snapshot(project, name, seconds, extra="", files=None, env="", steps=10):
    folder = f"../code_snapshots/{name}"
    for file, text in (files or {}).items():
        project.write(f"{folder}/{file}", text)
    command = f'COMMAND="uv run {SCRIPTS}/{name}.sh ++git_meta=abc {extra}"'
    own = ["HF_HOME=hf", "HF_DATASETS_CACHE=hf", command, "CONTAINER=rl:1", 'SANDBOX_COMMAND=""']
    launch = " \\\n".join([env, *own, "sbatch", "    --nodes=1", "    ray.sub"])
    project.write(f"{folder}/continue.sh", f'#!/bin/bash\nSCRIPT_DIR=$( dirname "$0" )\n\n{launch}\n')
    project.write(f"{folder}/tests/data/metrics.json", '{"timing/train/total_step_time": {"1": 9, "2": 9}}')
    for file in ("7-logs/ray-driver.log", f"{SCRIPTS}/{name}/run.log") if seconds else ():
        project.write(f"{folder}/{file}", rl_log(seconds, steps))
    return folder


def stale_by_name(project):
    return perfdocs.load_results(project.root).set_index("name").stale.to_dict()


def test_each_experiment_is_stored_under_its_recipe_and_the_rest_are_listed(nowhere):
    project = teams.bridge(nowhere)
    experiment(project, "a", f"{SELECTS} -gn 8 -gb 128")
    experiment(
        project, "bb", "-m llama -mr llama3_8b --task peft --gpu=gb200 -ng 4 -c fp8_mx -cv large_scale"
    )
    experiment(project, "ccc", SELECTS.replace("8b", "1b"))
    done = project("import", "../experiments", "--release", "v1", "--format", "json")
    assert [run["name"] for run in done.json][:2] == [BF16, GB200]
    assert "ccc: Stored without a recipe, since no recipe that 'sources' gives is named llama3_1b" in done.err
    assert (len(done.json), stale_by_name(project)[BF16]) == (3, False)
    again = project.json("import", "../experiments", "--release", "v1")
    assert {run["action"] for run in again} == {"unchanged"}


@pytest.mark.parametrize(
    ("more", "is_stale"),
    [
        ("--cuda_graph_impl local", True),
        ("model.apply_rope_fusion=false", True),
        ("model.apply_rope_fusion=true logger.log_throughput=true -wdj name -gb 128 -ms 9000", False),
    ],
)
def test_a_job_that_overrode_its_recipe_is_stale(nowhere, more, is_stale):
    project = teams.bridge(nowhere)
    project("import", experiment(project, "a", f"{SELECTS} {more}"), "--release", "v1")
    assert stale_by_name(project) == {BF16: is_stale}


def test_a_constant_is_found_as_the_launcher_finds_it(nowhere):
    name = "LLAMA3_8B_PRETRAIN_CONFIG_H100_BF16_V1"
    files = repositories.bridge_constants(f"{name} = Workload(8, 128)\n", [name])
    project = teams.adopt(nowhere, "megatron-bridge", files)
    experiment(project, "a", SELECTS)
    experiment(project, "bb", SELECTS.replace("-ng 8", "-ng 16"), gpus=16)
    done = project("import", "../experiments", "--release", "v1", "--format", "json")
    assert (done.json[0]["name"], "on 16 GPUs, not 8" in done.err) == (name, True)


def test_an_experiment_is_held_to_the_code_that_it_was_packed_with(nowhere):
    project = teams.bridge(nowhere)
    folder = experiment(project, "a", SELECTS)
    for file in project.git("ls-files").splitlines():
        project.write(f"{folder}/code/{file}", project.read(file))
    project.edit(H100_FILE, '"MAX_CONNECTIONS": 8', '"MAX_CONNECTIONS": 32')
    project("import", "../experiments", "--release", "v1")
    assert "env.MAX_CONNECTIONS was 8 and is now 32" in project.page()


def test_each_snapshot_is_one_run_of_its_script(nowhere):
    project = teams.nemo_rl(nowhere)
    snapshot(project, GRPO, 40)
    snapshot(project, GRPO_GB200, 30, "policy.megatron_cfg.apply_rope_fusion=false")
    snapshot(project, "grpo-gone", 20)
    done = project("import", "../code_snapshots", "--release", "v1", "--format", "json")
    assert (len(done.json), "is named grpo-gone" in done.err) == (3, True)
    stale = stale_by_name(project)
    assert (stale[GRPO], stale[GRPO_GB200]) == (False, True)


def test_an_old_snapshot_is_stored_as_the_recipe_was(nowhere):
    project = teams.nemo_rl(nowhere)
    snapshot(project, GRPO, 40, files=repositories.nemo_rl(performance=[GRPO]))
    project.edit(RL_BASE, "fusion: true", "fusion: false")
    project("import", "../code_snapshots", "--release", "v1")
    assert "apply_rope_fusion was true and is now false" in project.page("rl")


def test_a_snapshot_that_never_ran_is_named_and_loses_no_other(nowhere):
    project = teams.nemo_rl(nowhere)
    snapshot(project, GRPO, 40)
    snapshot(project, GRPO_GB200, None, files=repositories.nemo_rl(performance=[GRPO_GB200]))
    done = project("import", "../code_snapshots", "--release", "v1", "--format", "json", status=2)
    assert ([run["name"] for run in done.json], f"{GRPO_GB200}: The folder holds no log" in done.err) == (
        [GRPO],
        True,
    )


def test_a_recipe_or_a_name_that_is_given_wins(nowhere):
    project = teams.nemo_rl(nowhere)
    folder = snapshot(project, GRPO, 40)
    assert project.json("import", folder, "--release", "v1", "--recipe", GRPO_GB200)[0]["name"] == GRPO_GB200
    assert project.json("import", folder, "--release", "v2", "--name", "ours")[0]["name"] == "ours"


def test_a_snapshot_without_the_launchers_script_is_still_one_job(nowhere):
    project = teams.nemo_rl(nowhere)
    folder = snapshot(project, GRPO, 40, files=repositories.nemo_rl(performance=[GRPO]))
    (project.root / folder / "continue.sh").unlink()
    (project.root / folder / "7-logs/ray-driver.log").unlink()
    (project.root / folder / "7-logs").rmdir()
    done = project("import", "../code_snapshots", "--release", "v1", "--format", "json")
    assert ([run["name"] for run in done.json], "Passed over" in done.err) == ([GRPO], False)


DEPARTED = "is stale, as the run did not follow its recipe: "
KEY = "q7Zp" * 6
INCIDENTAL = (
    *(f"HF_TOKEN=hf_{KEY}", f"JUDGE={KEY}", "DB_PASSWORD=tulip", "WANDB_MODE=offline", "HF_HOME=hub"),
    *("TRITON_CACHE=/scratch/ann", "PYTHONPATH=$MINE", "NCCL_DEBUG=INFO", "NRL_FORCE_REBUILD_VENVS=true"),
    *("TRANSFORMERS_OFFLINE=0", "NOTIFY=ann@example.com", "no_proxy=localhost", "NCCL_IB_HCA=mlx5"),
)
CLUSTERS = {"ours": {"executor": "slurm", "env": {"NCCL_IB_HCA": "mlx5"}}}


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ("-ce HF_HOME=/hub,NCCL_ALGO=Ring", "env.NCCL_ALGO was Ring and the recipe says unset."),
        ("-E NCCL_ALGO=Ring,Tree -E HF_HOME=/hub", "env.NCCL_ALGO was Ring,Tree and the recipe says unset."),
        ("--env=MAX_CONNECTIONS=1", "env.MAX_CONNECTIONS was 1 and the recipe says 8."),
        ("-cb export NCCL_ALGO=Ring", "env.NCCL_ALGO was Ring and the recipe says unset."),
        ("--cuda_graph_impl local", "options.cuda_graph_impl was local and the recipe says unset."),
        (
            "model.apply_rope_fusion=false",
            "config.model.apply_rope_fusion was false and the recipe says true",
        ),
    ],
)
def test_the_footnote_says_what_bridge_was_launched_with(nowhere, more, words):
    project = teams.bridge(nowhere)
    project("import", experiment(project, "a", f"{SELECTS} {more}"), "--release", "v1")
    assert DEPARTED + words in project.page().replace("\\", "")


@pytest.mark.parametrize("flags", [(), ("--recipe", GRPO)])
def test_the_footnote_says_what_nemo_rl_was_launched_with(nowhere, flags):
    project = teams.nemo_rl(nowhere)
    folder = snapshot(project, GRPO, 40, env="NCCL_P2P_DISABLE=1 XLA_FLAGS='a b'")
    project("import", folder, "--release", "v1", *flags)
    words = "env.NCCL_P2P_DISABLE was 1 and the recipe says unset; env.XLA_FLAGS was a b and the recipe says"
    assert DEPARTED + words in project.page("rl").replace("\\", "")


def test_the_archive_keeps_what_a_job_was_launched_with(nowhere):
    project = teams.bridge(nowhere)
    project("import", experiment(project, "a", f"{SELECTS} -E NCCL_ALGO=Ring"), "--release", "v1")
    project("import", experiment(project, "bb", SELECTS), "--release", "v2")
    assert "was Ring and the recipe said unset" in project.page("archive/training/v1")


@pytest.mark.parametrize("team", ["bridge", "nemo_rl"])
def test_variables_that_say_where_or_who_make_no_row_stale_and_are_not_stored(nowhere, team):
    project = getattr(teams, team)(nowhere, clusters=CLUSTERS)
    if team == "bridge":
        folder = experiment(project, "a", f"{SELECTS} -E MAX_CONNECTIONS=8 -ce {','.join(INCIDENTAL)}")
    else:
        folder = snapshot(project, GRPO, 40, env=" ".join(INCIDENTAL))
    project("import", folder, "--release", "v1")
    (record,) = (file.read_text() for file in project.root.glob("results/**/run.json"))
    assert list(stale_by_name(project).values()) == [False]
    assert [word for word in (KEY, "tulip", "/ann", "ann@") if word in record] == []


@pytest.mark.parametrize("more", ["-ms 12", "--max_steps=12", "train.train_iters=12"])
def test_a_bridge_job_that_was_asked_for_fewer_steps_is_finished_and_stale(nowhere, more):
    project = teams.bridge(nowhere)
    done = project("import", experiment(project, "a", f"{SELECTS} {more}", steps=12), "--release", "v1")
    assert "steps is" not in done.err
    assert f"{DEPARTED}steps was 12 and the recipe says 20" in project.page()
    (evidence,) = project.root.glob("**/evidence/v1/*.md")
    assert "these on top:\n\n```text\nsteps: 12\n" in evidence.read_text()


def test_a_job_that_stopped_before_the_steps_it_was_asked_for_is_incomplete(nowhere):
    project = teams.bridge(nowhere)
    folder = experiment(project, "a", f"{SELECTS} -ms 16", steps=12)
    assert "stopped at step 12 of 16" in project("import", folder, "--release", "v1", status=1).err


def test_a_nemo_rl_job_that_was_asked_for_fewer_steps_is_finished_and_stale(nowhere):
    project = teams.nemo_rl(nowhere)
    folder = snapshot(project, GRPO, 40, "grpo.max_num_steps=8", steps=8)
    project("import", folder, "--release", "v1", "--accept", "Its check needs step 10.")
    assert list(perfdocs.load_results(project.root).status) == ["ok"]
    assert f"{DEPARTED}steps was 8 and the recipe says 10." in project.page("rl")


def test_a_recipe_that_is_not_selected_is_found_by_following_the_warning(nowhere):
    project = teams.nemo_rl(nowhere)
    folder = snapshot(project, NIGHTLY, 40)
    assert (
        f"does not select {NIGHTLY}. Add it to 'select'" in project("import", folder, "--release", "v1").err
    )
    project.write("perfdocs.yml", {"sources": [{"kind": "nemo-rl", "select": ["performance*", NIGHTLY]}]})
    (run,) = project.json("import", folder, "--release", "v1")
    assert (run["name"], run["action"]) == (NIGHTLY, "superseded")


def test_an_experiment_without_a_log_points_to_slurms_output(nowhere):
    project = teams.bridge(nowhere)
    folder = experiment(project, "a", SELECTS)
    (project.root / folder / "log-perf.a_7_0.out").unlink()
    project.write(f"{folder}/code/README.md", "Bridge")
    assert "has not started" in project("import", "../experiments", "--release", "v1", status=2).err
    project.write(f"{folder}/sbatch_perf.a_7.out", "srun: error: no such image\n")
    said = project("import", "../experiments", "--release", "v1", status=2).err
    assert (f"See why in {folder}/sbatch_perf.a_7.out" in said, "not searched" in said) == (True, False)


def test_importing_again_finds_the_variables_that_the_first_import_missed(nowhere):
    project = teams.nemo_rl(nowhere)
    project("import", snapshot(project, GRPO, 40), "--release", "v1")
    project("import", snapshot(project, GRPO, 40, env="NCCL_ALGO=Ring"), "--release", "v1")
    assert stale_by_name(project) == {GRPO: True}
