"""A real two-node Slurm cluster, in a network namespace that has only loopback."""

import os
import shutil
import stat
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from support.needs import lacking, program
from support.sandbox import PERFDOCS, Done, eventually

NODES = ("node1", "node2")
_CONFIG = """\
ClusterName=tests
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket,cred_expire=5
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/slurmd-%n.log
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
MpiDefault=none
MailProg=/bin/true
KillWait=2
GresTypes=gpu
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
NodeName=node1 NodeHostname=localhost NodeAddr=127.0.0.1 Port=17001 CPUs=16 Gres=gpu:8
NodeName=node2 NodeHostname=localhost NodeAddr=127.0.0.1 Port=17002 CPUs=16 Gres=gpu:8
PartitionName=batch Nodes=ALL Default=YES PriorityTier=1 PreemptMode=OFF
PartitionName=spare Nodes=ALL PriorityTier=1
PartitionName=urgent Nodes=ALL PriorityTier=2
"""


class Cluster:
    def __init__(self, folder, holder):
        self.enter = ["nsenter", f"--net=/proc/{holder}/ns/net"]
        self.env = os.environ | {"SLURM_CONF": f"{folder}/slurm.conf", "GLOO_SOCKET_IFNAME": "lo"}

    def call(self, *command, cwd=None):
        done = subprocess.run(
            [*self.enter, *map(str, command)], env=self.env, cwd=cwd, capture_output=True, text=True
        )
        return Done(done.returncode, done.stdout, done.stderr)

    def perfdocs(self, project, *arguments, status=0):
        """Each call is a new shell, which knows only what is on disk."""
        done = self.call(*PERFDOCS, *arguments, "--format", "json", cwd=project.root)
        assert done.status == status, f"{done.out}\n{done.err}"
        return done.json


@contextmanager
def _daemon(command, env=None):
    process = subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(15)
        except subprocess.TimeoutExpired:
            process.kill()


@contextmanager
def running_cluster():
    for name in ("slurmctld", "slurmd", "sbatch", "munged", "ip", "nsenter", "unshare"):
        program(name)
    if os.geteuid() or subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode:
        lacking("root, and the right to make a network namespace")
    with ExitStack() as stack:
        # Sockets need a short path.
        folder = Path(tempfile.mkdtemp(prefix="slurm-"))
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        holder = stack.enter_context(_daemon(["unshare", "--net", "sleep", "infinity"]))
        ours = Path("/proc/self/ns/net").readlink()
        eventually(lambda: Path(f"/proc/{holder.pid}/ns/net").readlink() != ours)
        cluster = Cluster(folder, holder.pid)
        assert not cluster.call("ip", "link", "set", "lo", "up").status
        assert not cluster.call("ip", "address", "add", "127.0.0.2/8", "dev", "lo").status
        _write_files(folder)
        munge = [
            f"--{name}={folder}/munge.{name}" for name in ("socket", "key-file", "pid-file", "seed-file")
        ]
        stack.enter_context(_daemon([*cluster.enter, "munged", "--foreground", "--force", *munge]))
        eventually((folder / "munge.socket").exists)
        for command in (["slurmctld", "-D"], *(["slurmd", "-D", "-N", node] for node in NODES)):
            stack.enter_context(_daemon([*cluster.enter, *command], cluster.env))
        eventually(lambda: cluster.call("sinfo", "-h", "-p", "batch", "-o", "%D %T").out.strip() == "2 idle")
        try:
            yield cluster
        finally:
            cluster.call("scancel", "--user=root")
            eventually(lambda: not cluster.call("squeue", "-h").out)


def _write_files(folder):
    (folder / "munge.key-file").write_bytes(os.urandom(128))
    (folder / "munge.key-file").chmod(0o600)
    (folder / "slurm.conf").write_text(_CONFIG.format(folder=folder))
    (folder / "gres.conf").write_text(f"Name=gpu File={folder}/gpu[0-7]\n")
    for number in range(8):
        os.mknod(folder / f"gpu{number}", stat.S_IFCHR | 0o600, Path(os.devnull).stat().st_rdev)
