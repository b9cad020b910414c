"""Each reader's CPU time for a usual input, and for one ten times as large.

A job is a context manager that makes an input of a given size in a folder, and yields the command to time.
"""

import json
import os
import random
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from support import bulk
from support.pastes import text_of
from support.programs import BIN, ROOT, TINY

# A linear cost grows 10 times, and a quadratic one 100 times. The limit leaves room for sorting, and for
# tables that outgrow the CPU's caches.
MOST_GROWTH = 15
REPEATS = 3
JOBS = []


def job(what, usual):
    """Registers a job. `what` is its label, with a format field for the size."""
    return lambda make: JOBS.append((what, usual, contextmanager(make)))


def generate(model, *args, tokens=1):
    ending = "--prompt", "a", "--tokens", tokens, "--ignore-eos", "--threads", 1
    return "tokpace-engine", "generate", "--model", model, *ending, *args


def tokenize(folder, text, changes=()):
    (folder / "text").write_text(text)
    model = bulk.gguf(folder / "m.gguf", 2000, changes=changes)
    return "tokpace-engine", "tokenize", "--model", model, "--file", "text"


def prose(size):
    text = "".join(path.read_text() for path in sorted((ROOT / "suites/text").iterdir()))
    return (text * (size // len(text) + 1))[:size]


def measure(target, tokens):
    return "tokpace", "run", target, "--case", f"pp8+tg{tokens}", "--samples", 1


@job("GGUF, {:,} tokens", 128_000)
def gguf_tokens(folder, size):
    yield generate(bulk.gguf(folder / "m.gguf", tokens=size))


@job("GGUF, {:,} tensors", 900)
def gguf_tensors(folder, size):
    yield generate(bulk.gguf(folder / "m.gguf", layers=size // 9))


@job("tokenizer.json, {:,} tokens", 128_000)
def json_tokens(folder, size):
    yield generate(bulk.safetensors(folder / "m", tokens=size))


@job("safetensors, {:,} tensors, 30 a shard", 900)
def safetensors_tensors(folder, size):
    yield generate(bulk.safetensors(folder / "m", layers=size // 9, shards=size // 30))


@job("BPE, {:,} bytes of prose", 500_000)
def bpe_prose(folder, size):
    yield tokenize(folder, prose(size))


@job("BPE, one word of {:,} bytes", 100_000)
def bpe_word(folder, size):
    yield tokenize(folder, "ab" * (size // 2))


@job("SentencePiece, {:,} bytes of prose", 500_000)
def pieces_prose(folder, size):
    yield tokenize(folder, prose(size), {"tokenizer.ggml.model": "llama"})


@job("a server's stream, {:,} events", 8000)
def stream_events(_, size):
    with bulk.canned_server(lambda count: (bulk.event(" cat") * count, bulk.event("", "length"))) as url:
        yield measure(url, size)


@job("a server's event of {:,} bytes", 1_000_000)
def stream_event(_, size):
    with bulk.canned_server(lambda _: [bulk.event("a", "length", padding="a" * size)]) as url:
        yield measure(url, 1)


@job("a driver's answer, {:,} lines", 8000)
def driver_lines(folder, size):
    yield measure(bulk.canned_driver(folder, b'{"token":" cat"}\n' * size + b'{"done":true}\n'), size)


@job("a driver's line of {:,} bytes", 400_000)
def driver_line(folder, size):
    line = json.dumps({"token": "a", "padding": "a" * size}).encode()
    yield measure(bulk.canned_driver(folder, line + b'\n{"done":true}\n'), 1)


@job("an RPC client, {:,} round trips", 200)
def rpc_trips(_, size):
    command = [BIN / "tokpace-engine", "rpc", "--model", TINY, "--port", "0", "--threads", "1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as worker:
        try:
            yield generate(TINY, "--rpc", worker.stdout.readline().split()[-1], tokens=size)
        finally:
            worker.kill()


def given(folder, text, *command):
    (folder / "input.txt").write_text(text)
    return "tokpace", *command, "input.txt"


@job("a suite, {:,} cases", 200)
def suite_cases(folder, size):
    yield given(
        folder, "".join(f"[case pp{n + 1}]\ntime = 2s\ngate = ttft_ms\n" for n in range(size)), "suites"
    )


@job("tokpace.ini, {:,} targets", 200)
def project_targets(folder, size):
    (folder / "tokpace.ini").write_text(
        "".join(f"[target t{n}]\nstart = run\nparam = n=1\n" for n in range(size))
    )
    yield "tokpace", "suites"


def add_import(what, name, header_lines, results):
    """Registers a job that repeats the pasted sample `name`, which holds `results` results."""

    @job(f"import, {{:,}} results as {what}", 1000)
    def imported(folder, size):
        lines = text_of(name).splitlines(keepends=True)
        rows = "".join(lines[header_lines:]) * (size // results)
        yield given(folder, "".join(lines[:header_lines]) + rows, "import")


add_import("CSV", "bench.csv", 1, 2)
add_import("JSON", "bench.jsonl", 0, 2)
add_import("Markdown", "bench-md.txt", 0, 2)
add_import("timing lines", "perf-context.txt", 0, 1)


@job("a series, {:,} rows", 10_000)
def series_rows(folder, size):
    chance = random.Random(1)
    rows = (f"c{n},{chance.gauss(100 + 10 * (4 * n // size), 1):.2f}\n" for n in range(size))
    yield given(folder, "commit,value\n" + "".join(rows), "history", "--series")


@job("a log of {:,} bytes", 5_000_000)
def log_bytes(folder, size):
    log = (ROOT / "tests/harness/explain/logs/healthy-llama-server.log").read_text()
    yield given(folder, log * (size // len(log)), "explain")


def cpu_seconds(folder, program, *args):
    """The CPU time of the command and the children that it waited for. Each run starts without a store."""
    env = os.environ | {"TOKPACE_LOCK": f"{folder}/machine.lock"}
    for path in folder.glob(".tokpace/results.db*"):
        path.unlink()
    with tempfile.TemporaryFile("w+") as log:
        command = [BIN / program, *map(str, args)]
        process = subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.DEVNULL, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            raise SystemExit(f"{program} {args[0]} ended with {process.returncode}: {log.read()}")
    return usage.ru_utime + usage.ru_stime


def least_seconds(make, size):
    with tempfile.TemporaryDirectory() as name, make(Path(name), size) as command:
        return min(cpu_seconds(Path(name), *command) for _ in range(REPEATS))


def tenfold(runner, jobs=JOBS):
    for what, usual, make in jobs:
        small_s, large_s = least_seconds(make, usual), least_seconds(make, 10 * usual)
        runner.add(
            what.format(usual),
            f"{1000 * small_s:.0f} to {1000 * large_s:.0f} ms, x{large_s / small_s:.1f}",
            f"under x{MOST_GROWTH}",
            large_s < MOST_GROWTH * small_s,
        )
