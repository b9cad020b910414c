"""What a schema costs the bundled engine, and what speculation gains."""

import json
import os
import statistics
import subprocess

from support.driver_client import DriverClient
from support.programs import BIN, ROOT

PAIRS = 8
BUDGET_S = 15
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


def speculation(runner):
    for case, least in (("speculative@edit", 2), ("speculative@prose", 0.98)):
        targets = "engine", "engine,speculation=off"
        report = runner.tokpace("compare", *targets, "--case", case, "--threshold", 2, "--budget", BUDGET_S)
        row = next(row for row in report["rows"] if (row["case"], row["metric"]) == (case, "gen_tps"))
        ratio, low, high = (1 + row[key] / 100 for key in ("slowdown_pct", "low", "high"))
        what = f"{case}, on against off ({row['base']:.0f}, {row['head']:.0f})"
        runner.add(what, f"{ratio:.2f}x ({low:.2f} to {high:.2f})", f"{least}x or more", ratio >= least)
