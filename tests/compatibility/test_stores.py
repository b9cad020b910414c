"""Every released format of the store is still read and continued. Any other format is left alone."""

import json
import shutil
import sqlite3
import unittest
from contextlib import closing

from compatibility.scenario import CASE, TRACK, Scenario
from support import stores
from support.programs import ROOT
from support.stores import FIXTURES


class Older(Scenario):
    def definitions(self, path):
        """The tables' columns in order, their keys and indexes, and the views; but not comments or layout."""
        return [
            self.query(f"SELECT item.name, {what} ORDER BY 1, 2, 3", path)
            for what in (
                "part.* FROM sqlite_master AS item, pragma_table_xinfo(item.name) AS part",
                "part.* FROM sqlite_master AS item, pragma_foreign_key_list(item.name) AS part",
                "tbl_name, part.* FROM sqlite_master AS item, pragma_index_xinfo(item.name) AS part",
                'part.name, "unique", partial FROM sqlite_master AS item, '
                "pragma_index_list(item.name) AS part",
                "type, iif(type = 'view', replace(replace(sql, ' ', ''), char(10), ''), '') "
                "FROM sqlite_master AS item",
            )
        ]

    def test_the_schema_file_makes_exactly_the_first_released_format(self):
        with closing(sqlite3.connect(self.folder / "made.db")) as store:
            store.executescript((ROOT / "results/store/schema.sql").read_text())
        released = stores.restore(self.folder / "released.db", 5)
        self.assertEqual(self.definitions(self.folder / "made.db"), self.definitions(released))

    def test_a_new_store_is_of_the_latest_kept_format(self):
        """A released migration is never edited, and a new one comes with its own kept store."""
        self.tokpace("import", "bench.txt")
        self.assertEqual(self.query("PRAGMA user_version", self.store), [(stores.VERSIONS[-1],)])
        self.assertEqual(
            self.definitions(self.store), self.definitions(stores.restore(self.folder / "then.db"))
        )

    def test_each_keeps_all_its_values_when_it_is_migrated_or_merged(self):
        for version in stores.VERSIONS:
            with self.subTest(version):
                old, new = (
                    stores.restore(self.folder / f"{version}.db", version),
                    self.folder / f"new-{version}.db",
                )
                before, original = stores.contents(old), old.read_bytes()
                self.tokpace("merge", old, "--db", new)
                self.assertTrue(old.read_bytes() == original)
                exported = json.loads(self.tokpace("export", "--format", "json", "--db", old).stdout)[
                    "figures"
                ]
                self.assertEqual(self.definitions(old), self.definitions(new))
                for after in map(stores.contents, (old, new)):
                    for table, rows in before.items():
                        self.assertCountEqual(
                            [{name: row[name] for name in rows[0]} for row in after[table]], rows
                        )
                stored = [row["value"] for row in before["figures"] if row["value"] is not None]
                self.assertEqual(len(exported), len(stored))
                self.assertAlmostEqual(sum(row["value"] for row in exported) / sum(stored), 1)
                self.tokpace("history", "--db", old)
                self.tokpace("run", "mine", *CASE, "--db", old)

    def test_imports_ratios_and_marks_are_recognised(self):
        before = stores.contents(stores.restore(self.store))
        self.assertEqual(self.json("import", "bench.txt")["added"], 0)
        self.assertGreater(self.json(*TRACK)["already_stored"], 0)
        self.assertEqual(stores.contents(self.store), before)
        (change,) = self.json("history", "--target", "daily")["changes"]
        self.assertEqual(
            (change["commit"], change["status"], change["note"]), ("00000010", "accepted", "on purpose")
        )

    def test_the_kept_files_name_no_real_folder(self):
        for path in *FIXTURES.glob("store-*.sql"), *FIXTURES.glob("outputs/*"):
            self.assertNotRegex(path.read_text(), r"""["' ]/(tmp|root|usr|var|opt|home/(?!me\b))""", path)


class Unreadable(Scenario):
    def assert_refused_untouched(self, reason="is from a newer tokpace"):
        def files():
            # SQLite's index of a log is scratch memory, which every reader writes to.
            paths = (path for path in self.repo.folder.glob("kept.db*") if not path.name.endswith("-shm"))
            return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}

        ours = self.folder / "ours.db"
        ours.unlink(missing_ok=True)
        stores.restore(ours)
        before = files()
        for args in (
            ["run", "mine"],
            ["compare", "main"],
            ["bisect", "main", "topic"],
            TRACK,
            ["gate"],
            ["calibrate"],
            ["history"],
            ["report"],
            ["export"],
            ["import", "bench.txt"],
            ["merge", ours],
            ["merge", self.store, "--db", ours],
        ):
            with self.subTest(args[0]):
                self.refused(args, f"kept.db {reason}", "left untouched")
                self.assertTrue(files() == before)

    def later_version(self, script):
        """Leaves the files as a later tokpace would if it were killed after `script`."""
        path = stores.restore(self.folder / "later/kept.db")
        with closing(sqlite3.connect(path, isolation_level=None)) as store:
            store.executescript(script.format(version=f"PRAGMA user_version = {stores.VERSIONS[-1] + 1}"))
            shutil.copytree(path.parent, self.repo.folder, dirs_exist_ok=True)

    def test_formats_that_were_never_released(self):
        for version in 1, 4:
            self.store.unlink(missing_ok=True)
            self.query(f"PRAGMA user_version = {version}", stores.restore(self.store, 5))
            self.assert_refused_untouched("is from a tokpace that was never released")

    def test_the_next_format(self):
        self.later_version("{version}")
        self.assert_refused_untouched()

    def test_one_with_a_killed_writers_journal(self):
        self.later_version("{version}; PRAGMA cache_size = 1; BEGIN; DELETE FROM samples WHERE true")
        self.assertTrue(self.store.with_name("kept.db-journal").exists())
        self.assert_refused_untouched()

    def test_one_whose_version_is_only_in_its_write_ahead_log(self):
        self.later_version("PRAGMA journal_mode = WAL; {version}")
        self.assert_refused_untouched()


unittest.main()
