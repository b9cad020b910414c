"""`tokpace capacity` against a mock of known capacity. test_rate_search.c tests the statistics."""

import json
import unittest

from support.programs import ProgramTest, driver
from support.server import serve

SHORT_ROUNDS = "[case pp4+tg2]\ntime = 100ms\n"


class Capacity(ProgramTest):
    def test_a_server_that_takes_100_a_second_is_not_said_to_take_more(self):
        self.write("short.ini", SHORT_ROUNDS)
        url = serve(self, first_ms=40, token_ms=0, slots=4).url
        goals = "--goal-ttft", "1m", "--goal-gap", "1m", "--attainment", "50%"
        report = self.json("capacity", url, "--suite", "short.ini", *goals, "--budget", "6s")
        (search,) = report["capacity"]
        self.assertEqual(
            (search["case"], search["goal_ttft_s"], search["attainment_pct"]), ("pp4+tg2", 60, 50)
        )
        self.assertLess(search["low"] or 0, 110)
        self.assertLess(search["rates"][0]["rate"], 100)
        cases = {each["case"] for each in report["results"]}
        self.assertLessEqual({f"pp4+tg2@r{each['rate']:g}" for each in search["rates"]}, cases)
        # Every round has exactly the rate that its case names.
        rounds = """SELECT json_extract(params, '$.rate'), (count(*) - 1) * 1e9 / max(due_ns) FROM attempts
                    JOIN cases USING (run_id, case_no) WHERE name LIKE '%@r%' GROUP BY case_no, sample_no"""
        for named, sent in self.query(rounds):
            self.assertAlmostEqual(sent / named, 1, 5)
        self.tokpace("merge", self.folder / report["store"], "--db", "merged.db")
        ((low, high, rates),) = self.query(
            "SELECT low, high, rates FROM capacities", self.folder / "merged.db"
        )
        self.assertEqual((low, high, json.loads(rates)), (search["low"], search["high"], search["rates"]))
        page = self.tokpace("report", "--output", "-").stdout
        self.assertIn("50% within 60000 ms", page)
        self.assertIn("Whole request against throughput", page)

    def test_goals_that_a_lone_request_misses_end_the_search(self):
        done = self.tokpace("capacity", serve(self, first_ms=20).url, "--case", "pp4", "--goal-ttft", "1ms")
        self.assertIn("even sent one at a time, none of 8 requests did", done.stdout)
        self.assertEqual(self.query("SELECT low, high, ending FROM capacities"), [(None, None, "no-rate")])

    def test_a_run_at_several_loads_is_plotted(self):
        url = serve(self, first_ms=20, slots=1).url
        lines = self.tokpace("run", url, "--case", "pp4@c1/2/16", "--samples", 1).stdout.splitlines()
        heights = [
            max(i for i, line in enumerate(lines) if " |" in line and name in line.split())
            for name in ("c16", "c1")
        ]
        self.assertLess(*heights)

    def test_mistakes_are_named(self):
        url = serve(self).url
        self.refused(["capacity", url, "--case", "pp8@r2"], "give a case without one")
        self.refused(["capacity", url, "--case", "tg8@d64"], "cannot be sent at a rate")
        self.refused(["capacity", url, "--attainment", "100"], "99.9")
        self.refused(["capacity", driver(), "--case", "pp8"], "server")
        self.write("few.ini", "[case pp8]\nrequests = 5")
        self.refused(["capacity", url, "--suite", "few.ini"], "rounds of at least")


unittest.main()
