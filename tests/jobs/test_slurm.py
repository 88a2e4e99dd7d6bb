import json

import pytest

import perfdocs
from support.cluster import running_cluster
from support.needs import pytorch
from support.sandbox import PERFDOCS, Sandbox, eventually, table_printer, tables

RUN = ("run", "--release", "v1", "--on", "here")
SLEEPER = {"trainer": "command", "command": table_printer(then="time.sleep(600)"), "system": "cpu"}


def _prepare(project, **settings):
    project("init")
    project.write("perfdocs.yml", {"clusters": {"here": {"gpus_per_node": 1, "exclusive": False} | settings}})
    return project


@pytest.fixture(scope="module")
def cluster():
    with running_cluster() as running:
        yield running


@pytest.fixture(scope="module", autouse=True)
def overrunning(cluster, tmp_path_factory):
    """Slurm's shortest time limit is a minute, so this job runs while the other tests do."""
    project = _prepare(Sandbox(tmp_path_factory.mktemp("overrun")), sbatch_args=["--nodelist=node1"])
    project.recipes(job=SLEEPER)
    cluster.perfdocs(project, *RUN, "job", "--time-limit", "1")
    return project


def _submit_and_await_steps(cluster, project, *flags):
    (job,) = cluster.perfdocs(project, *RUN, "job", *flags)
    log = project.root / job["log"] / "run.log"
    eventually(lambda: log.exists() and "\n10," in log.read_text())
    return job


def test_a_two_node_built_in_job_reaches_a_page(cluster, nowhere):
    pytorch()
    project = _prepare(nowhere)
    project.add_smoke_recipes()
    project.recipes(job={"extends": "smoke-dense", "gpus": 2, "options": {"threads": 1}})
    (job,) = cluster.perfdocs(project, *RUN, "job", "--wait")
    assert (job["state"], job["status"]) == ("completed", "ok")
    assert "NodeList=node[1-2]" in cluster.call("scontrol", "show", "job", job["handle"]).out
    (row,) = tables(project.page())["CPU FP32"]
    assert (row["#-GPUs"], row["Tokens / sec / GPU"]) == ("2", f"{job['tokens_per_s_per_gpu']:,.0f}")


def test_submit_leave_and_collect_with_the_recipe_as_submitted(cluster, nowhere):
    project = _prepare(nowhere, gpus_per_node=8, partition="batch")
    words, secret = ["a b", "$(touch pwned)", "'\"`;", "x\ny"], "s3cr3tV4lue0987654321"
    record = "open('seen', 'w').write(repr([sys.argv[1:], os.environ['NOTE'], os.environ['HF_TOKEN']]))"
    recipe = {
        "trainer": "command",
        "command": [*table_printer(then=record), *words],
        "system": "h100",
        "gpus": 8,
    }
    project.recipes(job=recipe | {"env": {"NOTE": "$HOME 'x'", "HF_TOKEN": secret}})
    (job,) = cluster.perfdocs(project, *RUN, "job")
    assert [one["state"] for one in cluster.perfdocs(project, *RUN, "job")] == ["skipped"]
    project.edit("recipes/own.yaml", "gpus: 8", "gpus: 16")
    cluster.perfdocs(project, "collect", "--wait")
    assert project.read("seen") == repr([words, "$HOME 'x'", secret])
    assert secret not in project.read(f"{job['log']}/job.sbatch") + project.read(f"{job['log']}/job.json")
    assert perfdocs.load_results(project.root).gpus.tolist() == [8]
    assert "gpus was 8 and is now 16" in project.page()


def test_a_requeued_job_is_one_run(cluster, nowhere):
    project = _prepare(nowhere)
    program = (
        "import json, os, time; again = 'SLURM_RESTART_COUNT' in os.environ\n"
        "for n in range(9, 21) if again else range(1, 11): print(json.dumps({'step': n, 'step_time_s': 2}))\n"
        "time.sleep(0 if again else 600)"
    )
    project.recipes(job=SLEEPER | {"command": [*SLEEPER["command"][:2], program]})
    (job,) = cluster.perfdocs(project, *RUN, "job")
    log = project.root / job["log"] / "run.log"
    eventually(lambda: log.exists() and '"step": 10' in log.read_text())
    cluster.call("scontrol", "requeue", job["handle"])
    (ended,) = cluster.perfdocs(project, "collect", "--wait")
    assert (ended["state"], ended["status"], ended["step_time_s"]) == ("completed", "ok", 2)
    (path,) = perfdocs.load_results(project.root).path
    assert json.loads(project.read(f"{path}/run.json"))["reports"] == 20


