"""Runs the two programs as a user would, in a folder and with caches of the test's own."""

import json
import os
import shlex
import sqlite3
import subprocess
import sys
import tempfile
import time
import unittest
from contextlib import closing
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("TOKPACE_BIN", ROOT / "build/bin"))
# Where `./dev peers` installs.
PEERS = ROOT / "build/peers"
# A Python that has llama-cpp-python and its server.
LLAMA_CPP_PYTHON = os.environ.get("TOKPACE_LLAMA_CPP_PYTHON", f"{PEERS}/llama-cpp-python/bin/python")
# In a cross build the programs are scripts that start qemu-user.
EMULATED = BIN.name == "emulated"
# The findings that other programs on this machine can cause.
AMBIENT = {"noisy-machine", "throttled"}
TINY = "synthetic:tiny"
REAL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"


def driver_command(*options):
    return shlex.join([sys.executable, "-S", str(ROOT / "tests/support/driver.py"), *map(str, options)])


def driver(*options):
    """A target that runs the scripted driver, support/driver.py, with these options."""
    return "driver:" + driver_command(*options)


def server_command(port="{port}", **settings):
    script = shlex.join([sys.executable, "-S", str(ROOT / "tests/support/server.py")])
    return f"{script} {port} {shlex.quote(json.dumps(settings))}"


def codes(report):
    """The codes of the report's findings, without those that a busy machine causes."""
    return {finding["code"] for finding in report["findings"]} - AMBIENT


def causes(report):
    """The findings that name a cause of slowness, by their codes."""
    return {
        each["code"]: each for each in report["findings"] if each["cause"] and each["code"] in codes(report)
    }


def model_path(model):
    """The path that tokpace gives to a target for this model."""
    with tempfile.TemporaryDirectory() as folder:
        target = driver() + " {model}"
        command = [
            BIN / "tokpace",
            "run",
            target,
            "--model",
            model,
            "--case",
            "pp1",
            "--samples",
            "1",
            "--format",
            "json",
        ]
        env = os.environ | {"TOKPACE_LOCK": f"{folder}/machine.lock"}
        report = json.loads(subprocess.check_output(command, cwd=folder, env=env))
        return Path(report["targets"][0]["settings"]["others"][0])


def state_of(pid):
    """The letter for the process's state in /proc, or X if the process is gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]
    except OSError:
        return "X"


def wait_for(condition, what):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)


class ProgramTest(unittest.TestCase):
    # A test of the real model sets this, to keep the user's model caches and hub.
    uses_real_hub = False

    def setUp(self):
        # The odd characters in the folder's name catch mistakes in quoting.
        folder = tempfile.TemporaryDirectory(prefix="tokpace test '$x ")
        self.addCleanup(folder.cleanup)
        # Commands run in `cwd`, which a test may move.
        self.folder = self.cwd = Path(folder.name).resolve()
        # tokpace must not see the variables of a CI job that is running these tests.
        foreign = "GITHUB_", "GITEA_", "FORGEJO_", "GITLAB_", "CI_", "SLURM", "TOKPACE_FORGE"
        self.env = {
            k: v for k, v in os.environ.items() if not k.endswith("_API_KEY") and not k.startswith(foreign)
        }
        self.env["TOKPACE_LOCK"] = f"{self.folder}/machine.lock"
        # Most tests plant a slowdown only for its verdict. Those of the profile ask for it.
        self.env["TOKPACE_PROFILE"] = "never"
        if not self.uses_real_hub:
            self.env = {
                k: v for k, v in self.env.items() if not k.startswith(("HF_", "HUGGING", "TRANSFORMERS"))
            }
            self.env |= {
                "TOKPACE_CACHE": f"{self.folder}/cache",
                "HF_HOME": f"{self.folder}/hf",
                "HF_HUB_OFFLINE": "1",
            }

    def start(self, program, *args, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": self.cwd} | options
        process = subprocess.Popen([BIN / program, *map(str, args)], env=self.env, text=True, **options)
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def call(self, program, *args, status=0, text="", **options):
        process = self.start(program, *args, stdin=subprocess.PIPE, **options)
        out, errors = process.communicate(text, timeout=600)
        if status is not None:
            self.assertEqual(process.returncode, status, out + errors)
        return subprocess.CompletedProcess(args, process.returncode, out, errors)

    def tokpace(self, *args, **options):
        return self.call("tokpace", *args, **options)

    def engine(self, *args, **options):
        return self.call("tokpace-engine", *args, **options)

    def json(self, *args, program="tokpace", **options):
        return json.loads(self.call(program, *args, "--format", "json", **options).stdout)

    def generate(self, model, prompt, tokens, *args):
        args = "--model", model, "--prompt", prompt, "--tokens", tokens, "--ignore-eos", *args
        return self.json("generate", *args, program="tokpace-engine")

    def listening(self, *args):
        """Starts one of the engine's servers on a free port, and returns it with its address."""
        process = self.start("tokpace-engine", *args, "--port", 0)
        line = process.stdout.readline()
        self.assertTrue(line.startswith("listening on "), line or process.stderr.read())
        return process, line.split()[-1]

    def crowd_the_cpus(self):
        """Until the test ends, each CPU has two busy neighbours."""
        for _ in range(2 * len(os.sched_getaffinity(0))):
            neighbour = subprocess.Popen([sys.executable, "-c", "while True: pass"])
            self.addCleanup(neighbour.wait)
            self.addCleanup(neighbour.kill)

    def refused(self, args, *causes, program="tokpace"):
        """Asserts that the command exits with 2, and that its message contains each of `causes`."""
        message = self.call(program, *args, status=2).stderr
        for cause in causes:
            self.assertIn(cause, message)
        return message

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def query(self, sql, db=".tokpace/results.db"):
        with closing(sqlite3.connect(self.folder / db)) as connection, connection:
            return connection.execute(sql).fetchall()


def skip_all(reason):
    """Skips the whole file. CTest shows exit status 77 as a skip, and support/skips.py reads the reason."""
    print(f"skipped: {reason}")
    sys.exit(77)
