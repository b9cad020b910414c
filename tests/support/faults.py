"""Kills a program or fills its disk at a chosen system call, and finds the processes that outlive it."""

import ctypes
import functools
import os
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

from support.programs import BIN, ROOT, skip_all, wait_for

if sys.platform != "linux":
    skip_all("planting faults needs Linux's LD_PRELOAD and prctl")

PR_CAPBSET_DROP, PR_SET_CHILD_SUBREAPER, CAP_DAC_OVERRIDE = 24, 36, 1
SCRATCH = tempfile.TemporaryDirectory()


def prctl(option, value):
    assert ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value), 0, 0, 0) == 0


@functools.cache
def library():
    path = f"{SCRATCH.name}/faults.so"
    source = ROOT / "tests/support/faults.c"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", path, source, "-ldl", "-lrt"], check=True)
    return path


@contextmanager
def faults(test, **settings):
    """Preloads faults.c into the programs that the test starts inside this context.

    The settings are that file's variables, in lower case and without FAULT_.
    """
    with (BIN / "tokpace").open("rb") as program:
        if program.read(2) == b"#!":
            test.skipTest("a preloaded library does not reach an emulated program")
    usual = test.env
    test.env = usual | {f"FAULT_{key.upper()}": str(value) for key, value in settings.items()}
    test.env["LD_PRELOAD"] = library()
    test.env["ASAN_OPTIONS"] = usual.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    try:
        yield
    finally:
        test.env = usual


def count_calls(test, program, *args, **options):
    """Runs the program with no fault, and returns its outcome and how often it made each system call."""
    trace = Path(SCRATCH.name, "trace")
    with faults(test, trace=trace):
        outcome = test.call(program, *args, **options)
    return outcome, Counter(trace.read_text().split())


def obey_permissions():
    """A preexec_fn that makes file permissions apply even to root."""
    if os.geteuid() == 0:
        prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE)


def adopt_orphans():
    """From here on every orphaned descendant becomes a child of this process, even a daemon."""
    prctl(PR_SET_CHILD_SUBREAPER, 1)


def children():
    found = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            if int(path.read_text().rpartition(") ")[2].split()[1]) == os.getpid():
                found.append(int(path.parent.name))
    return found


def no_child_is_left():
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return True
    return False


def kill_children():
    while not no_child_is_left():
        for pid in children():
            os.kill(pid, signal.SIGKILL)


def wait_for_orphans():
    """Fails unless every orphan ends by itself. Call it when the test's own programs have ended."""
    try:
        wait_for(no_child_is_left, "the descendants to end")
    finally:
        kill_children()
