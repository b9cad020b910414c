"""What reading a huge file to replay costs, and whether AIPerf gets our figures."""

import contextlib
import json
import os
import random
import re
import shutil
import sqlite3
import statistics
import subprocess
import threading
import urllib.request

from support.chat_server import ChatServer
from support.programs import BIN, REAL

LINES, MOST_MB = 1_000_000, 200
TEXT = "Tell me about the ferry, and why it leaves the island at seven. " * 3
HEADERS = {
    "ShareGPT": "[",
    "BurstGPT": "Timestamp,Model,Request tokens,Response tokens,Total tokens,Log Type\n",
    "Azure": "TIMESTAMP,ContextTokens,GeneratedTokens\n",
}
# In each, %(n)d counts the lines, and %(date)s moves on by a millisecond.
FORMS = {
    "OpenAI": f'{{"messages":[{{"role":"user","content":"%(n)d {TEXT}"}}],"max_tokens":2}}\n',
    "OpenAI batch": '{"custom_id":"%(n)d","method":"POST","url":"/v1/chat/completions",'
    f'"body":{{"messages":[{{"role":"user","content":"{TEXT}"}}],"max_tokens":2}}}}\n',
    "ShareGPT": f'{{"id":"%(n)d","conversations":[{{"from":"human","value":"{TEXT}"}},'
    '{"from":"gpt","value":"Tides."}]},',
    "Mooncake": '{"timestamp":%(n)d,"input_length":1500,"output_length":2,"hash_ids":[0,1,%(n)d]}\n',
    "BurstGPT": "%(n)de-3,ChatGPT,40,2,42,Conversation log\n",
    "Azure": "%(date)s,40,2\n",
}


@contextlib.contextmanager
def mock_server():
    with ChatServer(prompt_token_ms=0, kept=1) as mock:
        mock.socket.listen(256)
        threading.Thread(target=mock.serve_forever, daemon=True).start()
        yield mock
        mock.shutdown()


def write_lines(path, form):
    with path.open("w") as file:
        file.write(HEADERS.get(form, ""))
        for n in range(LINES):
            date = f"2024-05-10 00:{n // 60000:02}:{n % 60000 / 1000:09.6f}+00:00" if form == "Azure" else ""
            line = FORMS[form] % {"n": n, "date": date}
            file.write(line[:-1] + "]" if form == "ShareGPT" and n == LINES - 1 else line)


def million_lines(runner):
    path = runner.folder / "requests"
    for form in FORMS:
        write_lines(path, form)
        with mock_server() as mock:
            process = runner.start("run", mock.url, "--replay", path, "--samples", 1)
            report = json.load(process.stdout)
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        megabytes = usage.ru_maxrss * 1024 / 1e6
        runner.add(
            f"{LINES:,} requests as {form} ({path.stat().st_size / 1e6:.0f} MB)",
            f"{megabytes:.0f} MB, {usage.ru_utime + usage.ru_stime:.1f} s of CPU",
            f"under {MOST_MB} MB",
            megabytes < MOST_MB and report["results"][0]["params"]["replay_file_requests"] == LINES,
        )


CONVERSATIONS, TURNS, TRACE_REQUESTS, BLOCK_TOKENS, MOST_PCT = 5, 4, 14, 64, 5
NO_PROXY = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@contextlib.contextmanager
def engine_server():
    """A warm server with an empty cache. It has a core to itself, and the client gets the others."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    model = f"{REAL}:q8_0"
    command = [BIN / "tokpace-engine", "serve", "--model", model, "--threads", "1", "--port", "0"]
    with subprocess.Popen([*command, "--context", "8192"], stdout=subprocess.PIPE, text=True) as server:
        try:
            os.sched_setaffinity(0, cores - {min(cores)} or cores)
            url = "http://" + server.stdout.readline().split()[-1].removeprefix("http://")
            NO_PROXY.open(f"{url}/v1/completions", b'{"prompt":"Warm up.","max_tokens":8}').read()
            yield url
        finally:
            server.terminate()
            os.sched_setaffinity(0, cores)


def exported(folder, name):
    records = map(json.loads, (folder / f"aiperf/{name}.jsonl").read_text().splitlines())
    return sorted(records, key=lambda record: record["metadata"]["request_start_ns"])


def aiperf(folder, lines, *options):
    """AIPerf's record of each request, in the order of sending."""
    (folder / "aiperf.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    shutil.rmtree(folder / "aiperf", ignore_errors=True)
    name = REAL.removeprefix("hf:")
    with engine_server() as url:
        command = ["aiperf", "profile", "--url", url, "--model", name, "--tokenizer", name, "--streaming"]
        command += ["--input-file", "aiperf.jsonl", "--custom-dataset-type", "mooncake_trace"]
        command += ["--artifact-dir", "aiperf", "--ui-type", "none", "--use-server-token-count"]
        command += ["--export-level", "raw"]
        # Its readers of GPUs and of the server's metrics would look for other addresses.
        command += ["--no-gpu-telemetry", "--no-server-metrics", "--workers-max", "1", *map(str, options)]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stdout[-3000:] + done.stderr[-3000:])
    records = exported(folder, "profile_export")
    return [{name: each["value"] for name, each in record["metrics"].items()} for record in records]


