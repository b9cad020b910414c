"""A history that is read in pieces gives what it gives whole, and databases in WAL mode give every row."""

import json
import shutil
import sqlite3
import unittest

from support import faults
from support.caps import caps
from support.long_history import SERIES, WRITERS, add_to_database, make_commits, tests_of, write_history
from support.pastes import PASTED, PasteTest
from support.programs import codes

# Enough commits for a few pieces in each format. Markdown's rows are the shortest.
COUNTS = dict.fromkeys([*WRITERS, "SQLite"], 60) | {"Markdown": 240}
ORDINARY = {"preexec_fn": faults.obey_permissions}


def rates_of(results):
    return [figure["value"] for result in results for figure in result["metrics"].values()]


class Pieces(PasteTest):
    def setUp(self):
        super().setUp()
        self.commits = make_commits(self.folder, max(COUNTS.values()))
        self.file = self.folder / "history"

    def test_every_format_gives_one_run_for_each_commit(self):
        runs = {}
        for form, count, encoding in [*((*each, "utf-8") for each in COUNTS.items()), ("CSV", 60, "utf-16")]:
            with self.subTest(form=form, encoding=encoding):
                commits = self.commits[:count]
                report = self.json("import", "--dry-run", write_history(self.file, form, commits, encoding))
                results = report["results"]
                self.assertEqual(report["findings"], [])
                self.assertEqual(rates_of(results), [test["avg_ts"] for test in tests_of(commits)])
                self.assertEqual(
                    [each["commit"] for each in results], [c for c in commits for _ in range(SERIES)]
                )
                self.assertEqual(len({each["run"] for each in results}), count)
                self.assertEqual(
                    len({(each["target"], each["model"], each["case"]) for each in results}), SERIES
                )
                runs[form] = results[-1]["run"]
        # The last commit's results are the same run when they are the only ones, and so are never cut.
        last = list(tests_of(self.commits[:60]))[-SERIES:]
        del runs["Markdown"]
        self.assertEqual(set(runs.values()), {self.json("import", "--dry-run", text=json.dumps(last))["run"]})

    def test_it_is_stored_whole_or_not_at_all_and_git_starts_once(self):
        self.write("bin/git", f'#!/bin/sh\necho "$1" >>started\nexec {shutil.which("git")} "$@"\n').chmod(
            0o755
        )
        self.env["PATH"] = f"{self.folder}/bin:{self.env['PATH']}"
        write_history(self.file, "CSV", self.commits[:120])
        failure = self.json("import", self.file, self.paste("hello"), status=2)
        self.assertEqual((list(failure), self.query("SELECT count(*) FROM runs")), (["error"], [(0,)]))
        (self.folder / "started").unlink()
        page = self.tokpace("import", self.file).stdout
        self.assertIn("first 1000 of 4800", page)
        self.assertIn("4800 new of 4800", page)
        started = (self.folder / "started").read_text().split()
        self.assertEqual((started.count("cat-file"), len(started) < 10), (1, True))
        self.assertEqual(
            self.query("SELECT git_commit, git_parents FROM targets WHERE target_no = 0 ORDER BY rowid"),
            list(zip(self.commits[:120], ["", *self.commits], strict=False)),
        )
        self.assertEqual(self.query("SELECT count(*), count(DISTINCT series) FROM figures"), [(4800, SERIES)])
        self.assertIn("Nothing was added", self.tokpace("import", self.file).stdout)

    def test_an_object_around_the_results_is_not_cut(self):
        tests = list(tests_of(self.commits[:20]))
        self.assertEqual(len(self.read(json.dumps({"note": '} "', "tests": tests}, indent=1))), len(tests))

    def test_memory_does_not_grow_with_the_file(self):
        """Each result is padded, so that the file is larger than the cap."""
        with self.file.open("w") as file:
            for test in tests_of(self.commits[:100]):
                file.write(json.dumps(test)[:-1] + " " * 35_000 + "}\n")
        self.assertIn("4000 new", self.tokpace("import", self.file, **caps(memory_mb=128, cpu_s=30)).stdout)


class WriteAheadLog(PasteTest):
    def open_with_a_log(self, path):
        path.parent.mkdir(exist_ok=True)
        db = sqlite3.connect(path)
        self.addCleanup(db.close)
        db.execute("PRAGMA journal_mode = WAL")
        return db

    def copies(self, path):
        """Yields read-only copies of an open database: with both its companions, and with only its log."""
        for number, suffixes in enumerate((["", "-wal", "-shm"], ["", "-wal"])):
            folder = self.folder / f"copy {number}?#%"
            folder.mkdir()
            for suffix in suffixes:
                shutil.copy(f"{path}{suffix}", folder)
            yield self.protected(folder) / path.name

    def protected(self, folder):
        for file in folder.iterdir():
            file.chmod(0o444)
        folder.chmod(0o555)
        self.addCleanup(folder.chmod, 0o755)
        return folder

    def test_rows_that_are_only_in_the_log_are_read(self):
        path, tests = self.folder / "live/bench.db", list(tests_of(["0a1b2c3d"]))[:3]
        db = self.open_with_a_log(path)
        add_to_database(db, tests[:1])
        db.execute("PRAGMA wal_checkpoint")
        add_to_database(db, tests[1:])
        (self.folder / "link.db").symlink_to(path)
        for each in path, self.folder / "link.db", *self.copies(path):
            files = sorted(each.resolve().parent.iterdir())
            report = self.json("import", "--dry-run", each, **ORDINARY)
            self.assertEqual((len(report["results"]), codes(report)), (3, set()), each)
            self.assertEqual(sorted(each.resolve().parent.iterdir()), files)
        with path.open("rb") as piped:
            process = self.start("tokpace", "import", "--dry-run", "--format", "json", stdin=piped)
        self.assertEqual(codes(json.loads(process.communicate()[0])), {"wal-unread"})

    def test_a_read_only_store_opens(self):
        path = self.folder / "live/results.db"
        self.tokpace("import", PASTED / "bench.json", "--db", path)
        db = self.open_with_a_log(path)
        with db:
            db.execute("UPDATE figures SET value = 7")
        copies = list(self.copies(path))
        db.close()
        for each in *copies, self.protected(path.parent) / path.name:
            figures = self.json("export", "--db", each, **ORDINARY)["figures"]
            self.assertEqual([figure["value"] for figure in figures], [7, 7], each)
            self.tokpace("merge", each, "--db", "merged.db", **ORDINARY)


unittest.main()
