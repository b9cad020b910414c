"""Cases under load, against mocks and the bundled server."""

import json
import unittest

from support.programs import TINY, ProgramTest, codes, driver, server_command
from support.server import serve


class Load(ProgramTest):
    def measure(self, url, case, *keys, args=()):
        self.write("load.ini", "\n".join([f"[case {case}]", *keys]))
        report = self.json("run", url, "--suite", "load.ini", "--samples", 1, *args)
        return report, {name: figure["value"] for name, figure in report["results"][0]["metrics"].items()}

    def counted(self, columns):
        joined = "attempts a JOIN samples USING (run_id, case_no, target_no, sample_no)"
        return self.query(f"SELECT {columns} FROM {joined} WHERE NOT warmup")

    def test_the_concurrency_is_kept_and_the_total_adds_up(self):
        report, metrics = self.measure(serve(self, first_ms=100).url, "pp8+tg4@c3", "requests = 9")
        spans = [
            (due, due + json.loads(arrivals)[-1][0]) for due, arrivals in self.counted("due_ns, a.arrivals")
        ]
        self.assertEqual(max(sum(start <= at < end for start, end in spans) for at, _ in spans), 3)
        self.assertAlmostEqual(metrics["total_tps"], 36 / max(end for _, end in spans) * 1e9)
        self.assertEqual((report["results"][0]["requests"], metrics["failed_pct"]), (9, 0))
        self.assertEqual(report["results"][0]["params"]["concurrency"], 3)

    def test_a_rate_does_not_wait_for_the_server_and_latency_counts_from_when_due(self):
        mock = serve(self, first_ms=200, slots=1)
        _, metrics = self.measure(mock.url, "pp8@r200", "requests = 10", "warmup = 0", "goal_ttft = 100ms")
        last_due_ms = self.counted("max(due_ns)")[0][0] / 1e6
        self.assertGreater(metrics["ttft_p99_ms"], 2000 - last_due_ms)
        self.assertLess(last_due_ms, 500)
        self.assertEqual(metrics["within_goal_pct"], 0)

    def test_slashes_sweep_the_load_and_the_command_line_sets_the_goals(self):
        self.write("load.ini", "[suite]\nrequests = 4\nwarmup = 0\n[case pp8@c1/2/4]\n[case pp8@r50.5/100]")
        run = "run", serve(self).url, "--suite", "load.ini", "--samples", 1
        results = self.json(*run, "--goal-ttft", "1m")["results"]
        loads = [each["params"].get("concurrency") or each["params"]["rate"] for each in results]
        self.assertEqual(loads, [1, 2, 4, 50.5, 100])
        for each in results:
            self.assertAlmostEqual(each["metrics"]["goodput_rps"]["value"], 4 / each["total_s"])
        missed = self.json(*run, "--case", "tg4@c1/2", "--goal-gap", "0.001ms", "--goal-ttft", "1ms")[
            "results"
        ]
        self.assertEqual([each["metrics"]["goodput_rps"]["value"] for each in missed], [0, 0])

    def test_arrivals_are_poisson(self):
        self.measure(
            serve(self, first_ms=0).url, "pp4@r400", "requests = 400", "warmup = 0", args=("--seed", 1)
        )
        dues = [row[0] / 1e6 for row in self.counted("due_ns")]
        gaps = [after - before for before, after in zip(dues, dues[1:], strict=False)]
        self.assertAlmostEqual(sum(gaps) / len(gaps), 2.5, delta=0.5)
        # An exponential gap is under its mean 1 - 1/e of the time.
        self.assertAlmostEqual(sum(gap < 2.5 for gap in gaps) / len(gaps), 0.632, delta=0.08)

    def test_failures_are_counted_and_give_no_times(self):
        for fault in (429, 503, "cut", "closed", "error"):
            mock = serve(self, fault=fault, fault_every=4)
            report, metrics = self.measure(mock.url, "pp8+tg4@c2", "goal_ttft = 1m", "goal_gap = 1m")
            self.assertEqual(
                (metrics["failed_pct"], metrics["within_goal_pct"], report["results"][0]["failed"]),
                (25, 75, 2),
            )
            self.assertIn("failed-requests", codes(report))
        self.assertEqual(
            set(self.counted("failure IS NULL, a.arrivals IS NOT NULL, a.tokens")), {(0, 0, None), (1, 1, 4)}
        )

    def test_a_stall_is_a_counted_failure(self):
        mock = serve(self, fault="stall", fault_every=5)
        report, metrics = self.measure(mock.url, "pp8+tg4@c1", "warmup = 0", args=("--timeout", 2))
        self.assertEqual(metrics["failed_pct"], 12.5)
        self.assertIn("stalled", str(report["findings"]))
        self.refused(
            ["run", serve(self, fault="stall").url, "--case", "tg4@c1", "--timeout", 1], "twice in a row"
        )

    def test_a_server_that_fails_everything_or_dies_is_an_error(self):
        self.refused(["run", serve(self, fault=500).url, "--case", "tg4@c2"], "every request", "500")
        self.refused(
            ["run", "openai:" + server_command(fault="die", fault_every=12), "--case", "tg4@c2"], "status 9"
        )

    def test_a_slower_server_is_found(self):
        base, head = serve(self, token_ms=1), serve(self, token_ms=20, slots=2)
        report = self.json(
            "compare",
            base.url,
            head.url,
            "--suite",
            "serving",
            "--case",
            "pp8+tg4@c4",
            "--budget",
            30,
            status=1,
        )
        self.assertEqual(
            {row["metric"] for row in report["rows"] if row["gated"]}, {"total_tps", "e2e_ms", "broken_pct"}
        )

    def test_a_server_that_sheds_load_never_wins(self):
        sound, shedding = serve(self, token_ms=30), serve(self, token_ms=0, fault=429, fault_every=2)
        args = "--suite", "serving", "--case", "pp8+tg4@c4", "--budget"
        done = self.tokpace("compare", sound.url, shedding.url, *args, 60, status=1)
        self.assertIn("A side that fails requests cannot win", done.stdout)
        self.assertNotRegex(done.stdout, r"(?m)^Improvement|  (faster|better)$")
        self.assertEqual(
            self.json("compare", shedding.url, sound.url, *args, 3, status=3)["verdict"], "unsure"
        )

    def test_the_serving_suite_starts_the_bundled_server(self):
        report = self.json(
            "run", "--suite", "serving", "--model", TINY, "--case", "pp32+tg32@c16", "--samples", 1
        )
        self.assertEqual((report["results"][0]["params"]["via"], report["results"][0]["failed"]), ("http", 0))
        self.assertEqual(self.counted("count(*), sum(a.tokens)"), [(32, 1024)])
        self.refused(["run", driver(), "--suite", "serving"], "one request at a time", "engine,via=http")
        self.refused(["run", "--case", "tg8@c0"], "at once")


unittest.main()
