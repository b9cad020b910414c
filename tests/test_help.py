import re
import unittest

from support.programs import ProgramTest

COMMANDS = {
    "tokpace": {
        "run",
        "compare",
        "bisect",
        "bisect-step",
        "track",
        "gate",
        "history",
        "report",
        "explain",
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

    def test_a_usage_error_is_json_when_json_was_asked_for(self):
        self.assertIn("--budget", self.json("run", "--budget", "soon", status=2)["error"])


unittest.main()
