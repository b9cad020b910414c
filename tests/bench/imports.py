"""The time and memory that `import` takes for a long history, and for one ten times as long."""

import os
import shutil
import subprocess
import time

from support.long_history import SERIES, make_commits, write_history
from support.programs import BIN

COMMITS, MOST_SECONDS, MOST_MB = 5000, 20, 200
FORMS = "JSONL", "JSON", "CSV", "SQL", "Markdown", "SQLite"


def cost(folder, *args):
    """The seconds and the peak megabytes of an import into a new store."""
    shutil.rmtree(folder / ".tokpace", ignore_errors=True)
    started = time.monotonic()
    process = subprocess.Popen([BIN / "tokpace", "import", *args], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(2)
    return time.monotonic() - started, usage.ru_maxrss * 1024 / 1e6


def long_history(runner):
    commits = make_commits(runner.folder, 10 * COMMITS)

    def measure(form, times, *options):
        path = write_history(runner.folder / "history", form, commits[: times * COMMITS])
        seconds, megabytes = cost(runner.folder, path, *options)
        runner.add(
            " ".join([f"{times * COMMITS:,} x {SERIES} as {form}", *options]),
            f"{seconds:.1f} s, {megabytes:.0f} MB",
            f"{times * MOST_SECONDS} s, {times * MOST_MB} MB",
            seconds <= times * MOST_SECONDS and megabytes <= times * MOST_MB,
        )

    for form in FORMS:
        measure(form, 1)
    measure("CSV", 1, "--format", "json")
    measure("CSV", 10)
