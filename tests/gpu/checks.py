"""The checks on a real GPU. Each prints its figures, and one that fails does not stop the rest.

tests/gpu/run [NAME...]. TOKPACE_GPU_MODEL and TOKPACE_GPU_SMALL_MODEL replace the two models."""

import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
import traceback
from array import array
from pathlib import Path

from bench.runner import Runner
from support.programs import BIN, model_path

LARGE = os.environ.get("TOKPACE_GPU_MODEL", "synthetic:8b:q8_0")
SMALL = os.environ.get("TOKPACE_GPU_SMALL_MODEL", "synthetic:135m:q8_0")
CUDA = "engine,backend=cuda"
PROMPT = "The capital of France is Paris, and the river that runs through it is"


def values(result):
    return {name: figure["value"] for name, figure in result["metrics"].items()}


def kernels(runner):
    """The CPU's kernels are checked too, because `greedy` uses them as its reference."""
    for backend in ("cpu", "cuda"):
        done = subprocess.run([BIN / "tokpace-engine", "check", "--backend", backend])
        runner.add(f"{backend} kernels against the reference", "above", "all match", done.returncode == 0)


def generate(runner, model, *options):
    command = [
        BIN / "tokpace-engine",
        "generate",
        "--model",
        model,
        "--prompt",
        PROMPT,
        "--tokens",
        "32",
        "--ignore-eos",
    ]
    result = json.loads(
        subprocess.check_output(
            [*command, "--logits", "logits", "--format", "json", *options], cwd=runner.folder
        )
    )
    logits = array("f", (runner.folder / "logits").read_bytes())
    size = len(logits) // 32
    return result["ids"], [logits[at : at + size] for at in range(0, len(logits), size)]


def greedy(runner):
    """Rounding may break a near tie differently, and the outputs then diverge. The logits must agree
    up to that token."""
    for kind, tolerance in (("f32", 0.01), ("f16", 0.01), ("bf16", 0.01), ("q8_0", 0.08), ("q4_0", 0.08)):
        model = f"{SMALL.rpartition(':')[0]}:{kind}"
        expected_ids, expected = generate(runner, model)
        for layers in ("all", "2"):
            ids, got = generate(runner, model, "--backend", "cuda", "--gpu-layers", layers)
            same = len(os.path.commonprefix([ids, expected_ids]))
            worst = max(
                math.dist(a, b) / math.hypot(*b) for a, b in zip(got[: same + 1], expected, strict=False)
            )
            runner.add(
                f"greedy {kind}, gpu_layers={layers}",
                f"{same} of 32 alike, {worst:.1e}",
                f"logits within {tolerance}",
                worst < tolerance,
            )


def offload(runner):
    report = runner.tokpace(
        "run", f"{CUDA},gpu_layers=0/10/20/999", "--model", SMALL, "--case", "pp128+tg64", "--samples", 3
    )
    figures = [values(result) for result in report["results"]]
    for target, each in zip(report["targets"], figures, strict=True):
        use = each.get("gpu_util_pct", math.nan)
        measured = f"{each['prompt_tps']:.0f}, {each['gen_tps']:.0f} tok/s, {use:.0f}%"
        runner.add(f"gpu_layers={target['settings']['gpu_layers']}", measured, "", True)
    runner.add(
        "GPU use with all layers and with none",
        "above",
        "rises",
        figures[-1]["gpu_util_pct"] > figures[0]["gpu_util_pct"] + 10,
    )
    command = [BIN / "tokpace", "run", "engine", "--model", SMALL, "--case", "tg16", "--require-gpu"]
    refusal = subprocess.run(command, cwd=runner.folder, capture_output=True, text=True).stderr
    runner.add("--require-gpu on the CPU back end", "", "refused", "did not reach" in refusal)


def false_alarms(runner):
    args = "compare", CUDA, CUDA, "--model", SMALL, "--case", "pp64+tg16", "--budget", 15
    verdicts = [runner.tokpace(*args)["verdict"] for _ in range(6)]
    runner.add(
        "the engine against itself, 6 times",
        f"{verdicts.count('same')} same, {verdicts.count('slower')} slower",
        "none slower",
        "slower" not in verdicts,
    )


