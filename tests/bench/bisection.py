"""Bisections of 85 commits on recorded noise, compared with a plain bisection that runs each commit once."""

import json
import random
import subprocess

from bench.recorded import NOISE, whole_requests
from support.programs import BIN

REPLAYS = 1000
RECORDINGS = ("zen3-sliced.pp64+tg16.csv", "zen3-alternating.pp64+tg16.csv"), ("zen5.pp256+tg64.csv",) * 2
# A name, the replay program's options, the outcome to count, the goal, and the test of that goal.
ROWS = (
    (
        "10%",
        {"extra_pct": 10, "culprits": 1},
        "exact",
        "95%, 12 builds",
        lambda share, got: share >= 0.95 and got["builds"] <= 12,
    ),
    ("5%", {"extra_pct": 5, "culprits": 1}, "exact", "90%", lambda share, _: share >= 0.9),
    (
        "two of 10%, a tenth broken",
        {"extra_pct": 10, "culprits": 2, "broken_share": 0.1},
        "covered",
        "90%",
        lambda share, _: share >= 0.9,
    ),
    ("nothing", {}, "blamed", "1% at most", lambda share, _: share <= 0.01),
    ("a drift of 30%", {"extra_pct": 30, "drifts": 1}, "drifts", "", lambda *_: True),
)


def plain_bisection(requests, count, factor, rng):
    """Returns the blamed commit, or None, and the true culprit.

    Each commit is measured by `count` consecutive recorded requests. Twice as many are passed over before it,
    for the time that its build would take.
    """
    at, culprit = rng.randrange(len(requests)), rng.randint(1, 85)

    def run(commit):
        nonlocal at
        at += 3 * count
        return sum(sum(requests[(at + i) % len(requests)]) for i in range(count)) * (
            factor if commit >= culprit else 1
        )

    good, bad, fast, slow = 0, 85, run(0), run(85)
    if slow < 1.03 * fast:
        return None, culprit
    while bad - good > 1:
        middle = (good + bad) // 2
        good, bad = (good, middle) if run(middle) > (fast + slow) / 2 else (middle, bad)
    return bad, culprit


def replay(runner):
    for recording, whole in RECORDINGS:
        for name, planted, counted, goal, met in ROWS:
            options = [f"--{key}={value}" for key, value in planted.items()]
            command = [
                BIN / "../tests/replay",
                "--bisect",
                "--recording",
                recording,
                "--fallback",
                whole,
                f"--replays={REPLAYS}",
            ]
            got = json.loads(subprocess.check_output(command + options))
            share = got[counted] / REPLAYS
            text = f"{share:.1%} {counted}, {got['builds']:.1f} builds, {got['seconds'] / 60:.0f} min"
            runner.add(f"{recording}, bisect: {name}", text, goal, met(share, got))
        rng = random.Random(1)
        requests, count = whole_requests(NOISE / whole, 10)
        for name, factor in ("10%", 1.1), ("5%", 1.05), ("nothing", 1):
            results = [plain_bisection(requests, count, factor, rng) for _ in range(REPLAYS)]
            exact, blamed = (
                sum(got == true for got, true in results),
                sum(got is not None for got, _ in results),
            )
            runner.add(
                f"{whole}, plain bisection: {name}",
                f"{exact / REPLAYS:.1%} exact, {blamed / REPLAYS:.1%} blamed",
                "",
                True,
            )
