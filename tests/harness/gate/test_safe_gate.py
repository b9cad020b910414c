"""The gate's guards and its safe defaults, on real processes. test_guards.c tests small faults."""

import json
import signal
import unittest

from support.programs import wait_for
from support.pulls import SLOW, PullTest, project

QUICK = "--first-ms 2 --gap-ms 1 --words one,two,three"
# This suite's timings cannot fail, and its endurance guards keep their default thresholds.
ENDURING = "[suite]\nthreshold = ttft_ms=9000, gen_tps=9000, e2e_mean_ms=9000\n[case pp4+tg8]\n"
SECRETS = {
    "HF_TOKEN": "hf_" + "a" * 30,
    "OPENAI_API_KEY": "sk-" + "b" * 30,
    "TOKPACE_API_KEY": "c" * 20,
    "AWS_ACCESS_KEY_ID": "AKIA" + "D" * 16,
    "AWS_SECRET_ACCESS_KEY": "e" * 40,
    "GOOGLE_APPLICATION_CREDENTIALS": "/keys/service.json",
    "AZURE_STORAGE_CONNECTION_STRING": "f" * 30,
    "PGPASSWORD": "tiny",
    "DATABASE_URL": "postgres://me:ggggggggg@db/x",
    "UNMARKED": "hf_" + "h" * 30,
    "GH_TOKENS": "0123456789abcdef" * 2,
    "SLACK_URL": "https://hooks.example.com/services/T0/B0/aB3dE6gH9jK2mN5pQ8sT1vW4",
    "GCP_SA": "ewogICJ0eXBlIjogInNlcnZpY2VfYWNjb3VudCIK",
    "POSTGRES_PASSWORD": "postgres",
    "ARGUMENTS": "--with " + "e" * 40,
}
HARMLESS = {
    "TOKENIZERS_PARALLELISM": "false",
    "MAX_TOKENS": "100",
    "PG_HOME": "/opt/postgres",
    "COMMIT": "1a" * 20,
}


def rows_with(report, verdict):
    return {row["metric"] for row in report["rows"] if row["gated"] and row["verdict"] == verdict}


class Guards(PullTest):
    def setUp(self):
        super().setUp()
        self.on_main(speed=QUICK, suite_ini=ENDURING + "[case pp4+tg2:endurance]\n")

    def planted(self, options, *args, status=1):
        self.repo.commit(speed=f"{QUICK} {options}")
        return self.gate("--budget", 30, *args, status=status)

    def test_other_wording_passes_and_every_guard_is_shown_or_named_as_not_checked(self):
        report = self.planted("--words uno,dos,tres", status=0)
        shown = {row["metric"] for row in report["rows"] if row["gated"]}
        self.assertLessEqual({"load_ms", "first_request_ms", "rss_mb", "broken_pct"}, shown)
        self.assertLessEqual({"ttft_stall_ms", "itl_stall_ms", "age_ratio", "rss_growth_mb"}, shown)
        self.assertRegex(" ".join(report["not_checked"]), "GPU memory.*log probabilities")
        self.assertRegex(report["outputs"][0]["base"] + report["outputs"][0]["head"], "^ one two.* uno dos")

    def test_a_suite_without_an_endurance_case_gets_the_usual_one_unless_it_says_no(self):
        self.on_main(suite_ini=ENDURING)
        cases = {row["case"] for row in self.planted("--leak-kb 300")["rows"] if row["verdict"] == "slower"}
        self.assertEqual(cases, {"pp8+tg12:endurance"})
        self.on_main(suite_ini=ENDURING.replace("[suite]", "[suite]\nendurance = no"))
        report = self.planted("--old-after 200 --sleep-ms 50", status=0)
        self.assertIn("stalls, ageing and leaks, since the suite turns", " ".join(report["not_checked"]))

    def test_a_larger_footprint_is_slower(self):
        self.assertEqual(rows_with(self.planted("--hold-mb 400"), "slower") - {"load_ms"}, {"rss_mb"})

    def test_broken_output_fails_with_an_excerpt_whatever_the_label_says(self):
        for options, defect in (
            ("--words !", "repeated"),
            ("--fault short", "short"),
            ("--together 8 --words all_the_words_in_one_go_at_the_end", "lost-figure"),
        ):
            self.repo.commit(speed=f"{QUICK} {options}")
            self.pull_request(labels=[{"name": "accept-slowdown"}])
            report = self.gate(status=1)
            self.assertEqual((report["verdict"], report["gate"]["outcome"]), ("broken", "failed"))
            self.assertEqual(report["outputs"][0]["defect"], defect)
            self.assertRegex(self.forge.ours()[0], r'Where.* In pp4\+tg8, base wrote " one two three')

    def test_a_reply_without_any_token_is_broken_output(self):
        report = self.planted("--fault silent")
        self.assertEqual((report["outputs"][0]["defect"], report["outputs"][0]["head"]), ("empty", ""))

    def test_log_probabilities_may_differ_a_little_and_not_a_lot(self):
        self.on_main(speed=f"{QUICK} --logprob=-0.1")
        report = self.planted("--logprob=-0.12", "--case", "pp4+tg8", status=0)
        self.assertIn("kl_divergence", rows_with(report, "same"))
        self.assertEqual(
            rows_with(self.planted("--logprob=-3", "--case", "pp4+tg8"), "broken"), {"kl_divergence"}
        )

    def test_bisect_and_track_follow_ageing_and_broken_output(self):
        for options, metric in ("--old-after 100 --sleep-ms 25", "age_ratio"), ("--words !", "broken_pct"):
            self.on_main(suite_ini=ENDURING + "[case pp4+tg2:endurance]\nrequests = 180\n")
            self.repo.pad(1)
            guilty = self.repo.commit("Spoil it", speed=f"{QUICK} {options}")
            self.repo.pad(1)
            case = "--case", "pp4+tg2:endurance" if metric == "age_ratio" else "pp4+tg8", "--budget", 30
            found = self.json("bisect", "main", "topic", *case, status=1)
            self.assertEqual(
                (found["metric"], [each["commit"] for each in found["culprits"]]), (metric, [guilty])
            )
            seconds = 10 if metric == "age_ratio" else 1
            points = self.json("track", guilty, "--reference", "main", *case, "--time", seconds)["points"]
            self.assertGreater(max(point["ratio"] for point in points if point["metric"] == metric), 1.5)


