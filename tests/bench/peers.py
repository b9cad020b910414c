"""The bundled engine against native builds of llama.cpp and ik_llama.cpp, each with its best flags.

    ./dev bench peers --llama FOLDER --ik FOLDER [PART...]

Each folder has that peer's llama-bench. llama.cpp's also needs llama-completion and llama-quantize, and
ik_llama.cpp's llama-sweep-bench. The parts are 135m, 1b, depth, start and sampling."""

import argparse
import json
import math
import os
import shlex
import statistics
import subprocess
import sys
import time
from pathlib import Path

from support.programs import BIN, REAL, ROOT, model_path

SOURCES = {"135m": f"{REAL}:f16", "1b": "synthetic:1b:q8_0"}
TYPES = "q8_0", "q4_0", "q4_k_m"
METRICS = "prompt_tps", "gen_tps"


def quantised(args, size, kind):
    path = args.models / f"{size}-{kind}.gguf"
    if not path.exists():
        args.models.mkdir(parents=True, exist_ok=True)
        command = args.llama / "llama-quantize", "--allow-requantize", model_path(SOURCES[size]), path, kind
        subprocess.run(command, check=True, capture_output=True)
    return path


def candidates(args, model, deep):
    """The name and command of each way to run a peer."""
    llama, ik = (f"{shlex.quote(str(folder))}/llama-" for folder in (args.llama, args.ik))
    sweep = shlex.join([sys.executable, str(ROOT / "tests/bench/sweep.py")])
    caches = "-ctk f16 -ctv f16", "-ctk q8_0 -ctv q8_0"
    if deep:
        ways = [("ik", f"{sweep} {ik}sweep-bench", f"-rtr {cache}") for cache in caches]
        flags = f"-fa 1 {caches[0]}", f"-fa 1 {caches[1]}", "-fa 0"
        ways += [("llama.cpp", f"{llama}bench", each) for each in flags]
    else:
        flags = "-rtr 0 -fa 1", "-rtr 1 -fa 1", "-rtr 1 -fa 0", f"-rtr 1 -fa 1 {caches[1]}"
        ways = [("ik", f"{ik}bench", each) for each in flags]
        ways += [("llama.cpp", f"{llama}bench", each) for each in ("-fa 1", "-fa 0")]
    return {
        f"{name} {flags}": f"{program} -m {shlex.quote(str(model))} -t 2 {flags}"
        for name, program, flags in ways
    }


def fastest(ways, sizes, passes):
    """Names the fastest way for each metric. After each pass, only the two best for each metric go on."""
    times, left = {name: dict.fromkeys(METRICS, math.inf) for name in ways}, list(ways)
    for _ in range(passes):
        for name in left:
            output = subprocess.check_output(
                f"{ways[name]} {sizes}", shell=True, text=True, stderr=subprocess.DEVNULL
            )
            for test in json.loads(output[output.index("[") :]):
                metric = "prompt_tps" if test["n_prompt"] else "gen_tps"
                times[name][metric] = min(times[name][metric], test["avg_ns"])
        ranks = {
            metric: sorted(ways, key=lambda name, metric=metric: times[name][metric]) for metric in METRICS
        }
        left = [name for name in ways if any(name in rank[:2] for rank in ranks.values())]
    return {metric: rank[0] for metric, rank in ranks.items()}


def add_speed_row(runner, what, report, metric, roofline):
    row = next(row for row in report["rows"] if row["metric"] == metric)
    ratio, low, high = (
        None if row[key] in (None, -100) else 100 / (100 + row[key])
        for key in ("slowdown_pct", "high", "low")
    )
    spread = f"{low:.2f} to {high:.2f}, " if low and high else ""
    measured = f"{ratio:.2f}x ({spread}{row['pairs']} pairs); {row['head']:.1f} and {row['base']:.1f} tok/s"
    runner.add(what, f"{measured}; {100 * row['head'] / roofline:.0f}% of the limit", "1x", ratio >= 1)


def rooflines(runner, model):
    return runner.tokpace("doctor", "--model", model, "--threads", 2)["model"]["ceiling"]


def engine(args):
    return f"engine,threads=2,isa={args.isa}"


def compare(runner, args, command, model, case, budget_s):
    options = "--model", model, "--case", case, "--budget", budget_s
    command = command.replace(shlex.quote(str(model)), "{model}")
    return runner.tokpace("compare", f"llama-bench:{command}", engine(args), *options)


