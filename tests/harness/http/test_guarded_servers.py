"""The guards of a comparison, on mock servers and over a soak."""

import unittest

from support.programs import ProgramTest, driver, server_command
from support.server import serve

CASE = "--case", "pp8+tg4", "--threshold", 200, "--budget", 30


def row_of(report, metric):
    return next((row for row in report["rows"] if row["metric"] == metric), None)


class Servers(ProgramTest):
    def test_two_that_share_a_gpu_are_loaded_in_turn(self):
        target = "ollama:" + server_command(dialect="ollama", gpu_file="gpu")
        report = self.json("compare", target, target, *CASE)
        row = row_of(report, "gen_tps")
        self.assertEqual((row["pairing"], row["verdict"]), ("restarting", "same"))
        self.assertIn("gets 5000 MB of the model on the GPU, against 8000 alone", row["pairing_reason"])
        self.assertEqual([each["settings"]["size_vram"] for each in report["targets"]], [8e9, 8e9])

    def test_log_probabilities_are_compared_on_every_route(self):
        for dialect in "plain", "llama-server", "ollama":
            base, head = (serve(self, dialect=dialect, logprob=each) for each in (-0.1, -3))
            report = self.json("compare", base.url, head.url, *CASE, status=1)
            self.assertEqual(row_of(report, "kl_divergence")["verdict"], "broken")
            asked = [
                [each.get("prompt") or each["messages"] for each in mock.requests if each.get("logprobs")]
                for mock in (base, head)
            ]
            self.assertEqual((len(asked[0]), asked[0]), (5, asked[1]))

    def test_a_server_that_refuses_them_is_asked_once_and_passes(self):
        base, head = serve(self, logprob=-0.1), serve(self, logprob="refused")
        report = self.json("compare", base.url, head.url, *CASE)
        self.assertIn("log probabilities, since not both sides give", " ".join(report["not_checked"]))
        self.assertLessEqual(sum(bool(each.get("logprobs")) for each in base.requests), 1)

    def test_a_head_that_stops_streaming_is_broken(self):
        base, head = serve(self, token_ms=5), serve(self, token_ms=0, streams=False)
        report = self.json("compare", base.url, head.url, *CASE, status=1)
        self.assertIn("and head does not", report["summary"])
        self.assertEqual(row_of(report, "gen_tps")["verdict"], "broken")

    def test_the_engine_is_still_served_for_a_suite_under_load(self):
        self.write("s.ini", "[case tg4@c2]\n")
        args = "engine", "--model", "synthetic:tiny", "--suite", "s.ini", "--budget", "1ms"
        report = self.json("compare", *args, status=3)
        self.assertEqual({each["kind"] for each in report["targets"]}, {"openai"})


class Soak(ProgramTest):
    def test_it_keeps_one_process_for_as_long_as_it_is_told(self):
        target = driver("--first-ms", 0.1, "--gap-ms", 0.01, "--leak-kb", 100, "--pids", "pids")
        (result,) = self.json("run", target, "--suite", "soak", "--budget", 8)["results"]
        self.assertEqual(len((self.folder / "pids").read_text().splitlines()), 1)
        self.assertGreaterEqual(self.query("SELECT elapsed_s FROM cases")[0][0], 8)
        # The growth is taken over 12 of 14 stretches.
        leaked_mb = result["requests"] / 10 * 12 / 14
        self.assertAlmostEqual(result["metrics"]["rss_growth_mb"]["value"] / leaked_mb, 1, delta=0.3)


unittest.main()
