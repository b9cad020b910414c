"""Runs `tokpace gate` with its defaults on real engines, in a repository that needs no build.

llama-server and ollama are taken from PATH. TOKPACE_GATES sets how many gates each row gets, and
TOKPACE_TINY=1 takes the smallest model, which is quicker."""

import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from support.programs import BIN, TINY
from support.repository import Repository

ENGINE = shlex.quote(str(BIN / "../tests/planted-engine"))
PRELOAD = "LD_PRELOAD=" + shlex.quote(str(BIN / "../tests/libextra-work.so"))
BUNDLED = f"start = exec env $(cat plant) {ENGINE} worker --model {{model}}"
SERVERS = {
    "llama-server": f"""kind = openai
start = exec env $(cat plant) {PRELOAD} llama-server --model {{model}} --port {{port}} -c 8192 -t 2""",
    "ollama": f"""kind = ollama
env = OLLAMA_HOST=127.0.0.1:{{port}}
env = OLLAMA_NO_CLOUD=1
body = {{"options": {{"num_thread": 2}}}}
start = exec env $(cat plant) {PRELOAD} OLLAMA_MODELS="$TOKPACE_PROJECT/.tokpace/ollama" ollama serve
setup = ollama show m >/dev/null 2>&1 || {{ printf 'FROM "%s"' {{model}} >Modelfile && ollama create m; }}
served_model = m""",
}
PROXY = shlex.join([sys.executable, str(Path(__file__).with_name("planting_proxy.py"))])
PLANTED_SERVERS = {
    "bundled": f"""kind = openai
start = exec env $(cat plant) {ENGINE} serve --model {{model}} --port {{port}}""",
    "llama-server": f"""kind = openai
start = exec env $(cat plant) {PROXY} {{port}} llama-server --model {{model}} -c 8192 -t 2""",
}
# The faults that only a guard case can show, and that case.
WORKLOAD_FAULTS = {
    "cache-lost": "chat:guard",
    "deep-decode": "long@d2048:guard",
    "serial": "pp8+tg24@c4:guard",
    "schema": "structured:guard",
}
# Each fault that tests/bench/planted_faults.c can plant, the right verdict, and the metric meant to catch it.
FAULTS = {
    "bangs": ("broken", "broken_pct"),
    "silence": ("broken", "broken_pct"),
    "one-token": ("broken", "broken_pct"),
    "recount": ("slower", "gen_tps"),
    "trailer": ("slower", "gen_tps"),
    "memory": ("slower", "rss_mb"),
    "load": ("slower", "load_ms"),
    "first-request": ("slower", "first_request_ms"),
    "freeze": ("slower", "ttft_stall_ms"),
    "pause": ("slower", "itl_stall_ms"),
    "ageing": ("slower", "age_ratio"),
    "leak": ("slower", "rss_growth_mb"),
    "logits": ("broken", "kl_divergence"),
}


def gates(runner, target, plant, usual_count, *options):
    """Yields each gate's exit status, result and seconds."""
    repo = Repository(Path(tempfile.mkdtemp(dir=runner.folder)) / "gated")
    defaults = f"[defaults]\nmodel = {TINY}\n" if os.environ.get("TOKPACE_TINY") else ""
    repo.commit(plant="", tokpace_ini=f"{defaults}[target measured]\n{target}\n")
    repo.git("switch", "-qc", "topic")
    repo.commit("Change it\n\nAccept-Slowdown: anyone can write this", plant=plant)
    fetching = [BIN / "tokpace", "run", "--case", "pp1", "--samples", "1"]
    subprocess.run(fetching, cwd=repo.folder, check=True, capture_output=True)
    for _ in range(int(os.environ.get("TOKPACE_GATES", usual_count))):
        began = time.monotonic()
        done = subprocess.run(
            [BIN / "tokpace", "gate", "--format", "json", *options], cwd=repo.folder, capture_output=True
        )
        result, seconds = json.loads(done.stdout), time.monotonic() - began
        print(
            f"  exit {done.returncode} in {seconds:.0f} s: {result.get('summary') or result['error']}",
            flush=True,
        )
        yield done.returncode, result, seconds


