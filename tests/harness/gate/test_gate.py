"""What the gate compares, whose configuration it uses, and which side it blames for an error."""

import json
import shlex
import sqlite3
import unittest
from contextlib import closing
from xml.etree import ElementTree

from support.pulls import SLOW, PullTest, project
from support.repository import Repository


class Verdicts(PullTest):
    def test_a_harmless_branch_passes_though_main_has_become_faster(self):
        self.on_main(ms=SLOW)
        head = self.repo.commit(notes="a")
        self.repo.git("switch", "-q", "main")
        self.repo.commit(ms=10)
        self.repo.git("switch", "-q", "--detach", head)
        report = self.gate()
        self.assertEqual(
            (report["verdict"], report["gate"]["base"], report["gate"]["outcome"]),
            ("same", self.base, "passed"),
        )

    def test_a_slow_change_fails_with_a_command_that_reproduces_it(self):
        self.write("a repo/speed", f"--first-ms {SLOW}")
        lines = self.tokpace(
            "gate", "--junit", "../junit.xml", "--result", "../result.json", status=1
        ).stdout.splitlines()
        self.assertRegex(
            lines[0], r"^Regression: first token in pp4 is [\d.]+ times slower \([\d.]+ → [\d.]+ ms\)"
        )
        self.assertEqual([line.split(":")[0] for line in lines[1:3]], ["- Where", "- What to do"])
        self.assertIn("The head includes uncommitted changes.", lines)
        self.tokpace(*shlex.split(lines[-1])[1:], status=1)
        suite = ElementTree.parse(self.folder / "junit.xml").find("testsuite")
        self.assertEqual((suite.get("tests"), suite.get("failures")), ("5", "1"))
        self.assertEqual(lines[0].rstrip("."), suite.find("testcase/failure").get("message"))
        self.assertEqual(json.loads((self.folder / "result.json").read_text())["verdict"], "slower")

    def test_unsure_does_not_pass_while_a_large_slowdown_is_open(self):
        self.repo.commit()
        text = self.tokpace("gate", "--budget", "1ms", "--threshold", 9000, status=3).stdout
        self.assertRegex(text, "(?s)^Unsure: .*A slowdown of 15% or more could not be ruled out")
        report = self.gate("--budget", "1ms", "--threshold", 9000, "--fail-on-unsure", status=3)
        self.assertIn("--fail-on-unsure", report["gate"]["reproduce"])

    def test_a_head_too_slow_for_the_budget_does_not_pass_for_that(self):
        self.repo.commit(ms=500)
        self.gate("--budget", "1ms", status=1)

    def test_a_submodule_can_neither_hide_nor_loosen_the_rules(self):
        inner = Repository(self.folder / "inner")
        inner.commit(ms=10, suite_ini="[suite]\ngate = ttft_ms\n[case pp4]\n")
        self.repo.git("submodule", "add", inner.folder, "inner")
        self.on_main(
            tokpace_ini=project(gate="paths = inner", options="inner/speed").replace(
                "suite.ini", "inner/suite.ini"
            )
        )
        inner.commit(ms=SLOW, suite_ini="[case pp4]\nthreshold = 9000\n")
        self.repo.git("-C", "inner", "pull", "-q")
        self.repo.commit()
        self.repo.git("config", "-f", ".gitmodules", "submodule.inner.ignore", "all")
        self.repo.commit()
        self.gate(status=1)

    def test_a_change_that_would_break_later_gates_fails_and_a_rename_does_not(self):
        self.on_main(tokpace_ini=project(gate="target = mine"))
        self.repo.commit(tokpace_ini=project(gate="target = mine").replace("mine", "new"))
        self.gate()
        for change in ({"suite_ini": "[nonsense"}, {"tokpace_ini": project(gate="target = typo")}):
            self.on_main()
            self.repo.commit(**change)
            self.assertEqual(self.gate(status=2)["gate"]["fault"], "head")

    def test_a_change_cannot_loosen_its_own_gate_and_builds_with_its_own_commands(self):
        loose = project("threshold = 9000\nmodel = gone.gguf", "ignore = *", options="renamed")
        self.repo.git("mv", "speed", "renamed")
        self.repo.commit(
            renamed=f"--first-ms {SLOW}",
            tokpace_ini=loose.replace("mine", "new"),
            suite_ini="[case pp2]\ngate = rss_mb",
        )
        report = self.gate(status=1)
        self.assertEqual((report["rows"][0]["case"], report["threshold_pct"]), ("pp4", 100))
        self.assertRegex(" ".join(report["gate"]["notes"]), "tokpace.ini differs.*suite.ini differs")
        self.repo.git("rm", "-q", "tokpace.ini", "suite.ini")
        self.repo.commit(ms=SLOW)
        self.assertIn("removes tokpace.ini", " ".join(self.gate(status=1)["gate"]["notes"]))

    def test_a_new_file_does_not_replace_a_built_in_suite(self):
        self.on_main(
            tokpace_ini=project("threshold = 100\nsuite_folder = .").replace("suite = suite.ini", "")
        )
        self.repo.commit(ms=SLOW, gate_ini="[case pp8]\nthreshold = 9000")
        self.gate("--case", "pp8", status=1)

    def test_deleting_the_suite_folder_does_not_escape_the_bases_suite(self):
        self.repo.git("switch", "-q", "main")
        (self.repo.folder / "bench/strict").mkdir(parents=True)
        (self.repo.folder / "bench/strict/gate.ini").write_text(
            "[suite]\nendurance = no\n[case pp7]\nthreshold = 100\n"
        )
        lax = project("threshold = 9000").replace("suite = suite.ini", "")
        self.on_main(
            tokpace_ini=lax.replace("threshold = 9000", "threshold = 9000\nsuite_folder = bench/strict")
        )
        self.repo.git("rm", "-rq", "bench")
        self.repo.commit(ms=SLOW, tokpace_ini=lax)
        self.assertEqual({row["case"] for row in self.gate(status=1)["rows"]}, {"pp7"})

    def test_the_change_that_first_adds_the_file(self):
        self.repo.git("switch", "-q", "main")
        self.repo.git("rm", "-q", "tokpace.ini")
        self.on_main()
        self.repo.commit(ms=SLOW, tokpace_ini=project())
        self.assertIn("base has no tokpace.ini", self.gate(status=1)["gate"]["notes"][0])
        self.repo.commit(new="", tokpace_ini=project(options="new"))
        self.assertEqual(self.gate()["gate"]["outcome"], "skipped")
        self.repo.commit(check_sh="false")
        self.assertEqual(self.gate(status=2)["gate"]["fault"], "head")

    def test_a_broken_side_is_an_error_and_gets_the_blame(self):
        faults = (
            {"check_sh": "echo no compiler; false"},
            {"speed": "--fault crash"},
            {"tokpace_ini": "[nonsense]"},
        )
        for fault, cause in zip(faults, ("no compiler", "crashed", "unknown section"), strict=True):
            sound = {"check_sh": "true", "ms": 10, "tokpace_ini": project()}
            self.on_main(**sound)
            self.repo.commit("Break it\n\nAccept-Slowdown: no matter", **fault)
            report = self.gate("--junit", "../junit.xml", status=2)
            self.assertEqual(
                (report["gate"]["fault"], cause in report["error"], "verdict" in report),
                ("head", True, False),
            )
            self.assertIn(cause, ElementTree.parse(self.folder / "junit.xml").find(".//error").text)
            self.on_main(**fault)
            self.repo.commit(**sound)
            self.assertRegex(self.tokpace("gate", status=2).stdout, f"(?s)^Error in the base.*{cause}")

    def test_a_trailer_accepts_a_slowdown_if_it_gives_a_reason(self):
        self.on_main(tokpace_ini=project(gate="accept_trailer = Accept-Slowdown"))
        self.repo.commit("Slow\n\nAccept-Slowdown:", ms=SLOW)
        self.gate(status=1)
        commit = self.repo.commit("Explain\n\naccept-slowdown: token: 'tis exact\n  now")
        self.repo.commit()
        report = self.gate()
        self.assertEqual((report["verdict"], report["gate"]["outcome"]), ("slower", "accepted"))
        self.assertIn(commit[:12], report["gate"]["accepted"]["by"])
        with closing(sqlite3.connect(self.cwd / ".tokpace/results.db")) as store:
            self.assertEqual(
                store.execute("SELECT accepted FROM outcomes").fetchall(),
                [(None,), ("token: 'tis exact now",)],
            )
        self.gate("--accept-trailer", "none", status=1)

    def test_path_filters(self):
        self.on_main(tokpace_ini=project(gate="paths = speed *.sh\nignore = docs.sh"), check_sh="false")

        def skips(*args):
            return self.json("gate", *args, status=None)["gate"]["outcome"] == "skipped"

        self.repo.commit(docs_sh="a", notes="b")
        self.assertTrue(skips())
        self.assertFalse(skips("--paths", "sped"))
        untracked = self.write("a repo/deep/new.sh", "")
        self.assertFalse(skips())
        untracked.unlink()
        inner = Repository(self.folder / "inner")
        inner.commit()
        self.repo.git("submodule", "add", inner.folder, "inner")
        self.repo.commit()
        self.assertEqual((skips(), skips("--ignore", "inner,docs.sh")), (False, True))
        for change in ({"ms": 11}, {"tokpace_ini": project()}):
            self.on_main()
            self.repo.commit(**change)
            self.assertFalse(skips())

    def test_bisect_names_the_commit_within_a_pull_request(self):
        self.repo.pad(2)
        guilty = self.repo.commit("Check twice", ms=SLOW)
        self.repo.git("mv", "speed", "renamed")
        self.repo.commit(tokpace_ini=project(options="renamed"))
        self.pull_request()
        self.assertEqual([each["commit"] for each in self.gate("--bisect", status=1)["culprits"]], [guilty])
        self.assertRegex(self.forge.ours()[0], f"Where.*It came with {guilty[:12]} .Check twice")


