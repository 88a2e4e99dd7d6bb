"""A real two-node Slurm cluster, in a network namespace that has only loopback."""

import copy
import os
import shutil
import signal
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
_ACCOUNTING = """\
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStoragePass={folder}/munge.socket
MinJobAge=2
MessageTimeout=4
"""
_DATABASE = """\
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket
DbdHost=localhost
DbdAddr=127.0.0.1
SlurmUser=root
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StoragePort=3306
StorageUser=root
PidFile={folder}/slurmdbd.pid
LogFile={folder}/slurmdbd.log
"""


class Cluster:
    def __init__(self, folder, holder, stack):
        self.enter = ["nsenter", f"--net=/proc/{holder}/ns/net"]
        self.env = os.environ | {"SLURM_CONF": f"{folder}/slurm.conf", "GLOO_SOCKET_IFNAME": "lo"}
        self.folder, self.daemons, self._stack = folder, {}, stack

    def start(self, *command):
        self.daemons[command[0]] = self._stack.enter_context(_daemon([*self.enter, *command], self.env))

    def start_accounting(self):
        self.start("slurmdbd", "-D")
        eventually(lambda: not self.call("sacctmgr", "-n", "list", "cluster").status)

    @contextmanager
    def without_accounting(self):
        self.daemons["slurmdbd"].terminate()
        self.daemons["slurmdbd"].wait()
        try:
            yield
        finally:
            self.start_accounting()

    @contextmanager
    def stalled(self):
        self.daemons["slurmctld"].send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.daemons["slurmctld"].send_signal(signal.SIGCONT)

    @contextmanager
    def seen_from_another_cluster(self):
        """Its login node shares our files and our accounting."""
        config = (self.folder / "slurm.conf").read_text().replace("ClusterName=tests", "ClusterName=other")
        config = (
            config.replace("/state", "/other-state")
            .replace("slurmctld.", "other.")
            .replace("Port=17", "Port=18")
        )
        (self.folder / "other.conf").write_text(config + "SlurmctldPort=16817\n")
        self.call("sacctmgr", "-i", "add", "cluster", "other")
        other = copy.copy(self)
        other.env = self.env | {"SLURM_CONF": f"{self.folder}/other.conf"}
        with _daemon([*self.enter, "slurmctld", "-D"], other.env):
            eventually(lambda: not other.call("squeue").status)
            yield other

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
def running_cluster(*, accounting=False):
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
        cluster = Cluster(folder, holder.pid, stack)
        assert not cluster.call("ip", "link", "set", "lo", "up").status
        assert not cluster.call("ip", "address", "add", "127.0.0.2/8", "dev", "lo").status
        _write_files(folder)
        munge = [
            f"--{name}={folder}/munge.{name}" for name in ("socket", "key-file", "pid-file", "seed-file")
        ]
        stack.enter_context(_daemon([*cluster.enter, "munged", "--foreground", "--force", *munge]))
        eventually((folder / "munge.socket").exists)
        if accounting:
            _add_accounting(cluster, folder)
        for command in (["slurmctld", "-D"], *(["slurmd", "-D", "-N", node] for node in NODES)):
            cluster.start(*command)
        eventually(lambda: cluster.call("sinfo", "-h", "-p", "batch", "-o", "%D %T").out.strip() == "2 idle")
        try:
            yield cluster
        finally:
            cluster.call("scancel", "--user=root")
            eventually(lambda: not cluster.call("squeue", "-h").out)


def _add_accounting(cluster, folder):
    for name in ("slurmdbd", "mariadbd", "mariadb"):
        program(name)
    with (folder / "slurm.conf").open("a") as config:
        config.write(_ACCOUNTING.format(folder=folder))
    (folder / "slurmdbd.conf").write_text(_DATABASE.format(folder=folder))
    (folder / "slurmdbd.conf").chmod(0o600)
    (folder / "db").mkdir()
    files = (f"--datadir={folder}/db", socket := f"--socket={folder}/db.socket")
    options = ("--bind-address=127.0.0.1", "--skip-grant-tables", "--innodb-flush-log-at-trx-commit=0")
    cluster.start("mariadbd", "--no-defaults", "--user=root", *files, *options)
    eventually(lambda: not cluster.call("mariadb", "--no-defaults", socket, "-e", "select 1").status)
    cluster.start_accounting()
    cluster.call("sacctmgr", "-i", "add", "cluster", "tests")


def _write_files(folder):
    (folder / "munge.key-file").write_bytes(os.urandom(128))
    (folder / "munge.key-file").chmod(0o600)
    (folder / "slurm.conf").write_text(_CONFIG.format(folder=folder))
    (folder / "gres.conf").write_text(f"Name=gpu File={folder}/gpu[0-7]\n")
    for number in range(8):
        os.mknod(folder / f"gpu{number}", stat.S_IFCHR | 0o600, Path(os.devnull).stat().st_rdev)
