"""Each cause is planted, at a size far beyond any noise, and must be the only one named."""

import os
import re
import shlex
import unittest

from support.programs import ROOT, TINY, ProgramTest, causes, driver, driver_command, server_command

LOGS = ROOT / "tests/harness/explain/logs"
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

    def test_sampling_depth_and_a_fixed_cost_without_timers(self):
        finding, report = self.only("sampler-bound", "explain", scripted("--sampled-ms", 16), *QUICK)
        self.assertTrue(finding["certainty"] == "proven" and 70 < finding["cost_pct"] < 90, finding)
        self.only("depth-cliff", "explain", scripted("--deep-ms", 30), *QUICK)
        _, report = self.only(
            "request-overhead", "explain", scripted("--first-ms", 100, "--prompt-token-ms", 0.2), *QUICK
        )
        self.assertAlmostEqual(report["parts_ms"][0]["overhead"], 97, delta=15)

    def test_a_short_prompt_that_costs_what_its_tokens_would_is_no_overhead(self):
        slow = driver("--untimed", "--gap-ms", 15, "--first-ms", 60)
        self.only(None, "run", slow, "--case", "pp8,pp64+tg8", "--samples", 3)

    def test_the_costliest_comes_first(self):
        report = self.json("explain", scripted("--first-ms", 300, "--sampled-ms", 5), *QUICK)
        self.assertEqual(list(causes(report)), ["request-overhead", "sampler-bound"])

    def test_servers(self):
        self.only("buffered-stream", "run", served(buffers=True, token_ms=10), *GENERATING)
        self.only("transport-overhead", "run", served(timer_share=0.3, token_ms=10), *GENERATING)
        finding, _ = self.only(
            "request-overhead",
            "run",
            served(timer_share=1, token_ms=20, first_ms=100, dialect="ollama"),
            "--kind",
            "openai",
            *GENERATING,
        )
        self.assertIn("OLLAMA_KEEP_ALIVE", finding["remedy"])
        finding, _ = self.only(
            "transport-overhead", "explain", served(nagle=True, first_ms=1, token_ms=5), *QUICK
        )
        self.assertIn("Nagle", finding["remedy"])

    def test_a_comparison_names_what_grew(self):
        for code, options, cases in (
            ("sampler-bound", ("--sampled-ms", 12), "pp4+tg16,tg32:sampled"),
            ("depth-cliff", ("--deep-ms", 12), "tg8,tg8@d2000"),
            ("request-overhead", ("--first-ms", 22), "pp4,pp64"),
        ):
            args = "--case", cases, "--threshold", 50, "--pairing", "alternating"
            self.only(code, "compare", scripted(), scripted(*options), *args, status=1)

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
        script = self.write(
            "engine.sh",
            f'echo "system_info: n_threads = $2 / {cpus} | AVX = 1 |" >&2\n'
            f"exec {driver_command('--untimed')} --gap-ms $(($2 > {cpus} ? 20 : 4))",
        )
        finding, _ = self.only(
            "too-many-threads",
            "explain",
            f"driver:sh {shlex.quote(str(script))} --threads 999",
            "--budget",
            30,
        )
        self.assertRegex(finding["evidence"], r"999 threads.*generated [45]\.\d\d times as fast")
        self.assertEqual(finding["certainty"], "proven")
        script.write_text(script.read_text().replace("? 20", "? 4"))
        _, report = self.only(
            None, "explain", f"driver:sh {shlex.quote(str(script))} --threads 999", "--budget", 30
        )
        self.assertIn("too-many-threads", report["ruled_out"])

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

    def test_healthy_logs_have_no_cause_and_other_text_is_refused(self):
        logs = list(LOGS.glob("healthy-*.log"))
        self.assertGreater(len(logs), 4)
        for log in logs:
            self.only(None, "explain", log)
        self.assertIn("Cause not found", self.tokpace("explain", logs[0]).stdout)
        self.refused(["explain", self.write("notes.txt", "It is slow.")], "no line of a log")
        self.refused(["explain", "gone.log"], "no file, and no target")

    def test_a_log_is_of_another_machine_and_markdown_has_no_secret_or_home(self):
        log = "> system_info: n_threads = 64 / 128 | AVX = 0 | AVX2 = 0 | SSE3 = 1 | "
        log += "/home/ada/x --api-key sk-0123456789 |\n"
        (finding,) = self.json("explain", "-", text=log)["findings"]
        self.assertEqual((finding["code"], finding["certainty"]), ("no-simd", "suspected"))
        self.assertIn("AVX = 0", finding["quotes"][0])
        self.env["HOME"] = str(self.folder)
        text = self.tokpace(
            "explain", self.write("logs/a.log", log.replace("> ", "")), "--format", "md"
        ).stdout
        text += self.tokpace(
            "explain", driver("/home/ada/x", "--api-key", "sk-0123456789"), "--budget", 1, "--format", "md"
        ).stdout
        self.assertRegex(text, r"(?s)tokpace explain .*~/x")
        self.assertNotRegex(text, "ada|sk-0123|tokpace test")


unittest.main()
