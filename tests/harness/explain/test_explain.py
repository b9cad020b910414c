"""Each cause is planted in a running target, far larger than any noise, and must be the only cause named."""

import copy
import os
import re
import shlex
import sqlite3
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from support.programs import ROOT, TINY, ProgramTest, causes, driver, driver_command, server_command

QUICK = "--budget", 8
GENERATING = "--case", "pp4+tg16", "--threshold", 50


def scripted(*options):
    return driver("--untimed", "--gap-ms", 4, *options)


def served(**settings):
    return "openai:" + server_command(**settings)


class Explain(ProgramTest):
    def only(self, code, *args, status=0):
        report = self.json(*args, status=status)
        self.assertEqual(list(causes(report)), [code] if code else [], report["findings"])
        return causes(report).get(code), report

    def only_each(self, *runs, status=0):
        """Calls `only` for every run at once, and returns the results in order.

        These targets sleep instead of computing, so they hardly disturb each other. Each run gets its own
        folder, cache and machine lock, because tokpace would otherwise make them take turns.
        """

        def check(run):
            apart = copy.copy(self)
            apart.cwd = tempfile.mkdtemp(dir=self.folder)
            apart.env = self.env | {
                "TOKPACE_LOCK": f"{apart.cwd}/machine.lock",
                "TOKPACE_CACHE": f"{apart.cwd}/cache",
            }
            return apart.only(*run, status=status)

        with ThreadPoolExecutor(len(runs)) as pool:
            return list(pool.map(check, runs))

    def test_a_healthy_target_has_its_parts_and_no_cause(self):
        _, report = self.only(None, "explain", scripted("--prompt-token-ms", 0.5), *QUICK)
        parts = report["parts_ms"][0]
        self.assertAlmostEqual(parts["prompt"], 0.5, delta=0.1)
        self.assertAlmostEqual(parts["decode"], 4, delta=0.8)
        self.assertLessEqual(
            {"sampler-bound", "request-overhead", "buffered-stream"}, set(report["ruled_out"])
        )
        text = self.tokpace("explain", "engine,via=http,threads=1", "--model", TINY, *QUICK).stdout
        for line in (
            "decode +generated token +its timers",
            "Connection:",
            "Depth:",
            "Ruled out: .*debug-build",
        ):
            self.assertRegex(text, line)
        self.assertNotIn("prompt-length", text)

    def test_timed_sampling_is_not_counted_as_decoding_too(self):
        toy = ROOT / "examples/toy"
        for side, extra in ("base", ""), ("head", "SAMPLE_MS = 60\n"):
            self.write(f"{side}/driver.py", (toy / "driver.py").read_text())
            self.write(f"{side}/toy.py", (toy / "toy.py").read_text() + extra)
        sides = "driver:python3 base/driver.py", "driver:python3 head/driver.py"
        head = self.json("explain", *sides, "--case", "pp4+tg4", "--budget", 4)["parts_ms"][1]
        self.assertGreaterEqual(head["sampling"], 60)
        self.assertLess(head["decode"], 30)

    def test_sampling_depth_and_a_fixed_cost_without_timers(self):
        (sampling, _), _, (_, overhead) = self.only_each(
            ("sampler-bound", "explain", scripted("--sampled-ms", 16), *QUICK),
            ("depth-cliff", "explain", scripted("--deep-ms", 30), *QUICK),
            ("request-overhead", "explain", scripted("--first-ms", 100, "--prompt-token-ms", 0.2), *QUICK),
        )
        self.assertTrue(sampling["certainty"] == "proven" and 70 < sampling["cost_pct"] < 90, sampling)
        self.assertAlmostEqual(overhead["parts_ms"][0]["overhead"], 97, delta=15)

    def test_a_short_prompt_that_costs_what_its_tokens_would_is_no_overhead(self):
        slow = driver("--untimed", "--gap-ms", 15, "--first-ms", 60)
        self.only(None, "run", slow, "--case", "pp8,pp64+tg8", "--samples", 3)

    def test_the_costliest_comes_first(self):
        report = self.json("explain", scripted("--first-ms", 300, "--sampled-ms", 5), *QUICK)
        self.assertEqual(list(causes(report)), ["request-overhead", "sampler-bound"])

    def test_servers(self):
        ollama = served(timer_share=1, token_ms=20, first_ms=100, dialect="ollama")
        _, _, (overhead, _), (stall, _) = self.only_each(
            ("buffered-stream", "run", served(buffers=True, token_ms=10), *GENERATING),
            ("transport-overhead", "run", served(timer_share=0.3, token_ms=10), *GENERATING),
            ("request-overhead", "run", ollama, "--kind", "openai", *GENERATING),
            ("transport-overhead", "explain", served(nagle=True, first_ms=1, token_ms=5), *QUICK),
        )
        self.assertIn("OLLAMA_KEEP_ALIVE", overhead["remedy"])
        self.assertIn("Nagle", stall["remedy"])

    def test_a_comparison_names_what_grew(self):
        def compare(cases, *head_options):
            options = "--case", cases, "--threshold", 50, "--pairing", "alternating"
            return "compare", scripted(), scripted(*head_options), *options

        self.only_each(
            ("sampler-bound", *compare("pp4+tg16,tg32:sampled", "--sampled-ms", 12)),
            ("depth-cliff", *compare("tg8,tg8@d2000", "--deep-ms", 12)),
            ("request-overhead", *compare("pp4,pp64", "--first-ms", 22)),
            status=1,
        )

    def test_what_both_sides_have_is_a_tip_in_the_report_and_in_the_store(self):
        def side(*options):
            engine = driver_command("--untimed", "--sampled-ms", 8, *options)
            build = "system_info: n_threads = 1 / 2 | AVX = 0 | AVX2 = 0 | SSE3 = 1 |"
            return f"driver:echo '{build}' >&2; exec {engine}"

        options = (
            "--case",
            "pp4+tg8,tg4:sampled",
            "--threshold",
            30,
            "--pairing",
            "alternating",
            "--db",
            "s.db",
        )
        _, report = self.only(None, "compare", side("--gap-ms", 2), side("--gap-ms", 10), *options, status=1)
        self.assertEqual({each["about"] for each in report["findings"]}, {"both"})
        self.assertIn("no-simd", [each["code"] for each in report["findings"] if each["tip"]])
        with closing(sqlite3.connect(self.folder / "s.db")) as store:
            rows = store.execute("SELECT about, tip, cause FROM findings WHERE code = 'no-simd'").fetchall()
        self.assertEqual(rows, [("both", 1, 0)])

    def test_empty_text_is_not_buffering(self):
        silent = driver("--untimed", "--text", "", "--together", 16, "--first-ms", 80)
        self.only(None, "run", silent, "--case", "pp4+tg16,pp64", "--samples", 2)

    def test_thread_pools_are_a_cause_only_if_the_slow_side_gains_without_them(self):
        def side(with_pools_ms, limited_ms):
            gap = f"$((${{MKL_NUM_THREADS:-0}} == 1 ? {limited_ms} : {with_pools_ms}))"
            return f"driver:exec {driver_command('--untimed', '--spin')} --gap-ms {gap}"

        def crowded(limited_ms):
            return side(20, limited_ms) + ' $([ -n "$MKL_NUM_THREADS" ] || echo --spinner)'

        self.env.pop("MKL_NUM_THREADS", None)
        options = "--case", "tg6", "--threshold", 50, "--budget", 10
        (cause, _), (_, no_gain) = self.only_each(
            ("too-many-threads", "explain", crowded(4), side(4, 4), *options),
            (None, "explain", side(4, 20), crowded(20), *options),
        )
        self.assertEqual((cause["about"], cause["metric"]), ("difference", "gen_tps"))
        self.assertGreater(cause["share_pct"], 60)
        self.assertIn("MKL_NUM_THREADS=1", cause["remedy"])
        self.assertIn("against itself", " ".join(no_gain["experiments"]))
        self.assertNotIn("too-many-threads", no_gain["ruled_out"])

    def test_two_targets_have_their_growth_and_their_differences(self):
        self.write(
            "tokpace.ini",
            "".join(
                f"[target {name}]\nbuild = true {flag}\n"
                f"start = exec {driver_command('--untimed', '--gap-ms', ms, '--work', name)}\n"
                for name, flag, ms in (("old", "-DFAST=ON", 3), ("new", "-DFAST=OFF", 9))
            ),
        )
        _, report = self.only(
            "settings-differ", "explain", "old", "new", "--case", "pp4+tg8", "--budget", 12, "--threshold", 50
        )
        self.assertAlmostEqual(
            report["parts_ms"][1]["decode"] / report["parts_ms"][0]["decode"], 3, delta=1.2
        )
        differences = {(each["kind"], each["name"]) for each in report["differences"]}
        self.assertLessEqual({("setting", "others"), ("build", "-DFAST=OFF")}, differences)

    def test_long_settings_show_where_they_differ(self):
        paths = ["/opt/" + "très-long/" * 9 + name for name in ("old", "new")]
        targets = [
            driver("--untimed", "--gap-ms", ms, "--work", path)
            for ms, path in zip((2, 20), paths, strict=True)
        ]
        text = self.tokpace("explain", *targets, "--case", "pp4+tg4", "--budget", 5, "--threshold", 50).stdout
        text = re.sub(r"\s", "", text)
        self.assertRegex(
            text, f"settingothersdiffersbase:.{{0,20}}{paths[0]}.{{0,20}}head:.{{0,20}}{paths[1]}"
        )
        self.assertRegex(text, r"othersis\.\.\..{10,20}/new.{0,2},against\.\.\..{10,20}/old")

    def test_a_remedy_is_tried_and_its_gain_measured(self):
        cpus = len(os.sched_getaffinity(0))

        def explain(crowded_ms):
            """The engine takes `crowded_ms` for a token if it has more threads than CPUs, and otherwise 4."""
            script = self.write(
                f"engine-{crowded_ms}.sh",
                f'echo "system_info: n_threads = $2 / {cpus} | AVX = 1 |" >&2\n'
                f"exec {driver_command('--untimed')} --gap-ms $(($2 > {cpus} ? {crowded_ms} : 4))",
            )
            return "explain", f"driver:sh {shlex.quote(str(script))} --threads 999", "--budget", 30

        (finding, _), (_, no_gain) = self.only_each(("too-many-threads", *explain(20)), (None, *explain(4)))
        self.assertRegex(finding["evidence"], r"999 threads.*generation was [45]\.\d times faster")
        self.assertEqual(finding["certainty"], "proven")
        self.assertIn("too-many-threads", no_gain["ruled_out"])

    def test_a_busy_neighbour(self):
        self.crowd_the_cpus()
        report = self.json("run", driver("--work", "--first-ms", 150), "--case", "pp4", "--samples", 3)
        self.assertIn("noisy-machine", [each["code"] for each in report["findings"]])

    def test_queueing_for_a_cpu_is_not_taken_for_transport(self):
        self.crowd_the_cpus()
        for _ in range(3):
            report = self.json("run", "--model", TINY, "--case", "tg128", "--samples", 1)
            self.assertNotIn("transport-overhead", causes(report))
        self.only("transport-overhead", "run", served(timer_share=0.2, token_ms=40), *GENERATING)


unittest.main()
