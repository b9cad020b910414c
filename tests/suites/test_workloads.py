"""The workloads with messages and the guard cases, against a mock in which each fault can be planted."""

import json
import unittest

from support.chat_server import serve_chat
from support.programs import TINY, causes, codes, driver
from support.workloads import WorkloadTest, figures, gated


class Runs(WorkloadTest):
    def test_a_chat_grows_and_its_cache_hits_void_nothing(self):
        mock = serve_chat(self)
        report = self.run_case(mock.url, "chat", "turns = 3", "conversations = 2", "reply_tokens = 8")
        sent = [request["messages"] for request in mock.requests if "messages" in request]
        self.assertEqual([len(messages) for messages in sent], [2, 2, 4, 4, 6, 6])
        self.assertEqual((sent[4][:4], sent[5][:1]), (sent[2], sent[0][:1]))
        self.assertNotEqual(sent[0][1], sent[1][1])
        result = report["results"][0]
        self.assertEqual(
            [step["step"] for step in result["steps"]][-2:], ["turn 3 of chat 1", "turn 3 of chat 2"]
        )
        lengths = [sum(len(each["content"].split()) + 1 for each in messages) for messages in sent]
        self.assertEqual([step["prompt_tokens"] for step in result["steps"]], lengths)
        self.assertAlmostEqual(result["steps"][4]["cached_pct"], 100 * lengths[2] / lengths[4])
        self.assertLessEqual({"ttft_ms", "cached_pct", "task_ms"}, set(figures(result)))
        self.assertEqual(codes(report), set())
        stored = self.query("SELECT step, cached_tokens FROM attempts ORDER BY attempt_no")
        self.assertEqual((len(stored), stored[0]), (5, ("turn 1 of chat 1", 0)))

    def test_a_run_names_a_cache_that_does_not_work(self):
        found = causes(self.run_case(serve_chat(self, kept=0).url, "chat", "reply_tokens = 2"))
        self.assertEqual(found["cache-lost"]["certainty"], "proven")

    def test_an_agents_requests_are_right_for_each_api(self):
        for ollama in False, True:
            mock = serve_chat(self, ollama=ollama, prompt_token_ms=0.01)
            result = self.run_case(mock.url, "agent", "turns = 2", "tools = 8")["results"][0]
            names = [step["step"] for step in result["steps"]]
            self.assertEqual(names, ["start", "result 1", "result 2", "switch", "back", "edit"])
            self.assertEqual(figures(result)["calls_parsed_pct"], 100)
            back, edit = mock.requests[-2:]
            self.assertEqual(len({tool["function"]["name"] for tool in edit["tools"]}), 8)
            changed = [i for i, each in enumerate(edit["messages"]) if each != back["messages"][i]]
            self.assertEqual((changed, len(edit["messages"])), ([3], 8))
            call, answer = edit["messages"][2]["tool_calls"][0], edit["messages"][3]
            self.assertIsInstance(call["function"]["arguments"], dict if ollama else str)
            if ollama:
                self.assertEqual((edit["path"], answer["tool_name"]), ("/api/chat", call["function"]["name"]))
            else:
                self.assertEqual((edit["tool_choice"], answer["tool_call_id"]), ("required", call["id"]))

    def test_a_schema_of_ones_own_is_sent_new_once_and_checked(self):
        schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
        mock = serve_chat(self)
        result = self.run_case(mock.url, "structured", f"schema = {json.dumps(schema)}")["results"][0]
        free, first, second = mock.requests[-3:]
        self.assertEqual((free["ignore_eos"], "response_format" in free), (True, False))
        self.assertEqual(first["response_format"], second["response_format"])
        self.assertLessEqual(schema.items(), first["response_format"]["json_schema"]["schema"].items())
        self.assertEqual(figures(result)["valid_pct"], 100)
        report = self.run_case(serve_chat(self, schemas="ignored").url, "structured", "reply_tokens = 2")
        self.assertEqual((figures(report["results"][0])["valid_pct"], codes(report)), (0, {"no-valid-reply"}))

    def test_a_schema_in_the_users_body_gets_no_ignore_eos(self):
        mock = serve_chat(self)
        body = {"response_format": {"type": "json_schema", "json_schema": {"schema": {"type": "boolean"}}}}
        self.write(
            "tokpace.ini", f"[target mine]\nkind = openai\nurl = {mock.url}\nbody = {json.dumps(body)}\n"
        )
        self.run_case("mine", "pp8+tg4")
        self.assertFalse(any("ignore_eos" in request for request in mock.requests))

    def test_depths_double_share_their_context_and_stop_at_the_targets(self):
        mock = serve_chat(self, context=2100, prompt_token_ms=0.01)
        report = self.run_case(mock.url, "long", "max_depth = 5000", "reply_tokens = 4")
        self.assertEqual([result["case"] for result in report["results"]], ["long@d1024", "long@d2048"])
        self.assertEqual([each["case"] for each in report["skipped_cases"]], ["long@d4096", "long@d5000"])
        self.assertIn("exceeds the context", report["skipped_cases"][0]["reason"])
        self.assertEqual(report["depth_curves"][0]["deepest"], 2048)
        ((total, cached),) = self.query("SELECT prompt_tokens, cached_tokens FROM samples WHERE case_no = 1")
        self.assertTrue(1900 < total < 2044 and 110 < total - cached < 150, (total, cached))

    def test_drafts_are_the_servers_own_counts(self):
        result = self.run_case(serve_chat(self, accepts=0.75).url, "speculative@edit", "reply_tokens = 16")
        found = figures(result["results"][0])
        self.assertEqual((found["draft_accept_pct"], found["tokens_per_step"]), (75, 4))

    def test_a_driver_from_before_the_features_chats_and_skips_schemas(self):
        report = self.json(
            "run", driver("--record", "sent"), "--case", "chat,structured,agent", "--samples", 1
        )
        self.assertEqual([each["case"] for each in report["skipped_cases"]], ["structured", "agent"])
        last = json.loads((self.folder / "sent").read_text().splitlines()[-1])
        self.assertTrue(last["cache"] and all(each["content"] in last["prompt"] for each in last["messages"]))
        text = self.tokpace("run", driver(), "--suite", "structured").stdout
        self.assertIn("Skipped: JSON schemas (structured)", text)

    def test_the_bundled_engine_keeps_a_conversation(self):
        for target, hits in ("engine", True), ("engine,via=http", True), ("engine,cache=off", False):
            self.write(
                "one.ini", "[case chat]\nturns = 2\nsystem_tokens = 64\nmessage_tokens = 8\nreply_tokens = 4"
            )
            report = self.json(
                "run", f"{target},threads=1", "--model", TINY, "--suite", "one.ini", "--samples", 1
            )
            self.assertEqual(report["results"][0]["steps"][1]["cached_from"], "target")
            self.assertEqual(figures(report["results"][0])["cached_pct"] > 50, hits, target)

    def test_mistakes_in_a_suite_are_named(self):
        for text, cause in (
            ("[case pp8]\nturns = 3", "one.ini:2: the case pp8 does not take the key turns"),
            ("[case structured]\nschema = {nope", "its schema is not a JSON object"),
            ("[case long@d100]", "has no room for a context"),
            ("[case long]\n[case long@d2048]", "listed twice"),
            ("[case caht]", "did you mean 'chat'?"),
        ):
            self.write("one.ini", text)
            self.refused(["run", driver(), "--suite", "one.ini"], cause)


