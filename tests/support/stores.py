"""Restores the stores that tests/compatibility keeps, makes larger ones from them, and reads a store."""

import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from support.programs import ROOT

FIXTURES = ROOT / "tests/compatibility"
VERSIONS = sorted(int(path.stem.removeprefix("store-")) for path in FIXTURES.glob("store-*.sql"))
# The columns that name a run, a bisection or an outcome.
IDS = {"id", "run_id", "bisection_id"}


def restore(path, version=None):
    """Makes the kept store of that version, or else of the latest."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as store:
        store.execute("PRAGMA synchronous = OFF")
        store.executescript((FIXTURES / f"store-{version or VERSIONS[-1]}.sql").read_text())
    return path


def tables(store):
    return [name for (name,) in store.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]


def columns(store, table):
    return [row[1] for row in store.execute(f"PRAGMA table_info({table})")]


def multiply(path, tags):
    """Replaces what the store holds by one copy for each tag, with ids of its own."""
    with closing(sqlite3.connect(path)) as store, store:
        store.execute("PRAGMA synchronous = OFF")
        for table in tables(store):
            own = IDS | ({"version"} if table in ("tracked", "marks") else set())
            values = ", ".join(f"{name} || ?1" if name in own else name for name in columns(store, table))
            (last,) = store.execute(f"SELECT ifnull(max(rowid), 0) FROM {table}").fetchone()
            copy = f"INSERT INTO {table} SELECT {values} FROM {table} WHERE rowid <= {last}"
            store.executemany(copy, ([f"-{tag}"] for tag in tags))
            store.execute(f"DELETE FROM {table} WHERE rowid <= {last}")
    return path


def contents(path):
    """Each table's rows, once the store has passed SQLite's checks; a missing store has none.

    It reads a copy, so that SQLite's recovery after a killed writer is left for tokpace to do.
    """
    with tempfile.TemporaryDirectory() as folder:
        for each in path.parent.glob(path.name + "*"):
            shutil.copy(each, folder)
        with closing(sqlite3.connect(Path(folder, path.name))) as store:
            assert store.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            assert not store.execute("PRAGMA foreign_key_check").fetchall()
            return {
                table: [
                    dict(zip(names, row, strict=True))
                    for row in sorted(store.execute(f"SELECT * FROM {table}"), key=repr)
                ]
                for table in tables(store)
                for names in [columns(store, table)]
            }


def lost(before, after):
    """The tables that no longer have all the rows that they had."""
    return [table for table in before if not set(map(repr, before[table])) <= set(map(repr, after[table]))]


def finished_cases(rows, run):
    cases = [case for case in rows.get("cases", []) if case["run_id"] == run and case["complete"]]
    return sorted(case["name"] for case in cases)
