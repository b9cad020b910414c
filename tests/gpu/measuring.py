"""Whether tokpace's readings, verdicts and profiles are right on a GPU."""

import math
import statistics
import subprocess

from gpu.plan import CUDA, PLAN, values
from support.programs import BIN

SMALL = f"{PLAN.small}:q8_0"
PROFILED = f"tg{PLAN.tokens(64)}"


def offload(runner):
    target = f"{CUDA},gpu_layers=0/{PLAN.small_layers // 3}/{2 * PLAN.small_layers // 3}/999"
    case = f"pp{PLAN.tokens(128)}+tg{PLAN.tokens(64)}"
    report = runner.tokpace("run", target, "--model", SMALL, "--case", case, "--samples", PLAN.repeats(3))
    figures = [values(result) for result in report["results"]]
    for target, each in zip(report["targets"], figures, strict=True):
        use = each.get("gpu_util_pct", math.nan)
        measured = f"{each['prompt_tps']:.0f}, {each['gen_tps']:.0f} tok/s, {use:.0f}%"
        runner.add(f"gpu_layers={target['settings']['gpu_layers']}", measured, "", True)
    runner.add(
        "GPU use with all layers and with none",
        "above",
        "rises",
        figures[-1].get("gpu_util_pct", math.nan) > figures[0].get("gpu_util_pct", math.nan) + 10,
    )
    command = [BIN / "tokpace", "run", "engine", "--model", SMALL, "--case", "tg16", "--require-gpu"]
    refusal = subprocess.run(command, cwd=runner.folder, capture_output=True, text=True).stderr
    runner.add("--require-gpu on the CPU back end", "", "refused", "did not reach" in refusal)


def false_alarms(runner):
    case = f"pp{PLAN.tokens(64)}+tg{PLAN.tokens(16)}"
    args = "compare", CUDA, CUDA, "--model", SMALL, "--case", case, "--budget", PLAN.repeats(15)
    verdicts = [runner.tokpace(*args)["verdict"] for _ in range(PLAN.repeats(6))]
    runner.add(
        f"the engine against itself, {len(verdicts)} times",
        f"{verdicts.count('same')} same, {verdicts.count('slower')} slower",
        "none slower",
        "slower" not in verdicts,
    )


def readings(runner):
    """Compares tokpace's telemetry with nvidia-smi's."""
    weights_gb = PLAN.weight_bytes / 1e9
    query = "--query-gpu=utilization.gpu,power.draw,clocks.sm,temperature.gpu"
    with subprocess.Popen(
        ["nvidia-smi", query, "--format=csv,noheader,nounits", "-lms", "200"],
        stdout=subprocess.PIPE,
        text=True,
    ) as smi:
        try:
            report = runner.tokpace(
                "run",
                CUDA,
                "--model",
                PLAN.large,
                "--case",
                f"tg{PLAN.tokens(256)}",
                "--samples",
                PLAN.repeats(12),
                "--require-gpu",
            )
        finally:
            smi.terminate()
        rows = [
            [float(cell) if "N/A" not in cell else math.nan for cell in line.split(",")]
            for line in smi.stdout
            if line.endswith("\n")
        ]
    result = report["results"][0]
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
    options = "--model", SMALL, "--case", PROFILED, "--budget", PLAN.repeats(10), "--profile", "always"
    report = runner.tokpace("compare", base, head, *options)
    print(*report["profile_notes"], sep="\n")
    command = [BIN / "tokpace", "export", "--format", "folded-diff"]
    times = {}
    for line in subprocess.check_output(command, cwd=runner.folder, text=True).splitlines():
        stack, *ns = line.rsplit(" ", 2)
        if stack.startswith(f"{PROFILED} generation;[GPU"):
            times[stack.rpartition(";")[2]] = [int(each) / 1e6 for each in ns]
    return report, times


def profile(runner):
    """Twice as many layers on the GPU must double the time of its attention kernel. Decoding is one CUDA
    graph, so this also shows that a graph's kernels are traced."""
    targets = [f"{CUDA},threads=1,gpu_layers={PLAN.small_layers // share}" for share in (2, 1)]
    report, times = profiled(runner, *targets)
    attend = (each for name, each in times.items() if name.startswith("[GPU] attend"))
    base_ms, head_ms = next(attend, (math.nan, math.nan))
    ratio = head_ms / (base_ms or math.nan)
    runner.add("attend, with all layers and with half", f"{ratio:.2f} times", "1.6 to 2.4", 1.6 < ratio < 2.4)
    grown = [each["name"] for each in report["functions"] if each["name"].startswith("[GPU] ")]
    runner.add("kernels that grew with the layers", str(len(grown)), "at least 1", bool(grown))

    report, times = profiled(runner, CUDA, CUDA)
    grown = report["functions"] + report["waits"]
    runner.add("what grew in the engine against itself", str(len(grown)), "nothing", not grown)
    untraced = runner.tokpace("run", CUDA, "--model", SMALL, "--case", PROFILED, "--samples", PLAN.repeats(5))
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
