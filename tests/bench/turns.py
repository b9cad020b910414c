"""Times drivers in turns, for a fixed number of pairs.

`tokpace compare` stops as soon as it knows which side is faster, which leaves a wide interval. A table
of ratios needs a narrow one."""

import json
import math
import os
import select
import signal
import statistics
import subprocess
import time

from support.programs import ROOT

# Student's t for a 95% interval, by the number of pairs.
T_QUANTILES = {5: 2.776, 10: 2.262, 20: 2.093}
TURNS_PER_REQUEST = 16
TEXT = (ROOT / "suites/text/passages.txt").read_text()


class Driver:
    """A driver that is frozen except in its turns, with a clock that runs only then."""

    def __init__(self, command):
        self.process = subprocess.Popen(
            list(map(str, command)),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
        )
        assert self.process.stdout.readline(), command
        self.process.send_signal(signal.SIGSTOP)
        self.turn_s = 0.1

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    def send(self, prompt_tokens, tokens, depth=0, message=None):
        """A chat's `message` takes the place of the usual prompt, and `prompt_tokens` is then 0."""
        request = {
            "prompt": TEXT[:4000],
            "prompt_tokens": prompt_tokens,
            "max_tokens": tokens,
            "sampler": {"temperature": 0},
        }
        if depth:
            request |= {"context": (TEXT * 4)[: 8 * depth], "context_tokens": depth, "cache": True}
        if message:
            del request["prompt_tokens"]
            request["messages"] = [{"role": "user", "content": message}]
        self.process.stdin.write(json.dumps(request).encode() + b"\n")
        self.prompt_tokens, self.clock_s, self.start_s, self.token_times = prompt_tokens, 0, 0, []
        self.done = None

    def take_turn(self):
        self.process.send_signal(signal.SIGCONT)
        origin = time.monotonic() - self.clock_s
        end = time.monotonic() + self.turn_s
        while (
            not self.done and select.select([self.process.stdout], [], [], max(end - time.monotonic(), 0))[0]
        ):
            now_s, lines = (
                time.monotonic() - origin,
                os.read(self.process.stdout.fileno(), 1 << 16).splitlines(),
            )
            assert lines, "the driver has ended"
            for line in map(json.loads, lines):
                assert "error" not in line, line
                self.start_s = now_s if "start" in line else self.start_s
                self.token_times += [now_s] * line.get("n", 1) if "token" in line else []
                if "done" in line:
                    self.done = line
                    assert not line.get("cached_tokens"), line
                    assert self.prompt_tokens in (0, line["prompt_tokens"]), line
        self.process.send_signal(signal.SIGSTOP)
        self.clock_s = time.monotonic() - origin

    def rates(self):
        first, last = self.token_times[0], self.token_times[-1]
        return {
            "prompt_tps": self.prompt_tokens / (first - self.start_s),
            "gen_tps": (len(self.token_times) - 1) / (last - first) if last > first else math.nan,
        }


def in_turns(drivers, *request):
    """Sends all the drivers one request, and returns the rates of each."""
    for driver in drivers:
        driver.send(*request)
    while working := [driver for driver in drivers if not driver.done]:
        for driver in working:
            driver.take_turn()
    # Next time a slower driver gets longer turns, so that all meet the same spell of the machine's noise.
    for driver in drivers:
        driver.turn_s = max((driver.clock_s - driver.start_s) / TURNS_PER_REQUEST, 0.01)
    return [driver.rates() for driver in drivers]


def ratio_interval(pairs):
    """The geometric mean of the first rates over the second, and the ends of its 95% interval."""
    logs = [math.log(first / second) for first, second in pairs]
    half_width = T_QUANTILES[len(logs)] * statistics.stdev(logs) / math.sqrt(len(logs))
    return tuple(math.exp(statistics.mean(logs) + offset) for offset in (0, -half_width, half_width))