def decoding(runner):
    """Measures the fraction of the memory bandwidth that decoding uses, and compares tokpace's telemetry
    with nvidia-smi's. The weights leave out the embedding matrix, of which a token reads only one row."""
    weights_gb = model_path(LARGE).stat().st_size / 1e9 - (
        128256 * 4096 * 34 / 32 / 1e9 if LARGE == "synthetic:8b:q8_0" else 0
    )
    query = "--query-gpu=utilization.gpu,power.draw,clocks.sm,temperature.gpu"
    with subprocess.Popen(
        ["nvidia-smi", query, "--format=csv,noheader,nounits", "-lms", "200"],
        stdout=subprocess.PIPE,
        text=True,
    ) as smi:
        try:
            report = runner.tokpace(
                "run", CUDA, "--model", LARGE, "--case", "tg256", "--samples", 12, "--require-gpu"
            )
        finally:
            smi.terminate()
        rows = [
            [float(cell) if "N/A" not in cell else math.nan for cell in line.split(",")]
            for line in smi.stdout
            if line.endswith("\n")
        ]
    result, settings = report["results"][0], report["targets"][0]["settings"]
    read_gbs = values(result)["gen_tps"] * weights_gb
    used_pct = 100 * read_gbs / (settings["bandwidth_gbs"] or math.nan)
    runner.add(
        f"tg256 on {settings['device']}",
        f"{values(result)['gen_tps']:.0f} tok/s, {read_gbs:.0f} GB/s",
        "",
        True,
    )
    runner.add(
        f"as a share of {settings['bandwidth_gbs']} GB/s", f"{used_pct:.0f}%", "80% or more", used_pct >= 80
    )
    working = [row for row in rows if row[0] >= 0.7 * max(each[0] for each in rows)]
    for column, name in enumerate(("gpu_util_pct", "gpu_power_w", "gpu_clock_mhz", "gpu_temperature_c")):
        ours, theirs = (
            result["telemetry"]["request"].get(name, math.nan),
            statistics.median(row[column] for row in working),
        )
        agree = abs(ours - theirs) <= 0.15 * theirs or (math.isnan(ours) and math.isnan(theirs))
        runner.add(f"{name}, ours and nvidia-smi's", f"{ours:.0f}, {theirs:.0f}", "within 15%", agree)
    vram_gb = values(result).get("vram_mb", math.nan) / 1000
    runner.add(
        f"GPU memory, by {result['telemetry']['vram_scope']}",
        f"{vram_gb:.1f} GB",
        f"over {weights_gb:.1f} GB",
        vram_gb > weights_gb,
    )


def profiled(runner, base, head):
    """The report of a profile, and both sides' ms for a generated token by innermost frame."""
    options = "--model", SMALL, "--case", "tg64", "--budget", 10, "--profile", "always"
    report = runner.tokpace("compare", base, head, *options)
    print(*report["profile_notes"], sep="\n")
    command = [BIN / "tokpace", "export", "--format", "folded-diff"]
    times = {}
    for line in subprocess.check_output(command, cwd=runner.folder, text=True).splitlines():
        stack, *ns = line.rsplit(" ", 2)
        if stack.startswith("tg64 generation;[GPU"):
            times[stack.rpartition(";")[2]] = [int(each) / 1e6 for each in ns]
    return report, times


def profile(runner):
    """Twice as many layers on the GPU must double the time of its attention kernel. Decoding is one CUDA
    graph, so this also shows that a graph's kernels are traced."""
    report, times = profiled(runner, f"{CUDA},threads=1,gpu_layers=15", f"{CUDA},threads=1,gpu_layers=30")
    base_ms, head_ms = times.get("[GPU] attend", (math.nan, math.nan))
    ratio = head_ms / (base_ms or math.nan)
    runner.add("attend, with 30 layers and with 15", f"{ratio:.2f} times", "1.6 to 2.4", 1.6 < ratio < 2.4)
    grown = [each["name"] for each in report["functions"] if each["name"].startswith("[GPU] ")]
    runner.add("kernels that grew with the layers", str(len(grown)), "at least 1", bool(grown))

    report, times = profiled(runner, CUDA, CUDA)
    grown = report["functions"] + report["waits"]
    runner.add("what grew in the engine against itself", str(len(grown)), "nothing", not grown)
    untraced = runner.tokpace("run", CUDA, "--model", SMALL, "--case", "tg64", "--samples", 5)
    token_ms = 1000 / values(untraced["results"][0])["gen_tps"]
    busy_ms = sum(each[0] for name, each in times.items() if name != "[GPU idle]")
    runner.add(
        "kernels, as a share of an untraced token",
        f"{busy_ms / token_ms:.0%}",
        "30 to 130%",
        0.3 < busy_ms / token_ms < 1.3,
    )
    traced_ms = sum(each[0] for each in times.values())
    runner.add("a token, traced and untraced", f"{traced_ms:.2f}, {token_ms:.2f} ms", "", True)


CHECKS = {check.__name__: check for check in (kernels, greedy, offload, false_alarms, profile, decoding)}
names = sys.argv[1:] or list(CHECKS)
if not set(names) <= set(CHECKS):
    sys.exit(f"choose from {', '.join(CHECKS)}")
# Generating the large model is slow and needs only the CPU, so it runs during the first checks.
making = (
    subprocess.Popen(
        [BIN / "tokpace-engine", "tokenize", "--model", LARGE, "--prompt", "a"], stdout=subprocess.DEVNULL
    )
    if "decoding" in names
    else None
)
with tempfile.TemporaryDirectory() as folder:
    runner = Runner(Path(folder))
    for name in names:
        began = time.monotonic()
        if making and name not in ("kernels", "greedy"):
            making.wait()
        try:
            CHECKS[name](runner)
        except (Exception, SystemExit):
            traceback.print_exc()
            runner.missed += 1
        print(f"{name} took {time.monotonic() - began:.0f} s")
sys.exit(runner.missed > 0)
