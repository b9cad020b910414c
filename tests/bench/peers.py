"""The bundled engine against native builds of llama.cpp and ik_llama.cpp, each with its best flags.

    ./dev bench peers --llama FOLDER --ik FOLDER [PART...]

Each folder has that peer's llama-bench. llama.cpp's also needs llama-completion, llama-quantize and
llama-server. The parts are 135m, 1b, granite, depth, serving, start and sampling."""

import argparse
import shlex
import statistics
import subprocess
from contextlib import ExitStack
from pathlib import Path

from bench.peer_start import start_and_memory
from bench.turns import T_QUANTILES, Driver, in_turns, ratio_interval
from support.programs import BIN, REAL, ROOT, model_path

SOURCES = {
    "135m": f"{REAL}:f16",
    "1b": "synthetic:1b:q8_0",
    "granite": "hf:ibm-granite/granite-3.1-1b-a400m-instruct:q8_0",
}
TYPES = "q8_0", "q4_0", "q4_k_m"
METRICS = "prompt_tps", "gen_tps"
AS_DRIVER = "env", f"LD_PRELOAD={BIN}/../tests/libbench-as-driver.so"
DEPTH = 4096
# The prompt tokens and the generated tokens of the case for each metric.
CASES = {"prompt_tps": ("pp512", 512, 1), "gen_tps": ("tg128", 1, 128)}
DEEP_CASES = {"prompt_tps": ("pp512", 512, 1), "gen_tps": ("tg64", 1, 64)}
SHARE_GOALS = {"135m-q8_0 pp512": 0.7, "1b-q8_0 pp512": 0.7, f"1b-q4_k_m tg64@d{DEPTH}": 0.75}
SERVING_SUITE = "[suite]\nendurance = no\ngate = total_tps\nrequests = 8\n[case pp128+tg64@c8]\n"


def quantised(args, size, kind):
    path = args.models / f"{size}-{kind}.gguf"
    if not path.exists():
        args.models.mkdir(parents=True, exist_ok=True)
        command = args.llama / "llama-quantize", "--allow-requantize", model_path(SOURCES[size]), path, kind
        subprocess.run(command, check=True, capture_output=True)
    return path


def peer_driver(args, way, model, depth):
    peer, *flags = way.split()
    program = (args.ik if peer == "ik" else args.llama) / "llama-bench"
    return Driver([*AS_DRIVER, program, "-m", model, "-t", 2, "-p", depth + 768, "-n", 0, *flags])


def our_driver(args, model):
    return Driver([BIN / "tokpace-engine", "worker", "--model", model, "--threads", 2, "--isa", args.isa])


def fastest(args, model, depth=0):
    """Names the peer and the flags that are fastest for each metric."""
    q8_cache = "-fa 1 -ctk q8_0 -ctv q8_0"
    ways = ["ik -rtr 1 -fa 1", f"ik -rtr 1 {q8_cache}", "llama.cpp -fa 1", "llama.cpp -fa 0"]
    ways += [f"llama.cpp {q8_cache}"] if depth else ["ik -rtr 0 -fa 1", "ik -rtr 1 -fa 0"]
    with ExitStack() as stack:
        drivers = [stack.enter_context(peer_driver(args, way, model, depth)) for way in ways]
        in_turns(drivers, 8, 2, depth)
        rates = dict(zip(ways, in_turns(drivers, 256, 24, depth), strict=True))
    return {metric: max(ways, key=lambda way, metric=metric: rates[way][metric]) for metric in METRICS}


def engine(args):
    return f"engine,threads=2,isa={args.isa}"


def add_speed_row(runner, what, metric, pairs):
    """Each pair has our rates, the peer's, and the hardware's limits."""
    ours, theirs, limits = ([rates[metric] for rates in side] for side in zip(*pairs, strict=True))
    ratio, low, high = ratio_interval(zip(ours, theirs, strict=True))
    share, least, most = ratio_interval(zip(ours, limits, strict=True))
    measured = (
        f"{ratio:.2f}x ({low:.2f} to {high:.2f}); {statistics.median(ours):.1f} and "
        f"{statistics.median(theirs):.1f} tok/s; {share:.0%} ({least:.0%} to {most:.0%}) of the limit"
    )
    runner.add(what, measured, "1.25x, or 95%", low >= 1.25 or (metric == "gen_tps" and share >= 0.95))
    if goal := SHARE_GOALS.get(what.partition(",")[0]):
        runner.add("the same, of the limit", f"{share:.0%}", f"{goal:.0%}", share >= goal)


def limits(runner, model, depth=0):
    """A shared machine's rates change from second to second, so each pair gets a probe of its own."""
    options = "--threads", 2, "--context", depth or 512
    ceiling = runner.tokpace("doctor", "--model", model, *options)["model"]["ceiling"]
    return ceiling | {"gen_tps": ceiling["full_context_gen_tps"]} if depth else ceiling


