"""What every benchmark is given: a scratch folder to run tokpace in, and a table to print figures to."""

import json
import subprocess

from support.programs import BIN


class Runner:
    """Runs tokpace in a scratch folder, and prints each figure beside its goal."""

    def __init__(self, folder):
        self.folder = folder
        self.missed = 0

    def start(self, *args, folder=None):
        command = [BIN / "tokpace", *map(str, args), "--format", "json"]
        return subprocess.Popen(command, cwd=folder or self.folder, stdout=subprocess.PIPE)

    def finish(self, process):
        report = json.loads(process.communicate()[0])
        if "error" in report:
            raise SystemExit(2)
        return report

    def tokpace(self, *args):
        return self.finish(self.start(*args))

    def add(self, what, measured, goal, met):
        """A figure that is only reported has an empty `goal`, and `met` true."""
        if not met:
            self.missed += 1
        outcome = "met" if met else "MISSED"
        print(f"{what:<46} {measured:<28} {goal:<22} {outcome if goal else ''}", flush=True)
