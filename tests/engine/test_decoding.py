"""Tests schemas, log probabilities, speculation and embeddings, through the driver protocol."""

import json
import math
import unittest
from collections import Counter

from support.driver_client import start_worker
from support.llama import Llama
from support.programs import TINY, ProgramTest

# Its texts repeat often enough for drafts to be accepted, and vary enough for some to be rejected.
WORDS = {"items": {"enum": ["abcdefgh", "abcdxyz"]}, "minItems": 7, "maxItems": 7}
SAMPLERS = {}, {"temperature": 1.5, "top_p": 0.9}, {"temperature": 1, "top_k": 5, "repeat_penalty": 1.2}


def text_of(lines):
    return "".join(line["token"] for line in lines)


class Decoding(ProgramTest):
    def start_llama(self, *args):
        self.llama = Llama()
        return start_worker(self, self.llama.save(self.folder / "m"), "--kv-type", "f32", *args)

    def chances(self, prompt):
        weights = [math.exp(logit) for logit in list(self.llama.logits(list(prompt.encode())))[-1]]
        return [weight / sum(weights) for weight in weights]

    def test_top_k_chooses_among_the_allowed_tokens_in_the_model_s_proportions(self):
        worker, draws = self.start_llama(), 1500
        request = {"prompt": "n=", "schema": {"enum": list(range(10))}, "cache": True}
        chances = self.chances("n=")
        best = sorted("0123456789", key=lambda digit: -chances[ord(digit)])[:3]
        self.assertEqual(text_of(worker.ask(**request)[0]), best[0])
        sampler = {"temperature": 1, "top_k": 3}
        counts = Counter(text_of(worker.ask(seed=n, sampler=sampler, **request)[0]) for n in range(draws))
        self.assertEqual(set(counts), set(best))
        for digit in best:
            expected = chances[ord(digit)] / sum(chances[ord(each)] for each in best)
            self.assertAlmostEqual(counts[digit] / draws, expected, delta=0.04)

    def test_log_probabilities_are_the_model_s_own_whatever_chose_the_token(self):
        worker = self.start_llama()
        (line,), _ = worker.ask(prompt="77", schema={"const": 7}, logprobs=2, sampler={"repeat_penalty": 9})
        chances = self.chances("77")
        got = [line["logprob"], *(each["logprob"] for each in line["top_logprobs"])]
        for logprob, chance in zip(got, [chances[ord("7")], *sorted(chances)[:-3:-1]], strict=True):
            self.assertAlmostEqual(logprob, math.log(chance), delta=1e-3)

    def test_a_schema_that_cannot_be_followed_fails_only_its_request(self):
        worker = start_worker(self, TINY)
        for schema, cause in (
            ({"const": "é"}, "vocabulary"),
            ({"not": {}}, "the schema: this engine does not"),
        ):
            self.assertIn(cause, worker.ask(prompt="a", schema=schema)[1]["error"])
        self.assertEqual(text_of(worker.ask(prompt="a", schema={"type": "null"}, max_tokens=9)[0]), "null")

    def requests(self):
        common = {"prompt": "abab cdcd abab", "max_tokens": 100, "logprobs": 2, "cache": True}
        return [
            common | {"sampler": sampler, "seed": seed} | schema
            for seed, sampler in enumerate(SAMPLERS)
            for schema in ({}, {"schema": WORDS})
        ]

    def test_speculation_and_the_cache_change_no_token_and_no_probability(self):
        worker, drafted, accepted = self.start_llama(), 0, 0
        for request in self.requests():
            expected, plain = worker.ask(**request | {"cache": False})
            lines, done = worker.ask(speculate=True, **request)
            self.assertEqual(lines, expected)
            self.assertNotIn("drafted_tokens", plain)
            drafted, accepted = drafted + done["drafted_tokens"], accepted + done["accepted_tokens"]
            if "schema" in request:
                self.assertLessEqual(set(json.loads(text_of(lines))), set(WORDS["items"]["enum"]))
                self.assertGreater(done["accepted_tokens"], 10)
                later = {"prompt": request["prompt"] + text_of(lines)[:-9], "logprobs": 2}
                self.assertEqual(worker.ask(cache=True, **later)[0], worker.ask(**later)[0])
        self.assertGreater(drafted, accepted)

    def test_requests_at_once_speculate_together_and_give_what_each_gives_alone(self):
        for options in (("--slots", 3, "--batch", 7), ("--slots", 4, "--batch", 3), ("--workers", 1)):
            worker, requests = self.start_llama("--speculation", "on", *options), self.requests()
            expected = [worker.ask(speculate=False, **request)[0] for request in requests]
            requests.append({"prompt": "a"})
            sent = "".join(json.dumps(request | {"id": n}) + "\n" for n, request in enumerate(requests))
            lines = [json.loads(line) for line in worker.process.communicate(sent)[0].splitlines()]
            ids = [line.pop("id") for line in lines]
            *answers, (refusal,) = [
                [line for each, line in zip(ids, lines, strict=True) if each == n]
                for n in range(len(requests))
            ]
            self.assertEqual([answer[:-1] for answer in answers], expected)
            self.assertIn("max_tokens", refusal["error"])
            self.assertGreater(sum(answer[-1]["accepted_tokens"] for answer in answers), 0)
            self.assertLess(ids.index(1), len(ids) - ids[::-1].index(0))

    def test_a_draft_stays_within_the_reply_and_the_context(self):
        worker = self.start_llama("--speculation", "on", "--context", 40)
        prompt = '"abcdefghijklmnopqrstuvw'
        lines, done = worker.ask(prompt=prompt, schema={"const": prompt[1:]}, max_tokens=17)
        self.assertEqual(text_of(lines), prompt[:17])
        self.assertGreater(done["accepted_tokens"], 5)
        request = {"prompt": "aaaaaa", "speculate": True}
        self.assertNotIn("drafted_tokens", self.start_llama("--speculation", "off").ask(**request)[1])

    def test_a_doubtful_draft_is_tried_only_where_it_reads_no_further_weights(self):
        request = {"prompt": 'xy"abc xy', "schema": {"const": "abc"}, "max_tokens": 3, "speculate": True}
        for used, drafted in ((8, 1), (2, 0)):
            llama = Llama(model_type="mixtral", num_local_experts=8, num_experts_per_tok=used, d_ff=160)
            worker = start_worker(self, llama.save(self.folder / f"m{used}"))
            self.assertEqual(worker.ask(**request)[1]["drafted_tokens"], drafted)

    def test_embeddings_are_the_pooled_hidden_states(self):
        worker, inputs = self.start_llama("--batch", 4), ["A longer text.", "b"]
        for pooling, first in (("mean", 0), ("last", -1)):
            lines, done = worker.ask(input=inputs, pooling=pooling)
            self.assertEqual(done["prompt_tokens"], 15)
            for text, line in zip(inputs, lines, strict=True):
                states = list(self.llama.hidden_states(list(text.encode())))[first:]
                sums = [sum(column) for column in zip(*states, strict=True)]
                expected = [each / math.hypot(*sums) for each in sums]
                self.assertLess(math.dist(line["embedding"], expected), 1e-4)
        self.assertIn(
            "input 1: the request is past the context", worker.ask(input=["a", "a" * 129])[1]["error"]
        )

    def test_the_workloads_need_no_set_up(self):
        cases = "agent,structured,speculative@edit,embeddings"
        self.write(
            "few.ini",
            "[case agent]\nsystem_tokens = 16\ntools = 2\nturns = 2\nmessage_tokens = 8\n"
            + "".join(f"[case {name}]\n" for name in cases.split(",")[1:]),
        )
        args = "--model", TINY, "--suite", "few.ini", "--samples", 1
        report = self.json("run", "engine", "engine,via=http", *args)
        self.assertEqual((report["skipped_cases"], len(report["results"])), ([], 8))
        for result in report["results"]:
            name, least = {
                "agent": ("calls_parsed_pct", 100),
                "structured": ("valid_pct", 100),
                "speculative@edit": ("tokens_per_step", 1),
                "embeddings": ("input_tps", 1),
            }[result["case"]]
            self.assertGreaterEqual(result["metrics"][name]["value"], least, result["case"])
        report = self.json(
            "compare",
            "engine",
            "engine",
            "--model",
            TINY,
            "--case",
            "pp8+tg24@c4:guard",
            "--budget",
            1,
            status=None,
        )
        self.assertIn(
            ("pp8+tg24@c4:guard", "total_tps"), [(row["case"], row["metric"]) for row in report["rows"]]
        )


unittest.main()
