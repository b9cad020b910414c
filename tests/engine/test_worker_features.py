"""Tests the driver protocol's optional keys in the engine's worker."""

import unittest

from support.driver_client import HITS, PROMPTS, SYSTEM, start_worker
from support.llama import Llama, relatives
from support.programs import TINY, ProgramTest

MESSAGES = [{"role": "system", "content": "Be brief"}, {"role": "user", "content": "Hi"}]
RENDERED = "<|im_start|>system\nBe brief<|im_end|>\n<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n"


class WorkerFeatures(ProgramTest):
    def test_the_greeting_lists_what_the_model_allows(self):
        greeting = start_worker(self, TINY).greeting
        always = ["cache", "schema", "embeddings", "concurrency"]
        self.assertEqual((greeting["protocol"], greeting["features"]), (1, ["messages", "tools", *always]))
        self.assertEqual((greeting["settings"]["context"], greeting["settings"]["cache"]), (8192, "on"))
        self.assertEqual(start_worker(self, Llama().save(self.folder / "m")).greeting["features"], always)

    def test_messages_get_the_template_and_are_never_cut(self):
        worker, expected = start_worker(self, TINY, "--context", 64), self.generate(TINY, RENDERED, 3)
        lines, done = worker.ask(messages=MESSAGES, prompt="unused", prompt_tokens=2)
        self.assertEqual("".join(line["token"] for line in lines), expected["text"])
        self.assertEqual(done["prompt_tokens"], len(expected["prompt_ids"]))
        for request, cause in (
            ({"messages": MESSAGES * 9, "prompt_tokens": 2}, "past the context of 64"),
            ({"messages": [{"role": "narrator", "content": "a"}]}, '"role"'),
        ):
            self.assertIn(cause, worker.ask(prompt="a", **request)[1]["error"])
        later = [*MESSAGES, {"role": "assistant", "content": "Hello"}, MESSAGES[1]]
        self.assertEqual(worker.ask(messages=later, cache=True)[1]["cached_tokens"], done["prompt_tokens"])

    def test_hits_change_nothing_with_a_sliding_window_or_longrope(self):
        models = relatives()
        for name in ("mistral", "phi3-long"):
            with self.subTest(name):
                worker = start_worker(self, models[name].save(self.folder / name))
                lines, hits = worker.converse(cache=True)
                self.assertEqual(hits, HITS)
                self.assertEqual(worker.converse(), (lines, [None] * len(PROMPTS)))

    def test_the_cache_can_be_off_or_hold_one_conversation(self):
        model = Llama().save(self.folder / "m")
        lines, hits = start_worker(self, model, "--cache", "off").converse(cache=True)
        self.assertEqual(hits, [0] * len(PROMPTS))
        self.assertEqual(
            start_worker(self, model, "--slots", 1).converse(cache=True), (lines, [0, *[len(SYSTEM)] * 3])
        )

    def test_a_context_is_read_once_and_its_prompt_every_time(self):
        # Each batch is one round trip, which the rpc worker counts.
        model = Llama().save(self.folder / "m")
        remote, address = self.listening("rpc", "--model", model, "--threads", 1)
        worker = start_worker(self, model, "--rpc", address, "--batch", 1)
        request = {"context": SYSTEM, "context_tokens": 20, "prompt": "Why?", "max_tokens": 1, "logprobs": 5}
        answers = [worker.ask(cache=cache, **request) for cache in (True, True, False)]
        self.assertEqual([lines for lines, _ in answers], [[{"start": True}, answers[2][0][1]]] * 3)
        self.assertEqual((answers[1][1]["prompt_tokens"], answers[1][1]["cached_tokens"]), (4, 0))
        worker.process.stdin.close()
        self.assertIn(f"after {2 * 20 + 3 * 4} round trips", remote.stderr.readline())

    def test_the_cache_is_a_parameter_of_the_target(self):
        targets = "engine,cache=off", "engine,cache=off,via=http"
        report = self.json("run", *targets, "--model", TINY, "--case", "pp8+tg2", "--samples", 1)
        self.assertEqual([target["settings"]["cache"] for target in report["targets"]], ["off", "off"])


unittest.main()
