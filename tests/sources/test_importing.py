"""One import of a launcher's whole folder."""

import pytest

import perfdocs
from benchmarks import repositories
from benchmarks.repositories import RL_BASE, SCRIPTS
from support import teams
from support.sandbox import megatron_log
from support.teams import BF16, GB200, GRPO, GRPO_GB200, H100_FILE, rl_log

SELECTS = "-m llama -mr llama3_8b -g h100 -ng 8"


def experiment(project, name, arguments, **log):
    folder = f"../experiments/{name}/{name}_1770000000"
    line = f"bash -c 'numactl python /code/run_script.py -a perf {arguments} train.manual_gc=true'"
    project.write(f"{folder}/{name}/scripts/{name}.sh", line)
    project.write(f"{folder}/{name}_sbatch.sh", "#!/bin/bash\n#SBATCH --nodes=1\n")
    project.write(f"{folder}/_CONFIG", "{}")
    project.write(f"{folder}/{name}/log-perf.{name}_7_0.out", megatron_log(seed=len(name), **log))
    return f"{folder}/{name}"


def snapshot(project, name, seconds, extra="", files=None):
    folder = f"../code_snapshots/{name}"
    for file, text in (files or {}).items():
        project.write(f"{folder}/{file}", text)
    project.write(
        f"{folder}/continue.sh", f'COMMAND="uv run {SCRIPTS}/{name}.sh ++git_meta=abc {extra}" \\\n'
    )
    project.write(f"{folder}/tests/data/metrics.json", '{"timing/train/total_step_time": {"1": 9, "2": 9}}')
    for file in ("7-logs/ray-driver.log", f"{SCRIPTS}/{name}/run.log") if seconds else ():
        project.write(f"{folder}/{file}", rl_log(seconds))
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
        ("model.apply_rope_fusion=true logger.log_throughput=true -wdj name -ce A=1", False),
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
