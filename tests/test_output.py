"""Output on narrow terminals, and when nobody can take it."""

import os
import re
import subprocess
import unicodedata
import unittest

from support.programs import BIN, TINY, ProgramTest, driver, state_of, wait_for
from support.terminal import Terminal

RUN = "run", "--case", "pp4+tg4", "--samples", 3
GENERATE = "generate", "--model", TINY, "--prompt", "a", "--ignore-eos", "--threads", 1
PASTE = """| model | size | backend | test | t/s |
| --- | --- | --- | --- | --- |
| 一二三四五 六七八九十 一二三四五 六七八九十 一二三四五 | 1 GiB | CPU | pp512 | 1234.5 ± 1.0 |
| 一二三四五 六七八九十 一二三四五 六七八九十 一二三四五 | 1 GiB | CPU | tg128 | 67.8 ± 1.0 |
"""


def width(line):
    return sum(2 if unicodedata.east_asian_width(character) == "W" else 1 for character in line)


class Screens(ProgramTest):
    def shown(self, columns, *args, program="tokpace", **variables):
        env = {k: v for k, v in self.env.items() if k != "COLUMNS"} | {"TERM": "xterm"} | variables
        with Terminal([BIN / program, *args], columns, env=env, cwd=self.folder) as terminal:
            text = terminal.read()
            self.assertEqual(terminal.process.returncode, 0, text)
        return text

    def assert_fits(self, text, columns):
        """A single word, such as a path, is left whole."""
        for line in re.split("[\r\n]", text):
            self.assertTrue(width(line) <= columns or len(line.split()) == 1, f"{line!r} in\n{text}")

    def test_help_fits_and_loses_no_word(self):
        for program, *args in (
            ["tokpace"],
            ["tokpace", "gate"],
            ["tokpace", "run"],
            ["tokpace-engine", "serve"],
        ):
            words = self.call(program, *args, "--help").stdout.split()
            for columns in 30, 60, 80:
                text = self.shown(columns, *args, "--help", program=program)
                self.assert_fits(text.partition("Example:")[0], columns)
                self.assertEqual(text.split(), words)

    def test_columns_overrides_a_terminal_and_not_a_pipe(self):
        self.assertEqual(self.shown(90, "--help", COLUMNS="40"), self.shown(40, "--help"))
        self.assertEqual(self.shown(0, "--help", COLUMNS="wide"), self.shown(80, "--help"))
        self.env["COLUMNS"] = "40"
        self.assertEqual(self.tokpace("--help").stdout, self.shown(200, "--help"))

    def test_a_table_narrows_and_then_becomes_a_list(self):
        self.write("paste.md", PASTE)
        args = "import", "paste.md", "--dry-run"
        piped = self.tokpace(*args).stdout
        self.assertIn("case   prompt tok/s  generation tok/s", piped)
        self.assertEqual(self.shown(200, *args), piped)
        narrow, narrowest = self.shown(30, *args), self.shown(22, *args)
        self.assert_fits(narrow, 30)
        self.assertCountEqual(narrow.split(), piped.split())
        self.assertRegex(narrow, r"tg128 .* 67\.8")
        self.assert_fits(narrowest, 22)
        self.assertRegex(narrowest, r"case: tg128\n(  .*\n)*  generation tok/s:\s+67\.8")

    def test_a_run_with_its_progress_fits_and_has_no_escapes(self):
        for variables in {}, {"NO_COLOR": "1"}:
            text = self.shown(24, *RUN, driver("--first-ms", 60), **variables)
            self.assertRegex(text, r"\r *\r[^\r\n]+\r +\r", "progress is drawn, and then covered")
            self.assert_fits(text, 24)
            self.assertNotIn("\x1b", text)
        self.assertNotIn("\r", self.shown(80, *RUN, driver(), TERM="dumb"))

    def test_the_progress_line_says_what_is_measured_and_how_long_is_left(self):
        cases = "--case", "pp4", "--case", "pp5"
        text = self.shown(200, "run", driver("--first-ms", 120), *cases, "--samples", 2)
        self.assertRegex(text, r"\rMeasuring pp5 \(2 of 2\), about \d+ (s|min) left; ")
        sides = driver("--first-ms", 150), driver("--first-ms", 10)
        text = self.shown(200, "compare", *sides, *cases[:2], "--threshold", 50)
        self.assertRegex(
            text, r"\rMeasuring pp4, about \d+ (s|min) left; so far first token is [\d.]+ times faster"
        )

    def test_listings_fit(self):
        self.assert_fits(self.shown(50, "doctor").partition("Warning")[0], 50)
        self.assert_fits(self.shown(40, "suites"), 40)