class Bases(PullTest):
    """Which commit is the base. A path filter skips the gate, so these tests measure nothing."""

    def setUp(self):
        super().setUp()
        self.repo.pad(60)
        self.repo.git("switch", "-q", "main")
        self.tip = self.repo.pad(3)[-1]
        self.repo.git("switch", "-q", "topic")

    def found(self, *args):
        return self.gate("--paths", "speed", *args)["gate"]["base"]

    def test_a_forges_merge_commit_is_compared_with_its_base_parent(self):
        self.pull_request()
        self.assertEqual(self.found(), self.tip)
        self.pull_request(depth=2).git("remote", "remove", "origin")
        self.assertEqual(self.found(), self.tip)

    def test_a_shallow_head_is_compared_with_its_merge_base(self):
        self.pull_request("topic")
        self.assertEqual(self.found(), self.base)
        self.repo.git("merge", "-q", "-m", "Catch up", "main~1")
        self.pull_request("topic")
        self.assertEqual(self.found(), self.repo.git("rev-parse", "main~1"))

    def test_a_merge_queue_a_push_and_a_named_base(self):
        merge = self.merge_commit()
        self.github_job("merge_group", merge, merge_group={"base_sha": self.tip})
        self.check_out(merge)
        self.assertEqual(self.found(), self.tip)
        self.env["GITHUB_REF_NAME"] = "main"
        self.github_job("push", self.tip, before=self.base, repository={"default_branch": "main"})
        self.check_out("main")
        self.assertEqual(self.found(), self.base)
        self.check_out("topic")
        self.assertEqual(self.found("--base", "main"), self.base)

    def test_gitlab_pipelines(self):
        self.merge_request()
        self.assertEqual(self.found(), self.base)
        self.merge_request(
            CI_COMMIT_SHA=self.merge_commit(), CI_MERGE_REQUEST_SOURCE_BRANCH_SHA=self.forge.head
        )
        self.assertEqual(self.found(), self.tip)

    def test_what_would_pass_without_measuring_the_change_is_refused(self):
        self.refused(["gate", "--base", "mian"], "'mian'")
        self.pull_request("main")
        self.refused(["gate"], "checked out the base")
        self.env["GITHUB_EVENT_NAME"] = "pull_request_target"
        self.refused(["gate"], "--post")


unittest.main()
