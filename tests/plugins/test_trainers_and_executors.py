import json
import os
import sys

import pytest

import perfdocs
from support.plugins import add_plugins, configure, example, plugin
from support.runs import unrendered_page
from support.sandbox import H100, eventually, table_printer

TABLE = "step,step_time_s\n" + "".join(f"{n},0.5\n" for n in range(1, 11))
TRAIN = f"""
import json, os, sys, time
with open("started.json", "w") as file:
    json.dump({{"arguments": sys.argv[1:], "env": [os.environ.get(name) for name in ("A", "B")]}}, file)
print({TABLE!r}, flush=True)
time.sleep(60 * ("--hang=1" in sys.argv))
"""
COMMAND = f"def command(self, recipe, place): return perfdocs.Command({table_printer()}, place.job_folder)"
# A queue that runs nothing: the test writes each job's state to a file.
EXECUTOR = f"""
def submit(self, plan):
    (plan.job.folder / "run.log").write_text({TABLE!r})
    return "ticket-" + plan.job.name
def poll(self, job):
    return eval(pathlib.Path(self.options["state"]).read_text())
def cancel(self, job):
    pathlib.Path(self.options["state"]).write_text(repr(("cancelled", job.handle)))
"""
QUEUE = {
    "queue-add": """echo "$2 $6" > "$QUEUE/asked"; log=$4; shift 7
("$@" > "$log" 2>&1 & echo $! > "$QUEUE/$$.pid"; wait $!; echo $? > "$QUEUE/$$.end") > /dev/null 2>&1 &
echo $$""",
    "queue-state": """if [ -e "$QUEUE/$1.killed" ]; then echo killed
elif [ ! -s "$QUEUE/$1.end" ]; then echo busy
elif [ "$(cat "$QUEUE/$1.end")" = 0 ]; then echo done
else echo broken; fi""",
    "queue-kill": 'touch "$QUEUE/$1.killed"; kill "$(cat "$QUEUE/$1.pid")"',
}
RUN = ("run", "job", "--release", "v1")
ON_LAB = (*RUN, "--on", "lab")
OURS = {"trainer": "ours", "model": "llama3-8b", "steps": 10}


def trainer(project, *members, **fields):
    add_plugins(project, ours=plugin("Trainer", "ours", COMMAND, *members))
    project.recipes(job={"trainer": "ours"} | fields)


def executor(project, *members, state="completed", **fields):
    add_plugins(project, ours=plugin("Executor", "ours", EXECUTOR, *members))
    options = {"state": str(project.write("state", repr(state)))}
    configure(project, clusters={"lab": {"executor": "ours", "options": options}})
    project.recipes(job=H100 | {"trainer": "command", "command": ["train", "--fast"]} | fields)


def states(project):
    return [job["state"] for job in project.json("jobs", status=None)]


def started(project):
    (path,) = project.root.glob(".perfdocs/jobs/*/started.json")
    return json.loads(path.read_text())


@pytest.fixture
def manual(project):
    example(project, "Trainer")
    project.write("train.py", TRAIN)
    configure(project, clusters={"local": {"python": sys.executable}})
    return project


