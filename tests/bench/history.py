"""The time and memory of `history` and `report` on long histories, and how long the report takes to open."""

import os
import subprocess
import time

from support.browser import CHROMIUM, Browser
from support.histories import Recorder, make_commits
from support.programs import BIN

CASES = [f"pp{16 << size}+tg16" for size in range(10)]
COMMITS = 5000


def make_history(folder, count, tracked):
    """40 series, with a step every 500 commits."""
    tags = {at: f"v{at}" for at in range(0, count, 400)}
    subjects = {
        at: f"Change {at}, with a subject of the length that is usual in a project" for at in range(count)
    }
    repo, commits = make_commits(folder, count, tags, subjects, step_s=600)
    store = Recorder(folder / ".tokpace/results.db")
    for at, commit in enumerate(commits):
        speed = (1, 0.9, 0.95)[at // 500 % 3]
        levels = {
            "prompt_tps": 600 * speed,
            "gen_tps": 100 * speed,
            "ttft_ms": 40 / speed,
            "rss_mb": 200 / speed,
        }
        store.add(commit, levels, CASES, tracked=tracked, samples=10)
        if at % 1000 == 999:
            store.save()
    return repo


def cost(folder, command):
    """Returns seconds and peak megabytes.

    Memory is read from /proc in a separate run, because getrusage would count this large process's peak too.
    """
    script = 'exec "$0" "$1" >/dev/null & '
    script += "while kill -0 $! 2>&-; do grep -s VmHWM /proc/$!/status; sleep 0.02; done"
    peaks = subprocess.check_output(
        ["sh", "-c", script, BIN / "tokpace", command], cwd=folder, text=True
    ).split()
    began = time.monotonic()
    subprocess.run([BIN / "tokpace", command], cwd=folder, stdout=subprocess.DEVNULL, check=True)
    return time.monotonic() - began, int(peaks[-2]) * 1024 / 1e6


def opening_s(runner, page):
    """From asking for the page until it has run its script and is painted; the worst of three."""
    browser = Browser(runner.folder)
    browser.view(1400)
    times = []
    for _ in range(3):
        browser.open("about:blank")
        began = time.monotonic()
        browser.open(page.as_uri())
        browser.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
        times.append(time.monotonic() - began)
    browser.close()
    return max(times)


def add_page(runner, what, page):
    mb = page.stat().st_size / 1e6
    runner.add(f"  the page of {what}", f"{mb:.1f} MB", "under 5 MB", mb < 5)
    seconds = opening_s(runner, page) if CHROMIUM else None
    runner.add(
        "  opening it",
        f"{seconds:.2f} s" if seconds else "Chromium is missing",
        "2 s",
        seconds and seconds < 2,
    )


def scale(runner):
    for kind in ("run", "track"):
        folders = [runner.folder / f"{kind}-{times}" for times in (1, 10)]
        for folder, times in zip(folders, (1, 10), strict=True):
            make_history(folder, times * COMMITS, kind == "track")
        os.sync()
        for command, limit_s in (("history", 3), ("report", 10)):
            (seconds, mb), (later_s, later_mb) = (cost(folder, command) for folder in folders)
            what = f"{command}, {COMMITS} commits of {kind}"
            runner.add(
                what, f"{seconds:.2f} s, {mb:.0f} MB", f"{limit_s} s, 300 MB", seconds < limit_s and mb < 300
            )
            growth = later_s / seconds, later_mb / mb
            runner.add(
                "  ten times the commits",
                "{:.1f} and {:.1f} times".format(*growth),
                "about 10 at most",
                max(growth) < 12,
            )
        for folder, times in zip(folders, (1, 10), strict=True):
            add_page(runner, f"{times * COMMITS} commits", folder / ".tokpace/report.html")
            (folder / ".tokpace/results.db").unlink()
