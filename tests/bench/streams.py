"""The load client's own cost and timing error, against a mock server that sends each token at a known time.

GuideLLM is measured too, if it is on PATH."""

import contextlib
import json
import os
import shutil
import sqlite3
import subprocess

from support.programs import BIN, REAL, model_path

STREAMS, REQUESTS, TOKENS, FIRST_MS, GAP_MS = 256, 1024, 400, 50, 12


def percentile(values, share=0.99):
    return sorted(values)[int(share * (len(values) - 1))]


def against_mock(runner, command):
    """Runs `command(url)` on one core and the mock on another. Returns its usage and the mock's lateness."""
    client_cpu, mock_cpu = sorted(os.sched_getaffinity(0))[:2]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        ["taskset", "-c", str(mock_cpu), BIN.parent / "tests/mock-streams", str(FIRST_MS), str(GAP_MS)],
        **pipes,
    ) as mock:
        url = f"http://127.0.0.1:{int(mock.stdout.readline())}"
        arguments = ["taskset", "-c", str(client_cpu), *map(str, command(url))]
        with subprocess.Popen(arguments, cwd=runner.folder, stdout=subprocess.DEVNULL) as client:
            _, status, usage = os.wait4(client.pid, 0)
        assert status == 0, arguments
        return usage, float(mock.communicate()[0])


def add_rows(runner, name, usage, tokens, span_s, first_errors, last_errors):
    ours, cpu_s = name == "tokpace", usage.ru_utime + usage.ru_stime
    runner.add(
        f"{name}: events a second",
        f"{tokens / span_s:.0f}",
        "20,000 or more" if ours else "",
        tokens / span_s >= 20000 or not ours,
    )
    runner.add(
        f"{name}: CPU, start-up included", f"{cpu_s:.1f} s, {1e6 * cpu_s / tokens:.0f} us an event", "", True
    )
    peak_mb = usage.ru_maxrss * 1024 / 1e6
    runner.add(
        f"{name}: largest process",
        f"{peak_mb:.0f} MB",
        "under 100 MB" if ours else "",
        peak_mb < 100 or not ours,
    )
    for what, errors in (("first token", first_errors), ("last token", last_errors)):
        measured = f"{percentile(errors, 0.5):.2f}, {percentile(errors):.2f} ms"
        runner.add(
            f"{name}: error of the {what}, p50 and p99",
            measured,
            "under 1 ms" if ours else "",
            percentile(errors) < 1 or not ours,
        )


def tokpace(runner):
    (runner.folder / "load.ini").write_text(
        f"[case pp32+tg{TOKENS}@c{STREAMS}]\nrequests = {REQUESTS}\nwarmup = 0\n"
    )
    options = "--suite", "load.ini", "--samples", 1, "--db", "streams.db"
    usage, mock_ms = against_mock(
        runner, lambda url: [BIN / "tokpace", "run", url + "/v1/completions", *options]
    )
    with contextlib.closing(sqlite3.connect(runner.folder / "streams.db")) as store:
        requests = [json.loads(text) for (text,) in store.execute("SELECT arrivals FROM attempts")]
        tokens, span_ns, share = store.execute("SELECT tokens, e2e_ns, client_share FROM samples").fetchone()
    errors = [
        [
            at_ns / 1e6 - FIRST_MS - GAP_MS * k
            for k, at_ns in enumerate(at for at, count in arrivals for _ in range(count))
        ]
        for arrivals in requests
    ]
    add_rows(
        runner,
        "tokpace",
        usage,
        tokens,
        span_ns / 1e9,
        [each[0] for each in errors],
        [each[-1] for each in errors],
    )
    every = percentile([error for each in errors for error in each])
    runner.add("tokpace: error of every token, p99", f"{every:.2f} ms", "under 1 ms", every < 1)
    runner.add("tokpace: share of its core under load", f"{100 * share:.0f}%", "", True)
    runner.add("the mock's own lateness, p99, which is included", f"{mock_ms:.2f} ms", "", True)


def guidellm(runner):
    tokenizer = model_path(REAL)

    def command(url):
        return [
            *("guidellm", "run", "--disable-console", "--output", "kind=json,path=guidellm.json"),
            *("--backend", f"kind=openai_http,target={url},model=mock,request_format=/v1/completions"),
            *(
                "--profile",
                f"kind=concurrent,streams={STREAMS}",
                "--constraint",
                f"kind=max_requests,count={REQUESTS}",
            ),
            *("--tokenizer", f"kind=hf_auto,model={tokenizer}"),
            *("--data", f"kind=synthetic_text,prompt_tokens=32,output_tokens={TOKENS}"),
        ]

    usage, _ = against_mock(runner, command)
    benchmark = json.loads((runner.folder / "guidellm.json").read_text())["benchmarks"][0]
    timings = [request["info"]["timings"] for request in benchmark["requests"]["successful"]]
    span_s = max(each["last_token_iteration"] for each in timings) - min(
        each["request_start"] for each in timings
    )
    first = [1000 * (each["first_token_iteration"] - each["request_start"]) - FIRST_MS for each in timings]
    last = [
        1000 * (each["last_token_iteration"] - each["request_start"]) - FIRST_MS - GAP_MS * (TOKENS - 1)
        for each in timings
    ]
    add_rows(runner, "GuideLLM", usage, TOKENS * len(timings), span_s, first, last)


def load_client(runner):
    tokpace(runner)
    if shutil.which("guidellm"):
        guidellm(runner)
