"""Merging, on seeded random stores that overlap and disagree."""

import random
import sqlite3
import unittest
from contextlib import closing

from support import stores
from support.programs import ProgramTest

ROUNDS = 6
# How a store can differ from another that has the same keys. Each applies to some of the rows.
DIFFERENCES = [
    "UPDATE runs SET finished = NULL, status = 'running' WHERE command != 'import' AND some()",
    "UPDATE runs SET started = moment(), finished = moment() WHERE command = 'import' AND some()",
    "UPDATE targets SET git_commit = git_commit || 'full', git_parents = '' WHERE kind = 'import' AND some()",
    "UPDATE figures SET low = NULL WHERE some()",
    "UPDATE bisections SET finished = NULL, result = NULL WHERE some()",
    "UPDATE bisection_steps SET run_id = any_run(), slowdown_pct = substr(moment(), 9, 2) WHERE some()",
    "UPDATE outcomes SET result = NULL WHERE some()",
    "UPDATE tracked SET run_id = any_run() WHERE some()",
    "UPDATE marks SET note = moment() WHERE some()",
    *(
        f"DELETE FROM {table} WHERE some()"
        for table in ("attempts", "timeline", "findings", "tracked", "figures")
    ),
]


class Merging(ProgramTest):
    def make_store(self, rng, name):
        path = stores.restore(self.folder / name)
        with closing(sqlite3.connect(path)) as store, store:
            store.execute("PRAGMA synchronous = OFF")
            runs = [run for (run,) in store.execute("SELECT id FROM runs WHERE command != 'import'")]
            store.create_function("some", 0, lambda: rng.random() < 0.4)
            store.create_function("moment", 0, lambda: f"2026-01-{rng.randint(10, 12)}T00:00:00.000Z")
            store.create_function("any_run", 0, lambda: rng.choice(runs))
            for statement in DIFFERENCES:
                store.execute(statement)
        return stores.multiply(path, rng.choice(["a", "a", "b", "ab"]))

    def merged(self, *paths):
        self.made += 1
        path = self.folder / f"merged-{self.made}.db"
        self.tokpace("merge", *paths, "--db", path)
        return path

    def by_key(self, path, rows):
        with closing(sqlite3.connect(path)) as store:
            keys = {
                table: [row[1] for row in store.execute(f"PRAGMA table_info({table})") if row[5]]
                for table in rows
            }
        return {
            (table, *(row[name] for name in keys[table] or row)): row for table in rows for row in rows[table]
        }

    def assert_nothing_is_lost(self, sources, whole):
        parts = [self.by_key(path, stores.contents(path)) for path in sources]
        kept = self.by_key(sources[0], whole)
        self.assertEqual(set(kept), set().union(*parts))
        for key, row in kept.items():
            offered = [part[key] for part in parts if key in part]
            self.assertIn(row, offered)
            for column in {"finished", "result", "git_parents"} & set(row):
                self.assertEqual(row[column] is None, all(each[column] is None for each in offered), key)
            if key[0] == "tracked":
                starts = [kept["runs", each["run_id"]]["started"] for each in (row, *offered)]
                self.assertEqual(starts[0], min(starts))

    def test_order_repetition_and_grouping_do_not_matter_and_nothing_is_lost(self):
        self.made = 0
        for seed in range(ROUNDS):
            with self.subTest(seed=seed):
                rng = random.Random(seed)
                sources = [self.make_store(rng, f"{seed}-{n}.db") for n in range(4)]
                first = self.merged(*sources)
                whole = stores.contents(first)
                self.assertEqual([table for table in whole if not whole[table]], [])
                self.assert_nothing_is_lost(sources, whole)
                pile = sources + rng.choices(sources, k=2)
                while len(pile) > 1:
                    rng.shuffle(pile)
                    size = rng.randint(2, 3)
                    pile[:size] = [self.merged(*pile[:size])]
                self.tokpace("merge", first, *sources[::-1], "--db", first)
                for path in pile[0], first:
                    other = stores.contents(path)
                    self.assertEqual([table for table in whole if other[table] != whole[table]], [])


unittest.main()
