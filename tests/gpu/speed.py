"""The CUDA back end's speed, as a share of the GPU's limits."""

import json
import math
import os
import subprocess
from unittest import mock

from gpu.plan import CUDA, PLAN, values
from support.programs import BIN


def measure(runner, *cases, model=PLAN.large):
    """Returns each case's metrics, and the engine's settings."""
    options = [word for case in cases for word in ("--case", case)]
    report = runner.tokpace("run", CUDA, "--model", model, *options, "--samples", PLAN.repeats(5))
    return [values(result) for result in report["results"]], report["targets"][0]["settings"]


def add_bandwidth(runner, case, gen_tps, depth, settings, goal_pct):
    read_gbs = gen_tps * (PLAN.weight_bytes + depth * PLAN.kv_bytes) / 1e9
    used_pct = 100 * read_gbs / (settings["bandwidth_gbs"] or math.nan)
    runner.add(
        f"{case}, of {settings['bandwidth_gbs']} GB/s",
        f"{gen_tps:.0f} tok/s, {used_pct:.0f}%",
        f"{goal_pct}% or more" if goal_pct else "",
        not goal_pct or used_pct >= goal_pct,
    )


def decoding(runner):
    """The second figure shows what the overlap of kernels gains, on a GPU that has it."""
    tokens = PLAN.tokens(256)
    for overlap, goal_pct in (("on", 80), ("off", None)):
        with mock.patch.dict(os.environ, TOKPACE_CUDA_OVERLAP=overlap):
            (figures,), settings = measure(runner, f"tg{tokens}")
        name = f"tg{tokens}, overlap {settings['kernel_overlap']}"
        add_bandwidth(runner, name, figures["gen_tps"], tokens / 2, settings, goal_pct)


def prompt(runner):
    """Only the layers' matmuls count as work, and not attention."""
    command = [BIN / "tokpace-engine", "probe", "--backend", "cuda", "--format", "json"]
    limits = json.loads(subprocess.check_output(command))
    runner.add(limits["device"], f"copies {limits['bandwidth_gbs']:.0f} GB/s", "", True)
    cases = [f"pp{PLAN.tokens(tokens)}" for tokens in (512, 2048)]
    for case, figures in zip(cases, measure(runner, *cases)[0], strict=True):
        used_pct = 100 * figures["prompt_tps"] * 2 * PLAN.layer_weights / 1e12 / limits["f16_tflops"]
        name = f"{case}, of cuBLAS's {limits['f16_tflops']:.0f} TFLOP/s"
        runner.add(name, f"{figures['prompt_tps']:.0f} tok/s, {used_pct:.0f}%", "50% or more", used_pct >= 50)


def depth(runner):
    """The KV cache counts among the bytes that a token reads."""
    depths = PLAN.tokens(1024), PLAN.tokens(8000)
    cases = [f"tg{PLAN.tokens(64)}@d{each}" for each in depths]
    results, settings = measure(runner, *cases)
    for case, each, figures in zip(cases, depths, results, strict=True):
        add_bandwidth(runner, case, figures["gen_tps"], each, settings, 75)


def concurrency(runner):
    """Eight requests share each read of the weights."""
    case = f"tg{PLAN.tokens(128)}"
    one, eight = (figures["total_tps"] for figures in measure(runner, f"{case}@c1", f"{case}@c8")[0])
    runner.add(
        f"{case}, 8 at once and 1", f"{eight:.0f}, {one:.0f} tok/s", "5 times or more", eight >= 5 * one
    )


def other_models(runner):
    case = f"pp{PLAN.tokens(512)}+tg{PLAN.tokens(128)}"
    for model in (PLAN.experts, PLAN.gemma):
        (figures,), _ = measure(runner, case, model=model)
        runner.add(
            f"{model} {case}", f"{figures['prompt_tps']:.0f}, {figures['gen_tps']:.0f} tok/s", "", True
        )