class NoReader(ProgramTest):
    def redirected(self, redirection, *args, program="tokpace", **options):
        command = ["sh", "-c", f'exec "$@" {redirection}', "sh", BIN / program, *map(str, args)]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "input": ""} | options
        return subprocess.run(command, env=self.env, cwd=self.folder, text=True, timeout=120, **options)

    def closed_pipe(self):
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        return writer

    def assert_stored_and_gone(self, runs):
        self.assertEqual(self.query("SELECT status FROM runs"), [("complete",)] * runs)
        pids = (self.folder / "pids").read_text().split()
        wait_for(lambda: all(state_of(pid) in "XZ" for pid in pids), "the targets to end")

    def test_a_closed_pipe_is_quiet_and_loses_nothing(self):
        done = self.redirected("", *RUN, driver("--pids", "pids"), stdout=self.closed_pipe())
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        self.assert_stored_and_gone(1)
        for args in ["--help"], ["export"], ["history"], ["suites"]:
            done = self.redirected("", *args, stdout=self.closed_pipe())
            self.assertEqual((done.returncode, done.stderr), (0, ""), args)

    def test_a_closed_pipe_keeps_the_verdict(self):
        args = "compare", driver(), driver("--first-ms", 200), "--case", "pp4", "--threshold", 50
        self.assertEqual(self.redirected("2>&1", *args, stdout=self.closed_pipe()).returncode, 1)

    def test_the_engine_stops_quietly(self):
        self.engine(*GENERATE, "--tokens", 1)
        for args in (*GENERATE, "--tokens", 8000), ("worker", "--model", TINY):
            done = self.redirected("", *args, program="tokpace-engine", stdout=self.closed_pipe())
            self.assertEqual((done.returncode, done.stderr), (0, ""), args)

    def test_a_run_needs_no_standard_error_or_input(self):
        args = *RUN, driver("--pids", "pids") + " {model}", "--model", TINY
        for done in self.redirected("2>&- <&-", *args), self.redirected("", *args, stderr=self.closed_pipe()):
            self.assertEqual(done.returncode, 0)
            self.assertIn("Stored in", done.stdout)
        self.assert_stored_and_gone(2)
        self.assertEqual(self.redirected("", "rnu", stderr=self.closed_pipe()).returncode, 2)

    def test_a_failed_write_is_an_error_and_loses_nothing(self):
        causes = {">&-": "Bad file descriptor"}
        causes |= {">/dev/full": "No space left on device"} if os.path.exists("/dev/full") else {}
        commands = [
            ("tokpace", *RUN, driver("--pids", "pids")),
            ("tokpace", "export"),
            ("tokpace", "--version"),
            ("tokpace-engine", *GENERATE, "--tokens", 2),
            ("tokpace-engine", "worker", "--model", TINY),
        ]
        for redirection, cause in causes.items():
            for program, *args in commands:
                done = self.redirected(redirection, *args, program=program)
                self.assertEqual(done.returncode, 2, args)
                self.assertIn(f"cannot write to standard output: {cause}", done.stderr)
        self.assert_stored_and_gone(len(causes))

    def test_a_full_pipe_that_does_not_block_is_waited_for(self):
        reader, writer = os.pipe()
        os.set_blocking(writer, False)
        filled = os.write(writer, bytes(1 << 22))
        process = self.start("tokpace", "manual", stdout=writer)
        os.close(writer)
        wait_for(lambda: state_of(process.pid) in "SZ", "it to wait")
        with open(reader, "rb") as pipe:
            self.assertEqual(pipe.read()[filled:].decode(), self.tokpace("manual").stdout)
        self.assertEqual(process.wait(), 0)


unittest.main()
