"""What a job asks Slurm for, as a dry run shows it."""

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
    defaults |= {"--container-env=PYTHONUNBUFFERED,NVLS,PERFDOCS_JOB_FOLDER"}
    recipe = {"system": "gb200", "gpus": 8}
    assert defaults <= set(words(project, recipe, image="a.sqsh"))
    assert not defaults & set(words(project, recipe, image="a.sqsh", **OFF))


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
