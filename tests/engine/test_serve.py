"""Tests the OpenAI-compatible server: its replies, batching, limits and errors."""

import json
import signal
import socket
import unittest
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

from support.programs import TINY, ProgramTest, wait_for

GREEDY = {"prompt": "Once upon a time", "max_tokens": 12, "temperature": 0, "ignore_eos": True}
ENDLESS = GREEDY | {"max_tokens": 8000, "stream": True}
SLOW = "--isa", "portable", "--threads", 1


class Serve(ProgramTest):
    def serve(self, *args):
        self.server, url = self.listening("serve", "--model", TINY, *args)
        self.address = url.removeprefix("http://")

    def send(self, path, body=None, **headers):
        connection = HTTPConnection(self.address, timeout=120)
        self.addCleanup(connection.close)
        data = json.dumps(body) if isinstance(body, dict) else body
        connection.request("GET" if body is None else "POST", path, data, headers)
        return connection

    def ask(self, path, body=None, status=200, **headers):
        reply = self.send(path, body, **headers).getresponse()
        text = reply.read().decode()
        self.assertEqual(reply.status, status, text)
        if reply.headers["Content-Type"] != "text/event-stream":
            return json.loads(text)
        self.assertTrue(text.endswith("data: [DONE]\n\n"))
        return [json.loads(event.removeprefix("data: ")) for event in text.split("\n\n")[:-2]]

    def text(self, body):
        reply = self.ask("/v1/completions", body)
        return "".join(each["choices"][0]["text"] for each in (reply if body.get("stream") else [reply]))

    def await_load(self, running, waiting):
        wait_for(
            lambda: self.ask("/health") == {"status": "ok", "running": running, "waiting": waiting},
            "the load",
        )

    def test_completions_are_those_of_generate_streamed_or_not(self):
        self.serve()
        direct = self.generate(TINY, GREEDY["prompt"], 12)
        reply = self.ask("/v1/completions", GREEDY)
        self.assertEqual(
            (reply["choices"][0]["text"], reply["choices"][0]["finish_reason"]), (direct["text"], "length")
        )
        self.assertEqual(reply["usage"]["total_tokens"], len(direct["prompt_ids"]) + 12)
        self.assertEqual(self.text(GREEDY | {"stream": True, "prompt": direct["prompt_ids"]}), direct["text"])
        streamed = {"stream": True, "stream_options": {"include_usage": True}, "cache_prompt": False}
        chunks = self.ask("/v1/completions", GREEDY | streamed)
        self.assertEqual((len(chunks), chunks[-1]["choices"], chunks[-1]["usage"]), (13, [], reply["usage"]))

    def test_chat_applies_the_template(self):
        self.serve()
        messages = [
            {"role": "system", "content": "Be brief"},
            {"role": "user", "content": [{"type": "text", "text": "Hi"}]},
        ]
        prompt = (
            "<|im_start|>system\nBe brief<|im_end|>\n<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n"
        )
        expected = {"role": "assistant", "content": self.generate(TINY, prompt, 12)["text"]}
        self.assertEqual(
            self.ask("/v1/chat/completions", GREEDY | {"messages": messages})["choices"][0]["message"],
            expected,
        )
        chunks = self.ask("/v1/chat/completions", GREEDY | {"messages": messages, "stream": True})
        self.assertEqual(
            "".join(chunk["choices"][0]["delta"]["content"] for chunk in chunks), expected["content"]
        )

    def cached(self, prompt, **body):
        """Returns the text of the reply, and the tokens that were not read again."""
        reply = self.ask("/v1/completions", GREEDY | {"prompt": prompt} | body)
        return reply["choices"][0]["text"], reply["usage"]["prompt_tokens_details"]["cached_tokens"]

    def test_prefixes_are_reused_unless_the_request_or_the_server_says_not_to(self):
        system = list(range(300, 450))
        prompts = [system + [7] * 9, system + [8] * 9, system[:3] + [9] * 9, system + [7] * 20]
        self.serve("--cache", "off")
        texts, misses = zip(*map(self.cached, prompts), strict=True)
        self.assertEqual(misses, (0, 0, 0, 0))
        self.serve()
        self.assertEqual(list(zip(*map(self.cached, prompts), strict=True)), [texts, (0, 150, 3, 159)])
        self.assertEqual(self.cached(prompts[0], cache_prompt=False), (texts[0], 0))
        settings = self.ask("/info")["settings"]
        self.assertEqual((settings["context"], settings["cache"]), (8192, "on"))

    def test_what_it_cannot_do_is_refused(self):
        self.serve()
        user = {"role": "user", "content": "Hi"}
        image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
        large_image = image | {"image_url": {"url": "data:image/png;base64," + "A" * 500_000}}
        for body, cause in (
            ({"response_format": {"type": "json_schema", "json_schema": {"schema": {"if": {}}}}}, '"if"'),
            ({"response_format": {"type": "json_object", "schema": {"const": "é"}}}, "vocabulary"),
            ({"response_format": {"schema": {}}}, "response_format"),
            ({"json_schema": {}}, "json_schema"),
            ({"grammar": 'root ::= "a"'}, "grammar"),
            ({"tools": [{"type": "function", "function": {"name": "f g"}}]}, "tools"),
            (
                {"tools": [{"type": "function", "function": {"name": "f", "parameters": {"not": {}}}}]},
                "tool 'f'",
            ),
            ({"tool_choice": {"type": "function", "function": {"name": "g"}}}, "'g'"),
            ({"top_logprobs": 2}, "top_logprobs"),
            ({"tool_choice": "required"}, "tool_choice"),
            ({"messages": [user | {"role": "assistant", "tool_calls": [{"id": "1"}]}]}, "tool_calls"),
            ({"messages": [user | {"content": [image]}]}, "image_url"),
            ({"messages": [user | {"content": [large_image]}]}, "image"),
            ({"cache_prompt": "no"}, "cache_prompt"),
        ):
            refusal = self.ask("/v1/chat/completions", GREEDY | {"messages": [user]} | body, 400)
            self.assertIn(cause, refusal["error"]["message"])
        harmless = {"tools": [], "tool_choice": "none", "response_format": {"type": "text"}, "logit_bias": {}}
        self.ask("/v1/chat/completions", GREEDY | {"messages": [user]} | harmless)

    def test_a_stop_text_is_never_sent_even_across_tokens(self):
        self.serve()
        whole = self.text(GREEDY)
        stop = whole[10:18]
        for stream in (False, True):
            self.assertEqual(
                self.text(GREEDY | {"stop": [stop, "\1"], "stream": stream}), whole[: whole.index(stop)]
            )
            self.assertEqual(self.text(GREEDY | {"stop": whole[-4:] + "\1", "stream": stream}), whole)

    def test_batched_requests_give_what_each_gives_alone(self):
        self.serve("--slots", 3, "--batch", 16)
        bodies = [
            GREEDY | {"prompt": "word " * (3 + 5 * i), "max_tokens": 30 + i, "temperature": i % 2, "seed": i}
            for i in range(8)
        ]
        alone = [self.text(body | {"cache_prompt": False}) for body in bodies]
        with ThreadPoolExecutor(8) as pool:
            self.assertEqual(list(pool.map(self.text, bodies)), alone)

    def test_embeddings_and_generation_run_side_by_side(self):
        self.serve("--slots", 2, "--batch", 8, *SLOW)
        body = {"input": ["word " * 9, "a"]}
        alone = self.ask("/v1/embeddings", body)
        self.send("/v1/completions", ENDLESS | {"speculate": True})
        self.await_load(1, 0)
        self.assertEqual(self.ask("/v1/embeddings", body), alone)
        self.assertEqual(self.ask("/health")["running"], 1)

    def test_a_request_joins_a_running_batch(self):
        self.serve("--slots", 2, *SLOW)
        self.send("/v1/completions", ENDLESS)
        self.await_load(1, 0)
        self.assertTrue(self.text(GREEDY))
        self.assertEqual(self.ask("/health")["running"], 1)

    def test_a_client_that_leaves_frees_its_slot_or_its_place(self):
        self.serve("--slots", 1, "--queue", 1, *SLOW)
        for stream in (True, False):
            running = self.send("/v1/completions", ENDLESS | {"stream": stream})
            self.await_load(1, 0)
            waiting = self.send("/v1/completions", ENDLESS)
            self.await_load(1, 1)
            self.assertIn("queue is full", self.ask("/v1/completions", GREEDY, 429)["error"]["message"])
            waiting.close()
            self.await_load(1, 0)
            running.close()
            self.await_load(0, 0)

    def test_waits_are_limited(self):
        self.serve("--slots", 1, "--timeout", 1, *SLOW)
        with socket.create_connection(self.address.split(":"), 60) as silent:
            silent.sendall(b"POST /v1/compl")
            self.assertEqual(silent.recv(1), b"")
        with socket.create_connection(self.address.split(":")) as trickling, self.assertRaises(OSError):
            wait_for(lambda: trickling.sendall(b"a"), "the server to hang up")
        self.send("/v1/completions", ENDLESS | {"stream": False})
        self.await_load(1, 0)
        self.assertIn("no slot", self.ask("/v1/completions", GREEDY, 503)["error"]["message"])

    def test_bad_requests_are_named_and_do_no_harm(self):
        self.serve()
        for path, body, status, cause in (
            ("/v1/completions", "{", 400, "JSON"),
            ("/v1/completions", {}, 400, "prompt"),
            ("/v1/completions", {"prompt": [1, 4096]}, 400, "below 4096"),
            ("/v1/completions", {"prompt": ["a", "b"]}, 400, "one text"),
            ("/v1/completions", GREEDY | {"max_tokens": 9000}, 400, "context of 8192"),
            ("/v1/completions", GREEDY | {"max_tokens": 0}, 400, "max_tokens"),
            ("/v1/completions", GREEDY | {"top_p": 7}, 400, "top_p"),
            ("/v1/completions", GREEDY | {"n": 2}, 400, '"n"'),
            ("/v1/completions", GREEDY | {"logprobs": 21}, 400, "logprobs"),
            (
                "/v1/completions",
                GREEDY | {"response_format": {"type": "xml"}},
                400,
                "response_format",
            ),
            ("/tokenize", {"content": "a" * 1_000_000}, 400, "past the context"),
            ("/v1/completions", {"prompt": "a" * 5_000_000}, 413, "4 MiB"),
            ("/v1/chat/completions", {"messages": []}, 400, "messages"),
            ("/v1/chat/completions", {"messages": [{"role": "user"}]}, 400, "content"),
            ("/v1/embeddings", {}, 400, "input"),
            ("/v1/embeddings", {"input": ["a", ""]}, 400, "empty"),
            ("/v1/embeddings", {"input": "a", "dimensions": 257}, 400, "dimensions"),
            ("/v1/rerank", {}, 404, "no such route"),
            ("/v1/completions", None, 405, "method"),
        ):
            self.assertIn(cause, self.ask(path, body, status)["error"]["message"])
        self.assertEqual(self.ask("/v1/models")["data"][0]["id"], TINY)

    def test_it_keeps_to_loopback_without_a_key_and_checks_one_that_it_has(self):
        for command in ("serve", "rpc"):
            self.refused(
                [command, "--model", TINY, "--host", "0.0.0.0", "--port", 0],
                "needs a key",
                program="tokpace-engine",
            )
        self.env["TOKPACE_API_KEY"] = "open sesame"
        self.serve()
        self.assertTrue(self.address.startswith("127.0.0.1:"))
        self.ask("/health")
        self.ask("/v1/models", status=401)
        self.ask("/v1/completions", GREEDY, 401, Authorization="Bearer open")
        self.ask("/v1/completions", GREEDY, Authorization="Bearer open sesame")
        self.refused(
            ["serve", "--model", TINY, "--port", self.address.split(":")[1]],
            "in use",
            program="tokpace-engine",
        )

    def test_slots_may_reserve_more_than_the_memory(self):
        self.serve("--slots", 1024)
        self.assertTrue(self.text(GREEDY))

    def test_a_signal_ends_it_and_tells_its_clients(self):
        self.serve(*SLOW, "--workers", 1)
        reply = self.send("/v1/completions", ENDLESS).getresponse()
        self.server.send_signal(signal.SIGTERM)
        self.assertIn("the server is stopping", reply.read().decode())
        self.assertEqual(self.server.wait(), 0)


unittest.main()
