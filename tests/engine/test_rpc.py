"""Tests splitting a model's layers over rpc workers."""

import json
import signal
import socket
import struct
import subprocess
import unittest

from support.driver_client import HITS, PROMPTS, start_worker
from support.llama import Llama, relatives, variants
from support.programs import TINY, ProgramTest

PROMPT = "The quick brown fox jumps over the lazy dog"
CHALLENGE, PROOF, OFFER, BATCH, RESULT, FAILURE, COPY = range(0x50524B54, 0x50524B54 + 7)
D_MODEL, VOCABULARY = 256, 4096


class Rpc(ProgramTest):
    def worker(self, *args):
        return self.listening("rpc", "--model", TINY, *args)

    def fails(self, address, *causes, args=()):
        self.refused(
            ["generate", "--model", TINY, "--prompt", "a", "--rpc", address, *args],
            *causes,
            program="tokpace-engine",
        )

    def test_any_split_gives_the_same_logits_with_one_round_trip_a_token_for_each_worker(self):
        direct = self.generate(TINY, PROMPT, 16, "--logits", "direct")
        for ranges in (["0:"], [":2"], ["1:3"], ["3:", "0:1"], ["0:2", "2:4"]):
            addresses = "+".join(self.worker("--layers", layers)[1] for layers in ranges)
            split = self.generate(TINY, PROMPT, 16, "--rpc", addresses, "--logits", "split")
            self.assertEqual((self.folder / "split").read_bytes(), (self.folder / "direct").read_bytes())
            self.assertEqual(
                (split["ids"], split["counters"]["rpc_round_trips"]), (direct["ids"], 16 * len(ranges))
            )

    def test_experts_and_mixed_windows_give_the_same_logits_on_workers(self):
        for model in ("synthetic:tiny-moe", "synthetic:tiny-gemma"):
            self.generate(model, PROMPT * 2, 4, "--logits", "direct")
            self.generate(model, PROMPT * 2, 4, "--workers", 2, "--logits", "split")
            self.assertEqual((self.folder / "split").read_bytes(), (self.folder / "direct").read_bytes())

    def test_the_same_weights_with_other_settings_are_another_model(self):
        llama = variants()["granite-moe"]
        address = self.listening("rpc", "--model", llama.save(self.folder / "theirs"))[1]
        for key in ("num_experts_per_tok", "logits_scaling"):
            llama.config[key] += 1
            self.fails(address, "another model", args=("--model", llama.save(self.folder / "ours")))
            llama.config[key] -= 1

    def test_both_ends_count_the_bytes(self):
        process, address = self.worker("--layers", "2:")
        result = self.generate(TINY, PROMPT, 4, "--rpc", address)
        fed = len(result["prompt_ids"]) + 3
        self.assertEqual(
            result["counters"]["rpc_bytes"], fed * (16 + 4 * D_MODEL) + 4 * (24 + 4 * VOCABULARY)
        )
        self.assertIn("after 4 round trips", process.stderr.readline())

    def test_a_worker_that_does_not_match_is_refused(self):
        self.fails(self.listening("rpc", "--model", TINY + ":q4_0")[1], "another model")
        self.fails(self.worker("--context", 64)[1], "--context 64", "8192")
        self.fails(
            self.worker("--layers", ":3")[1] + "," + self.worker("--layers", "2:")[1], "both hold layer 2"
        )
        self.fails("nonsense", "HOST:PORT")
        self.refused(["rpc", "--layers", "3:1"], "FIRST:END", program="tokpace-engine")
        self.refused(
            ["rpc", "--model", TINY, "--port", 0, "--layers", "9:"], "not among", program="tokpace-engine"
        )

    def test_a_worker_with_another_cache_or_other_rope_factors_is_refused(self):
        self.fails(self.worker("--kv-type", "q8_0")[1], "another --kv-type than f16")
        model = "--model", relatives()["phi3-long"].save(self.folder / "m")
        self.fails(self.worker(*model)[1], "same side of 16", args=(*model, "--context", 16))

    def test_the_key_is_checked(self):
        _, address = self.worker("--api-key", "open sesame")
        self.fails(address, "key is wrong or missing")
        self.env["TOKPACE_API_KEY"] = "open sesame"
        self.assertEqual(self.generate(TINY, "a", 2, "--rpc", address)["tokens"], 2)

    def test_a_busy_worker_says_so_and_a_dead_one_is_an_error(self):
        process, address = self.worker()
        client = self.start(
            "tokpace-engine", "worker", "--model", TINY, "--rpc", address, stdin=subprocess.PIPE
        )
        client.stdout.readline()
        self.fails(address, "busy")
        process.kill()
        process.wait()
        answer = json.loads(client.communicate('{"prompt":"a","max_tokens":2}\n')[0])
        self.assertIn(f"the rpc worker {address}", answer["error"])
        self.fails(address, "refused")

    def test_a_dropped_client_returns_and_a_stalled_worker_times_out(self):
        process, address = self.worker("--idle", "1s")
        args = "worker", "--model", TINY, "--rpc", address, "--rpc-timeout", "3s"
        client = self.start("tokpace-engine", *args, stdin=subprocess.PIPE)
        client.stdout.readline()
        self.assertIn("idle", process.stderr.readline())
        self.generate(TINY, "a", 1, "--rpc", address)
        print('{"prompt":"a","max_tokens":1}', file=client.stdin, flush=True)
        self.assertEqual([key in client.stdout.readline() for key in ("token", "done")], [True, True])
        process.send_signal(signal.SIGSTOP)
        self.assertIn("timed out after 3 s", client.communicate('{"prompt":"a","max_tokens":1}\n')[0])

    def test_prefixes_are_copied_on_every_stage(self):
        model = Llama().save(self.folder / "m")
        lines, _ = start_worker(self, model).converse()
        _, address = self.listening("rpc", "--model", model, "--threads", 1, "--layers", "1:", "--slots", 2)
        for args in (("--workers", 2), ("--rpc", address, "--slots", 2)):
            self.assertEqual(start_worker(self, model, *args).converse(cache=True), (lines, HITS))

    def test_a_restarted_worker_is_not_taken_to_have_its_cache(self):
        model = Llama().save(self.folder / "m")
        process, address = self.listening("rpc", "--model", model)
        client = start_worker(self, model, "--rpc", address)
        request = {"prompt": PROMPTS[0], "cache": True, "logprobs": 5}
        expected, _ = client.ask(**request)
        process.kill()
        process.wait()
        restarted = self.start("tokpace-engine", "rpc", "--model", model, "--port", address.split(":")[1])
        self.assertIn("listening", restarted.stdout.readline())
        for cached in (0, len(PROMPTS[0]) - 1):
            lines, done = client.ask(**request)
            self.assertEqual((lines, done["cached_tokens"]), (expected, cached))

    def test_a_worker_gives_embeddings_for_the_items_that_want_them(self):
        llama, ids = variants()["granite-moe"], [5, 6, 7]
        _, address = self.listening("rpc", "--model", llama.save(self.folder / "m"), "--kv-type", "f32")
        items = b"".join(struct.pack("<iIII", token, at, 0, 2 if at else 0) for at, token in enumerate(ids))
        with socket.create_connection(address.split(":"), 60) as client, client.makefile("rb") as answers:
            client.sendall(struct.pack("<IIII", PROOF, 0, BATCH, len(items)) + items)
            for expected_kind in (CHALLENGE, OFFER, RESULT):
                kind, length = struct.unpack("<II", answers.read(8))
                self.assertEqual(kind, expected_kind)
                body = answers.read(length)
        expected = sum(list(llama.hidden_states(ids))[1:], [])
        for (got,), each in zip(struct.iter_unpack("<f", body[:-8]), expected, strict=True):
            self.assertAlmostEqual(got, each, delta=1e-4)

    def test_a_bad_message_or_an_idle_client_ends_only_that_connection(self):
        _, address = self.worker("--idle", "1s")
        for message, cause in (
            (struct.pack("<II", BATCH, 0xFFFFFFF0), b"not a batch"),
            (struct.pack("<II", BATCH, 0), b"outside the limit"),
            (struct.pack("<IIiIII", BATCH, 16, VOCABULARY, 0, 0, 1), b"not in the vocabulary"),
            (struct.pack("<IIiIII", BATCH, 16, 1, 9000, 0, 1), b"past the context"),
            (struct.pack("<II", COPY, 4), b"not a copy"),
            (struct.pack("<IIIII", COPY, 12, 0, 1, 5), b"cannot copy"),
            (b"GET / HT", b"protocol"),
            (b"", b"idle"),
        ):
            with socket.create_connection(address.split(":"), 60) as client, client.makefile("rb") as answers:
                client.sendall(struct.pack("<II", PROOF, 0) + message)
                self.assertIn(cause, answers.read())
        self.assertEqual(self.generate(TINY, "a", 2, "--rpc", address)["tokens"], 2)


unittest.main()