class Comparisons(WorkloadTest):
    def test_each_guard_case_finds_its_fault(self):
        for plant, case, metric in (
            ({"deep_factor": 10}, "long@d2048:guard", "gen_tps"),
            ({"slots": 1}, "pp8+tg24@c4:guard", "total_tps"),
            ({"schema_factor": 10}, "structured:guard", "gen_tps"),
        ):
            report = self.compare({"token_ms": 2}, {"token_ms": 2} | plant, case, status=1)
            self.assertEqual(gated(report, "slower"), {(case, metric)})

    def test_a_lost_cache_is_slower_whether_or_not_the_server_counts(self):
        for reports in True, False:
            both = {"reports_cache": reports, "prompt_token_ms": 0.3}
            report = self.compare(both, both | {"kept": 0}, "chat:guard", status=1)
            self.assertEqual(gated(report, "slower"), {("chat:guard", "ttft_ms")})
            self.assertEqual(causes(report)["cache-lost"]["certainty"], "proven" if reports else "suspected")

    def test_a_delay_for_each_request_is_not_blamed_on_the_cache(self):
        silent = {"reports_cache": False}
        report = self.compare(silent, silent | {"first_ms": 150}, "chat:guard", status=1)
        self.assertNotIn("cache-lost", causes(report))

    def test_both_sides_get_the_same_conversation(self):
        mocks = serve_chat(self), serve_chat(self, tools="garbled")
        self.write("one.ini", "[case agent]\nsystem_tokens = 32")
        report = self.json("compare", mocks[0].url, mocks[1].url, "--suite", "one.ini", status=1)
        self.assertEqual((report["verdict"], report["outputs"][0]["defect"]), ("broken", "malformed"))
        base, head = ([each["messages"][1:] for each in mock.requests if "tools" in each] for mock in mocks)
        self.assertEqual(base, head)

    def test_a_feature_that_only_head_lacks_fails_and_one_that_base_lacks_is_skipped(self):
        refuses = {"schemas": "refused"}
        report = self.compare({}, refuses, "structured", status=1)
        self.assertIn("base serves structured, and head cannot: a request failed", report["summary"])
        self.assertEqual(self.query("SELECT verdict FROM runs"), [("broken",)])
        self.assertEqual(
            self.compare({}, {"schemas": "ignored"}, "structured:guard", status=1)["verdict"], "broken"
        )
        for head in refuses, {}:
            report = self.compare(refuses, head, "structured", status=3)
            self.assertEqual([each["case"] for each in report["skipped_cases"]], ["structured"])
            self.assertIn("that is not supported", report["not_checked"][-1])

    def test_another_engine_need_not_serve_a_guard_case(self):
        report = self.json("compare", serve_chat(self).url, driver(), "--case", "pp8+tg24@c4:guard")
        self.assertIn("head cannot serve it: it takes one request at a time", report["not_checked"][-1])


unittest.main()