def their_figures(records):
    def median(name):
        return statistics.median(record[name] for record in records)

    return {
        "ttft_ms": median("time_to_first_token"),
        "gen_tps": median("output_token_throughput_per_user"),
        "e2e_ms": median("request_latency"),
    }


def our_figures(runner, *args):
    with engine_server() as url:
        metrics = runner.tokpace("run", url, *args)["results"][0]["metrics"]
    return {name: figure["value"] for name, figure in metrics.items()}


def agree(runner, what, args, measure_theirs):
    """tokpace runs before AIPerf and after it, so that the machine's drift shows, and mostly cancels."""
    before, theirs, after = our_figures(runner, *args), measure_theirs(), our_figures(runner, *args)
    for name, their in theirs.items():
        pct = 100 * ((before[name] + after[name]) / 2 / their - 1)
        runner.add(
            f"{what} {name} (AIPerf: {their:.1f})",
            f"{before[name]:.1f}, {after[name]:.1f}: {pct:+.1f}%",
            f"within {MOST_PCT}%",
            abs(pct) <= MOST_PCT,
        )


def against_own_timer(runner):
    """The server's own time for each last turn's prompt tells a slower server from a slower client."""

    def add(tool, times):
        own, added = statistics.median(b for _, b in times), statistics.median(a - b for a, b in times)
        runner.add(f"chat prompt by the server's timer, {tool}", f"{own:.1f} ms, +{added:.1f} seen", "", True)

    with contextlib.closing(sqlite3.connect(runner.folder / ".tokpace/results.db")) as store:
        for (run,) in store.execute("SELECT id FROM runs ORDER BY started").fetchall()[-2:]:
            rows = store.execute("SELECT ttft_ns, engine_phases_ns FROM samples WHERE run_id = ?", (run,))
            add("tokpace", [(seen / 1e6, json.loads(phases)["prompt"] / 1e6) for seen, phases in rows])
    seen = [
        each["metrics"]["time_to_first_token"]["value"] for each in exported(runner.folder, "profile_export")
    ]
    replies = [str(each["responses"]) for each in exported(runner.folder, "profile_export_raw")]
    own = [int(re.findall(r'"prompt":(\d+)', reply)[0]) / 1e6 for reply in replies]
    add("AIPerf", list(zip(seen, own, strict=True))[TURNS - 1 :: TURNS])


def chat(runner):
    """AIPerf sends the very messages that a mock got from tokpace with the same seed."""
    (runner.folder / "chat.ini").write_text("[case chat]\nwarmup = 0\n")
    args = "--suite", "chat.ini", "--seed", 1, "--samples", CONVERSATIONS
    with mock_server() as mock:
        runner.tokpace("run", mock.url, *args)
    lines = [{"payload": body} for body in mock.requests if body.pop("path") == "/v1/chat/completions"]

    def theirs():
        options = "--endpoint-type", "chat", "--concurrency", 1, "--request-count", len(lines)
        records = aiperf(runner.folder, lines, *options, "--dataset-sampling-strategy", "sequential")
        times = [record["request_latency"] for record in records]
        tasks = [sum(times[first : first + TURNS]) for first in range(0, len(times), TURNS)]
        return their_figures(records[TURNS - 1 :: TURNS]) | {"task_ms": statistics.median(tasks)}

    agree(runner, "chat", args, theirs)
    against_own_timer(runner)


def trace(runner):
    """Each tool writes its own text for one trace, whose requests share two of their three blocks."""
    rng = random.Random(1)
    lines = [
        {
            "timestamp": 1000 * n + rng.randrange(100) + 1000 * (n > 0),
            "input_length": 3 * BLOCK_TOKENS,
            "output_length": 32,
            "hash_ids": [1, 2, 3 + n],
        }
        for n in range(TRACE_REQUESTS)
    ]
    (runner.folder / "trace.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    (runner.folder / "trace.ini").write_text(
        f"[case replay]\nwarmup = 0\nreplay = trace.jsonl\nreplay_block_tokens = {BLOCK_TOKENS}\n"
    )

    def theirs():
        options = "--endpoint-type", "completions", "--fixed-schedule", "--isl-block-size", BLOCK_TOKENS
        extra = json.dumps({"ignore_eos": True, "temperature": 0})
        records = aiperf(runner.folder, lines, *options, "--extra-inputs", extra)
        return their_figures(records) | {"task_ms": sum(record["request_latency"] for record in records)}

    agree(runner, "replay", ("--suite", "trace.ini", "--samples", 1), theirs)


def against_aiperf(runner):
    if not shutil.which("aiperf"):
        runner.add("aiperf", "not on PATH", "", True)
        return
    chat(runner)
    trace(runner)
