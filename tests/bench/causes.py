"""Checks `explain` on the real engines that are installed, with nothing planted, and on a large log."""

import os
import shlex
import shutil
import subprocess
import time

from support.programs import BIN, LLAMA_CPP_PYTHON, ROOT, causes

LLAMA_SERVER = "openai:llama-server --model {model} --port {port} --ctx-size 4096"


def timed(runner, *args):
    began = time.monotonic()
    report = runner.tokpace(*args)
    return causes(report), time.monotonic() - began


def real_cases(runner):
    found, seconds = timed(runner, "explain", "engine")
    runner.add(
        "explain engine", f"{seconds:.0f} s, {list(found)}", "180 s, no cause", seconds < 180 and not found
    )
    server_cases = [("no-simd", ""), ("too-many-threads", " --threads 16")]
    for code, flags in server_cases if shutil.which("llama-server") else []:
        found, seconds = timed(runner, "explain", LLAMA_SERVER + flags)
        runner.add(
            f"explain llama-server{flags}",
            f"{seconds:.0f} s, {list(found)}",
            f"180 s, {code}",
            seconds < 180 and code in found,
        )
        print(f"  {found[code]['evidence'] if code in found else ''}")
    log = (ROOT / "tests/harness/explain/logs/localai-some-layers.log").read_text()
    requests = (
        "slot update_slots: id  0 | task 7 | prompt eval time = 512.00 ms / 128 tokens (4.00 ms per token)\n"
    )
    requests += "srv  log_server_r: request: POST /v1/chat/completions 127.0.0.1 200\n" * 5
    (runner.folder / "large.log").write_text(log + requests * (10**8 // len(requests)))
    found, seconds = timed(runner, "explain", "large.log")
    runner.add(
        "explain a log of 100 MB", f"{seconds:.1f} s, {list(found)}", "5 s", seconds < 5 and bool(found)
    )


def healthy_runs(runner):
    """Counts the causes that are wrongly named. Each target maps to the causes that are true of it.

    conda-forge's builds really lack AVX, and its Ollama really has a large overhead on each request.
    """
    targets = {
        target: set() for target in ("engine", "engine,via=http", "engine,via=rpc", "engine,threads=1")
    }
    if shutil.which("llama-server"):
        targets[LLAMA_SERVER] = {"no-simd"}
    if shutil.which("ollama"):
        subprocess.run(
            [BIN / "tokpace", "init", "ollama", "--force"], cwd=runner.folder, check=True, capture_output=True
        )
        targets["ollama"] = {"no-simd", "request-overhead"}
    if os.path.exists(LLAMA_CPP_PYTHON):
        library = shlex.join([LLAMA_CPP_PYTHON, str(ROOT / "examples/drivers/llama_cpp_driver.py")])
        targets[f"driver:{library} {{model}}"] = {"no-simd"}
    false_causes, runs = [], 0
    while runs < 20:
        for target, true_causes in targets.items():
            report = runner.tokpace("run", target, "--case", "pp8,pp64+tg16,tg32:sampled", "--samples", 3)
            false_causes += [
                (target[:30], each["evidence"])
                for each in report["findings"]
                if each["cause"] and each["code"] not in true_causes
            ]
            runs += 1
    runner.add(
        f"{runs} healthy runs of {len(targets)} targets",
        f"{len(false_causes)} false causes",
        "none",
        not false_causes,
    )
    print(*false_causes, sep="\n")
    (runner.folder / "tokpace.ini").unlink(missing_ok=True)
