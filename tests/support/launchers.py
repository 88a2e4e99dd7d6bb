"""Launchers that take the two teams' arguments and leave their folders. The training is a constructed log."""

BRIDGE = """\
import os, subprocess, sys, time
from pathlib import Path

words = sys.argv[1:]
value = lambda flag: words[words.index(flag) + 1]
if "--fail" in words:
    sys.exit("error: no such flag")
run = Path(value("-l"), "experiments", "job", f"job_{time.time_ns()}")
(run / "job/scripts").mkdir(parents=True)
(run / "job/scripts/job.sh").write_text(f"bash -c 'python bootstrap.py {' '.join(words)}'")
(run / "job_sbatch.sh").write_text(
    f"#!/bin/bash\\n#SBATCH --job-name=their-name --time=5 --output={run}/job/sbatch_job_%j.out\\n"
    f"cat {os.getcwd()}/training.log > {run}/job/log-their.job_${{SLURM_JOB_ID}}_0.out\\n"
)
subprocess.run(["sbatch", "--parsable", run / "job_sbatch.sh"], check=True)
sys.exit("Asking for the job's state failed.")
"""

NEMO_RL = """\
#!/bin/bash
set -eu
[[ -z $DRYRUN ]] || exit 0
eval "$(sed -n '/BEGIN CONFIG/,/END CONFIG/p' $1)"
snapshot=$PWD/$CODE_SNAPSHOT_DIRNAME/$(basename $1 .sh)
if [[ ! -d $snapshot ]]; then
    mkdir -p $snapshot
    git ls-files | xargs cp --parents --target-directory $snapshot
fi
cd $snapshot
echo "COMMAND=\\"uv run $1 logger.wandb.name=x $EXTRA_SCRIPT_ARGS\\"" > continue.sh
for _ in $(seq $NUM_RUNS); do
    sbatch --job-name=theirs --dependency=singleton --time=$NUM_MINUTES ray.sub
done
"""
RAY_SUB = """\
#!/bin/bash
mkdir $SLURM_JOB_ID-logs
cat training.log > $SLURM_JOB_ID-logs/ray-driver.log
sleep ${LINGER:-0}
"""
