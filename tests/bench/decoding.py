"""What a schema costs the bundled engine, and what speculation gains."""

import json
import os
import re
import statistics
import subprocess

from bench.turns import TEXT, Driver, in_turns, ratio_interval
from support.driver_client import DriverClient
from support.programs import BIN, REAL, ROOT, model_path

PAIRS = 8
BUDGET_S = 15
STORIES = 4
SAMPLERS = {"greedy": {}, "top-p": {"temperature": 1, "top_p": 0.95}}
SCHEMAS = {
    "the suite's schema": json.loads((ROOT / "suites/text/schema.json").read_text()),
    "a free text": {"type": "string", "minLength": 1000},
    "a pattern": {"pattern": "^[A-Za-z ]{1,200}$"},
}


def token_times(worker, **request):
    """The engine's own time for a token, in the model and outside it, and the number of tokens."""
    done = worker.ask(prompt=f"Note {request['seed']} in JSON:", **request)[1]
    phases, tokens = done["phases_ns"], done["tokens"]
    return phases["decode"] / (tokens - 1), phases["sample"] / tokens, tokens


def schema_cost_pct(worker, schema, **request):
    """The forward pass is the same with a schema, so only the time outside it is compared."""
    _, constrained_ns, tokens = token_times(worker, schema=schema, max_tokens=48, **request)
    model_ns, free_ns, _ = token_times(worker, max_tokens=min(tokens, 24), **request)
    return 100 * (constrained_ns - free_ns) / (model_ns + free_ns)


def schemas(runner):
    if "TOKPACE_VOCAB" not in os.environ:
        print("skipped: set TOKPACE_VOCAB to models/ggml-vocab-qwen2.gguf in llama.cpp's source")
        return
    model = runner.folder / "large-vocabulary.gguf"
    subprocess.run([BIN.parent / "tests/vocab-model", os.environ["TOKPACE_VOCAB"], model], check=True)
    command = [BIN / "tokpace-engine", "worker", "--model", model]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        worker = DriverClient(process)
        for name, schema in SCHEMAS.items():
            for sampling, sampler in SAMPLERS.items():
                costs = [schema_cost_pct(worker, schema, sampler=sampler, seed=n) for n in range(PAIRS)]
                mean = statistics.mean(costs)
                text = f"{mean:+.1f}% ({min(costs):+.1f} to {max(costs):+.1f})"
                runner.add(f"a token under {name}, {sampling}", text, "at most +5%", mean <= 5)


def edit_gain(runner):
    case = "speculative@edit"
    report = runner.tokpace(
        "compare", "engine", "engine,speculation=off", "--case", case, "--budget", BUDGET_S
    )
    row = next(row for row in report["rows"] if (row["case"], row["metric"]) == (case, "gen_tps"))
    ratio, low, high = (1 + row[key] / 100 for key in ("slowdown_pct", "low", "high"))
    what = f"{case}, on against off ({row['base']:.0f}, {row['head']:.0f})"
    runner.add(what, f"{ratio:.2f}x ({low:.2f} to {high:.2f})", "2x or more", ratio >= 2)


def prose_cost(runner):
    """A cost of 2% shows only in short turns. Each pair has new processes, and a few stories."""
    words, pairs, replies = iter(dict.fromkeys(re.findall(r"\b[a-z]{6,}\b", TEXT))), [], []
    command = BIN / "tokpace-engine", "worker", "--model", model_path(REAL), "--threads", 2, "--speculation"
    for pair in range(20):
        with Driver([*command, "on"]) as on, Driver([*command, "off"]) as off:
            order, rates = [on, off][:: 1 if pair % 2 else -1], {on: [], off: []}
            in_turns(order, 32, 96)
            for _ in range(STORIES):
                story = (
                    f"{next(words)} and {next(words)}. Write a long, surprising story that has both in it."
                )
                for driver, rate in zip(order, in_turns(order, 0, 96, 0, story), strict=True):
                    rates[driver].append(rate["gen_tps"])
                replies.append(on.done)
            pairs.append([statistics.geometric_mean(rates[driver]) for driver in (on, off)])
    ratio, low, high = ratio_interval(pairs)
    drafted, accepted = (
        sum(each.get(key, 0) for each in replies) for key in ("drafted_tokens", "accepted_tokens")
    )
    what = f"prose, {accepted} of {drafted} drafts in {96 * len(replies)} tokens"
    runner.add(what, f"{ratio:.3f}x ({low:.3f} to {high:.3f})", "0.98x or more", low >= 0.98)


def speculation(runner):
    edit_gain(runner)
    prose_cost(runner)
