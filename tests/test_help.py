"""The help of both programs, and their answers to mistyped commands, options and values."""

import re
import unittest

from support.programs import TINY, ProgramTest
from support.repository import Repository

COMMANDS = {
    "tokpace": {
        "run",
        "compare",
        "bisect",
        "bisect-step",
        "track",
        "versions",
        "gate",
        "history",
        "report",
        "explain",
        "tune",
        "capacity",
        "import",
        "export",
        "merge",
        "slurm",
        "doctor",
        "calibrate",
        "cache",
        "init",
        "suites",
    },
    "tokpace-engine": {
        "generate",
        "worker",
        "serve",
        "rpc",
        "convert",
        "perplexity",
        "tokenize",
        "check",
        "probe",
    },
}


class Help(ProgramTest):
    def test_every_command_has_help_with_an_example(self):
        for program, commands in COMMANDS.items():
            self.assertEqual(
                set(re.findall(r"^  ([\w-]+)  ", self.call(program, "--help").stdout, re.M)), commands
            )
            for command in commands:
                self.assertRegex(
                    self.call(program, command, "--help").stdout, f"Example:\n.*{program} {command}"
                )

    def test_both_programs_have_a_version(self):
        for program in COMMANDS:
            self.assertRegex(self.call(program, "--version").stdout, rf"^{program} \d+\.\d+\.\d+")

    def test_mistakes_get_the_nearest_name(self):
        self.refused(["comprae"], "did you mean 'compare'?")
        self.refused(["run", "--modle", "x"], "did you mean '--model'?")
        self.refused(["run", "engin"], "did you mean 'engine'?")
        self.refused(["run", "--format", "yaml"], "choose from table, json, md")
        self.refused(["compare"], "needs BASE [HEAD]")
        self.refused([], "no command")

    def test_swapped_letters_short_forms_and_odd_dashes_are_recognised(self):
        self.refused(["rnu"], "did you mean 'run'?")
        self.refused(["calib"], "did you mean 'calibrate'?")
        self.refused(["help", "gtae"], "did you mean 'gate'?")
        self.refused(["--versoin"], "did you mean '--version'?")
        self.refused(["--db", "x", "run"], "options go after its name")
        self.refused(["suites", "--hlep"], "did you mean '--help'?")
        for typed in "-model", "\u2013model", "\u2014model", "--mod":
            self.refused(["run", typed, "x"], "did you mean '--model'?")
        self.refused(["genrate"], "did you mean 'generate'?", program="tokpace-engine")
        self.refused(["serve", "--prot", 1], "did you mean '--port'?", program="tokpace-engine")

    def test_every_listed_value_is_known_to_its_command(self):
        """A slip gets that very value, so the list in the help cannot have drifted from the command's."""
        needs = {
            "compare": ["engine"],
            "bisect": ["main", "main"],
            "bisect-step": ["main"],
            "track": ["main"],
            "merge": ["x.db"],
            "slurm": ["--shards", 2, "--", "run"],
            "generate": ["--prompt", "a", "--model", TINY],
            "perplexity": ["--file", __file__, "--model", TINY],
            "worker": ["--model", TINY],
            "convert": [TINY, "x.gguf"],
        }
        Repository(self.folder / "repo").commit()
        seen = set()
        for program, commands in COMMANDS.items():
            for command in sorted(commands, key=lambda name: (name not in ("run", "generate"), name)):
                text = self.call(program, command, "--help").stdout
                for row in set(re.findall(r"^  (--[\w-]+) ([a-z]\S*\|\S+)", text, re.M)) - seen:
                    seen.add(row)
                    for value in row[1].split("|"):
                        args = command, row[0], value + value[-1], *needs.get(command, [])
                        done = self.call(program, *args, status=2, cwd=self.folder / "repo")
                        with self.subTest(args):
                            self.assertIn(f"did you mean '{value}'?", done.stderr)
        self.assertGreater(len(seen), 12)

    def test_a_comma_between_digits_is_called_ambiguous(self):
        self.refused(["run", "--threshold", "2,5"], "'2,5' is ambiguous", "write 2.5 with a decimal point")
        self.refused(["run", "--threshold", "ttft_ms=2,5"], "ttft_ms=2.5", "put a space after it")
        self.refused(["compare", "engine", "--floor", "2,5ms"], "write 2.5ms")
        self.refused(["run", "--budget", "1,500s"], "write 1.500s with a decimal point, or 1500s")
        self.refused(["run", "--samples", "1,000"], "one whole number", "as in 1000")
        self.refused(["doctor", "--vram", "7,5G"], "write 7.5G")
        self.refused(["generate", "--top-p", "0,9"], "write 0.9", program="tokpace-engine")

    def test_a_usage_error_is_json_when_json_was_asked_for(self):
        self.assertIn("--budget", self.json("run", "--budget", "soon", status=2)["error"])


unittest.main()
