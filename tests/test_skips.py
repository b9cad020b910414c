"""support/skips.py finds every kind of skip in a real run of CTest, and fails on an unexpected one."""

import subprocess
import sys
import unittest

from support.programs import ROOT, ProgramTest

ONE_CASE_SKIPS = """
import unittest
class Cases(unittest.TestCase):
    def test_runs(self):
        print("chatter " * 1000)
    def test_skips(self):
        self.skipTest("a tool isn't here")
unittest.main(verbosity={verbosity})
"""


class Skips(ProgramTest):
    def check(self, script, status, strict="ON"):
        """Runs the Python script as the test `planted`, and returns what skips.py says about that run."""
        self.write("planted.py", script)
        self.write(
            "CTestTestfile.cmake",
            f"add_test(planted [[{sys.executable}]] planted.py)\n"
            "set_tests_properties(planted PROPERTIES SKIP_RETURN_CODE 77)\n",
        )
        options = {"cwd": self.folder, "capture_output": True, "text": True}
        ctest = "ctest", "--output-junit", "results.xml", "--test-output-size-passed", "1000000"
        subprocess.run(ctest, check=True, **options)
        command = sys.executable, ROOT / "tests/support/skips.py", "results.xml"
        done = subprocess.run(command, env=self.env | {"TOKPACE_STRICT": strict}, **options)
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done.stdout

    def test_a_run_without_skips_passes_silently(self):
        self.assertEqual(self.check("print('3 commits were skipped: none builds')", status=0), "")

    def test_a_whole_test(self):
        self.assertIn("planted: no tool", self.check("print('skipped: no tool'); exit(77)", status=1))
        self.assertIn("planted: no reason", self.check("exit(77)", status=1))

    def test_one_case(self):
        self.assertIn("planted: a tool isn't here", self.check(ONE_CASE_SKIPS.format(verbosity=2), status=1))
        self.assertIn("planted: no reason", self.check(ONE_CASE_SKIPS.format(verbosity=1), status=1))
        self.assertIn("planted: a_case", self.check("print('[  SKIPPED ] a_case')", status=1))

    def test_a_run_that_is_not_strict_only_lists_them(self):
        self.assertIn("planted: no reason", self.check("exit(77)", status=0, strict=""))

    def test_an_excuse_holds_only_where_its_condition_does(self):
        script = "print('skipped: the caps on memory, under a sanitizer')"
        self.write("CMakeCache.txt", "TOKPACE_SANITIZE:STRING=\nOTHER:BOOL=ON\n")
        self.check(script, status=1)
        self.write("CMakeCache.txt", "TOKPACE_SANITIZE:STRING=address\n")
        self.assertIn("under a sanitizer", self.check(script, status=0))


unittest.main()
