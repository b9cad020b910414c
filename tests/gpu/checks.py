"""The checks on a real GPU. Each prints its figures, and one that fails does not stop the rest.

tests/gpu/run [GROUP or CHECK...]. The most telling come first."""

import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path

from bench.runner import Runner
from gpu import measuring, results, speed
from gpu.plan import PLAN
from support.programs import BIN

GROUPS = {
    "targets": (results.kernels, results.greedy, speed.decoding, speed.prompt, speed.depth),
    "features": (results.models, results.batches, speed.concurrency, speed.other_models),
    "harness": (measuring.readings, measuring.offload, measuring.false_alarms, measuring.profile),
}
CHOICES = GROUPS | {check.__name__: (check,) for group in GROUPS.values() for check in group}
# These time nothing and do not need the large model, which is slow to generate. It is generated meanwhile.
UNTIMED = results.kernels, results.greedy, results.models

names = sys.argv[1:] or list(GROUPS)
if not set(names) <= set(CHOICES):
    sys.exit(f"choose from {', '.join(CHOICES)}")
checks = [check for name in names for check in CHOICES[name]]
making = None
if checks[0] in UNTIMED and not set(checks) <= set(UNTIMED):
    command = [BIN / "tokpace-engine", "tokenize", "--model", PLAN.large, "--prompt", "a"]
    making = subprocess.Popen(command, stdout=subprocess.DEVNULL)
with tempfile.TemporaryDirectory() as folder:
    runner = Runner(Path(folder))
    for check in checks:
        began = time.monotonic()
        if making and check not in UNTIMED:
            making.wait()
        try:
            check(runner)
        except (Exception, SystemExit):
            traceback.print_exc()
            runner.missed += 1
        print(f"{check.__name__} took {time.monotonic() - began:.0f} s")
sys.exit(runner.missed > 0)
