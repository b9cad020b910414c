"""Splitting a job over machines, and joining the stores."""

import sqlite3
import unittest
from contextlib import closing
from math import log1p

from support.programs import driver
from support.pulls import SLOW, PullTest

SUITE = "[suite]\ngate = ttft_ms\nendurance = no\n[case pp4]\n[case pp5]\n[case pp6]\nthreshold = 9000\n"


class Shards(PullTest):
    def setUp(self):
        super().setUp()
        self.on_main(suite_ini=SUITE)
        self.repo.commit(ms=SLOW)

    def split(self, count, *args):
        paths = [self.folder / f"{index}.db" for index in range(1, count + 1)]
        return paths, [
            self.json(*args, "--shard", f"{path.stem}/{count}", "--db", path, status=None) for path in paths
        ]

    def contents(self, path):
        with closing(sqlite3.connect(self.cwd / path)) as store:
            return sorted(store.iterdump())

    def test_a_gate_gives_one_verdict_and_one_comment_in_any_order(self):
        self.pull_request()
        paths, parts = self.split(4, "gate")
        self.assertEqual(
            [part["gate"]["outcome"] for part in parts], ["failed", "failed", "passed", "skipped"]
        )
        self.assertEqual(self.forge.calls, [])
        before = paths[0].read_bytes()
        whole = self.json("merge", *paths, "--db", "a.db", status=1)
        timed = [row["case"] for row in whole["rows"] if row["metric"] == "ttft_ms"]
        self.assertEqual(timed, ["pp4", "pp5", "pp6"])
        self.assertEqual([row["case"] for row in whole["rows"] if row["metric"] == "rss_mb"], ["pp6"])
        self.assertEqual(
            (whole["verdict"], len(self.forge.ours()), len(self.forge.statuses)), ("slower", 1, 1)
        )
        self.tokpace("merge", paths[3], "--db", "b.db", status=2)
        self.tokpace("merge", *paths[::-1], *paths, "a.db", "b.db", "--db", "b.db", status=1)
        self.assertEqual(self.contents("a.db"), self.contents("b.db"))
        self.assertEqual(paths[0].read_bytes(), before)

    def test_a_missing_killed_or_foreign_shard_is_an_error(self):
        self.pull_request()
        paths, _ = self.split(3, "gate", "--threshold", 9000)
        self.assertRegex(self.json("merge", paths[0], paths[2], status=2)["error"], "missing.*: 2")
        self.assertEqual(self.forge.statuses[-1][2], "error")
        self.refused(["merge", *paths, "gone.db"], "no store gone.db")
        self.tokpace("merge", paths[0])
        self.gate("--shard", "2/3", "--db", "other.db", status=1)
        self.refused(["merge", paths[0], "other.db", paths[2], "--db", "new.db"], "missing")
        self.query("UPDATE outcomes SET result = NULL", paths[1])
        self.refused(["merge", *paths, "--db", "newer.db"], "did not finish: 2")
        self.write(self.cwd / "tokpace.ini", "[nonsense]")
        self.split(3, "gate")
        self.refused(["merge", *paths, "--db", "newest.db"], "nonsense")
        for wrong in ("0/2", "3/2", "1", "a/b"):
            self.refused(["run", "--shard", wrong], "I/N")

    def test_shards_share_one_chance_of_a_false_alarm(self):
        """The lower bound allows 1% of error over all gated rows, so more rows move it down.

        The upper bound allows 5% for each row, and stays.
        """
        self.write(
            "many.ini",
            "[suite]\ngate = ttft_ms\nendurance = no\n" + "".join(f"[case pp{n}]\n" for n in range(1, 101)),
        )
        args = "compare", driver(), driver("--first-ms", 30), "--suite", self.folder / "many.ini"

        def lopsidedness(*more):
            row = next(row for row in self.json(*args, *more, status=1)["rows"] if row["gated"])
            low, middle, high = (log1p(row[key] / 100) for key in ("low", "slowdown_pct", "high"))
            return (middle - low) / (high - middle)

        self.assertGreater(lopsidedness("--shard", "1/100"), 1.3 * lopsidedness("--case", "pp1"))

    def test_run_and_compare(self):
        paths, _ = self.split(2, "run", driver(), "--samples", 1)
        self.assertEqual(len(self.json("merge", *paths)["results"]), 3)
        paths, _ = self.split(2, "compare", "main")
        self.assertRegex(self.tokpace("merge", *paths, status=1).stdout, "^Regression: ")

    def test_track_splits_the_commits_and_keeps_one_reference(self):
        commits = [self.base, self.repo.git("rev-parse", "HEAD"), *self.repo.pad(2)]
        paths, parts = self.split(2, "track", "main..topic", "--case", "pp4", "--time", 0.2)
        self.assertEqual({point["commit"] for point in parts[0]["points"]}, {commits[0], commits[2]})
        self.tokpace("merge", *paths, "--db", "a.db")
        self.tokpace("merge", *paths[::-1], "--db", "b.db")
        self.assertEqual(self.contents("a.db"), self.contents("b.db"))
        points = self.query(
            "SELECT version, origin, ratio > 2 FROM tracked WHERE metric = 'ttft_ms'", self.cwd / "a.db"
        )
        self.assertEqual(
            sorted(points), sorted((commit, self.base, commit != self.base) for commit in commits)
        )

    def test_plain_stores_are_joined_and_other_files_refused(self):
        self.tokpace("run", driver(), "--samples", 1, "--db", "one.db")
        self.assertEqual([self.json("merge", "one.db")["added_runs"] for _ in range(2)], [1, 0])
        self.refused(["merge", "speed"], "not a tokpace store")


unittest.main()
