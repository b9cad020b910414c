"""The harness's side of the driver protocol, for tests that talk to a driver themselves."""

import json
import subprocess

# For a model whose tokens are bytes: two conversations on one system prompt, a switch back, and a repeat.
SYSTEM = "You are a patient teacher. "
PROMPTS = [SYSTEM + text for text in ("Why?", "Is it so?", "Why? Because. Go on.", "Is it so?")]


class DriverClient:
    def __init__(self, process):
        self.process = process
        self.greeting = self.read()

    def read(self):
        return json.loads(self.process.stdout.readline())

    def ask(self, **request):
        """Returns the lines of the answer before its last, and the last, which is `done` or `error`."""
        print(json.dumps({"max_tokens": 3, "seed": 0} | request), file=self.process.stdin, flush=True)
        lines = [self.read()]
        while "done" not in lines[-1] and "error" not in lines[-1]:
            lines.append(self.read())
        return lines[:-1], lines[-1]

    def converse(self, **request):
        """Sends PROMPTS. Returns the token lines, with log probabilities, and each count of cached tokens."""
        sampler = {"repeat_penalty": 1.5}
        answers = [self.ask(prompt=prompt, logprobs=5, sampler=sampler, **request) for prompt in PROMPTS]
        return [line for lines, _ in answers for line in lines], [
            done.get("cached_tokens") for _, done in answers
        ]


# What `converse` finds in a cache that holds both conversations.
HITS = [0, len(SYSTEM), len(PROMPTS[0]), len(PROMPTS[3]) - 1]


def start_worker(test, model, *args):
    return DriverClient(
        test.start("tokpace-engine", "worker", "--model", model, "--threads", 1, *args, stdin=subprocess.PIPE)
    )
