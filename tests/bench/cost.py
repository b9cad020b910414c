"""The CPU time and memory that the harness uses while it measures, and the memory that the engine uses."""

import contextlib
import ctypes
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

from support.programs import BIN, ROOT, model_path

# Two F16 vectors for each layer and KV head.
KV_BYTES_PER_TOKEN = {"135m": 2 * 2 * 30 * 3 * 64, "1b": 2 * 2 * 22 * 4 * 64}


def cpu_seconds(pid):
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise ProcessLookupError
    return time.clock_gettime(clock.value)


def is_measuring(status):
    """Reads /proc/PID/status. The harness starts to catch SIGTERM once its targets are prepared."""
    return int(re.search(r"SigCgt:\s*(\w+)", status)[1], 16) >> (signal.SIGTERM - 1) & 1


def harness(runner):
    for args in (("run", "--suite", "standard", "--budget", 5), ("compare", "engine", "--budget", 10)):
        process = runner.start(*args)
        readings = []
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            if (peak := re.search(r"VmHWM:\s*(\d+)", status)) and is_measuring(status):
                readings.append((time.monotonic(), cpu_seconds(process.pid), int(peak[1]) * 1024 / 1e6))
            time.sleep(0.2)
        runner.finish(process)
        (began, cpu_before, _), (ended, cpu_after, peak_mb) = readings[0], readings[-1]
        share_pct = 100 * (cpu_after - cpu_before) / (ended - began)
        runner.add(
            f"harness CPU in {args[0]}",
            f"{share_pct:.2f}% over {ended - began:.0f} s",
            "under 1% of a core",
            share_pct < 1,
        )
        runner.add(f"harness peak memory in {args[0]}", f"{peak_mb:.1f} MB", "under 30 MB", peak_mb < 30)


def engine_memory(runner):
    for shape, kind, prompt in (
        ("135m", "q8_0", 512),
        ("135m", "q4_0", 4096),
        ("135m", "f32", 512),
        ("1b", "q4_0", 512),
    ):
        model = f"synthetic:{shape}:{kind}"
        args = "--model", model, "--case", f"pp{prompt}+tg64", "--samples", 1
        used_mb = runner.tokpace("run", *args)["results"][0]["metrics"]["rss_mb"]["value"]
        # The limit allows only for the part of the KV cache that the case fills.
        needed_mb = (model_path(model).stat().st_size + KV_BYTES_PER_TOKEN[shape] * (prompt + 64)) / 1e6
        limit_mb = 1.15 * needed_mb + 50
        runner.add(
            f"engine memory, {shape} {kind} pp{prompt}+tg64",
            f"{used_mb:.0f} MB for {needed_mb:.0f} MB",
            f"under {limit_mb:.0f} MB",
            used_mb < limit_mb,
        )


def sampling(runner):
    """The CPU time of the thread that reads the sensors, including the stand-in NVML's own work."""
    target = f"driver:{sys.executable} -S {ROOT}/tests/support/gpu_driver.py 0 90 90 500"
    for what, play in (("the host", None), ("a stand-in GPU", ""), ("two, at 0.2 ms a call", "two slow")):
        env = os.environ | {"NVML_LOG": f"{runner.folder}/work {play}", "NVML_PLAY": play or ""}
        env |= {"LD_LIBRARY_PATH": f"{BIN.parent}/tests/nvml-new"} if play is not None else {}
        command = [BIN / "tokpace", "run", target, "--case", "pp8+tg4", "--samples", "12", "--format", "json"]
        process = subprocess.Popen(command, cwd=runner.folder, env=env, stdout=subprocess.PIPE)
        readings = []
        while process.poll() is None:
            with contextlib.suppress(OSError):
                others = [
                    task
                    for task in Path(f"/proc/{process.pid}/task").iterdir()
                    if task.name != str(process.pid)
                ]
                readings += [
                    (time.monotonic(), int((task / "schedstat").read_text().split()[0])) for task in others
                ]
            time.sleep(0.2)
        read_gpu = "gpu_util_pct" in runner.finish(process)["results"][0]["metrics"]
        share_pct = 100 * (readings[-1][1] - readings[0][1]) / 1e9 / (readings[-1][0] - readings[0][0])
        runner.add(
            f"sampling {what}",
            f"{share_pct:.2f}%",
            "under 0.5% of a core",
            share_pct < 0.5 and (read_gpu or play is None),
        )