def shallow_pairs(runner, args, model, best):
    """Each pair has new processes, so the interval includes how one start differs from another."""
    pairs = {metric: [] for metric in METRICS}
    for _ in range(args.pairs):
        with ExitStack() as stack:
            ours = stack.enter_context(our_driver(args, model))
            theirs = {
                way: stack.enter_context(peer_driver(args, way, model, 0)) for way in set(best.values())
            }
            for metric, (_, prompt_tokens, tokens) in CASES.items():
                drivers = ours, theirs[best[metric]]
                in_turns(drivers, prompt_tokens, min(tokens, 16))
                pairs[metric].append(in_turns(drivers, prompt_tokens, tokens))
        limit = limits(runner, model)
        for metric in METRICS:
            pairs[metric][-1].append(limit)
    return pairs


def shallow(runner, args, size, types=TYPES):
    for model in (quantised(args, size, kind) for kind in types if kind in args.types):
        best = fastest(args, model)
        pairs = shallow_pairs(runner, args, model, best)
        for metric, (case, *_) in CASES.items():
            add_speed_row(runner, f"{model.stem} {case}, {best[metric]}", metric, pairs[metric])


def deep(runner, args):
    """Filling takes long, so the flags are chosen on the small model, and the pairs share their processes."""
    best = fastest(args, quantised(args, "135m", "q4_k_m"), DEPTH)
    model = quantised(args, "1b", "q4_k_m")
    with our_driver(args, model) as ours:
        for way in set(best.values()):
            with peer_driver(args, way, model, DEPTH) as theirs:
                in_turns([ours, theirs], 8, 2, DEPTH)
                for metric, (case, *request) in DEEP_CASES.items():
                    if best[metric] == way:
                        pairs = [
                            [*in_turns([ours, theirs], *request, DEPTH), limits(runner, model, DEPTH)]
                            for _ in range(args.pairs)
                        ]
                        add_speed_row(runner, f"{model.stem} {case}@d{DEPTH}, {way}", metric, pairs)


def serving(runner, args):
    flags = "-m {model} --port {port} -t 2 -np 8 -c 4096 --cache-ram 0"
    server = f"{shlex.quote(str(args.llama))}/llama-server {flags}"
    (runner.folder / "tokpace.ini").write_text(f"[target peer]\nkind = openai\nstart = {server}\n")
    (runner.folder / "suite.ini").write_text(SERVING_SUITE)
    for model in (
        quantised(args, *each) for each in (("135m", "q8_0"), ("135m", "q4_k_m"), ("1b", "q4_k_m"))
    ):
        options = "--suite", "suite.ini", "--model", model, "--profile", "never", "--budget", args.budget
        report = runner.tokpace("compare", "peer", f"{engine(args)},via=http", *options)
        row = next(row for row in report["rows"] if row["metric"] == "total_tps")
        ratio, low, high = (100 / (100 + row[key]) for key in ("slowdown_pct", "high", "low"))
        measured = f"{ratio:.2f}x ({low:.2f} to {high:.2f}); {row['head']:.1f} and {row['base']:.1f} tok/s"
        runner.add(f"{model.stem} 8 at once, llama-server", measured, "1.5x", ratio >= 1.5)


def start(runner, args):
    models = (quantised(args, size, kind) for size in ("135m", "1b") for kind in TYPES if kind in args.types)
    start_and_memory(runner, args.llama, models, model_path("synthetic:gemma-1b:q8_0"))


def sampling(runner, args):
    for kind in TYPES:
        options = "--model", quantised(args, "135m", kind), "--case", "tg32:sampled", "--samples", 9
        phases = runner.tokpace("run", engine(args), *options)["results"][0]["engine_phases_ms"]
        share = phases["sample"] / (phases["sample"] + phases["decode"])
        runner.add(f"135m-{kind} sampling", f"{share:.1%} of a token", "under 5%", share < 0.05)


PARTS = {
    "135m": lambda runner, args: shallow(runner, args, "135m"),
    "1b": lambda runner, args: shallow(runner, args, "1b"),
    "granite": lambda runner, args: shallow(runner, args, "granite", ("q8_0", "q4_k_m")),
    "depth": deep,
    "serving": serving,
    "start": start,
    "sampling": sampling,
}


def run(runner, words):
    parser = argparse.ArgumentParser("./dev bench peers", description=__doc__.partition("\n")[0])
    for peer in ("--llama", "--ik"):
        parser.add_argument(peer, type=lambda text: Path(text).resolve(), required=True)
    parser.add_argument("--models", type=lambda text: Path(text).resolve(), default=ROOT / "build/models")
    parser.add_argument(
        "--isa",
        default="auto",
        help="our instruction set; avx2 if the peers use AVX2. The limit is always the best set's",
    )
    parser.add_argument("--pairs", type=int, choices=T_QUANTILES, default=10)
    parser.add_argument("--budget", type=int, default=120, help="seconds for a row of serving")
    parser.add_argument(
        "--types", type=lambda text: text.split(","), default=TYPES, help="only these weight types"
    )
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    args = parser.parse_args(words)
    if not set(args.parts) <= set(PARTS):
        parser.error(f"choose from {', '.join(PARTS)}")
    for part in args.parts:
        PARTS[part](runner, args)