def shallow(runner, args, size):
    for kind in TYPES:
        model = quantised(args, size, kind)
        ways = candidates(args, model, deep=False)
        best = fastest(ways, "-p 512 -n 32 -r 1 -o json", passes=2)
        for metric, case in zip(METRICS, ("pp512", "tg128"), strict=True):
            report = compare(runner, args, ways[best[metric]], model, case, args.budget)
            add_speed_row(
                runner,
                f"{model.stem} {case}, {best[metric]}",
                report,
                metric,
                rooflines(runner, model)[metric],
            )


def deep(runner, args):
    """One request gives both rows, so our engine generates at a depth 512 tokens greater than the peer's."""
    model = quantised(args, "1b", "q4_k_m")
    ways = candidates(args, model, deep=True)
    best, reports = fastest(ways, "-p 512 -n 64 -r 1 -o json -d 4096", passes=1), {}
    for metric, key in zip(METRICS, ("prompt_tps", "full_context_gen_tps"), strict=True):
        name = best[metric]
        if name not in reports:
            reports[name] = compare(runner, args, ways[name], model, "pp512+tg64@d4096", 3 * args.budget)
        add_speed_row(
            runner,
            f"{model.stem} {metric} at 4096, {name}",
            reports[name],
            metric,
            rooflines(runner, model)[key],
        )


def whole_run(*command):
    """Runs the command, and returns its seconds and its peak memory in MiB."""
    began = time.monotonic()
    process = subprocess.Popen(
        list(map(str, command)), **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    )
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert not process.returncode, command
    return time.monotonic() - began, usage.ru_maxrss / 1024


def start_and_memory(runner, args):
    """llama.cpp runs fastest with its repacking, and starts soonest without."""
    text = (ROOT / "suites/text/passages.txt").read_text()[:1500]
    for model in (quantised(args, size, kind) for size in SOURCES for kind in TYPES):
        ours = (
            BIN / "tokpace-engine",
            "generate",
            "--model",
            model,
            "--threads",
            2,
            "--context",
            1024,
            "--tokens",
            1,
            "--prompt",
        )
        theirs = (
            args.llama / "llama-completion",
            "-m",
            model,
            "-t",
            2,
            "-c",
            1024,
            "-n",
            1,
            "-no-cnv",
            "--no-warmup",
            "-fit",
            "off",
        )
        commands = ours, (*theirs, "-p"), (*theirs, "--no-repack", "-p")
        passes = [[whole_run(*command, "Hello")[0] for command in commands] for _ in range(10)][1:]
        peaks = [whole_run(*command, text)[1] for command in commands]
        for index, flags in ((1, ""), (2, " --no-repack")):
            ratio = statistics.median(times[index] / times[0] for times in passes)
            seconds = statistics.median(times[0] for times in passes)
            runner.add(
                f"{model.stem} start, llama.cpp{flags}", f"{ratio:.2f}x; {seconds:.2f} s", "1x", ratio >= 1
            )
        ratio = peaks[0] / min(peaks[1:])
        runner.add(
            f"{model.stem} peak memory", f"{ratio:.2f}x; {peaks[0]:.0f} MiB", "1.1x at most", ratio <= 1.1
        )


def sampling(runner, args):
    for kind in TYPES:
        options = "--model", quantised(args, "135m", kind), "--case", "tg32:sampled", "--samples", 9
        phases = runner.tokpace("run", engine(args), *options)["results"][0]["engine_phases_ms"]
        share = phases["sample"] / (phases["sample"] + phases["decode"])
        runner.add(f"135m-{kind} sampling", f"{share:.1%} of a token", "under 5%", share < 0.05)


PARTS = {
    "135m": lambda runner, args: shallow(runner, args, "135m"),
    "1b": lambda runner, args: shallow(runner, args, "1b"),
    "depth": deep,
    "start": start_and_memory,
    "sampling": sampling,
}


def run(runner, words):
    parser = argparse.ArgumentParser("./dev bench peers", description=__doc__.partition("\n")[0])
    for peer in ("--llama", "--ik"):
        parser.add_argument(peer, type=lambda text: Path(text).resolve(), required=True)
    parser.add_argument("--models", type=lambda text: Path(text).resolve(), default=ROOT / "build/models")
    parser.add_argument("--isa", default="auto", help="our instruction set; give avx2 if the peers use AVX2")
    parser.add_argument("--budget", type=int, default=120, help="seconds for a row, and thrice that at depth")
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    args = parser.parse_args(words)
    if not set(args.parts) <= set(PARTS):
        parser.error(f"choose from {', '.join(PARTS)}")
    for part in args.parts:
        PARTS[part](runner, args)
