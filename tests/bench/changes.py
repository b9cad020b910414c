"""Compares the change-point detector with others, on series made from recorded noise and on real histories.

Each other detector runs if this Python can import it: pip install apache-otava asv ruptures"""

import csv
import importlib.metadata
import importlib.util
import math
import os
import random
import statistics
import time
from collections import Counter
from pathlib import Path

from support.programs import ROOT

DATA = Path(os.environ.get("TOKPACE_SHARED", ROOT / "../shared")) / "data"
POINTS = 500
SERIES = 40  # for each kind of noise, this many series have steps, and as many have none
SEED = 3000  # the detector was tuned on seeds below this
MARGIN = 5  # a change point that is found within this many points of a true one is a hit
PELT_PENALTIES = 3, 5, 10, 20


def otava(values):
    from otava.analysis import compute_change_points

    return [point.index for point in compute_change_points(values)[0]]


def asv(values):
    from asv.step_detect import detect_steps

    return [step[0] for step in detect_steps(values)[1:]]


def kernel_pelt(penalty):
    def find(values):
        import numpy
        import ruptures

        return ruptures.KernelCPD(kernel="rbf").fit(numpy.array(values)).predict(pen=penalty)[:-1]

    return find


def peers():
    """The other detectors, with their default settings. PELT has no default penalty, so it gets several."""
    found = {}
    for module, package, variants in (
        ("otava", "apache-otava", {"": otava}),
        ("asv", "asv", {"": asv}),
        ("ruptures", "ruptures", {f" pen={pen}": kernel_pelt(pen) for pen in PELT_PENALTIES}),
    ):
        if importlib.util.find_spec(module):
            version = importlib.metadata.version(package)
            found |= {f"{module} {version}{setting}": find for setting, find in variants.items()}
        else:
            print(f"skipped: {package} is not installed")
    return found


def read(path, delimiter=","):
    with path.open() as file:
        return list(csv.DictReader(file, delimiter=delimiter))


def recordings():
    """Each kind of noise as logarithms in time order, once for the prompt and once for generation."""
    pairs, requests, runs = (
        read(DATA / "noise" / f"{name}.csv")
        for name in ("pairs-pp256-tg64", "requests-pp64-tg16", "llama-bench-runs")
    )

    def logs(rows, column, **where):
        return [math.log(int(row[column])) for row in rows if where.items() <= row.items()]

    def ratios(a, b):
        return [y - x for x, y in zip(a, b, strict=True)]

    phases = "prompt_ns", "generate_ns"
    kinds = {
        way: [ratios(*(logs(pairs, f"{side}_{phase}", pairing=way) for side in "ab")) for phase in phases]
        for way in ("sliced", "alternating")
    }
    kinds["short"] = [ratios(*(logs(requests, phase, arm=arm) for arm in "AB")) for phase in phases]
    kinds["unpaired"] = [logs(requests, phase, arm="A") for phase in phases]
    kinds["llama-bench"] = [logs(runs, "elapsed_ns", case=case) for case in ("pp512", "tg128")]
    return kinds


def resample(recording, count, block, rng):
    """Draws blocks of consecutive values, which keeps the correlation in time within each block."""
    values = []
    while len(values) < count:
        at = rng.randrange(len(recording))
        values += [recording[(at + i) % len(recording)] for i in range(block)]
    return values[:count]


# Each kind of series is described by (recording, samples, block, spread). A point is the median of `samples`
# values, as a commit's figure is. Unpaired timings vary by 13% to 18%, which would hide the steps from
# every detector, so that noise is scaled down to the standard deviation `spread`.
WITH_GOAL = {
    "sliced pairs": ("sliced", 10, 1, None),
    "sliced pairs, in order": ("sliced", 10, 30, None),
    "alternating pairs, in order": ("alternating", 20, 30, None),
    "short pairs, in order": ("short", 24, 100, None),
    "llama-bench at 1.5%": ("llama-bench", 5, 5, 0.015),
    "unpaired at 1.5%, in order": ("unpaired", 8, 80, 0.015),
}
# No goal applies to these: they have too few samples for a small step, or noise with steps of its own.
HARSH = {
    "one sliced pair, in order": ("sliced", 1, 30, None),
    "llama-bench at 1.5%, in order": ("llama-bench", 1, 25, 0.015),
    "unpaired requests, in order": ("unpaired", 1, 100, None),
}


