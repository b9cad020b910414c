"""Verdicts on the real engine, slowed by tests/bench/planted.c. Each row takes minutes."""

import shlex
import statistics
import subprocess
import sys
import time
from collections import Counter

from bench.scenarios import CASE, SLICED, UNCHANGED, report
from support.programs import BIN

COMPARISONS = 10
VARIABLES = {
    "extra_pct": "PCT",
    "start_pct": "START_PCT",
    "first_wait_ms": "FIRST_MS",
    "token_wait_ms": "TOKEN_MS",
    "spinner": "SPINNER",
}
# A neighbouring process that works on memory for up to a second at a time, and rests for half as long.
NEIGHBOUR = """
import random, time
block = bytearray(1 << 26)
while True:
    until = time.monotonic() + random.random()
    while time.monotonic() < until:
        block.reverse()
    time.sleep(random.random() / 2)
"""


def targets(planted):
    """Returns the base and the head. Only the head is slowed, but both get the noise between starts and the
    spinning thread, which replaces one of the engine's threads."""
    command = shlex.quote(str(BIN / "../tests/planted-engine")) + " worker --model {model}"
    command += " --threads 1" if "spinner" in planted else ""
    shared = {key: value for key, value in planted.items() if key in ("start_pct", "spinner")}
    return [
        "driver:"
        + "".join(f"PLANT_{VARIABLES[key]}={side[key]} " for key in side if key in VARIABLES)
        + "exec "
        + command
        for side in (shared, planted)
    ]


def run_row(runner, where, scenario):
    planted, seconds, sizes = scenario.planted, [], []
    tally = Counter(dict.fromkeys(("slower", "same", "unsure", "faster"), 0))
    options = [
        "--case",
        CASE,
        "--threshold",
        planted.get("threshold_pct", 3),
        "--budget",
        planted.get("budget_s", 120),
    ]
    wait_ms = planted.get("first_wait_ms") or planted.get("token_wait_ms")
    for _ in range(COMPARISONS):
        began = time.monotonic()
        done = runner.tokpace("compare", *targets(planted), *options)
        seconds.append(time.monotonic() - began)
        row = next(
            row
            for row in done["rows"]
            if row["metric"] == ("gen_tps" if "token_wait_ms" in planted else "ttft_ms")
        )
        sizes.append(row["added"] if wait_ms else row["slowdown_pct"])
        tally[done["verdict"]] += 1
        tally["sliced"] += row["pairing"] == "sliced"
        tally["sized"] += (
            bool(wait_ms) and row["verdict"] == "slower" and abs(row["added"] / wait_ms - 1) <= 0.2
        )
    tally["median_s"], tally["longest_s"] = statistics.median(seconds), max(seconds)
    report(runner, where, scenario, dict(tally), COMPARISONS)
    print(f"  reported sizes: {min(sizes):+.1f} to {max(sizes):+.1f}", flush=True)


def verdicts(runner):
    for scenario in SLICED:
        run_row(runner, "live", scenario)


def beside_a_neighbour(runner):
    with subprocess.Popen([sys.executable, "-c", NEIGHBOUR]) as neighbour:
        try:
            run_row(runner, "live, busy neighbour", UNCHANGED)
        finally:
            neighbour.kill()
