"""`tokpace history`, on histories whose truth is known."""

import random
import shlex
import unittest

from support.histories import Recorder, make_commits
from support.programs import ProgramTest, driver
from support.repository import RepositoryTest


class History(ProgramTest):
    def setUp(self):
        super().setUp()
        self.repo, self.commits = make_commits(self.folder / "repo", 120, {20: "v1", 60: "v2"})
        self.cwd = self.repo.folder
        self.store = Recorder(self.repo.folder / ".tokpace/results.db", self.env)

    def fill(self, level, metric="gen_tps", setting=lambda _: {}, every=1, **fixed):
        """The commits are measured in a random order."""
        for index in random.Random(2).sample(range(0, 120, every), 120 // every):
            self.store.add(self.commits[index], {metric: level(index)}, **setting(index), **fixed)
        self.store.save()

    def found(self, *args, status=0):
        return [
            (self.commits.index(each["commit"]), each["status"])
            for each in self.json("history", *args, status=status)["changes"]
        ]

    def test_a_step_has_its_commit_size_interval_and_command(self):
        self.fill(lambda at: 90 if at >= 70 else 50 if at == 30 else 100, every=5, params={"threads": 2})
        (change,) = self.json("history", "--fail-on-new", status=1)["changes"]
        self.assertEqual(
            (change["index"], change["commit"], change["good"]), (14, self.commits[70], self.commits[65])
        )
        self.assertTrue(
            -11 < change["low"] < -10 < change["high"] < -9 and 10 < change["slowdown_pct"] < 12, change
        )
        ends = f"{self.commits[65][:12]} {self.commits[70][:12]}"
        self.assertEqual(
            shlex.split(change["bisect"]),
            f"tokpace bisect {ends} --target mine,threads=2 --case tg64 --model m.gguf".split(),
        )
        self.assertRegex(
            self.tokpace("history").stdout,
            r"(?s)generation +[▆▇█]{4}.*[▁▂▃]{4} +24 .* is 11% slower .* in one of 5 commits",
        )

    def test_only_an_open_regression_fails_the_job(self):
        self.fill(
            lambda at: 120 if 30 <= at < 50 else 80 if at >= 100 else 102 if at >= 75 else 100, "ttft_ms"
        )
        self.assertEqual(
            self.found("--fail-on-new"), [(30, "fixed"), (50, "gain"), (75, "small"), (100, "gain")]
        )
        self.found("--fail-on-new", "--to", self.commits[40], status=1)

    def test_a_revert_fixes_the_step_that_it_takes_back(self):
        self.fill(lambda at: 100 * (0.8 if 15 <= at < 45 else 1) * (0.94 if at >= 30 else 1))
        self.assertEqual(self.found(), [(15, "fixed"), (30, "open"), (45, "gain")])

    def test_a_mark_leaves_the_next_commits_regression_open(self):
        self.fill(lambda at: 100 - 10 * (at >= 20))
        self.fill(lambda at: 100 - 40 * (at >= 21), "prompt_tps")
        self.assertEqual(sorted(self.found("--accept", self.commits[20])), [(20, "accepted"), (21, "open")])

    def test_a_step_between_two_points_counts_for_the_release_between_them(self):
        self.fill(lambda at: 100 - 10 * (at >= 58), every=8)
        self.assertEqual(self.found("--from", "v1", "--to", "v2"), [(64, "open")])

    def test_a_step_right_after_the_reference(self):
        self.fill(lambda at: 70 if at else 100, every=5, tracked=True)
        self.query(f"UPDATE tracked SET origin = '{self.commits[0]}'", self.store.path)
        self.assertEqual(self.found(), [(5, "open")])

    def test_a_pool_of_runners_neither_hides_a_step_nor_makes_a_drift(self):
        pool = "ABCACBCABACB"
        for name, loss, expected in (("slower", 0.8, [(60, "open")]), ("same", 1, [])):
            self.fill(
                lambda at, loss=loss: (102 - 2 * "ABC".index(pool[at // 10])) * (loss if at >= 60 else 1),
                setting=lambda at: {"machine": pool[at // 10]},
                tracked=True,
                target=name,
            )
            self.assertEqual(
                [
                    each
                    for each in self.found("--target", name, "--fail-on-new", status=len(expected))
                    if each[1] == "open"
                ],
                expected,
            )

    def test_maintenance_releases_stand_where_they_forked(self):
        self.fill(lambda at: 100 + 30 * (at >= 70))
        self.repo.git("switch", "-qc", "old", "v1")
        for index, commit in enumerate(self.repo.pad(3)):
            self.repo.git("tag", f"v1.{index}", commit)
            self.store.add(commit, {"gen_tps": 100})
        self.store.save()
        self.repo.git("switch", "-q", "main")
        self.repo.git("merge", "-q", "-m", "Merge", "old")
        self.assertEqual(
            (self.found("--fail-on-new"), self.json("history")["series"][0]["points"]), ([(70, "gain")], 123)
        )

    def test_a_shallow_clone_is_deepened_or_refused(self):
        self.fill(lambda at: 100 - 30 * (at >= 70))
        for name, status in (("whole", 1), ("cut", 2)):
            self.repo.git("clone", "-q", "--depth=1", self.repo.folder.as_uri(), f"../{name}")
            if name == "cut":
                self.repo.git("-C", "../cut", "remote", "set-url", "origin", "gone")
            self.tokpace(
                "history", "--fail-on-new", "--db", self.store.path, cwd=self.folder / name, status=status
            )

    def test_an_installed_engine_that_changes_under_one_commit_goes_by_time(self):
        for at in range(20):
            self.store.add(self.commits[-1], {"gen_tps": 100 - 40 * (at >= 12)}, version=str(at >= 12))
        self.store.save()
        self.assertEqual(self.json("history")["changes"][0]["index"], 12)

    def test_marks(self):
        self.fill(lambda at: 100 - 10 * (at >= 40) - 20 * (at >= 90))
        self.tokpace(
            "history", "--accept", self.commits[40][:8], "--note", "it's exact", "--fail-on-new", status=1
        )
        self.assertEqual(self.found("--noise", "main~29", "--fail-on-new"), [(40, "accepted"), (90, "noise")])
        self.assertIn("accepted: it's exact", self.tokpace("history").stdout)
        self.tokpace("merge", ".tokpace/results.db", "--db", "copy.db")
        self.found("--db", "copy.db", "--fail-on-new")
        self.assertEqual(self.found("--unmark", "main~29")[1], (90, "open"))
        self.refused(["history", "--accept", "v2"], "no series got worse")
        self.refused(["history", "--accept", "v9"], "unknown revision")

    def test_a_new_machine_driver_or_model_is_not_a_commits_fault(self):
        def setting(at):
            return {"machine": "AB"[at >= 30], "driver": "12"[at >= 60], "model": "mn"[at >= 90]}

        for tracked in (False, True):
            self.fill(
                lambda at: 100 - 10 * (at // 30), setting=setting, tracked=tracked, target=f"t{tracked}"
            )
            report = self.json("history", "--fail-on-new", "--target", f"t{tracked}")
            self.assertEqual((report["changes"], report["drifts"], len(report["series"])), ([], [], 1))
            causes = [
                (each["index"], each["cause"], each["from"], each["to"]) for each in report["environment"]
            ]
            self.assertEqual(
                causes, [(30, "machine", "CPU A", "CPU B"), (60, "driver", "1", "2"), (90, "model", "m", "n")]
            )

    def test_ratios_see_through_machines_that_take_turns(self):
        self.fill(
            lambda at: 100 - 6 * (at >= 70),
            setting=lambda at: {"machine": "AB"[at % 2], "speed": 1 + at % 2},
            tracked=True,
        )
        self.assertEqual(self.found(), [(70, "open")])
        self.assertEqual(self.json("history")["environment"], [])

    def test_models_that_run_side_by_side_are_two_series(self):
        self.fill(lambda _: 100, model="small")
        self.fill(lambda at: 20 - 2 * (at >= 50), model="large")
        self.assertEqual(
            [(each["model"], each["index"]) for each in self.json("history")["changes"]], [("large", 50)]
        )

    def test_drift_counts_from_the_last_release_until_it_is_marked(self):
        self.fill(lambda at: 100 * 1.001**at, "ttft_ms")
        report = self.json("history", "--fail-on-new", status=1)
        (drift,) = report["drifts"]
        self.assertEqual((report["changes"], drift["good"]), ([], self.commits[60]))
        self.assertAlmostEqual(drift["change_pct"], 6.1, delta=0.7)
        self.assertAlmostEqual(
            self.json("history", "--from", "v1")["drifts"][0]["change_pct"], 10.4, delta=0.7
        )
        self.repo.git("tag", "v3", "main~2")
        self.tokpace("history", "--fail-on-new", status=1)
        self.tokpace("history", "--accept", "drift", "--fail-on-new")
        self.tokpace("history", "--unmark", "drift", "--fail-on-new", status=1)

    def test_steps_that_each_pass_a_gate_add_up_to_a_drift(self):
        self.fill(lambda at: 100 * 1.025 ** max(0, at // 15 - 4), "ttft_ms")
        self.assertAlmostEqual(
            self.json("history", "--fail-on-new", status=1)["drifts"][0]["change_pct"], 7.7, delta=1.5
        )

    def test_filters(self):
        self.fill(lambda at: 100 - 10 * (at >= 40))
        self.fill(lambda at: 100 + 10 * (at >= 90), "ttft_ms", target="other", cases=["pp8"])
        for args, expected in (
            (("--target", "mine"), [40]),
            (("--case", "pp8"), [90]),
            (("--case", "PP 8"), [90]),
            (("--metric", "ttft_ms"), [90]),
            (("--since", "2026-02-10"), [40, 90]),
            (("--since", "2026-02-11"), [90]),
            (("--until", "2026-02"), [40]),
            (("--since", "1d"), []),
            (("--from", "v1", "--to", "v2"), [40]),
            (("--branch", "v2"), [40]),
        ):
            self.assertEqual([at for at, _ in self.found(*args)], expected, args)
        for args, cause in (
            (("--target", "min"), "unknown target 'min'; did you mean 'mine'"),
            (("--case", "tg46"), "unknown case 'tg46'; did you mean 'tg64'"),
            (("--case", "pp8", "--target", "mine"), "has that target, case and metric"),
            (("--case", ","), "--case needs a name"),
            (("--metric", ","), "--metric needs a name"),
            (("--since", "2026-02-30"), "takes a day"),
            (("--branch", "mian"), "unknown branch"),
            (("--from", "v2", "--to", "v1"), "does not come before"),
            (("--db", "gone.db"), "no store gone.db"),
        ):
            self.refused(["history", *args], cause)
            self.refused(["report", *args], cause)
        for command in "history", "report":
            done = self.tokpace(command, "--case", "tg64,tg46")
            self.assertIn("Warning: unknown case 'tg46'; did you mean 'tg64'", done.stderr)
        self.assertNotIn("unknown", self.tokpace("history", "--case", "tg64,pp8").stderr)

    def test_a_report_of_comparisons_alone_says_that_its_filter_found_no_series(self):
        self.tokpace("compare", driver("--first-ms", 20), driver("--first-ms", 60), "--case", "pp4", status=1)
        done = self.tokpace("report", "--case", "pp4", "--format", "MD")
        self.assertIn("## Comparisons", done.stdout)
        self.assertIn("No trends: no series", done.stderr)
        self.refused(["report", "--format", "htlm"], "did you mean 'html'")
        self.refused(["report", "--charts", "charts", "--chart-format", "pgn"], "did you mean 'png'")

    def test_other_branches_and_uncommitted_changes_are_left_out(self):
        self.repo.git("switch", "-qc", "side", "v2")
        for commit in self.repo.pad(5):
            self.store.add(commit, {"gen_tps": 50})
            self.store.add(self.commits[-1], {"gen_tps": 50}, dirty=1)
        self.fill(lambda _: 100)
        self.assertEqual(self.json("history")["changes"][0]["index"], 61)
        report = self.json("history", "--branch", "main")
        self.assertEqual((report["changes"], report["left_out"]), ([], 10))

    def test_a_target_with_no_commits_goes_by_time(self):
        for at in range(20):
            self.store.add(None, {"gen_tps": 100 - 20 * (at >= 12)}, target="http://host:1")
        self.store.save()
        (change,) = self.json("history", "--fail-on-new", status=1)["changes"]
        self.assertEqual((change["index"], change["commit"], change["bisect"]), (12, None, None))
        self.tokpace("history", "--noise", change["run"][:8], "--fail-on-new")


class Files(ProgramTest):
    def changes(self, text):
        path = self.folder / "series.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return [
            (each["index"], each["commit"], round(each["change_pct"]))
            for each in self.json("history", "--series", path)["changes"]
        ]

    def test_a_file_has_one_metric(self):
        path = self.write("series.csv", "value\n" + "10\n" * 6 + "20\n" * 6)
        self.tokpace("history", "--series", path, "--fail-on-new", "--metric", "gen_tps")
        self.tokpace("history", "--series", path, "--fail-on-new", "--metric", "ttft_ms", status=1)
        self.refused(["history", "--series", path, "--metric", "ttft_ms,gen_tps"], "takes one --metric")

    def test_csv_as_people_write_it(self):
        values = [10.5] * 6 + [21.0] * 6
        plain = "value\n" + "\n".join(map(str, values))
        for text in (
            plain,
            "\ufeff" + plain.replace("\n", "\r\n") + "\r\n",
            plain.encode("utf-16"),
            plain.replace("\n", ";\n").replace(".", ","),
        ):
            self.assertEqual(self.changes(text), [(6, None, 100)])
        rows = "".join(f'"a, ""b""\nc", c{at}, "{value}"\n' for at, value in enumerate(["", "NaN", *values]))
        self.assertEqual(self.changes(f'note,Commit,"Value"\n{rows}'), [(8, "c8", 100)])
        self.assertEqual(self.changes("value\n" + "0\n" * 9), [])
        self.assertIn(
            "at row 6",
            self.tokpace("history", "--series", "-", "--fail-on-new", text=plain, status=1).stdout,
        )
        self.tokpace("history", "--series", "-", "--fail-on-new", "--metric", "gen_tps", text=plain)

    def test_bad_files_are_refused_with_their_line(self):
        for text, cause in (
            ("a,b\n1,2", "no 'value' column"),
            ("value\n1\nfast", "line 3"),
            ("value\n1,5", "line 2"),
            ("value\n", "no values"),
        ):
            self.refused(["history", "--series", self.write("bad.csv", text)], "bad.csv", cause)

    def test_imports_and_the_documented_views(self):
        for at in (*range(4, 10), *range(4)):
            line = f"llama_print_timings: eval time = {1000 + at + 500 * (at >= 6)}.00 ms / 100 runs"
            self.tokpace("import", "-", text=f"build: {995 + at} ({at:07})\n{line}")
        self.assertEqual([each["commit"] for each in self.json("history")["changes"]], ["0000006"])
        self.tokpace("compare", driver(), driver("--first-ms", 60), "--case", "pp4", status=1)
        self.assertEqual(
            self.query("SELECT count(*) FROM measurements WHERE command = 'import' AND metric = 'gen_tps'"),
            [(10,)],
        )
        self.assertEqual(
            self.query("SELECT metric, verdict FROM verdicts WHERE gated AND verdict != 'same'"),
            [("ttft_ms", "slower")],
        )


class Tracked(RepositoryTest):
    def test_from_track_to_the_bisect_command(self):
        self.repo.pad(4)
        guilty = self.repo.commit("Check twice", ms=100)
        self.repo.pad(4)
        self.tokpace("track", f"{self.good}..HEAD", "--case", "pp4", "--time", 0.3)
        change = max(
            self.json("history", "--metric", "ttft_ms")["changes"], key=lambda each: each["change_pct"]
        )
        self.assertEqual((change["commit"], change["subject"]), (guilty, "Check twice"))
        self.assertEqual(
            self.json(*shlex.split(change["bisect"])[1:], status=1)["culprits"][0]["commit"], guilty
        )
        self.assertEqual(self.stored("SELECT count(*) FROM ratios WHERE metric = 'ttft_ms'"), [(10,)])


unittest.main()