def test_a_cancelled_job_is_named_and_reaches_no_table(cluster, nowhere):
    project = _prepare(nowhere)
    project.recipes(job=SLEEPER)
    job = _submit_and_await_steps(cluster, project)
    assert [one["state"] for one in cluster.perfdocs(project, "jobs")] == ["running"]
    assert [one["state"] for one in cluster.perfdocs(project, "cancel", job["handle"])] == ["cancelled"]
    (ended,) = cluster.perfdocs(project, "collect", status=1)
    assert (ended["state"], ended["status"]) == ("cancelled", "incomplete")
    assert "no result to show" in project.page("index")


def test_cancelled_jobs_are_no_failures_of_their_recipe(cluster, nowhere):
    project = _prepare(nowhere)
    sleeps_later = table_printer(
        then="sys.stdout.flush(); os.path.exists(os.environ['STOP']) and time.sleep(600)"
    )
    project.recipes(job=SLEEPER | {"command": sleeps_later, "env": {"STOP": str(project.root / "stop")}})
    cluster.perfdocs(project, *RUN, "job", "--wait")
    project.write("stop", "")
    _submit_and_await_steps(cluster, project, "--force")
    project.write("perfdocs.yml", {"clusters": {"here": {"gpus_per_node": 1, "sbatch_args": ["--hold"]}}})
    cluster.perfdocs(project, *RUN, "job", "--force")
    cluster.perfdocs(project, "cancel", "--all")
    assert sorted(bool(one["run"]) for one in cluster.perfdocs(project, "collect", status=1)) == [False, True]
    assert cluster.perfdocs(project, "collect") == []
    assert "1 later run of this recipe gave no result" in project.page()


def test_a_job_that_slurm_has_forgotten_is_judged_by_what_it_left(cluster, nowhere):
    project = _prepare(nowhere)
    project.recipes(job=SLEEPER | {"command": table_printer(then="sys.exit(3)")})
    (job,) = cluster.perfdocs(project, *RUN, "job")
    submitted = project.read(f"{job['log']}/job.json").replace(f'"{job["handle"]}"', '"987654"')
    eventually((project.root / job["log"] / "exit-status").exists)
    project.write(f"{job['log']}/job.json", submitted)
    assert [(one["state"], one["detail"]) for one in cluster.perfdocs(project, "jobs")] == [
        ("failed", "exit status 3")
    ]
    (project.root / job["log"] / "exit-status").unlink()
    for last_words, state in (
        ("slurmstepd: error: Detected 1 oom_kill event\n", "out-of-memory"),
        ("", "vanished"),
    ):
        project.write(f"{job['log']}/job.json", submitted)
        project.write(f"{job['log']}/run.log", last_words)
        assert [one["state"] for one in cluster.perfdocs(project, "jobs")] == [state]


def test_a_nemo_rl_job_is_collected_from_rays_folder(cluster, nowhere):
    """NeMo RL needs GPUs, so stand-ins for its ray.sub and for uv leave what it would."""
    project = _prepare(nowhere, image="nemo.sqsh", gpus_per_node=8, checkouts={"nemo-rl": "rl"})
    ray_sub = 'logs="$BASE_LOG_DIR/$SLURM_JOB_ID-logs"; mkdir "$logs"; '
    ray_sub += 'PATH=".:$PATH" bash -c "$COMMAND" > "$logs/ray-driver.log"'
    project.write("rl/ray.sub", f"#!/bin/bash\n{ray_sub}\n")
    block = f"{'=' * 25} Step %s/10 {'=' * 25}\\nTiming:\\n  • Total step time: 40.00s\\n"
    project.write("rl/uv", f"#!/bin/bash\nprintf '{block}' $(seq 10)\n").chmod(0o755)
    project.recipes(job={"trainer": "nemo-rl", "task": "grpo", "system": "h100", "gpus": 16})
    (job,) = cluster.perfdocs(project, *RUN, "job", "--wait")
    assert (job["state"], job["status"], job["step_time_s"]) == ("completed", "ok", 40)
    assert "- Build: nemo.sqsh" in project.page("rl")


