"""How long the gate takes, with the real engine and model, and a build that costs nothing."""

import shlex
import statistics
import time

from bench.report import Sheet
from support.programs import BIN
from support.repository import Repository

RUNS = 5


def durations(sheet):
    repo = Repository(sheet.folder / "gated")
    engine = shlex.quote(str(BIN / "../tests/planted-engine"))
    start = f"PLANT_PCT=$(cat extra) exec {engine} worker --model {{model}}"
    repo.commit(extra="0", tokpace_ini=f"[target engine-with-extra-work]\nstart = {start}\n")
    repo.git("switch", "-qc", "topic")
    inside = Sheet(repo.folder)
    inside.tokpace("run", "--case", "pp1", "--samples", 1)
    for extra, what, expected, limit_s in (
        ("0", "unchanged", "same", 240),
        ("10", "10% slower", "slower", 90),
    ):
        repo.commit(extra=extra)
        seconds, verdicts = [], []
        for _ in range(RUNS):
            began = time.monotonic()
            verdicts.append(inside.tokpace("gate")["verdict"])
            seconds.append(time.monotonic() - began)
        right = verdicts.count(expected)
        measured = f"{right} {expected}; {statistics.median(seconds):.0f} s, at most {max(seconds):.0f}"
        sheet.add(
            f"gate, {what}, {RUNS} times",
            measured,
            f"under {limit_s} s",
            right == RUNS and max(seconds) < limit_s,
        )
