"""One use of every command that prints JSON, on the kept project.

Run as a program, it records the outputs and the store that are not kept yet.
"""

import json
import os
import shlex
import shutil
import sqlite3
import sys
from contextlib import closing
from unittest import mock

from support.programs import ROOT, TINY, ProgramTest, driver_command
from support.repository import Repository
from support.stores import FIXTURES

CASE = "--case", "pp8+tg4"
UNTIL_SURE = *CASE, "--budget", "60s"
SAMPLED = "--case", "tg4@d16:sampled"
LOADS = "--case", "pp8+tg4@c2,pp8+tg4@r50"
TRACK = "track", "main..topic", *CASE, "--time", "200ms", "--budget", "1s"
# The commits are then the ones that the kept store names.
DATES = {f"GIT_{who}_DATE": "2026-01-01T12:00:00Z" for who in ("AUTHOR", "COMMITTER")}


class Scenario(ProgramTest):
    def setUp(self):
        super().setUp()
        self.repo = Repository(self.folder / "project")
        for name in "tokpace.ini", "kept.ini", "bench.txt":
            shutil.copyfile(FIXTURES / name, self.repo.folder / name)
        with mock.patch.dict(os.environ, DATES):
            self.repo.commit("Begin", ms=5, _gitignore="out\n*.db\n")
            self.repo.git("switch", "-qc", "topic")
            self.repo.commit("Slow down", ms=50)
        self.store = self.repo.folder / "kept.db"
        server = shlex.join([sys.executable, "-S", str(ROOT / "tests/support/server.py")])
        self.env |= {"DRIVER": driver_command(), "SERVER": server, "KEPT_KEY": "a key of the mock"}

    def start(self, program, *args, **options):
        return super().start(program, *args, **{"cwd": self.repo.folder} | options)

    def import_steps(self):
        """A history with one step, which is then marked."""
        table = (FIXTURES / "bench.txt").read_text()
        for day in range(12):
            text = table.replace("142.31", f"{(142 if day < 6 else 100) + day % 3 / 10}")
            self.write(
                f"project/day-{day:02}.txt", text.replace("0a1b2c3d (3900)", f"{day + 10:08x} ({day})")
            )
        self.tokpace("import", "--target", "daily", *sorted(self.repo.folder.glob("day-*.txt")))

    def outputs(self):
        """Yields the name and the JSON of each, in an order that fills every table of the store."""
        yield "run", self.json("run", "mine,threads=2/4", *CASE, *SAMPLED)
        yield "run-load", self.json("run", "served", *LOADS)
        yield "compare", self.json("compare", "released@5", "released@50", *UNTIL_SURE, status=1)
        yield "versions", self.json("versions", "released")
        yield "bisect", self.json("bisect", "main", "topic", *UNTIL_SURE, status=1)
        yield "gate", self.json("gate", *UNTIL_SURE, status=1)
        yield "track", self.json(*TRACK)
        yield "calibrate", self.json("calibrate", *CASE, "--time", "500ms", "--budget", "1s")
        yield "explain", self.json("explain", ROOT / "tests/harness/explain/logs/localai-some-layers.log")
        yield "import", self.json("import", "bench.txt")
        self.write("project/slower.txt", (FIXTURES / "bench.txt").read_text().replace("142.31", "12.31"))
        yield "compare-unpaired", self.json("compare", "bench.txt", "slower.txt", status=1)
        self.import_steps()
        history = self.json("history", "--target", "daily")
        yield "history", history
        self.tokpace("history", "--target", "daily", "--accept", "00000010", "--note", "on purpose")
        yield "merge", self.json("merge", "kept.db", "--db", "other.db")
        for form in "json", "bencher", "github-action-benchmark":
            better = ["--better", "bigger"] if "action" in form else []
            exported = self.tokpace("export", "--format", form, "--target", "llama-bench", *better)
            yield f"export-{form}", json.loads(exported.stdout)
        yield "doctor", self.json("doctor", "--model", TINY, "--vram", "8G", "--gen-tps", 10, "--threads", 1)
        yield "tune", self.json("tune", "mine,threads=2/4", *CASE, "--budget", "1ms")
        yield "capacity", self.json("capacity", "served", *CASE, "--budget", "1ms")
        yield "error", self.json("run", "nothing", status=2)
        yield "engine-generate", self.generate(TINY, "Hello", 4)

    def anonymous(self, text):
        """Without this machine's paths and kernel."""
        in_sql = str(self.folder).replace("'", "''")
        for path, plain in (self.folder, "/home/me"), (in_sql, "/home/me"), (ROOT, "/src"):
            text = text.replace(str(path), plain)
        return text.replace(f"Linux {os.uname().release}", "Linux")

    def record(self):
        for name, output in self.outputs():
            path = FIXTURES / f"outputs/{name}.json"
            if not path.exists():
                path.write_text(self.anonymous(json.dumps(output)) + "\n")
        # Only the kept store needs a profile, and not every machine that checks the outputs may take one.
        self.tokpace("compare", "released@5", "released@50", *UNTIL_SURE, "--profile", "auto", status=1)
        with closing(sqlite3.connect(self.store)) as store:
            pragmas = {
                key: store.execute(f"PRAGMA {key}").fetchone()[0]
                for key in ("application_id", "user_version")
            }
            lines = [*store.iterdump(), *(f"PRAGMA {key} = {value};" for key, value in pragmas.items())]
        path = FIXTURES / f"store-{pragmas['user_version']}.sql"
        if not path.exists():
            path.write_text(self.anonymous("\n".join(lines)) + "\n")


if __name__ == "__main__":
    Scenario("record").debug()