@pytest.fixture
def queue(manual, tmp_path, monkeypatch):
    for name, script in QUEUE.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("QUEUE", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    example(manual, "Executor")
    settings = f"executor: queue\n    python: {sys.executable}\n    env: {{A: cluster, B: cluster}}"
    manual.edit("perfdocs.yml", "executor: queue", settings)
    return manual


def test_the_manuals_trainer_runs_and_its_label_is_on_the_page(manual):
    manual.recipes(job=OURS | {"options": {"seed": 3}, "env": {"A": "recipe"}})
    (job,) = manual.json(*RUN)
    assert (job["state"], job["status"], job["step_time_s"]) == ("completed", "ok", 0.5)
    arguments = ["--model=llama3-8b", "--steps=10", "--length=4096", "--seed=3"]
    assert started(manual) == {"arguments": arguments, "env": ["recipe", None]}
    assert "Trainer: Our trainer" in unrendered_page(manual)


def test_lint_reports_a_missing_required_field(manual):
    manual.recipes(job={"trainer": "ours", "steps": 10})
    (finding,) = manual.json("lint", status=1)
    assert "needs 'model'" in finding["message"]


def test_a_dry_run_calls_command_and_starts_nothing(manual):
    manual.recipes(job=OURS | {"seq_length": 128})
    assert "--steps=10 --length=128" in manual(*RUN, "--dry-run").out
    assert list(manual.root.glob(".perfdocs/jobs/*")) == []


@pytest.mark.parametrize(
    ("listed", "fields", "refused"),
    [
        ((), {"precision": "bf16"}, "precision"),
        ((), {"task": "sft"}, "task"),
        ((), {"options": {"seed": 1}}, "options"),
        ((), {"task": "pretrain", "parallel": {"tp": 1}}, None),
        (("parallel.tp",), {"gpus": 8, "parallel": {"tp": 2}}, None),
        (("parallel.tp",), {"gpus": 8, "parallel": {"tp": 2, "pp": 2}}, "parallel.pp"),
        (("parallel",), {"gpus": 8, "parallel": {"tp": 2, "pp": 2}}, None),
        ((), {"system": "h100", "gpus": 8, "env": {"A": "a"}, "checks": ['data["loss"] < 3']}, None),
        ((), {"window": "last:3", "tolerance": "3%", "time_limit": "10:00", "notes": "Text."}, None),
    ],
)
def test_run_refuses_a_field_that_the_trainer_does_not_list(project, listed, fields, refused):
    trainer(project, f"fields = {listed}", **fields)
    err = project(*RUN, "--dry-run", status=1 if refused else 0).err
    assert f"cannot honour {refused}" in err if refused else "error" not in err


def test_a_trainer_sees_the_recipe_and_the_placement(project):
    command = """
    fields = ("parallel",)
    def command(self, recipe, place):
        words = [recipe.name, recipe.get("task"), recipe.get("steps"), recipe.get("parallel.tp")]
        words += [recipe.section("parallel")["tp"], place.nodes, place.gpus_per_node, place.python]
        words += [place.is_local, place.job_folder.parent.relative_to(place.project_root)]
        return perfdocs.Command(list(map(str, words)), place.job_folder)
    """
    trainer(project, command, system="gb200", gpus=8, parallel={"tp": 2})
    configure(project, clusters={"lab": {"python": "py"}})
    (plan,) = project.json(*ON_LAB, "--dry-run")
    assert plan["command"] == "job pretrain None 2 2 2 4 py False .perfdocs/jobs"


@pytest.mark.parametrize(("checkouts", "path"), [({}, "my project/vendor"), ({"ours": "/opt/x"}, "/opt/x")])
def test_a_clusters_checkout_overrides_the_trainers(project, checkouts, path):
    command = "def command(self, recipe, place): return perfdocs.Command([place.checkout], place.job_folder)"
    trainer(project, "checkout = 'vendor'", command)
    configure(project, clusters={"lab": {"checkouts": checkouts}})
    assert project.json(*ON_LAB, "--dry-run")[0]["command"].strip("'").endswith(path)


@pytest.mark.parametrize(("start", "tasks"), [("", 1), ("start='per-node'", 1), ("start='per-gpu'", 8)])
def test_a_command_starts_on_each_node_or_each_gpu(project, start, tasks):
    command = f"def command(self, recipe, place): return perfdocs.Command(['x'], place.job_folder, {start})"
    trainer(project, command, system="h100", gpus=16)
    configure(project, clusters={"lab": {}})
    assert f"--ntasks-per-node={tasks}" in project(*ON_LAB, "--dry-run").out


def test_a_commands_env_reaches_its_process(manual):
    manual.edit("trainer_example.py", "place.job_folder", "place.job_folder, env={'B': 'trainer'}")
    manual.recipes(job=OURS)
    manual(*RUN)
    assert started(manual)["env"] == [None, "trainer"]


@pytest.mark.parametrize(
    "result",
    [
        "1 / 0",
        "['train']",
        "perfdocs.Command('python train.py', place.job_folder)",
        "perfdocs.Command([], place.job_folder)",
        "perfdocs.Command(['train'], place.job_folder, start='per_gpu')",
    ],
    ids=["crash", "list", "text for arguments", "no arguments", "misspelt start"],
)
def test_a_bad_command_is_refused_in_the_trainers_name(project, result):
    trainer(project, f"def command(self, recipe, place): return {result}")
    assert "trainer.ours" in project(*RUN, "--dry-run", status=1).err


@pytest.mark.parametrize(
    ("task", "page", "label"), [("ppo", "rl", "PPO"), ("distillation", "training", "Distillation")]
)
def test_a_trainer_may_run_other_tasks(project, task, page, label):
    trainer(project, "fields = ('task',)", task=task)
    assert project.json("lint") == []
    project(*RUN)
    (row,) = perfdocs.load_results(project.root).itertuples()
    assert (row.task, row.family, row.shown) == (task, page, True)
    text = unrendered_page(project, page)
    assert label in text
    assert row.id in text


def test_the_manuals_executor_runs_a_job(queue, tmp_path):
    queue.recipes(job=OURS | {"time_limit": "10:00", "env": {"B": "recipe"}})
    queue(*ON_LAB)
    eventually(lambda: states(queue) == ["completed"])
    (job,) = queue.json("collect")
    assert (job["status"], job["step_time_s"]) == ("ok", 0.5)
    assert (tmp_path / "asked").read_text() == "gpu 600\n"
    assert started(queue)["env"] == ["cluster", "recipe"]


def test_the_manuals_executor_cancels_a_job_by_its_handle(queue, tmp_path):
    queue.recipes(job=OURS | {"options": {"hang": 1}})
    (job,) = queue.json(*ON_LAB)
    pid = tmp_path / f"{job['handle']}.pid"
    eventually(lambda: pid.exists() and pid.read_text())
    assert states(queue) == ["running"]
    queue("cancel", job["handle"])
    assert states(queue) == ["cancelled"]
    eventually((tmp_path / f"{job['handle']}.end").exists)


def test_a_job_is_followed_from_another_process(project):
    executor(project, state="running")
    project(*ON_LAB)
    (job,) = json.loads(project.start("jobs", "--format", "json").communicate()[0])
    assert (job["state"], job["handle"]) == ("running", "ticket-job")


def test_a_job_has_its_id_name_handle_and_folder(project):
    executor(project, "def poll(self, job): return 'running', f'{job.id} {job.name} {job.folder.is_dir()}'")
    (job,) = project.json(*ON_LAB)
    assert project.json("jobs")[0]["detail"] == f"{job['job']} job True"
    executor(project)
    project.write("state", "'running'")
    project("cancel", "job")
    assert project.read("state") == "('cancelled', 'ticket-job')"


@pytest.mark.parametrize("state", ["pending", "running"])
def test_a_live_job_is_neither_collected_nor_submitted_again(project, state):
    executor(project, state=state)
    project(*ON_LAB)
    project(*ON_LAB)
    project("collect", status=None)
    assert states(project) == [state]
    assert perfdocs.load_results(project.root).empty


@pytest.mark.parametrize(
    "state", ["failed", "timeout", "cancelled", "preempted", "out-of-memory", "node-failure", "vanished"]
)
def test_a_job_that_ends_badly_is_stored_with_its_detail(project, state):
    executor(project, state=(state, "node 7"))
    project(*ON_LAB)
    (job,) = project.json("collect", status=1)
    assert (job["state"], job["detail"], job["status"]) == (state, "node 7", "incomplete")
    assert perfdocs.load_results(project.root).shown.tolist() == [False]


@pytest.mark.parametrize(("answer", "named"), [("1 / 0", "ZeroDivisionError"), ("'done'", "'done'")])
def test_a_job_keeps_its_last_state_when_poll_fails(project, answer, named):
    executor(project, state="running")
    project(*ON_LAB)
    assert states(project) == ["running"]
    project.write("state", answer)
    assert named in project("jobs").err
    assert states(project) == ["running"]
    project.write("state", "'completed'")
    assert project.json("collect")[0]["status"] == "ok"


def test_a_job_survives_its_executors_absence(project):
    executor(project)
    project(*ON_LAB)
    configure(project, plugins=[])
    assert "no executor 'ours'" in project("collect", status=2).err
    configure(project, plugins=["ours.py"])
    assert project.json("collect")[0]["status"] == "ok"


@pytest.mark.parametrize("path", ["elsewhere/out.log", "elsewhere"])
def test_logs_names_a_file_or_a_folder(project, path):
    project.write("elsewhere/out.log", TABLE.replace("0.5", "2"))
    executor(project, f"def logs(self, job): return pathlib.Path({str(project.root / path)!r})")
    assert project.json(*ON_LAB, "--wait")[0]["step_time_s"] == 2


def test_a_log_that_is_not_where_logs_says_is_named(project):
    submit = "def submit(self, plan): return 'ticket'"
    executor(project, submit, "def logs(self, job): return job.folder / 'misspelt.log'")
    project(*ON_LAB)
    assert "misspelt.log" in project("collect", status=None).err


def test_a_dry_run_shows_the_script_in_place_of_the_command(project):
    executor(project)
    assert "train --fast" in project(*ON_LAB, "--dry-run").out
    executor(project, "def script(self, plan): return f'enqueue {plan.place.nodes} {plan.time_limit_s}'")
    out = project(*ON_LAB, "--dry-run").out
    assert "enqueue 1 14400" in out
    assert "train --fast" not in out
    assert project.json("jobs") == []


@pytest.mark.parametrize("body", ["1 / 0", "pass"], ids=["crash", "no handle"])
def test_a_failed_submit_is_named_and_leaves_no_live_job(project, body):
    executor(project, f"def submit(self, plan): {body}", state="running")
    assert "executor.ours" in project(*ON_LAB, status=1).err
    assert "running" not in states(project)


def test_a_failed_submit_prints_no_secret(project):
    submit = """
    def submit(self, plan):
        import subprocess
        subprocess.run(["false", *(f"{key}={value}" for key, value in plan.command.env.items())], check=True)
    """
    executor(project, submit, env={"HF_TOKEN": "made-up-0123456789"})
    assert "made-up-0123456789" not in project(*ON_LAB, status=1).err


def test_a_misspelt_executor_gets_a_suggestion(project):
    executor(project)
    project.edit("perfdocs.yml", "executor: ours", "executor: our")
    assert "Did you mean 'ours'?" in project(*ON_LAB, status=2).err
