"""The smallest useful tokpace driver. The toy has no KV cache, so it cannot run cases with a depth."""

import json
import sys
import time

import toy


def send(**message: object) -> None:
    print(json.dumps(message), flush=True)


send(protocol=1, engine="toy", version="1")
for line in sys.stdin:
    request = json.loads(line)
    prompt = request["prompt"].split()[: request["prompt_tokens"]]
    toy.read(prompt)
    sample_ns = 0
    for _ in range(request["max_tokens"]):
        toy.decode()
        began = time.monotonic_ns()
        token = toy.sample()
        sample_ns += time.monotonic_ns() - began
        send(token=token)
    send(done=True, prompt_tokens=len(prompt), tokens=request["max_tokens"], phases_ns={"sample": sample_ns})
