"""Whether the CUDA back end computes what the CPU does."""

import json
import math
import os
import statistics
import subprocess
from array import array

from gpu.plan import PLAN
from support.llama import relatives, variants
from support.programs import BIN

# This has over 32 tokens in every model here, so it goes to cuBLAS.
PROMPT = "The capital of France is Paris, and the river that runs through it is"
TOKENS = PLAN.tokens(32)
ON_CUDA = "--backend", "cuda"


def kernels(runner):
    """The CPU's kernels are checked too, because the other checks use them as their reference. If the CUDA
    kernels pass only without overlap, the fault is in their waits."""
    for backend, overlap in (("cpu", "on"), ("cuda", "off"), ("cuda", "on")):
        command = [BIN / "tokpace-engine", "check", "--backend", backend]
        done = subprocess.run(command, env=os.environ | {"TOKPACE_CUDA_OVERLAP": overlap})
        name = f"cuda kernels, overlap {overlap}" if backend == "cuda" else "cpu kernels"
        runner.add(name, "above", "all match", done.returncode == 0)


def generate(runner, model, *options, prompt=PROMPT):
    command = [
        BIN / "tokpace-engine",
        "generate",
        "--model",
        model,
        "--prompt",
        prompt,
        "--tokens",
        str(TOKENS),
    ]
    command += ["--ignore-eos", "--logits", "logits", "--format", "json", *options]
    result = json.loads(subprocess.check_output(command, cwd=runner.folder))
    logits = array("f", (runner.folder / "logits").read_bytes())
    size = len(logits) // TOKENS
    return result["ids"], [logits[at : at + size] for at in range(0, len(logits), size)]


def compare(runner, name, got, expected, tolerance, summary=max):
    """Rounding may break a near tie differently, and the outputs then diverge. The logits must agree up to
    that token."""
    same = len(os.path.commonprefix([got[0], expected[0]]))
    pairs = zip(got[1][: same + 1], expected[1], strict=False)
    distances = [math.dist(a, b) / math.hypot(*b) for a, b in pairs]
    distance = summary(distances) if all(map(math.isfinite, distances)) else math.nan
    runner.add(
        name, f"{same} of {TOKENS} alike, {distance:.1e}", f"logits within {tolerance}", distance < tolerance
    )


def greedy(runner):
    for kind, tolerance in (("f32", 0.01), ("f16", 0.01), ("bf16", 0.01), ("q8_0", 0.08), ("q4_0", 0.08)):
        model = f"{PLAN.small}:{kind}"
        expected = generate(runner, model)
        for layers in ("all", "2"):
            got = generate(runner, model, *ON_CUDA, "--gpu-layers", layers)
            compare(runner, f"greedy {kind}, gpu_layers={layers}", got, expected, tolerance)


def models(runner):
    """Every architecture at a small size, and two at their real sizes with a prompt longer than Gemma's
    window. A near tie between two experts moves one token's logits far, so the median is judged."""
    cases = [
        (name, llama.save(runner.folder / name), PROMPT, 0.01)
        for name, llama in (relatives() | variants()).items()
    ]
    cases += [(model, model, PROMPT * PLAN.repeats(20), 0.08) for model in (PLAN.experts, PLAN.gemma)]
    for name, model, prompt, tolerance in cases:
        got, expected = (generate(runner, model, *options, prompt=prompt) for options in (ON_CUDA, ()))
        compare(runner, name, got, expected, tolerance, statistics.median)


def batches(runner):
    """Up to 32 tokens must get the same bits in any batch. A race between kernels would also show here."""
    prompt = PROMPT * PLAN.repeats(8)
    for model in (PLAN.large, PLAN.experts, PLAN.gemma):
        alone, *others = (
            generate(runner, model, *ON_CUDA, "--batch", size, prompt=prompt) for size in ("1", "7", "32")
        )
        same = all(other == alone for other in others)
        runner.add(f"{model} in batches of 1, 7, 32", "equal" if same else "differ", "the same bits", same)
