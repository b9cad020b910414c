"""A locale with decimal commas changes no number that is read or written."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest

from support.histories import Recorder, make_commits
from support.pastes import PASTED
from support.programs import ROOT, TINY, ProgramTest, driver, skip_all

# A program that takes up the locale, as llama-bench does with some back ends.
BENCH = """
import locale, sys
locale.setlocale(locale.LC_ALL, "")
prompt, tokens = (int(sys.argv[sys.argv.index(flag) + 1]) for flag in ("-p", "-n"))
number = locale.format_string("%.1f", (prompt + tokens) * 2e7 + 0.5)
print(f'[{{"n_prompt": {prompt}, "n_gen": {tokens}, "avg_ns": {number}}}]')
"""

LOCALES = tempfile.TemporaryDirectory()
GERMAN = {"LOCPATH": LOCALES.name, **dict.fromkeys(("LC_ALL", "LANG"), "de_DE.UTF-8")}
if shutil.which("localedef"):
    definition = ["localedef", "-i", "de_DE", "-f", "UTF-8", f"{LOCALES.name}/de_DE.UTF-8"]
    subprocess.run(definition, capture_output=True, check=False)
if (
    subprocess.run(
        ["locale", "decimal_point"], env=os.environ | GERMAN, capture_output=True, check=False
    ).stdout
    != b",\n"
):
    skip_all("there is no German locale, nor its source; on Debian that is the package locales")


class Locale(ProgramTest):
    def setUp(self):
        super().setUp()
        # glibc's newlocale, which a library calls as it loads, leaks its copy of LOCPATH.
        known = self.write("leaks", "leak:__argz_add_sep\n")
        self.env["LSAN_OPTIONS"] = f'print_suppressions=0:suppressions="{known}"'

    def both(self, produce):
        """What `produce` gives in the C locale, once it has given the same in German."""
        self.env["LC_ALL"] = "C"
        plain = produce()
        self.env |= GERMAN
        self.assertEqual(produce(), plain)
        return plain

    def output(self, *args, **options):
        return self.both(lambda: self.tokpace(*args, **options).stdout)

    def test_files_and_every_format(self):
        for form in ("table", "md", "json"):
            text = self.output("import", "--dry-run", PASTED / "bench.csv", "--format", form)
            self.assertRegex(text, r"24\.(1|099)")
        self.tokpace("import", PASTED / "bench.csv")
        for form in ("csv", "json", "bencher"):
            self.assertIn("210.506", self.output("export", "--format", form))
        series = "value\n" + "10.5\n" * 6 + "15.75\n" * 6
        self.assertIn("1.50 times higher (10.5 → 15.8)", self.output("history", "--series", "-", text=series))
        log = ROOT / "tests/harness/explain/logs/localai-some-layers.log"
        self.assertRegex(self.output("explain", log), r"\d\.\d")

    def test_a_suite_and_options_reach_the_driver(self):
        self.env |= GERMAN
        self.write("s.ini", "[case tg2]\ntemperature = 0.25\n")
        self.json("run", driver("--record", "asked"), "--suite", "s.ini", "--samples", 1, "--timeout", "99.5")
        self.assertEqual(
            set(re.findall(r'"temperature": ?([^}]*)', (self.folder / "asked").read_text())), {"0.25"}
        )

    def test_a_child_that_prints_decimal_commas(self):
        self.write("bench.py", BENCH)
        command = "run", f"llama-bench:{sys.executable} -S bench.py", "--case", "tg8", "--samples", 1
        rate = self.both(lambda: self.json(*command)["results"][0]["metrics"]["gen_tps"]["value"])
        self.assertAlmostEqual(rate, 50, places=5)

    def test_the_engine(self):
        def text(temperature):
            return self.generate(TINY, "a", 16, "--temperature", temperature, "--seed", 1, "--threads", 1)[
                "text"
            ]

        self.assertNotEqual(self.both(lambda: text("0.9")), text("0"))

    @unittest.skipUnless(shutil.which("gnuplot"), "gnuplot is not installed")
    def test_the_report_and_its_charts(self):
        repo, commits = make_commits(self.folder / "repo", 24, step_s=9 * 86400)
        store = Recorder(repo.folder / ".tokpace/results.db", self.env)
        for index, commit in enumerate(commits):
            store.add(commit, {"gen_tps": 1.5 if index < 12 else 1.2})
        store.save()

        def page():
            self.tokpace("report", "--charts", "charts", cwd=repo.folder)
            files = repo.folder / ".tokpace/report.html", min((repo.folder / "charts").iterdir())
            return [path.read_text() for path in files]

        for text in self.both(page):
            self.assertRegex(text, r"(?s)<svg.*>1\.4<")


unittest.main()
