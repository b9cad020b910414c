"""Replays of each format, against a mock that records what it is sent."""

import hashlib
import json
import os
import shlex
import sys
import unittest

from support.chat_server import serve_chat
from support.programs import ROOT, TINY, ProgramTest, driver, driver_command
from support.repository import RepositoryTest

SECRET = "xylophagous"
AZURE = "TIMESTAMP,ContextTokens,GeneratedTokens\n"
BURST = "Timestamp,Model,Request tokens,Response tokens,Total tokens,Log Type\n"


def jsonl(*lines):
    return "".join(json.dumps(line) + "\n" for line in lines)


def ask(text, **members):
    return {"messages": [{"role": "user", "content": text}], "max_tokens": 2} | members


def texts(request):
    """The request's texts, without the round's own opening."""
    first, *rest = [request["prompt"]] if "prompt" in request else [m["content"] for m in request["messages"]]
    return [first.partition("\n")[2], *rest]


class ReplayTest(ProgramTest):
    def replay(self, content, *options, keys="", case="replay", **settings):
        """Returns the requests of one round, and keeps the run's result."""
        mock = serve_chat(self, **settings)
        (self.folder / "requests").write_bytes(content if isinstance(content, bytes) else content.encode())
        self.write("one.ini", f"[case {case}]\nwarmup = 0\n{keys}")
        report = self.json(
            "run", mock.url, "--suite", "one.ini", "--replay", "requests", "--samples", 1, *options
        )
        self.run_id, self.result = report["run"], report["results"][0]
        return mock.requests[-self.result["params"]["requests"] :]

    def due_ms(self):
        rows = self.query(f"SELECT due_ns FROM attempts WHERE run_id = '{self.run_id}' ORDER BY attempt_no")
        return [round(due / 1e6, 2) for (due,) in rows]


