"""Verdicts on recorded noise. tests/support/replay.h says how it is replayed."""

import csv
import itertools
import json
import sqlite3
import statistics
import subprocess
from contextlib import closing
from dataclasses import replace

from bench.scenarios import ALTERNATING, CASE, ENDURANCE, RESTARTING, SLICED, UNCHANGED, report
from support.programs import BIN, ROOT

NOISE = ROOT / "tests/bench/noise"
REPLAYS = 2000
COLUMNS = "start", "pairing", "a_prompt_ns", "a_generate_ns", "b_prompt_ns", "b_generate_ns"
PAIRS = """
    SELECT a.start_no, iif(a.sliced, 'sliced', 'alternating'),
           a.ttft_ns, a.e2e_ns - a.ttft_ns, b.ttft_ns, b.e2e_ns - b.ttft_ns
    FROM samples a JOIN samples b USING (run_id, case_no, sample_no)
    WHERE run_id = ? AND a.target_no = 0 AND b.target_no = 1 AND NOT a.warmup ORDER BY sample_no"""


def record(runner):
    """Adds this machine's noise to tests/bench/noise, for the replays to use."""
    for pairing, case, seconds in (
        ("sliced", CASE, 300),
        ("alternating", CASE, 360),
        ("alternating", "pp16+tg4", 100),
        ("endurance", "pp8+tg8", 360),
    ):
        if pairing == "endurance":
            done = runner.tokpace(
                "compare", "engine", "engine", "--case", f"{case}:soak", "--budget", seconds
            )
        else:
            done = runner.tokpace("calibrate", "--case", case, "--pairing", pairing, "--time", seconds)
        path = NOISE / f"new-{pairing}.{case}.csv"
        with closing(sqlite3.connect(runner.folder / done["store"])) as store, path.open("w") as file:
            csv.writer(file, lineterminator="\n").writerows([COLUMNS, *store.execute(PAIRS, [done["run"]])])
        print(f"wrote {path}")


def whole_requests(path, seconds):
    """Returns each unsliced request's prompt and generation time, and how many requests fill `seconds`."""
    with path.open() as file:
        rows = [row for row in csv.DictReader(file) if row["pairing"] == "alternating"]
    requests = [
        (int(row[f"{side}_prompt_ns"]), int(row[f"{side}_generate_ns"])) for row in rows for side in "ab"
    ]
    count = round(seconds * 1e9 / statistics.mean(map(sum, requests)))
    return requests, count


def all_of_a_then_b(runner, path, seconds=10):
    """The usual method, for comparison: run A for `seconds`, then B, and call B slower if its mean is 3%
    higher. The method is tried from every starting place in the recording."""
    requests, count = whole_requests(path, seconds)
    sums = [list(itertools.accumulate(times, initial=0)) for times in zip(*requests, strict=True)]
    ratios = [
        max((total[at + 2 * count] - total[at + count]) / (total[at + count] - total[at]) for total in sums)
        for at in range(len(requests) - 2 * count)
    ]
    for name, factor in ("none", 1), ("5%", 1.05):
        share = statistics.mean(ratio * factor > 1.03 for ratio in ratios)
        runner.add(f"{path.stem}, A then B: {name}", f"{share:.1%} slower", "", True)


def replay_all(runner, path, fallback, scenarios):
    for scenario in scenarios:
        options = [f"--{key}={value}" for key, value in scenario.planted.items()]
        files = ["--recording", path.name, "--fallback", fallback.name]
        command = [BIN / "../tests/replay", *files, "--replays", str(REPLAYS), *options]
        way = "endurance" if "endurance" in scenario.planted else scenario.planted.get("pairing", "sliced")
        report(runner, f"{path.stem}, {way}", scenario, json.loads(subprocess.check_output(command)), REPLAYS)


def replay(runner):
    for path in sorted(set(NOISE.glob("*.csv")) - set(NOISE.glob("*-endurance.*"))):
        # A sliced recording has few unsliced pairs, so those come from the same machine's alternating one.
        fallback = path.with_name(path.name.replace("-sliced.", "-alternating."))
        unswapped = replace(UNCHANGED, name="none, sides as recorded", planted={"as_recorded": 1})
        scenarios = [unswapped, *SLICED] if ",sliced," in path.read_text() else []
        replay_all(runner, path, fallback, scenarios + (ALTERNATING + RESTARTING if fallback == path else []))
        if fallback == path:
            all_of_a_then_b(runner, path)


def replay_endurance(runner):
    """Replays only the recordings whose requests are as short as an endurance case's."""
    for path in sorted([*NOISE.glob("*-endurance.*"), *NOISE.glob("*.pp16+tg4.csv")]):
        replay_all(runner, path, path, ENDURANCE)
