"""A driver that only sleeps, and tells the stand-in NVML how busy that makes a GPU.

gpu_driver.py GPU PROMPT_PCT GENERATION_PCT [PHASE_MS]"""

import json
import os
import sys
import time

gpu, prompt_pct, generation_pct, phase_ms = [*map(int, sys.argv[1:]), 30][:4]


def work(pct):
    with open(os.environ["NVML_LOG"], "a") as log:
        log.write(f"{time.time_ns() // 1000} {os.getpid()} {gpu} {pct}\n")


print(json.dumps({"protocol": 1, "engine": "sleeper"}), flush=True)
for line in sys.stdin:
    request = json.loads(line)
    work(prompt_pct)
    time.sleep(phase_ms / 1000)
    for index in range(request["max_tokens"]):
        if index == 1:
            work(generation_pct)
        time.sleep(phase_ms / 1000 / (request["max_tokens"] - 1) if index else 0)
        print('{"token":"a"}', flush=True)
    work(0)
    print(json.dumps({"done": True, "prompt_tokens": request["prompt_tokens"]}), flush=True)
