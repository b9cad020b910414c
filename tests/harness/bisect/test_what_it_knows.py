"""What a bisection follows and tells: gains, several rows, interruptions and doubts."""

import json
import signal
import unittest

from support.repository import CASE, RepositoryTest

QUICK = "--pairing", "alternating"


def named(report):
    return [(each["commit"], sorted(row["metric"] for row in each["rows"])) for each in report["culprits"]]


class WhatItKnows(RepositoryTest):
    def test_a_gain_is_traced_past_a_commit_that_does_not_build(self):
        slow = self.repo.commit(ms=80)
        self.repo.commit(check_sh="false")
        self.repo.commit(check_sh="true")
        helpful = self.repo.commit("Speed up", ms=10)
        report = self.json("bisect", slow, "main", "--gain", *CASE, *QUICK, status=1)
        (culprit,) = report["culprits"]
        self.assertEqual((culprit["commit"], report["verdict"]), (helpful, "faster"))
        self.assertTrue(-100 <= culprit["low"] < culprit["slowdown_pct"] < culprit["high"] < 0, culprit)

    def test_a_commit_that_cannot_serve_the_case_is_skipped_and_not_blamed(self):
        self.write("a repo/deep.ini", "[case long@d1024]\nreply_tokens = 2\ngate = ttft_ms")
        hidden = [self.repo.commit(speed="--first-ms 10 --context 512"), self.repo.commit(ms=80)]
        args = "--suite", "deep.ini", "--case", "long@d1024", *QUICK
        report = self.json("bisect", self.good, "main", *args, status=1)
        self.assertEqual(
            [(each["kind"], each["candidates"]) for each in report["culprits"]], [("range", hidden)]
        )
        self.assertIn("its context holds only 512 tokens", report["skipped"][0])

    def test_each_row_gets_its_own_culprit_and_an_interruption_loses_none(self):
        self.write("a repo/suite.ini", "[suite]\ngate = ttft_ms, gen_tps\nendurance = no\n[case pp4+tg3]\n")
        self.good = self.repo.commit(speed="--first-ms 5 --gap-ms 3")
        first = self.repo.commit(speed="--first-ms 50 --gap-ms 3")
        second = self.repo.commit(speed="--first-ms 50 --gap-ms 30")
        args = "bisect", self.good, "main", "--suite", "suite.ini", *QUICK
        process = self.start("tokpace", *args)
        confirmed = next(line for line in process.stderr if line.startswith("Confirmed: ")).split()[1]
        process.send_signal(signal.SIGINT)
        out = process.communicate()[0]
        self.assertIn(confirmed, (first, second))
        self.assertRegex(out, rf"(?s)^{confirmed} .* probe\n.*Not finished", out)
        report = self.json(*args, status=1)
        self.assertEqual(named(report), [(first, ["ttft_ms"]), (second, ["gen_tps"])])
        self.assertGreaterEqual(report["resumed_steps"], 2)

    def test_a_commit_that_slows_two_rows_is_named_once(self):
        self.write("a repo/suite.ini", "[suite]\ngate = ttft_ms, e2e_ms\nendurance = no\n[case pp4]\n")
        guilty = self.repo.commit(ms=60)
        report = self.json("bisect", self.good, "main", "--suite", "suite.ini", *QUICK, status=1)
        self.assertEqual(named(report), [(guilty, ["e2e_ms", "ttft_ms"])])

    def test_when_it_is_unsure_it_shows_its_table_and_a_budget(self):
        self.repo.commit()
        args = "bisect", self.good, "main", *CASE, *QUICK, "--budget", "0.001s"
        out = self.tokpace(*args, status=3).stdout
        self.assertRegex(out, r"(?s)older → newer.*pp4 +first token .* unsure.*--budget \d+[sm] should do")
        row = json.loads(self.tokpace(*args, "--format", "json", status=3).stdout)["rows"][0]
        self.assertGreater(row["needed_budget_s"], 0.001)


unittest.main()
