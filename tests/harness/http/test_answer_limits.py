"""What docs/input-limits.md says of servers' and drivers' answers, under caps on memory and CPU time."""

import json
import unittest
from itertools import chain, repeat

from support import bulk
from support.caps import CappedTest, caps
from support.server import Handler, serve

ONE = "--case", "pp8+tg4", "--samples", 1
DEEP = b'{"a":' + b"[" * 100_000 + b"]" * 100_000 + b"}"
LARGE = {str(i): i for i in range(5000)}


class Answers(CappedTest):
    def test_a_reply_past_any_limit(self):
        for pieces, cause in (
            (chain([b"data: "], repeat(b"a" * 65536)), "a message of over 16 MiB"),
            (repeat(b"data: a\n" * 8192), "answer does not end"),
            (chain([b'{"a":"'], repeat(b"a" * 65536)), "a message of over 16 MiB"),
            (repeat(b": keep-alive\n\n" * 4096), "answer does not end"),
            (repeat(bulk.event() * 1000), "answer does not end"),
            (repeat(bulk.event("a")), "ignores max_tokens"),
            ([b"data: " + DEEP + b"\n\n"], "nested more than 1000 deep"),
            ([b'data: {"a":[' + b"0," * (2 << 20) + b"0]}\n\n"], "more than 2097152 JSON values"),
            ([bulk.event("a", "length", counters=LARGE)], "more than 4096 values or 1 MiB"),
            ([bulk.event("a", "length", usage={"completion_tokens": 1e15})], "counts more than"),
        ):
            with self.subTest(cause), bulk.canned_server(lambda _, pieces=pieces: pieces) as url:
                self.refused_quickly(["run", url, *ONE], cause)

    def test_a_driver_past_any_limit(self):
        for answer, cause in (
            (b"a" * (5 << 20), "over 4 MiB with no line end"),
            (b'{"note":"still working"}\n' * 1_400_000, "answer does not end"),
            (b'{"token":"a","n":1e15}\n', "ignores max_tokens"),
            (DEEP + b"\n", "nested more than 1000 deep"),
            (b'{"token":"a"}\n%s\n' % json.dumps({"done": True, "counters": LARGE}).encode(), "4096 values"),
        ):
            with self.subTest(cause):
                self.refused_quickly(["run", bulk.canned_driver(self.folder, answer), *ONE], cause)
        greeting = json.dumps({"protocol": 1, "settings": {"a": "a" * (1 << 20)}}).encode() + b"\n"
        self.refused_quickly(["run", bulk.canned_driver(self.folder, b"", greeting), *ONE], "1 MiB")

    def test_a_list_of_models_past_the_limit_is_not_read(self):
        server = serve(self)

        class Flooding(Handler):
            def do_GET(self):
                self.reply(*((200, listing) if self.path == "/v1/models" else (404, "")))

        listing = '{"data":[' + "0," * (12 << 20) + "0]}"
        server.RequestHandlerClass = Flooding
        self.tokpace("run", server.url, "--model", "m", *ONE, **caps())

    def test_a_long_answer_is_read_whole(self):
        count = 50_000
        stream = bulk.event(" cat") * count, bulk.event("", "length", usage={"completion_tokens": count})
        driver = bulk.canned_driver(self.folder, b'{"token":" cat"}\n' * count + b'{"done":true}\n')
        with bulk.canned_server(lambda _: stream) as url:
            for target in (url, driver):
                self.tokpace("run", target, "--case", f"pp8+tg{count}", "--samples", 1, **caps())
        self.assertEqual(self.query("SELECT tokens FROM samples WHERE NOT warmup"), [(count,), (count,)])


unittest.main()