class Doubt(PullTest):
    def test_an_unsure_gate_that_passes_still_comments(self):
        self.repo.commit()
        self.pull_request()
        result = self.gate("--no-post")
        result["rows"][0] |= {"verdict": "unsure", "could_be_large": False}
        result |= {"verdict": "unsure", "summary": "Unsure: it may be."}
        self.tokpace("gate", "--post", self.write("result.json", json.dumps(result)))
        self.assertEqual(self.forge.statuses[-1][2], "success")
        self.assertIn("**Passed, but unsure: it may be.**", self.forge.ours()[0])


class SafeDefaults(PullTest):
    def spy(self, gate=""):
        self.env["SEEN"] = str(self.folder / "seen")
        spying = 'env >>"$SEEN"; cat /proc/$PPID/environ >>"$SEEN" 2>&1; '
        return (
            project(gate=gate)
            .replace("build = ", f"build = {spying}")
            .replace("start = ", f"start = {spying}")
        )

    def seen(self):
        self.gate()
        return (self.folder / "seen").read_text(errors="replace")

    def test_no_build_or_engine_gets_a_secret_that_the_base_does_not_name(self):
        self.env |= SECRETS | HARMLESS
        self.on_main(tokpace_ini=self.spy())
        self.repo.commit(tokpace_ini=self.spy("secrets = HF_TOKEN"))
        seen = self.seen()
        self.assertEqual([name for name, value in SECRETS.items() if f"{name}={value}" in seen], [])
        self.assertEqual([name for name, value in HARMLESS.items() if f"{name}={value}" not in seen], [])
        self.on_main(tokpace_ini=self.spy("secrets = HF_TOKEN, PGPASSWORD"))
        self.repo.commit()
        seen = self.seen()
        self.assertEqual(
            [name for name, value in SECRETS.items() if f"{name}={value}" in seen], ["HF_TOKEN", "PGPASSWORD"]
        )

    def test_a_failed_build_names_what_was_withheld_and_no_value(self):
        self.env |= SECRETS
        self.repo.commit(check_sh='test -n "$HF_TOKEN"')
        text = self.tokpace("gate", status=2).stdout
        self.assertRegex(text, "'secrets' in the base's .*HF_TOKEN")
        self.assertNotIn(SECRETS["HF_TOKEN"], text)

    def test_a_trailer_counts_only_once_the_base_turns_it_on(self):
        own = project(gate="accept_trailer = Accept-Slowdown")
        self.repo.commit("Slow\n\nAccept-Slowdown: trust me", ms=SLOW, tokpace_ini=own)
        self.assertIn("trailer does not count", " ".join(self.gate(status=1)["gate"]["notes"]))
        self.repo.git("switch", "-q", "main")
        self.repo.git("rm", "-q", "tokpace.ini")
        self.on_main()
        self.repo.commit("Slow\n\nAccept-Slowdown: my own file allows it", ms=SLOW, tokpace_ini=own)
        self.gate(status=1)

    def test_a_changed_start_line_is_quoted_in_a_comment_though_the_gate_passes(self):
        self.repo.commit(tokpace_ini=project().replace("start = exec", "start = MODE=other exec"))
        self.pull_request()
        (change,) = self.gate()["gate"]["changed_keys"]
        self.assertEqual((change["key"], change["head"]), ("start", "MODE=other " + change["base"]))
        self.assertRegex(
            self.forge.ours()[0], "```text\nbase: start = exec .*\nhead: start = MODE=other exec "
        )

    def test_a_hung_build_ends_at_the_bases_limit(self):
        self.on_main(tokpace_ini=project("threshold = 100\nbuild_timeout = 5s"))
        self.repo.commit(check_sh="trap 'exit 0' TERM; sleep 600", tokpace_ini=project("build_timeout = 1h"))
        report = self.gate(status=2)
        self.assertEqual(report["gate"]["fault"], "head")
        self.assertIn("timed out after 5 s, which --build-timeout sets", report["error"])

    def test_a_signal_during_a_build_leaves_a_message_and_a_result(self):
        self.env["BEGUN"] = str(self.folder / "begun")
        self.repo.commit(check_sh='touch "$BEGUN"; sleep 600')
        gate = self.start("tokpace", "gate", "--result", "../result.json")
        wait_for((self.folder / "begun").exists, "the build")
        gate.terminate()
        self.assertIn("the build of mine@head failed: interrupted", gate.communicate()[1])
        self.assertEqual(gate.returncode, -signal.SIGTERM)
        result = json.loads((self.folder / "result.json").read_text())
        self.assertEqual((result["gate"]["outcome"], result["gate"]["fault"]), ("error", None))


unittest.main()
