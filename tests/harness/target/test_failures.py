"""Each failure exits with 2 and names its cause, keeps earlier results, and leaves nothing running."""

import signal
import sqlite3
import unittest

from support.programs import TINY, ProgramTest, driver, driver_command, state_of, wait_for


class Failures(ProgramTest):
    def setUp(self):
        super().setUp()
        self.tokpace("run", driver(), "--case", "pp4", "--samples", 2)
        self.earlier = self.query("SELECT * FROM samples")

    def tearDown(self):
        self.assertEqual(self.query("SELECT * FROM samples")[: len(self.earlier)], self.earlier)
        self.assertEqual(self.query("PRAGMA integrity_check"), [("ok",)])
        wait_for(lambda: set(map(state_of, self.pids())) <= set("ZX"), "the targets to end")

    def pids(self):
        path = self.folder / "pids"
        return path.read_text().split() if path.exists() else []

    def finished_cases(self):
        return [name for (name,) in self.query("SELECT name FROM cases WHERE complete ORDER BY rowid")]

    def test_a_missing_cut_or_foreign_model(self):
        self.engine("convert", TINY, "whole.gguf")
        whole = (self.folder / "whole.gguf").read_bytes()
        record = b"token_embd.weight\2\0\0\0" + (256).to_bytes(8, "little") + (4096).to_bytes(8, "little")
        for content, cause in (
            (whole[: len(whole) // 2], "cut short"),
            (whole[:100], "cut short"),
            (b"", "empty"),
            (b"<html>Not found</html>", "not a GGUF file"),
            (whole.replace(b"llama", b"mamba", 1), "'mamba' is not supported"),
            (whole.replace(record + b"\x08", record + b"\x10"), "IQ2_XXS is not supported"),
        ):
            (self.folder / "bad.gguf").write_bytes(content)
            self.refused(["run", "--model", "bad.gguf"], "bad.gguf", cause)
        self.refused(["run", "--model", "gone.gguf"], "gone.gguf", "No such file")
        self.refused(["run", "--model", "cache"], "no .safetensors file")

    def test_an_unknown_suite_key(self):
        self.write("mine.ini", "[case pp8]\n# a comment\nwarmups = 2\n")
        self.refused(["run", driver(), "--suite", "mine.ini"], "mine.ini:3", "'warmups'")

    def test_a_prompt_past_the_context(self):
        self.refused(
            ["run", "--model", TINY, "--case", "pp8,pp9000", "--samples", 1],
            "pp9000",
            "past the context of 8192",
        )
        self.refused(
            ["run", "engine,context=64", "--model", TINY, "--case", "tg8@d60"], "past the context of 64"
        )
        self.assertEqual(self.finished_cases(), ["pp4", "pp8"])

    def test_a_wrong_engine_parameter(self):
        self.refused(["run", "engine,thread=2", "--model", TINY], "did you mean 'threads'?")
        self.refused(["run", "engine,backend=tpu", "--model", TINY], "unknown backend 'tpu'")

    def test_a_driver_that_crashes_shows_the_end_of_its_log(self):
        args = (
            "run",
            driver("--fault", "crash", "--fault-at", 9, "--pids", "pids"),
            "--case",
            "pp8,pp9",
            "--samples",
            2,
        )
        message = self.refused(args, "case pp9", "crashed with signal 9", "log line 99\n  the last words")
        self.assertNotIn("log line 5\n", message)
        self.assertEqual(self.finished_cases(), ["pp4", "pp8"])
        report = self.json(*args, status=2)
        self.assertEqual(
            ([result["case"] for result in report["results"]], "crashed" in report["error"]), (["pp8"], True)
        )

    def test_a_driver_that_hangs(self):
        for fault in ("hang", "load-hang", "endless-chatter"):
            self.refused(
                ["run", driver("--fault", fault, "--pids", "pids"), "--timeout", 2], "timed out", "for 2 s"
            )

    def test_a_driver_in_a_process_group_of_its_own_is_frozen_and_ended_too(self):
        def wrapped(*options):
            return f"driver:timeout 600 {driver_command('--pids', 'pids', *options)}; true"

        self.refused(["run", wrapped("--fault", "load-hang"), "--timeout", 2], "timed out")
        process = self.start("tokpace", "compare", wrapped(), wrapped("--first-ms", 500), "--case", "pp8")
        wait_for(lambda: "T" in map(state_of, self.pids()), "a frozen driver")
        process.kill()
        process.communicate()

    def test_a_driver_that_breaks_the_protocol(self):
        for fault, cause in {
            "junk": "not a JSON object: 'Loading weights...'",
            "load-junk": "not a JSON object: 'Loading weights...'",
            "binary": "junk",
            "array": "junk",
            "endless-line": "no line end",
            "endless-tokens": "ignores max_tokens",
            "error": "out of memory",
            "load-exit": "exited with status 7 before it was ready",
            "protocol": "protocol 1",
            "wrong-count": "counts 5 tokens, but it sent 1",
            "token-with-done": "a line of its own",
            "no-tokens": "without sending a token",
            "bad-token": "not a string",
            "late-token": "no request was open",
        }.items():
            with self.subTest(fault):
                self.refused(["run", driver("--fault", fault, "--pids", "pids"), "--case", "tg8"], cause)
        self.refused(["run", driver("--fault", "no-depth"), "--case", "tg8@d8"], "cannot measure at depth")
        self.refused(["run", "driver:./no-such-program"], "status 127", "not found")
        self.assertEqual(self.finished_cases(), ["pp4"])

    def test_a_db_that_is_not_ours_stays_untouched(self):
        self.write("dbs/notes.txt", "some notes\n")
        self.query("CREATE TABLE runs (x)", "dbs/other.db")
        # Merely opening and closing this one would checkpoint its log.
        open_log = sqlite3.connect(self.folder / "dbs/wal.db")
        open_log.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (x)")
        self.addCleanup(open_log.close)
        (self.folder / "dbs/newer.db").write_bytes((self.folder / ".tokpace/results.db").read_bytes())
        self.query("PRAGMA user_version = 999", "dbs/newer.db")
        before = {path: path.read_bytes() for path in (self.folder / "dbs").iterdir()}
        for name in ("notes.txt", "other.db", "wal.db", ""):
            self.refused(["run", driver(), "--db", f"dbs/{name}"], f"dbs/{name} is not a tokpace store")
        self.refused(["run", driver(), "--db", "dbs/newer.db"], "newer tokpace")
        self.assertEqual({path: path.read_bytes() for path in (self.folder / "dbs").iterdir()}, before)

    def test_a_signal_keeps_the_finished_cases_and_ends_every_target(self):
        for count, number in enumerate((signal.SIGINT, signal.SIGTERM, signal.SIGKILL), 1):
            record = self.write("requests", "")
            hanging = driver("--fault", "hang", "--fault-at", 9, "--pids", "pids", "--record", record)
            # In a comparison, the other side is frozen when the signal comes.
            process = self.start(
                "tokpace",
                "compare",
                driver("--pids", "pids"),
                hanging,
                "--case",
                "pp8,pp9",
                "--budget",
                "1ms",
            )
            wait_for(lambda record=record: '"prompt_tokens":9' in record.read_text(), "the second case")
            process.send_signal(number)
            out, _ = process.communicate()
            self.assertEqual(process.returncode, -number)
            self.assertEqual("Not finished" in out, number != signal.SIGKILL)
            self.assertEqual(self.finished_cases(), ["pp4"] + ["pp8"] * count)
        statuses = self.query("SELECT status FROM runs ORDER BY rowid")
        self.assertEqual(statuses, [("complete",), ("interrupted",), ("interrupted",), ("running",)])

    def test_however_the_harness_ends_a_sliced_pair_no_descendant_stays(self):
        target = driver("--work", "--first-ms", 300, "--pids", "pids", "--record", "requests")
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL, signal.SIGABRT):
            record = self.write("requests", "")
            self.write("cold.ini", "[case pp8]\nwarmup = 0\n")
            process = self.start("tokpace", "compare", target, target, "--suite", "cold.ini")
            wait_for(lambda record=record: record.read_text().count("\n") == 4, "the sliced pair")
            process.send_signal(number)
            process.communicate()
            self.assertNotEqual(process.returncode, 0)
            wait_for(lambda: set(map(state_of, self.pids())) <= set("ZX"), "the targets to end")

    def test_a_daemon_that_no_scan_has_seen_is_ended_too(self):
        process = self.start("tokpace", "run", driver("--fault", "load-hang", "--pids", "pids"))
        wait_for(self.pids, "the daemon")
        process.kill()
        process.communicate()


unittest.main()
