"""`tokpace compare` on real processes that differ hugely. test_comparison.c tests small differences."""

import json
import unittest

from support.programs import TINY, ProgramTest, driver

FAST, SLOW = ("--first-ms", 20, "--gap-ms", 4), ("--first-ms", 20, "--gap-ms", 20)
CASE = "--case", "pp8+tg6", "--threshold", 50, "--budget", 30


class Compare(ProgramTest):
    def test_a_slower_head_exits_with_1(self):
        report = self.json("compare", driver(*FAST), driver(*SLOW), *CASE, status=1)
        self.assertEqual(report["verdict"], "slower")
        row = next(row for row in report["rows"] if row["metric"] == "gen_tps")
        self.assertTrue(
            0 < row["low"] <= row["slowdown_pct"] <= row["high"] and row["slowdown_pct"] > 150, row
        )
        self.assertGreater(row["base"], 2 * row["head"])
        self.assertAlmostEqual(row["base"] / row["head"], 1 + row["slowdown_pct"] / 100)
        facts = [row[key] for key in ("case", "unit", "pairing", "verdict", "gated")]
        self.assertEqual(facts, ["pp8+tg6", "tok/s", "alternating", "slower", True])
        self.assertEqual(self.query("SELECT verdict FROM runs"), [("slower",)])
        ((stored,),) = self.query("SELECT slowdown_pct FROM comparisons WHERE metric = 'gen_tps'")
        self.assertAlmostEqual(stored, row["slowdown_pct"])

    def test_faster_and_same_exit_with_0(self):
        self.assertIn(
            "Improvement: generation in pp8+tg6 is ",
            self.tokpace("compare", driver(*SLOW), driver(*FAST), *CASE).stdout,
        )
        self.assertIn(
            "<summary>No regression: ",
            self.tokpace("compare", driver(*FAST), driver(*FAST), *CASE, "--format", "md").stdout,
        )

    def test_a_spent_budget_exits_with_3(self):
        done = self.tokpace("compare", driver(*FAST), driver(*SLOW), *CASE, "--budget", "10ms", status=3)
        self.assertRegex(
            done.stdout, r"^Unsure: .*\n- What to do: Measure again with --budget \d+s: .* at least \d+s more"
        )

    def test_the_command_line_wins_over_the_case_the_suite_and_the_project(self):
        self.write("tokpace.ini", "[defaults]\nthreshold = 11, e2e_ms=12\nfloor = load_ms=1h\n")
        suite = "[suite]\nendurance = no\nreport = e2e_ms, load_ms\nthreshold = gen_tps=13, ttft_ms=14\n"
        self.write("s.ini", suite + "[case pp8+tg6]\nthreshold = ttft_ms=15\n")

        def thresholds(*options):
            args = driver(*FAST), driver(*FAST), "--suite", "s.ini", "--budget", "1ms", *options
            rows = self.json("compare", *args, status=3)["rows"]
            return {row["metric"]: min(row["threshold_pct"], 1000) for row in rows if row["metric"] in named}

        named = "gen_tps", "ttft_ms", "e2e_ms", "load_ms"
        self.assertEqual(thresholds(), {"gen_tps": 13, "ttft_ms": 15, "e2e_ms": 12, "load_ms": 1000})
        given = thresholds("--threshold", "ttft_ms=17", "--threshold", 16, "--floor", "load_ms=0")
        self.assertEqual(given, {"gen_tps": 16, "ttft_ms": 17, "e2e_ms": 16, "load_ms": 16})
        self.refused(["compare", "engine", "--floor", 2], "--floor", "such as 2ms")
        self.refused(["compare", "engine", "--pairing", "slice"], "did you mean 'sliced'?")

    def test_calibrate_reports_the_noise_and_a_threshold(self):
        args = "calibrate", driver(*FAST), "--case", "pp8+tg6", "--budget", 20
        report = self.json(*args, "--time", 5)
        gated = [row for row in report["rows"] if row["gated"]]
        self.assertTrue(all(row["noise_pct"]["pair"] > 0 for row in gated), gated)
        for key in ("findable_pct", "suggested_threshold_pct"):
            self.assertEqual(report[key], max(row[key] for row in gated))
        self.assertNotIn("verdict", report)
        self.assertIn("raise --time", self.tokpace(*args, "--time", "1ms").stdout)
        self.refused(["calibrate", "engine,threads=1/2"], "one target")

    def test_both_sides_get_the_same_requests_in_both_orders(self):
        report = self.json(
            "compare", driver(*FAST, "--record", "a"), driver(*FAST, "--record", "b", "--text", "y"), *CASE
        )
        a, b = ([json.loads(line) for line in (self.folder / name).read_text().splitlines()] for name in "ab")
        self.assertEqual(a, b)
        leaders = self.query("SELECT target_no, min(sent) FROM samples WHERE NOT warmup GROUP BY prompt_no")
        self.assertEqual({side for side, _ in leaders}, {0, 1})
        self.assertIn("output-changed", [finding["code"] for finding in report["findings"]])

    def test_the_head_defaults_to_the_engine_and_a_sweep_gives_both_sides(self):
        for operand, labels in (
            ("engine,batch=4", ["engine,batch=4", "engine"]),
            ("engine,batch=4/8", ["engine,batch=4", "engine,batch=8"]),
        ):
            report = self.json(
                "compare", operand, "--model", TINY, "--case", "pp8", "--budget", "1ms", status=3
            )
            self.assertEqual([target["target"] for target in report["targets"]], labels)
        self.refused(["compare", "engine,batch=1/2/3"], "two targets")

    def test_two_models_are_pointed_out(self):
        args = f"engine,model={TINY}:q4_0", "--model", TINY, "--case", "pp8", "--budget", "1ms"
        self.assertEqual(self.json("compare", *args, status=3)["findings"][0]["code"], "models-differ")

    def test_a_head_that_fails_is_an_error_and_has_no_verdict(self):
        report = self.json(
            "compare",
            driver(*FAST),
            driver(*FAST, "--fault", "exit", "--fault-at", 9),
            *CASE,
            "--case",
            "pp9",
            status=2,
        )
        self.assertIn("status 7", report["error"])
        self.assertNotIn("verdict", report)
        self.assertEqual(self.query("SELECT status, verdict FROM runs"), [("failed", None)])


unittest.main()
