"""The bundled engine's start-up and peak memory against llama.cpp's, for `./dev bench peers start`."""

import os
import statistics
import subprocess
import time

from bench.turns import TEXT
from support.programs import BIN

STARTS = 9
# Long enough for a virtual machine to give its free memory back to the host.
IDLE_S = 5


def whole_run(*command):
    """Runs the command, and returns its seconds and its peak memory in MiB."""
    began = time.monotonic()
    process = subprocess.Popen(
        list(map(str, command)), **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    )
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert not process.returncode, command
    return time.monotonic() - began, usage.ru_maxrss / 1024


def commands(llama, model, context):
    """Ours, and llama.cpp's with and without its repacking. Each still needs its prompt."""
    ours = BIN / "tokpace-engine", "generate", "--model", model, "--threads", 2, "--context", context
    theirs = llama / "llama-completion", "-m", model, "-t", 2, "-c", context, "-n", 1, "-no-cnv"
    theirs += "--no-warmup", "-fit", "off"
    return (*ours, "--tokens", 1, "--prompt"), (*theirs, "-p"), (*theirs, "--no-repack", "-p")


def add_start_row(runner, what, ours, theirs, idle_s=0):
    def seconds(command):
        time.sleep(idle_s)
        return whole_run(*command, "Hello")[0]

    pairs = [(seconds(theirs), seconds(ours)) for _ in range(1 + (5 if idle_s else STARTS))][1:]
    # A start either finds memory at hand or waits for it, so a mean would describe neither kind.
    ratios = [other / own for other, own in pairs]
    ratio, median = statistics.median(ratios), statistics.median(own for _, own in pairs)
    runner.add(
        what, f"{ratio:.2f}x ({min(ratios):.2f} to {max(ratios):.2f}); {median:.2f} s", "1x", ratio >= 1
    )


def add_memory_row(runner, what, compared, text):
    ours, *theirs = (whole_run(*command, text)[1] for command in compared)
    runner.add(what, f"{ours / min(theirs):.2f}x; {ours:.0f} MiB", "1x at most", ours <= min(theirs))


def start_and_memory(runner, llama, models, windowed_model):
    """llama.cpp runs fastest with its repacking, and starts soonest without."""
    for model in models:
        ours, repacking, mapping = commands(llama, model, 1024)
        add_start_row(runner, f"{model.stem} start, llama.cpp", ours, repacking)
        add_start_row(runner, f"{model.stem} start, llama.cpp --no-repack", ours, mapping)
        if model.stem == "1b-q4_0":
            add_start_row(runner, f"{model.stem} the same, each after {IDLE_S} s idle", ours, mapping, IDLE_S)
        add_memory_row(runner, f"{model.stem} peak memory", (ours, repacking, mapping), TEXT[:1500])
    ours, _, mapping = commands(llama, windowed_model, 8192)
    add_memory_row(runner, "gemma-1b peak memory, long prompt", (ours, mapping), (TEXT * 4)[:16000])