def describe(runs):
    verdicts = Counter(result.get("verdict", "error") for _, result, _ in runs)
    seconds = [seconds for _, _, seconds in runs]
    counts = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())
    median_s = statistics.median(seconds)
    return f"{counts}; {median_s:.0f} s, at most {max(seconds):.0f}", median_s


def unchanged(runner, name, target, limit_s):
    runs = list(gates(runner, target, "", 20))
    text, median_s = describe(runs)
    met = all(status == 0 for status, _, _ in runs) and (not limit_s or median_s <= limit_s)
    goal = f"none fails, {limit_s} s" if limit_s else "none fails"
    runner.add(f"gate, unchanged {name}", text, goal, met)


def unchanged_engine(runner):
    unchanged(runner, "engine", BUNDLED, 150)


def unchanged_llama_server(runner):
    unchanged(runner, "llama-server", SERVERS["llama-server"], None)


def planted_faults(runner):
    """TOKPACE_FAULTS may name some of FAULTS, with spaces between them, to plant only those."""
    for fault in os.environ.get("TOKPACE_FAULTS", " ".join(FAULTS)).split():
        verdict, metric = FAULTS[fault]
        plant = "PLANT_PCT=100" if fault == "trailer" else f"PLANT_FAULT={fault}"
        # Flatter logits also slow top-p sampling, which would fail the gate before they are compared.
        greedy_only = ["--case", "pp64+tg16"] if fault == "logits" else []
        runs = list(gates(runner, BUNDLED, plant, 10, *greedy_only))
        found = sum((status, result.get("verdict")) == (1, verdict) for status, result, _ in runs)
        named = sum(
            any((row["metric"], row["verdict"]) == (metric, verdict) for row in result["rows"])
            for _, result, _ in runs
        )
        text = f"{describe(runs)[0]}; {named} by {metric}"
        runner.add(f"gate, {fault}", text, "9 of 10", found >= 0.9 * len(runs))


def workload_faults(runner):
    """Plants each of WORKLOAD_FAULTS, or those that TOKPACE_FAULTS names, in two servers."""
    for name, target in PLANTED_SERVERS.items():
        if name != "bundled" and not shutil.which(name):
            print(f"skipped: {name} is not on PATH")
            continue
        for fault in os.environ.get("TOKPACE_FAULTS", " ".join(WORKLOAD_FAULTS)).split():
            runs = list(gates(runner, target, f"PLANT_FAULT={fault}", 10))
            case = WORKLOAD_FAULTS[fault]
            found = sum(
                status == 1 and (case, "slower") in {(row["case"], row["verdict"]) for row in result["rows"]}
                for status, result, _ in runs
            )
            text = f"{describe(runs)[0]}; {found} by {case}"
            runner.add(f"gate, {fault} in {name}", text, "9 of 10", found >= 0.9 * len(runs))


def five_percent(runner):
    """Slows each server by 5% with extra_work.c, which slows only the computing of graphs.

    Ollama spends about a third of its time to the first token outside the graphs, so it gets 7.5%.
    """
    for name, pct in ("llama-server", 5), ("ollama", 7.5):
        if not shutil.which(name):
            print(f"skipped: {name} is not on PATH")
            continue
        runs = list(gates(runner, SERVERS[name], f"PLANT_PCT={pct}", 10))
        text, median_s = describe(runs)
        found = sum(status == 1 for status, _, _ in runs)
        sliced = sum(result["rows"][0]["pairing"] == "sliced" for _, result, _ in runs)
        met = found >= 0.9 * len(runs) and median_s <= 45
        runner.add(f"gate, 5% on {name}", f"{text}; {sliced} sliced", "9 of 10, 45 s", met)
