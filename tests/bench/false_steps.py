"""How often an unchanged history of 12 to 50 points fails a job, and how often a real step does.

tests/support/false_steps.h defines the forms of noise. The limits were tuned with other seeds, on walks
of 0.3 and 1, on correlations of 0.8 and 0.9, and on the unpaired recordings' prompts."""

import json
import statistics
import subprocess

from bench.changes import DATA, recordings
from support.programs import BIN

SEED = 9000
PAIRED = {"recording": "zen5.pp256+tg64.csv"}
# With normal errors, the goal holds. The other forms show where it ends.
WITH_GOAL = ("walk", 0.1), ("walk", 0.6), ("ar", 0.7), ("ar", 0.95), ("smooth", 10), ("wave", 25)
HARSH = (("ar-heavy", 0.7),)
# Each recording, with the number of its values whose median is a point. One unpaired request is harsh.
RECORDED = (
    ("sliced", 3),
    ("alternating", 3),
    ("short", 8),
    ("unpaired", 8),
    ("llama-bench", 5),
    ("unpaired", 1),
)


def simulate(trials, **options):
    """The shares of the histories with a candidate and with an open change, and the comparisons for each."""
    options |= {"trials": trials, "seed": SEED}
    words = [f"--{key}" if value is True else f"--{key}={value}" for key, value in options.items()]
    tally = json.loads(subprocess.check_output([BIN / "../tests/false-steps", *words]))
    return {name: count / trials for name, count in tally.items()}


def recorded_forms(folder):
    if not (DATA / "noise").is_dir():
        print(f"skipped: {DATA / 'noise'} is missing")
        return
    kinds = recordings()
    for kind, samples in RECORDED:
        values, path = kinds[kind][1], folder / f"{kind}-{samples}.txt"
        starts = range(0, len(values) - samples + 1, samples)
        path.write_text("".join(f"{statistics.median(values[at : at + samples])}\n" for at in starts))
        yield f"{kind}, medians of {samples}", {"noise": path}, samples > 1


def add_false(runner, name, got, has_goal):
    text = f"{got['open']:.2%} of {got['candidates']:.1%}"
    text += f", {got['comparisons']:.2f} runs" if got["comparisons"] else ""
    runner.add(name, text, "1% at most" if has_goal else "", not has_goal or got["open"] <= 0.01)


def unchanged(runner):
    made = [
        (f"{noise} {shape}", {"noise": noise, "shape": shape}, (noise, shape) in WITH_GOAL)
        for noise, shape in WITH_GOAL + HARSH
    ]
    for name, form, has_goal in (*made, *recorded_forms(runner.folder)):
        add_false(runner, name, simulate(4000, threshold_pct=0, **form), has_goal)
        add_false(runner, "  tracked", simulate(1000, spread_pct=2, **form, **PAIRED), True)
    walk = {"noise": "walk", "shape": 0.6, "spread_pct": 2}
    for name, way in ("", {}), (", tracked", PAIRED):
        add_false(runner, f"40 series{name}", simulate(1000, series=40, **walk, **way), True)
        add_false(runner, f"any of 39 nights{name}", simulate(400, nightly=True, **walk, **way), False)


def changed(runner):
    for name, form in (
        ("independent", {"shape": 0}),
        ("walk 0.6", {"shape": 0.6}),
        ("walk 0.6, newest two", {"shape": 0.6, "after": 2}),
        ("walk 0.6, newest one", {"shape": 0.6, "after": 1}),
        ("walk 0.6, one of 40 series", {"shape": 0.6, "series": 40}),
    ):
        trials = 100 if "series" in form else 300
        for step_pct in 5, 10, 20:
            plain, tracked = (simulate(trials, step_pct=step_pct, **form, **way) for way in ({}, PAIRED))
            text = f"{plain['open']:.0%} of {plain['candidates']:.0%}, tracked {tracked['open']:.0%}"
            runner.add(f"{step_pct}% in {name}", text, "", True)


def simulation(runner):
    unchanged(runner)
    changed(runner)