def test_a_job_that_can_never_start_ends_the_wait(cluster, nowhere):
    project = _prepare(nowhere, sbatch_args=["--hold"])
    project.recipes(job=SLEEPER)
    (job,) = cluster.perfdocs(project, *RUN, "job", "--wait", status=1)
    assert "cannot start" in job["findings"][0]["message"]
    for command in ("jobs", "collect"):
        assert "job: the job cannot start" in cluster.call(*PERFDOCS, command, cwd=project.root).err
    cluster.perfdocs(project, "cancel", "--all")


def test_a_refused_submission_gives_slurms_reason(cluster, nowhere):
    project = _prepare(nowhere, partition="absent")
    project.recipes(job=SLEEPER)
    (job,) = cluster.perfdocs(project, *RUN, "job", status=1)
    assert "sbatch failed: invalid partition specified: absent; Batch" in job["findings"][0]["message"]


def test_an_image_without_pyxis_is_named_as_the_cause(cluster, nowhere):
    project = _prepare(nowhere, image="a.sqsh")
    project.recipes(job=SLEEPER)
    (job,) = cluster.perfdocs(project, *RUN, "job", "--wait", status=1)
    assert ["no Pyxis" in finding["message"] for finding in job["findings"]] == [True]


def test_a_preempted_job_is_named(cluster, nowhere):
    project = _prepare(nowhere, partition="spare", sbatch_args=["--nodelist=node2", "--cpus-per-task=16"])
    project.recipes(job=SLEEPER)
    _submit_and_await_steps(cluster, project)
    cluster.call("sbatch", "--partition=urgent", "--nodelist=node2", "--output=/dev/null", "--wrap=true")
    assert [one["state"] for one in cluster.perfdocs(project, "collect", "--wait", status=1)] == ["preempted"]


def test_a_job_past_its_time_limit_is_named(cluster, overrunning):
    assert [one["state"] for one in cluster.perfdocs(overrunning, "collect", "--wait", status=1)] == [
        "timeout"
    ]


def test_a_live_job_survives_git_clean_with_its_log(cluster, nowhere):
    project = _prepare(nowhere)
    waiting = "[time.sleep(0.1) for _ in iter(lambda: os.path.exists('go'), True)]"
    project.recipes(job=SLEEPER | {"command": table_printer(then=waiting)})
    project.commit()
    job = _submit_and_await_steps(cluster, project)
    project.git("clean", "-ffdx")
    assert [one["state"] for one in cluster.perfdocs(project, *RUN, "job")] == ["skipped"]
    assert "\n10," in project.read(f".perfdocs/jobs/{job['job']}/run.log")
    project.write("go", "")
    assert [one["status"] for one in cluster.perfdocs(project, "collect", "--wait")] == ["ok"]


def test_a_job_whose_reservation_has_ended_is_held(cluster, nowhere):
    project = _prepare(nowhere, sbatch_args=["--reservation=later", "--begin=now+1hour"])
    project.recipes(job=SLEEPER)
    later = ("ReservationName=later", "StartTime=now", "Duration=600", "Users=root", "Nodes=node2")
    assert not cluster.call("scontrol", "create", "reservation", *later).status
    cluster.perfdocs(project, *RUN, "job")
    assert not cluster.call("scontrol", "update", later[0], "EndTime=now+2").status
    eventually(lambda: "RESV_DEL_HOLD" in cluster.call("squeue", "-h", "-o", "%T").out, 120)
    (job,) = cluster.perfdocs(project, "collect", "--wait", "--wait-limit", "0:20", status=1)
    assert (job["state"], "cannot start" in job["findings"][0]["message"]) == ("pending", True)
    cluster.perfdocs(project, "cancel")
