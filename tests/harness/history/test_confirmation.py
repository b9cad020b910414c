"""Paired comparisons confirm and refute the changes in a history."""

import shlex
import unittest

from support.histories import Recorder, make_commits
from support.programs import ProgramTest
from support.repository import CASE, RepositoryTest


class Checked(ProgramTest):
    """Made-up points with made-up comparisons across their steps."""

    def setUp(self):
        super().setUp()
        self.repo, self.commits = make_commits(self.folder / "repo", 40)
        self.cwd = self.repo.folder
        self.store = Recorder(self.repo.folder / ".tokpace/results.db", self.env)

    def fill(self, level, count=40, metric="gen_tps", **setting):
        for at in range(count):
            self.store.add(self.commits[at], {metric: level(at)}, **setting)

    def compare(self, base, head, slowdown, **setting):
        self.store.add_comparison(self.commits[base], self.commits[head], slowdown, **setting)

    def states(self, kind="changes"):
        self.store.save()
        report = self.json("history")
        return [(each["status"], (each["check"] or {}).get("outcome")) for each in report[kind]]

    def test_a_step_in_noise_that_wanders_is_doubtful_until_a_comparison_confirms_it(self):
        waves = [0, 1, 2, 1, 0, -1, 0, 1, 4, 6, 7, 8, 7, 6, 7, 8]
        self.fill(lambda at: 100 - waves[at], len(waves))
        self.assertEqual(self.states(), [("doubtful", None)])
        report = self.json("history", "--fail-on-new")
        self.assertEqual((report["open"], report["doubtful"]), (0, 1))
        self.assertIn("tokpace bisect", report["changes"][0]["bisect"])
        self.compare(6, 11, (25, 20, 30))
        self.assertEqual(self.states(), [("open", "confirmed")])
        (change,) = self.json("history", "--fail-on-new", status=1)["changes"]
        self.assertEqual([round(change[name]) for name in ("slowdown_pct", "change_pct")], [25, -20])
        self.assertAlmostEqual(change["after"], 0.8 * change["before"])

    def test_only_a_comparison_of_the_same_thing_across_the_whole_step_refutes_it(self):
        self.fill(lambda at: 100 - 10 * (at >= 20) - 20 * (at >= 30))
        nothing, untouched = (0, -1, 1), [("open", None)] * 2
        for other in (
            {"target": "other"},
            {"case": "tg8"},
            {"case_params": '{"max_tokens":1}'},
            {"metric": "ttft_ms"},
            {"model": "n.gguf"},
            {"dirty": 1},
            {"command": "track"},
        ):
            self.compare(19, 20, nothing, **other)
        for base, head in (18, 19), (20, 21), (10, 35):
            self.compare(base, head, nothing)
        self.assertEqual(self.states(), untouched)
        self.compare(19, 20, nothing, machine="B")
        self.assertEqual(self.states(), [("doubtful", "unsure"), ("open", None)])
        self.compare(5, 25, nothing)
        self.compare(29, 30, (20, -10, 60))
        self.assertEqual(self.states(), [("refuted", "refuted"), ("open", "unsure")])

    def test_a_comparison_counts_from_either_side_and_for_a_rate_and_its_time(self):
        self.fill(lambda at: 100 - 10 * (at >= 20), metric="prompt_tps")
        self.compare(20, 19, (-2, -2.5, -1.5), metric="ttft_ms")
        self.assertEqual(self.states(), [("small", "confirmed")])

    def test_noise_that_falls_back_does_not_fix_a_real_step(self):
        self.fill(lambda at: 100 * (0.9 if at >= 10 else 1) * (0.9 if 20 <= at < 32 else 1))
        self.compare(19, 20, (0, -1, 1))
        self.assertEqual([status for status, _ in self.states()], ["open", "fixed", "gain"])

    def test_a_drift_is_checked_without_its_steps(self):
        self.fill(lambda at: 100 * 1.003**at * (1.2 if at >= 20 else 1), metric="ttft_ms")
        self.compare(0, 36, (20, 19.5, 20.5), metric="ttft_ms")
        self.assertEqual(self.states("drifts"), [("refuted", "refuted")])
        self.compare(0, 39, (35, 34.9, 35.1), metric="ttft_ms")
        self.assertEqual(self.states("drifts"), [("open", "confirmed")])
        self.assertAlmostEqual(self.json("history")["drifts"][0]["slowdown_pct"], 12.5, delta=1)

    def test_the_newest_commit_counts_once_it_is_confirmed_and_until_it_is_reverted(self):
        self.fill(lambda at: 100 - 20 * (at == 30), 31, tracked=True)
        self.assertEqual(self.states(), [("doubtful", None)])
        self.compare(27, 30, (25, 22, 28), command="track-step")
        self.assertEqual(self.states(), [("open", "confirmed")])
        self.store.add(self.commits[31], {"gen_tps": 100}, tracked=True)
        self.assertEqual(self.states(), [])

    def test_a_step_in_broken_replies_is_the_versions_own_and_not_the_references(self):
        self.fill(lambda at: 100 + 20 * (at >= 20), metric="ttft_ms", tracked=True)
        self.store.save()
        db, late = "repo/.tokpace/results.db", tuple(self.commits[30:])
        self.query("UPDATE tracked SET metric = 'broken_pct', value = 0", db)
        self.assertEqual(self.json("history")["changes"], [])
        self.query(f"UPDATE tracked SET ratio = 1, value = 50 * (version IN {late})", db)
        (change,) = self.json("history")["changes"]
        self.assertEqual((change["commit"], change["status"]), (self.commits[30], "open"))

    def test_a_confirmed_step_is_not_put_down_to_a_new_machine(self):
        for at in range(30):
            self.store.add(
                self.commits[at], {"gen_tps": 100 - 20 * (at >= 20)}, tracked=True, machine="AB"[at >= 20]
            )
        self.assertEqual(self.states(), [])
        self.compare(18, 20, (25, 22, 28), command="track-step", machine="B")
        self.assertEqual(self.states(), [("open", "confirmed")])


