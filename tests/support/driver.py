"""A scripted driver. Its options give it known delays, or one of many faults."""

import argparse
import fcntl
import hashlib
import json
import os
import signal
import subprocess
import sys
import threading
import time

parser = argparse.ArgumentParser()
parser.add_argument("--load-ms", type=float, default=0)
parser.add_argument("--first-ms", type=float, default=2)
parser.add_argument("--gap-ms", type=float, default=1)
parser.add_argument("--fill-ms", type=float, default=0)
parser.add_argument("--together", type=int, default=1, help="tokens in each line")
parser.add_argument("--text", default="x")
parser.add_argument("--hold-mb", type=int, default=0)
parser.add_argument("--kb-per-token", type=int, default=0, help="memory used for a moment")
parser.add_argument("--spin", action="store_true", help="wait by using the CPU")
parser.add_argument("--work", action="store_true", help="the delays are CPU time, which freezing stops")
parser.add_argument("--spinner", action="store_true", help="a second thread that is always busy")
parser.add_argument("--sleep-ms", type=float, default=0, help="a sleep before the first token")
parser.add_argument("--lock", help="fail to start if another process holds this file")
parser.add_argument("--record", help="append each request to this file")
parser.add_argument("--pids", help="start a grandchild and a daemon, and append all ids to this file")
parser.add_argument("--prompt-token-ms", type=float, default=0)
parser.add_argument("--sampled-ms", type=float, default=0, help="more for each token unless it is greedy")
parser.add_argument("--deep-ms", type=float, default=0, help="more for each token past a depth of 1,000")
parser.add_argument("--untimed", action="store_true", help="report no timers")
parser.add_argument("--words", help="say these in turn, in place of --text")
parser.add_argument("--leak-kb", type=int, default=0, help="memory that each request keeps")
parser.add_argument("--old-after", type=int, help="from this request on, --sleep-ms applies; before it, not")
parser.add_argument("--logprob", type=float, help="of each token, if a request asks for it")
parser.add_argument("--fault", default="")
parser.add_argument("--fault-at", type=int, help="only for prompts of this many tokens")
parser.add_argument("--context", type=int, help="the size that it reports")
args, others = parser.parse_known_args()
now = time.thread_time if args.work else time.monotonic


def send(**message):
    os.write(1, json.dumps(message).encode() + b"\n")


def wait_until(deadline):
    """Sleeping overshoots, so the last millisecond is spent spinning."""
    if not args.spin and not args.work:
        time.sleep(max(deadline - now() - 0.001, 0))
    while now() < deadline:
        pass


def spin():
    """Keeps a CPU busy. Hashing a large block releases the GIL, so the main thread is not held up."""
    block = bytes(1 << 24)
    while True:
        hashlib.sha256(block)


def misbehave(fault):
    if fault in ("crash", "exit", "hang"):
        print("".join(f"log line {n}\n" for n in range(100)) + "the last words", file=sys.stderr, flush=True)
    lines = {
        "junk": b"Loading weights...\n",
        "binary": b"\x00\xff\x1b[2J\n",
        "array": b"[1]\n",
        "error": b'{"error":"out of memory"}\n',
        "wrong-count": b'{"token":"a"}\n{"done":true,"tokens":5}\n',
        "token-with-done": b'{"token":"a"}\n{"token":"b","done":true,"tokens":2}\n',
        "no-tokens": b'{"done":true}\n',
        "bad-token": b'{"token":7}\n',
        "late-token": b'{"token":"a"}\n{"done":true}\n{"token":"b"}\n',
    }
    floods = {"endless-tokens": b'{"token":"a"}\n', "endless-line": b"a" * 65536, "endless-chatter": b"{}\n"}
    if fault in lines:
        os.write(1, lines[fault])
    while fault in floods:
        os.write(1, floods[fault])
    if fault == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    if fault == "exit":
        sys.exit(7)
    if fault in lines or fault == "hang":
        time.sleep(600)


def answer(request, began):
    fault = args.fault if args.fault_at in (None, request["prompt_tokens"]) else ""
    misbehave(fault)
    bytearray(b"x") * int(args.kb_per_token * 1000 * request["prompt_tokens"])  # noqa: B018
    if "context" in request and fault != "no-depth":
        wait_until(began + args.fill_ms / 1000)
        began = now()
        send(start=True)
    leaked.append(b"x" * (1000 * args.leak_kb))
    time.sleep(args.sleep_ms / 1000 * (len(leaked) >= (args.old_after or 0)))
    tokens = {"short": request["max_tokens"] // 2, "silent": 0}.get(fault, request["max_tokens"])
    first_ms = args.first_ms + args.prompt_token_ms * request["prompt_tokens"]
    gap_ms = args.gap_ms + args.sampled_ms * (request["sampler"]["temperature"] > 0)
    gap_ms += args.deep_ms * (request.get("context_tokens", 0) > 1000)
    for sent in range(0, tokens, args.together):
        wait_until(began + (first_ms + sent * gap_ms) / 1000)
        words = [f" {word}" for word in args.words.split(",")] if args.words else [args.text]
        likely = {"logprob": args.logprob} if args.logprob and request.get("logprobs") else {}
        count = min(args.together, tokens - sent)
        send(token=words[sent % len(words)], n=count, unknown_key=1, error="", **likely)
    phases = {} if args.untimed else {"phases_ns": {"sample": 2e6}}
    send(done=True, prompt_tokens=request["prompt_tokens"], tokens=tokens, **phases)


leaked = []
held = b"x" * (args.hold_mb * 10**6)
if args.pids:
    daemon = subprocess.check_output("setsid sleep 600 >/dev/null & echo $!", shell=True, text=True).strip()
    with open(args.pids, "a") as file:
        print(os.getpid(), subprocess.Popen(["sleep", "600"]).pid, daemon, file=file)
if args.lock:
    fcntl.flock(os.open(args.lock, os.O_CREAT), fcntl.LOCK_EX | fcntl.LOCK_NB)
if args.spinner:
    threading.Thread(target=spin, daemon=True).start()
if args.fault == "interrupted":
    signal.signal(signal.SIGCONT, lambda *_: sys.exit("Interrupted system call"))
time.sleep(args.load_ms / 1000)
misbehave(args.fault.removeprefix("load-") if args.fault.startswith("load-") else "")
settings = {"others": others, "variable": os.environ.get("SCRIPTED"), "folder": os.getcwd()}
settings |= {"context": args.context} if args.context else {}
send(protocol=2 if args.fault == "protocol" else 1, engine="scripted", version="1.2", settings=settings)
for line in sys.stdin:
    received = now()
    if args.record:
        with open(args.record, "a") as file:
            file.write(line)
    answer(json.loads(line), received)
