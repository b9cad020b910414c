"""What measuring costs the harness, and the engine's memory."""

import ctypes
import re
import time
from pathlib import Path

from support.programs import model_path

# Two F32 vectors for each layer and KV head.
KV_BYTES_PER_TOKEN = {"135m": 2 * 4 * 30 * 3 * 64, "1b": 2 * 4 * 22 * 4 * 64}


def cpu_seconds(pid):
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise ProcessLookupError
    return time.clock_gettime(clock.value)


def is_measuring(status):
    """The harness catches SIGTERM from the moment that its targets are prepared."""
    return int(re.search(r"SigCgt:\s*(\w+)", status)[1], 16) >> 14 & 1


def harness(sheet):
    for args in (("run", "--suite", "standard", "--budget", 5), ("compare", "engine", "--budget", 10)):
        process = sheet.start(*args)
        readings = []
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            if (peak := re.search(r"VmHWM:\s*(\d+)", status)) and is_measuring(status):
                readings.append((time.monotonic(), cpu_seconds(process.pid), int(peak[1]) * 1024 / 1e6))
            time.sleep(0.2)
        sheet.finish(process)
        (began, cpu_before, _), (ended, cpu_after, peak_mb) = readings[0], readings[-1]
        share_pct = 100 * (cpu_after - cpu_before) / (ended - began)
        sheet.add(
            f"harness CPU in {args[0]}",
            f"{share_pct:.2f}% over {ended - began:.0f} s",
            "under 1% of a core",
            share_pct < 1,
        )
        sheet.add(f"harness peak memory in {args[0]}", f"{peak_mb:.1f} MB", "under 30 MB", peak_mb < 30)


def engine_memory(sheet):
    for shape, kind, prompt in (
        ("135m", "q8_0", 512),
        ("135m", "q4_0", 4096),
        ("135m", "f32", 512),
        ("1b", "q4_0", 512),
    ):
        model = f"synthetic:{shape}:{kind}"
        args = "--model", model, "--case", f"pp{prompt}+tg64", "--samples", 1
        used_mb = sheet.tokpace("run", *args)["results"][0]["metrics"]["rss_mb"]["value"]
        # Only the part of the cache that the case fills is allowed for.
        needed_mb = (model_path(model).stat().st_size + KV_BYTES_PER_TOKEN[shape] * (prompt + 64)) / 1e6
        limit_mb = 1.15 * needed_mb + 50
        sheet.add(
            f"engine memory, {shape} {kind} pp{prompt}+tg64",
            f"{used_mb:.0f} MB for {needed_mb:.0f} MB",
            f"under {limit_mb:.0f} MB",
            used_mb < limit_mb,
        )
