"""The launcher on a real Slurm: one node, run by this user on loopback."""

import getpass
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import unittest
from pathlib import Path

from support.loopback import free_port
from support.programs import skip_all, wait_for
from support.pulls import SLOW, PullTest

PATH = os.environ["PATH"] + ":/usr/sbin"
if not all(shutil.which(name, path=PATH) for name in ("slurmctld", "slurmd", "sbatch", "munged")):
    skip_all("Slurm is missing; './dev peers' installs it")

CONFIG = """ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={home}/munge
StateSaveLocation={home}
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/controller.pid
SlurmdPidFile={home}/node.pid
ProctrackType=proctrack/pgid
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0
MailProg=/bin/true
ReturnToService=2
NodeName=node1 NodeHostname={host} NodeAddr=127.0.0.1
PartitionName=main Nodes=node1 Default=YES
"""


class Slurm(PullTest):
    def daemon(self, *command):
        with open(self.folder / "daemons.log", "a") as log:
            process = subprocess.Popen(command, env=self.env, stdout=log, stderr=log)
        self.addCleanup(process.wait)
        self.addCleanup(process.terminate)

    def ask(self, *command):
        return subprocess.run(command, env=self.env, capture_output=True, text=True).stdout.split()

    def setUp(self):
        super().setUp()
        home = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, home)
        home.chmod(0o755)
        (home / "key").touch(0o600)
        (home / "key").write_bytes(os.urandom(128))
        names = {"host": socket.gethostname().split(".")[0], "user": getpass.getuser()}
        (home / "slurm.conf").write_text(CONFIG.format(home=home, ports=(free_port(), free_port()), **names))
        self.env |= {"SLURM_CONF": f"{home}/slurm.conf", "PATH": PATH}
        files = [f"--{name}-file={home}/{name}" for name in ("key", "pid", "seed")]
        self.daemon("munged", "--foreground", "--force", f"--socket={home}/munge", *files)
        wait_for((home / "munge").exists, "munge")
        self.daemon("slurmctld", "-D")
        self.daemon("slurmd", "-D", "-N", "node1")
        wait_for(lambda: self.ask("sinfo", "-h", "-o%t") == ["idle"], "the node")

    def test_shards_run_as_a_job_array_and_are_merged(self):
        self.on_main(suite_ini="[suite]\ngate = ttft_ms\n[case pp4]\n[case pp5]\n")
        self.repo.commit(ms=SLOW)
        done = self.tokpace("slurm", "--shards", 2, "--", "gate", "--base", "main", status=1)
        self.assertRegex(done.stdout, "(?s)^Regression: (?=.*\npp4 +first token)(?=.*\npp5 +first token)")
        self.assertEqual(sorted(self.ask("squeue", "-hr", "-tall", "-o%K")), ["1", "2"])
        track = "slurm", "--shards", 2, "--", "track", "main..topic", "--case", "pp4", "--time", 0.2
        self.assertEqual(["gained 3 runs" in self.tokpace(*track).stdout for _ in range(2)], [True, False])
        self.assertEqual(self.repo.git("status", "--porcelain"), "")

    def test_a_refused_or_killed_shard_is_an_error_and_an_interrupt_cancels_the_rest(self):
        self.refused(["slurm", "--shards", 2, "--sbatch=--partition=none", "--", "gate"], "partition")
        self.repo.commit(check_sh='touch "$TOKPACE_CACHE/began"; sleep 600')
        for interrupts in (False, True):
            (self.folder / "cache/began").unlink(missing_ok=True)
            process = self.start("tokpace", "slurm", "--shards", 2, "--", "gate")
            wait_for((self.folder / "cache/began").exists, "the build")
            if interrupts:
                process.send_signal(signal.SIGINT)
            else:
                self.ask("scancel", "--full", "--signal=KILL", *self.ask("squeue", "-h", "-tR", "-o%i"))
            # Slurm may send SIGTERM first, and the shard then records that itself.
            self.assertRegex(
                process.communicate()[1], "interrupted" + "|did not finish: 1" * (not interrupts)
            )
            wait_for(lambda: not self.ask("squeue", "-h"), "the queue to empty")


unittest.main()