class Confirmed(RepositoryTest):
    def track(self, *args):
        return self.json("track", f"{self.good}..HEAD", *CASE, "--time", 0.2, *args)

    def outcomes(self, *args):
        return [each["outcome"] for each in self.track(*args)["checks"] if each["metric"] == "ttft_ms"]

    def history(self, status):
        return self.json("history", "--metric", "ttft_ms", "--fail-on-new", status=status)["changes"]

    def test_a_step_at_the_newest_commit_fails_the_same_night_and_is_compared_once(self):
        self.repo.pad(2)
        guilty = self.repo.commit(ms=100)
        self.assertEqual((self.outcomes("--confirm", 0), self.history(0)[0]["status"]), ([], "doubtful"))
        self.assertEqual(self.outcomes(), ["confirmed"])
        (change,) = self.history(1)
        self.assertEqual((change["commit"], change["check"]["head"]), (guilty, guilty))
        paired = "SELECT slowdown_pct FROM verdicts WHERE command = 'track-step' AND metric = 'ttft_ms'"
        self.assertAlmostEqual(change["slowdown_pct"], self.stored(paired)[0][0], places=3)
        self.repo.commit()
        self.assertEqual((self.outcomes(), self.history(1)[0]["check"]), ([], change["check"]))

    def plant_false_step(self):
        late = self.repo.pad(4)[2:]
        self.track("--confirm", 0)
        self.stored(f"UPDATE tracked SET ratio = 1 + 9 * (version IN {tuple(late)} AND metric = 'ttft_ms')")
        return self.history(1)[0]

    def test_a_step_that_the_code_does_not_have_is_refuted(self):
        self.plant_false_step()
        self.assertEqual((self.outcomes(), self.history(0)[0]["status"]), (["refuted"], "refuted"))
        self.assertEqual(self.outcomes(), [])

    def test_the_bisect_command_settles_a_step_too(self):
        self.tokpace(*shlex.split(self.plant_false_step()["bisect"])[1:])
        self.assertEqual(self.history(0)[0]["status"], "refuted")


unittest.main()