class Formats(ReplayTest):
    CALL = {"id": "1", "type": "function", "function": {"name": "find", "arguments": '{"q": 1}'}}
    IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    TOOLS = [{"type": "function", "function": {"name": "find", "parameters": {"type": "boolean"}}}]
    MESSAGES = [
        {"role": "developer", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": "What?"}, IMAGE]},
        {"role": "assistant", "content": None, "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "1", "content": "None."},
    ]
    OPENAI = jsonl(
        ask("One", temperature=0.5, stop="END", user="me", model="other", n=3),
        {
            "url": "/v1/chat/completions",
            "body": {"messages": MESSAGES, "tools": TOOLS, "max_completion_tokens": 7},
        },
        {"prompt": "Three", "output_length": 5},
    )

    def test_openai_requests_keep_what_shapes_their_work(self):
        one, two, three = self.replay(self.OPENAI)
        self.assertEqual(
            (texts(one), one["temperature"], one["stop"], one["model"]), (["One"], 0.5, "END", "m")
        )
        self.assertFalse({"user", "n", "ignore_eos", "tool_choice"} & {*one, *two})
        self.assertEqual((two["tools"], two["max_tokens"], two["temperature"]), (self.TOOLS, 7, 0))
        self.assertEqual(
            two["messages"][1:], [self.MESSAGES[1], self.MESSAGES[2] | {"content": ""}, self.MESSAGES[3]]
        )
        self.assertEqual(
            (three["path"], three["max_tokens"], three["ignore_eos"]), ("/v1/completions", 5, True)
        )
        self.assertEqual(
            self.result["params"]["replay_sha256"], hashlib.sha256(self.OPENAI.encode()).hexdigest()
        )

    def test_ollama_gets_them_in_its_own_form(self):
        one, two, three = self.replay(self.OPENAI, ollama=True)
        self.assertEqual((one["options"]["stop"], three["path"]), (["END"], "/api/generate"))
        self.assertEqual((two["messages"][1]["images"], two["tools"]), (["AAAA"], self.TOOLS))
        self.assertEqual(two["messages"][2]["tool_calls"][0]["function"]["arguments"], {"q": 1})

    def test_each_turn_of_a_conversation_is_a_request(self):
        def talk(*turns):
            return {"conversations": [{"from": who, "value": what} for who, what in turns]}

        reply = "twelve bytes"
        items = [
            talk(("gpt", "Cut off."), ("human", "A1"), ("gpt", reply), ("human", "A2"), ("gpt", reply * 2)),
            talk(),
            talk(("system", "S"), ("human", "B1"), ("bing", reply)),
        ]
        expected = [(["A1"], 3), (["A1", reply, "A2"], 6), (["S", "B1"], 3)]
        for content in json.dumps(items), json.dumps(items, indent=1).encode("utf-16"), jsonl(*items):
            self.assertEqual([(texts(each), each["max_tokens"]) for each in self.replay(content)], expected)
        self.assertEqual(texts(self.replay(content, case="replay@c2")[-1])[-1], "A2")

    def test_a_trace_shares_exactly_its_blocks(self):
        trace = [(0, 20, [7, 8, 9]), (300, 16, [7, 1]), (200, 18, [7, 8, 9]), (400, 8, [2])]
        content = jsonl(
            *(
                {"timestamp": 5000 + at, "input_length": n, "output_length": 3, "hash_ids": ids}
                for at, n, ids in trace
            )
        )
        sent = self.replay(content, "--replay-block-tokens", 8, "--replay-speed", 2)
        self.assertEqual(self.due_ms(), [0, 100, 150, 200])
        words = {len(each["prompt"].split()): each["prompt"].split() for each in sent}
        self.assertEqual([len(os.path.commonprefix([words[20], words[n]])) for n in (18, 16, 8)], [18, 8, 2])
        self.assertAlmostEqual(self.result["metrics"]["cached_pct"]["value"], 100 * (17 + 8 + 2) / 62)
        self.refused(["run", "--replay", "requests"], "requests:1:", "--replay-block-tokens")

    def test_csv_traces_keep_their_lengths_and_times(self):
        azure = AZURE + "2024-05-10 23:59:59.9900000+00:00,1087,3\n2024-05-11 01:00:00.0525+01:00,12,2"
        burst = (
            BURST + "5,ChatGPT,1087,3,1090,API log\n5.01,GPT-4,9,0,9,API log\n5.0625,GPT-4,12,2,14,API log\n"
        )
        saved = "Mine\r\n\r\nNote;Response tokens;Request tokens;Timestamp\r\n"
        saved += '"a\r\nb";3;1.087;5\r\n;;;\r\n;2;12;5,0625\r\n'
        for content in azure, burst, saved.encode("utf-8-sig"), saved.encode("utf-16"):
            sent = {(len(each["prompt"].split()), each["max_tokens"]) for each in self.replay(content)}
            self.assertEqual((sent, self.due_ms()), ({(1087, 3), (12, 2)}, [0, 62.5]))

    def test_a_logs_times_may_be_dates_or_seconds_since_1970(self):
        for times in (0, 25), (1.7e9, 1.7e9 + 0.025), ("2025-01-01T00:00:00Z", "2025-01-01T00:00:00.025Z"):
            self.replay(jsonl(*(ask("a", timestamp=at) for at in times)))
            self.assertEqual(self.due_ms(), [0, 25])

    def test_a_bad_line_is_named_and_not_quoted(self):
        good = jsonl(ask("a"))
        for content, *causes in (
            (good + "\n" + good[:20] + SECRET + "\n" + good, "bad:3:", "not a valid JSON object"),
            (good + good[:-2] + "\n" + good, "bad:2:", "never closed"),
            (good + SECRET, "bad:2:", "not a JSON object"),
            (good + jsonl({"question": SECRET}), "bad:2:", 'none of "messages"'),
            (good + jsonl({"messages": [{"role": SECRET, "content": ""}]}), "bad:2: message 1", "role"),
            (good + jsonl(ask("a", max_tokens=1.5)), "bad:2:", "max_tokens"),
            (good + jsonl(ask("a", timestamp=1)), "bad:2:", "unlike line 1"),
            (jsonl({"url": "/v1/embeddings", "body": {"input": SECRET}}), "bad:1:", '"url"'),
            (json.dumps([ask("a"), {"conversations": [{"from": "human"}]}]), "bad:1: item 2: message 1"),
            (json.dumps([ask("a")])[:-1], "cut short"),
            (BURST + "1,m,5,5,10,log\n2,m,many,5,10,log\n", "bad:3:", "request_tokens"),
            (AZURE + "01/02/2024 10:00:00,5,5\n", "bad:2:", "its day or with its month"),
            (AZURE + "1,4,808,5\n", "bad:2:", "4 cells"),
            ("a,b\n1,2\n", "neither JSON, nor CSV"),
            ("", "holds no request"),
        ):
            self.write("bad", content)
            self.assertNotIn(SECRET, self.refused(["run", "--replay", "bad"], *causes))
        self.refused(["run", "--suite", "replay"], "--replay FILE")
        self.write("good", good)
        self.refused(["run", "--replay", "good", "--replay-speed", 2], "has no times")


class Sampling(ReplayTest):
    def numbers(self, content, *options):
        sent = self.replay(content, "--replay-sample", 10, *options, first_ms=0, token_ms=0)
        return [int(texts(each)[0]) for each in sent]

    def test_a_sample_is_spread_over_the_file_and_its_seed_decides_it(self):
        content = jsonl(*(ask(str(n)) for n in range(1000)))
        first, other = self.numbers(content), self.numbers(content, "--replay-seed", 2)
        self.assertEqual((first, len(set(first))), (self.numbers(content, "--seed", 5), 10))
        self.assertEqual(first, sorted(first))
        self.assertNotEqual(first, other)
        self.assertEqual({n // 334 for n in first + other}, {0, 1, 2})

    def test_a_sample_of_a_timed_file_is_a_stretch(self):
        content = jsonl(*(ask(str(n), timestamp=5 * n) for n in range(1005)))
        samples = [sorted(self.numbers(content, "--replay-seed", seed)) for seed in (1, 2)]
        self.assertEqual([each[-1] - each[0] for each in samples], [9, 9])
        self.assertNotEqual(*samples)
        self.assertEqual(self.due_ms(), list(range(0, 50, 5)))

    def test_a_pipe_and_the_keys_of_a_suite_and_a_project(self):
        content, url = jsonl(*(ask(str(n)) for n in range(5))), serve_chat(self).url

        def requests(*options, **more):
            results = self.json("run", url, "--samples", 1, *options, **more)["results"]
            return [each["params"].get("requests") for each in results]

        self.assertEqual(requests("--replay", "/dev/stdin", "--case", "replay@c1/2", text=content), [5, 5])
        self.write("in/requests", content)
        self.write("in/my.ini", "[case replay]\nreplay = requests\nreplay_sample = 3\n")
        self.write("tokpace.ini", "[defaults]\nreplay = in/requests\nreplay_sample = 4\n")
        self.assertEqual((requests(), requests("--suite", "in/my.ini")), ([4], [3]))
        self.assertEqual(requests("--suite", "in/my.ini", "--replay-sample", 2), [2])


class Comparisons(ProgramTest):
    def setUp(self):
        super().setUp()
        self.write("requests", jsonl(*(ask(f"{SECRET} {n}") for n in range(4)), ask(f"{SECRET} " * 300)))

    def test_a_slowdown_of_one_long_request_is_found_and_both_sides_get_the_same(self):
        mocks = serve_chat(self, prompt_token_ms=0), serve_chat(self, prompt_token_ms=0.3)
        options = "--replay", "requests", "--case", "replay", "--threshold", 50, "--budget", 5
        report = self.json("compare", *(mock.url for mock in mocks), *options, status=1)
        self.assertIn("task_ms", [row["metric"] for row in report["rows"] if row["verdict"] == "slower"])
        base, head = ([each for each in mock.requests if "messages" in each] for mock in mocks)
        # Two URLs may lead to one server, so the second one's text is numbered.
        self.assertTrue(json.dumps(base) == json.dumps(head).replace('"content": "1. ', '"content": "'))
        openings = [each["messages"][0]["content"].partition("\n")[0] for each in base]
        self.assertEqual([len(set(openings[:5])), len(set(openings))], [1, len(openings) // 5])

    def test_the_bundled_engine_is_served_for_it(self):
        self.write("requests", jsonl(ask("a b c"), ask("a b d")))
        text = self.tokpace("run", "engine", "--model", TINY, "--replay", "requests", "--samples", 1).stdout
        self.assertIn("the 2 requests in requests (OpenAI", text)

    def test_nothing_that_is_kept_or_shown_has_the_users_text(self):
        def echo(*more):
            return "openai:" + shlex.join(
                [sys.executable, "-S", str(ROOT / "tests/support/echo_server.py"), "{port}", *more]
            )

        self.write(
            "echo.py",
            "import sys\nprint('{\"protocol\":1}', flush=True)\n"
            "print(input()[int(sys.argv[1]):].replace('prompt', 'error', 1))",
        )
        options = "--replay", "requests", "--case", "replay", "--budget", "1ms"
        shown = ""
        for status, *args in (
            (None, "compare", echo(), echo("garble"), "--format", "json"),
            (2, "run", echo("crash")),
            (2, "run", f"driver:{sys.executable} -S echo.py 0"),
            (2, "run", f"driver:{sys.executable} -S echo.py 1"),
        ):
            done = self.tokpace(*args, *options, status=status)
            shown += done.stdout + done.stderr
        self.tokpace("report", "--output", "report.html")
        for sign in (
            "line 5 of the file: /v1/chat/completions answered HTTP 422",
            "seems too long",
            "It wrote to its log",
            "driver sent an error",
            "junk",
            "(not shown",
        ):
            self.assertIn(sign, shown)
        self.assertNotIn(SECRET, shown)
        files = [path for path in self.folder.rglob("*") if path.is_file()]
        self.assertEqual([path.name for path in files if SECRET.encode() in path.read_bytes()], ["requests"])
        self.assertIn(b"ready", b"".join(path.read_bytes() for path in files if path.suffix == ".log"))
        digest = hashlib.sha256((self.folder / "requests").read_bytes()).hexdigest()
        self.assertIn(digest, self.query("SELECT params FROM cases")[0][0])

    def test_a_driver_takes_one_request_after_another_and_no_more(self):
        result = self.json("run", driver("--first-ms", 10), "--replay", "requests", "--samples", 1)[
            "results"
        ][0]
        self.assertGreater(result["metrics"]["task_ms"]["value"], 50)
        self.refused(["run", driver(), "--replay", "requests", "--case", "replay@c2"], "needs a server")


class Versions(RepositoryTest):
    def test_gate_bisect_track_history_and_report(self):
        project = "[defaults]\nthreshold = 100\nbudget = 2s\n"
        project += f"[target mine]\nstart = exec {driver_command()} $(cat speed)\n"
        self.write("a repo/tokpace.ini", project)
        content = jsonl(ask("a", max_tokens=1), ask("b", max_tokens=1))
        good = self.repo.commit(requests=content, _gitignore=".tokpace\n", ms=5)
        bad = self.repo.commit(ms=40)
        options = "--replay", "requests", "--case", "replay"
        self.assertEqual(self.json("bisect", good, bad, *options, status=1)["culprits"][0]["commit"], bad)
        self.tokpace("track", f"{good}..{bad}", *options, "--time", "100ms")
        self.assertIn("replay", self.tokpace("history", "--metric", "task_ms", status=None).stdout)
        self.tokpace("report", "--output", "../report.html")
        self.assertIn("replay", (self.folder / "report.html").read_text())
        # A change cannot swap the requests that judge it.
        self.repo.commit(requests="not even JSON")
        report = self.json("gate", "--base", good, *options, status=1)
        self.assertEqual(
            report["results"][0]["params"]["replay_sha256"], hashlib.sha256(content.encode()).hexdigest()
        )
        self.assertIn("--replay requests", report["gate"]["reproduce"])


if __name__ == "__main__":
    unittest.main()
