"""What a job asks Slurm for, as a dry run shows it."""

from pathlib import Path

import pytest

from perfdocs.jobs.executors.slurm import SlurmExecutor
from perfdocs.jobs.job import Job

OFF = dict.fromkeys(("exclusive", "all_memory", "segment", "container_env", "pmix"), False) | {
    "mount_home": True
}


def words(project, recipe, status=0, **settings):
    project.write("perfdocs.yml", {"clusters": {"c": settings}})
    project.recipes(job={"trainer": "command", "command": ["train"], "env": {"NVLS": "0"}} | recipe)
    done = project("run", "job", "--release", "v1", "--on", "c", "--dry-run", status=status)
    lines = [line for line in done.out.splitlines() if "sbatch --parsable" in line or "srun " in line]
    return done.err if status else " ".join(lines).split()


def test_each_default_can_be_turned_off(project):
    defaults = {"--exclusive", "--mem=0", "--segment=2", "--no-container-mount-home", "--mpi=pmix"}
    recipe = {"system": "gb200", "gpus": 8}
    on, off = (set(words(project, recipe, image="a.sqsh", **settings)) for settings in ({}, OFF))
    (variables,) = (word for word in on if word.startswith("--container-env="))
    assert {"PYTHONUNBUFFERED", "NVLS", "PERFDOCS_GPUS"} <= set(variables.partition("=")[2].split(","))
    assert defaults <= on
    assert not {*defaults, variables} & off


@pytest.mark.parametrize(
    ("system", "gpus", "segment"),
    [("gb200", 72, 18), ("gb300", 256, 16), ("gb200", 76, 1), ("h100", 64, None)],
)
def test_a_segment_is_the_largest_divisor_that_fits_a_rack(project, system, gpus, segment):
    found = [word for word in words(project, {"system": system, "gpus": gpus}) if "segment" in word]
    assert found == ([f"--segment={segment}"] if segment else [])


def test_an_option_that_would_clash_with_the_clusters_own_is_left_out(project):
    found = words(project, {}, sbatch_args=["--mem-per-cpu 4G", "--oversubscribe"])
    assert not {"--mem=0", "--exclusive"} & set(found)
    assert {"--mem-per-cpu", "4G"} <= set(found)


def test_a_variable_needs_a_name(project):
    assert "cannot name a variable" in words(project, {}, status=1, env={"A; touch oops; B": "x"})


@pytest.mark.parametrize(
    ("reason", "is_stuck"),
    [
        *(
            (one, True)
            for one in ("QOSMaxGRESPerJob", "AccountNotAllowed", "QOSMinGRES", "AssocMaxGRESPerJob")
        ),
        *(
            (one, False)
            for one in ("Priority", "QOSMaxGRESPerUser", "QOSMaxJobsPerUserLimit", "AssocGrpGRES")
        ),
    ],
)
def test_only_a_reason_that_cannot_clear_ends_a_wait(reason, is_stuck):
    assert SlurmExecutor({})._is_stuck(Job.model_construct(detail=reason)) == is_stuck


@pytest.mark.parametrize(
    "settings",
    [
        {"sbatch_args": ["--output=%j.out"]},
        {"sbatch_args": ["-e errors.log"]},
        {"sbatch_args": ["--chdir", "/scratch"]},
        {"srun_args": ["-orank-%t.log"]},
    ],
)
def test_an_option_that_would_lose_the_log_is_refused(project, settings):
    assert "would move the job's log" in words(project, {}, status=1, **settings)


def test_home_and_variables_are_filled_in_before_the_job_waits(project, monkeypatch):
    monkeypatch.setenv("SCRATCH", "/scratch/a")
    found = " ".join(words(project, {}, image="${SCRATCH}/a~b.sqsh", mounts=["$SCRATCH:/s", "~/d:~/d"]))
    assert "--container-image=/scratch/a/a~b.sqsh" in found
    assert f"--container-mounts=/scratch/a:/s,{Path.home()}/d:{Path.home()}/d," in found
    assert "$NO_ACCOUNT, which is not set" in words(project, {}, status=2, account="$NO_ACCOUNT")


def test_an_option_of_sbatch_as_a_key_is_sent_to_sbatch_args(project):
    assert "sbatch_args: [--qos=VALUE]" in words(project, {}, status=2, qos="high")


def test_a_dry_run_warns_that_nemo_rl_is_not_checked_out(project):
    project.write("perfdocs.yml", {"clusters": {"c": {"image": "a.sqsh", "checkouts": {"nemo-rl": "rl"}}}})
    project.recipes(job={"trainer": "nemo-rl", "task": "grpo", "model": "qwen3-30b-a3b", "gpus": 8})
    dry_run = ("run", "job", "--release", "v1", "--on", "c", "--dry-run")
    assert "ray.sub is not in" in project(*dry_run).err
    project.write("rl/ray.sub", "")
    assert "ray.sub" not in project(*dry_run).err