def make_series(kinds, recipe, steps, rng):
    """Returns the values, and the places of the steps, which are 20 points or more apart."""
    kind, samples, block, spread = recipe
    drawn = resample(rng.choice(kinds[kind]), POINTS * samples, block, rng)
    noise = [statistics.median(drawn[at : at + samples]) for at in range(0, len(drawn), samples)]
    centre, scale = statistics.fmean(noise), spread / statistics.pstdev(noise) if spread else 1
    free = sorted(rng.randrange(POINTS - 20 * (steps + 1)) for _ in range(steps))
    places = [at + 20 * (i + 1) for i, at in enumerate(free)]
    level, values = 100.0, []
    for at, value in enumerate(noise):
        if at in places:
            level *= (1 + rng.uniform(0.04, 0.2)) ** rng.choice((-1, 1))
        glitch = rng.uniform(1.2, 2) ** rng.choice((-1, 1)) if rng.random() < 0.01 else 1
        values.append(level * glitch * math.exp((value - centre) * scale))
    return values, places


def make_all(kinds, name, seed, count):
    rng = random.Random(f"{name} {seed}")
    recipe = (WITH_GOAL | HARSH)[name]
    return [make_series(kinds, recipe, steps, rng) for i in range(count) for steps in (1 + i % 5, 0)]


def tally(found, places):
    """Counts the hits. A true change point is hit at most once, and a found one hits at most one."""
    left, hits = sorted(found), 0
    for place in places:
        near = [index for index in left if abs(index - place) <= MARGIN]
        if near:
            left.remove(near[0])
            hits += 1
    return Counter(hits=hits, found=len(found), true=len(places))


def score(find, series):
    """An unchanged series counts towards the false alarms, and not towards F1."""
    total = Counter()
    for values, places in series:
        found = find(values)
        total += tally(found, places) if places else Counter(unchanged=1, flagged=int(bool(found)))
    return total


def f1(total):
    return 2 * total["hits"] / (total["found"] + total["true"])


def describe(total):
    return f"F1 {f1(total):.3f}, {total['flagged']}/{total['unchanged']} flagged"


def synthetic(runner, ours, others):
    kinds = recordings()
    totals = {who: Counter() for who in ("tokpace", *others)}
    for name in WITH_GOAL | HARSH:
        series = make_all(kinds, name, SEED, SERIES)
        for who, find in ({"tokpace": ours} | others).items():
            total = score(find, series)
            runner.add(f"{name}: {who}", describe(total), "", True)
            if name in WITH_GOAL:
                totals[who] += total
    mine = totals.pop("tokpace")
    for who, total in totals.items():
        runner.add(f"made series: {who}", describe(total), "", True)
    needed = max([0.95, *(f1(total) - 0.02 for total in totals.values())])
    met = f1(mine) >= needed and mine["flagged"] <= mine["unchanged"] / 20
    runner.add("made series: tokpace", describe(mine), f"F1 {needed:.3f}, 1 in 20", met)


def histories():
    return [
        (
            [float(row["value"]) for row in read(DATA / "history" / f"{label['name']}.csv")],
            [int(place) for place in label["change_points"].split(",") if place],
        )
        for label in read(DATA / "history/labels.tsv", "\t")
    ]


def real(runner, ours, others):
    series, best = histories(), 0
    for who, find in (others | {"tokpace": ours}).items():
        total = sum((tally(find(values), places) for values, places in series), Counter())
        text = f"F1 {f1(total):.3f}, {total['hits']}/{total['true']} of {total['found']} found"
        goal = f"F1 {best:.3f}" if find is ours and others else ""
        runner.add(f"real histories: {who}", text, goal, not goal or f1(total) >= best)
        best = max(best, f1(total))


def speed(runner, ours):
    rng = random.Random(SEED)
    for count, apart in (5000, 2500), (5000, 25), (50000, 25000), (50000, 25):
        values = [rng.gauss(100 + at // apart % 2 * 10, 1) for at in range(count)]
        began = time.perf_counter()
        found = len(ours(values))
        text = f"{time.perf_counter() - began:.3f} s, {found} found"
        runner.add(f"{count} points, {count // apart - 1} steps, with the CSV", text, "", True)


def detector(runner):
    def ours(values):
        path = runner.folder / "series.csv"
        path.write_text("value\n" + "".join(f"{value!r}\n" for value in values))
        return [change["index"] for change in runner.tokpace("history", "--series", path)["changes"]]

    others = peers()
    for folder, part in ("noise", synthetic), ("history", real):
        if (DATA / folder).is_dir():
            part(runner, ours, others)
        else:
            print(f"skipped: {DATA / folder} is missing")
    speed(runner, ours)
