"""`tokpace tune`, on a scripted driver whose settings have huge effects."""

import json
import signal
import unittest

from support.programs import ProgramTest, codes, driver_command, wait_for
from support.server import serve

# test_race.c has the later rounds, on a fake clock.
ONE_ROUND = "--case", "pp4+tg4", "--budget", "1ms"


class Tune(ProgramTest):
    def setUp(self):
        super().setUp()
        options = "{--sleep-ms wait} {--gap-ms gap} {--words words} {--fault fault} {--record record}"
        options += " {--fault-at at}"
        self.write(
            "tokpace.ini",
            f"""[target mine]
            build = test {{flavour}} != sour
            start = exec {driver_command()} --words a,b,c --old-after 2 {options}
            env = SCRIPTED=it's {{flavour}}
            param = flavour=sweet""",
        )

    def test_the_best_is_named_and_what_fails_or_breaks_is_skipped(self):
        targets = "mine,wait=1500/0,fault=none/load-exit", "mine,words=!", "mine,flavour=sour"
        report = self.json("tune", *targets, *ONE_ROUND)
        self.assertEqual(report["best"]["params"], {"fault": "none", "wait": 0})
        self.assertEqual([each["params"]["wait"] for each in report["ranking"]], [0, 1500])
        self.assertGreater(report["ranking"][1]["slowdown_pct"], 30)
        self.assertEqual(report["objective"], [{"case": "pp4+tg4", "metric": "e2e_ms"}])
        skipped = {each["target"]: (each["standing"], each["reason"]) for each in report["skipped"]}
        for target, standing, words in (
            ("mine,wait=0,fault=load-exit", "failed", "the last words"),
            ("mine,wait=1500,fault=load-exit", "failed", "the last words"),
            ("mine,words=!", "broken", "repeat one token"),
            ("mine,flavour=sour", "failed", "the build of mine,flavour=sour failed"),
        ):
            self.assertEqual(skipped[target][0], standing)
            self.assertIn(words, skipped[target][1])
        self.assertIn("combination-skipped", codes(report))
        self.assertEqual(self.query("SELECT command, status FROM runs"), [("tune", "complete")])
        for table, count in ("samples", 3), ("figures", 2):
            self.assertEqual(self.query(f"SELECT count(DISTINCT target_no) FROM {table}"), [(count,)])
        # The printed command starts the winner with its settings.
        hello = json.loads(self.call("/bin/sh", "-c", report["best"]["command"]).stdout)
        self.assertEqual(hello["settings"]["variable"], "it's sweet")
        self.assertTrue(report["best"]["command"].endswith("--sleep-ms 0 --fault none"))

    def test_the_metric_decides_and_the_page_gives_the_command(self):
        targets = "mine,gap=300", "mine,wait=1500,gap=20"
        done = self.tokpace("tune", *targets, *ONE_ROUND, "--case", "pp8", "--metric", "gen_tps")
        self.assertIn("pp8 is left out of a race on gen_tps", done.stderr)
        self.assertRegex(done.stdout, r"mine,wait=1500,gap=20 +best")
        self.assertRegex(
            done.stdout, r"(?s)Best so far: mine,wait=1500,gap=20\..*--sleep-ms 1500 --gap-ms 20\n"
        )

    def test_each_kind_of_case_is_raced_on_the_metric_that_suits_it(self):
        suite = (
            "[suite]\nwarmup = 0\n[case tg2@c2]\n[case tg2@r200]\n[case chat]\nturns = 2\nreply_tokens = 2"
        )
        self.write("kinds.ini", suite)
        report = self.json(
            "tune", serve(self).url, serve(self).url, "--suite", "kinds.ini", "--budget", "1ms"
        )
        self.assertEqual([each["metric"] for each in report["objective"]], ["total_tps", "e2e_ms", "task_ms"])

    def test_an_interrupt_keeps_the_samples_and_names_no_best(self):
        process = self.start(
            "tokpace", "tune", "mine,record=seen,fault=hang,at=128,gap=1/2", "--format", "json"
        )
        seen = self.folder / "seen"
        wait_for(lambda: seen.exists() and '"max_tokens":32' in seen.read_text(), "a timed request")
        process.send_signal(signal.SIGINT)
        report = json.loads(process.communicate()[0])
        self.assertEqual((report.get("best"), "interrupted" in report["error"]), (None, True))
        self.assertEqual(self.query("SELECT DISTINCT status FROM runs, samples"), [("interrupted",)])

    def test_mistakes_are_named(self):
        self.refused(["tune", "mine,wait=1"], "needs several targets or a sweep")
        self.refused(["tune", "mine,wait=1/2", "--metric", "gen_tsp"], "did you mean 'gen_tps'")
        self.refused(["tune", "mine,wait=1/2", "--metric", "age_ratio"], "too many requests")
        self.refused(["tune", "mine,wait=1/2", "--metric", "total_tps"], "no case is left")
        self.refused(["tune", "mine,fault=load-exit/protocol"], "none of the 2 combinations works")


unittest.main()
