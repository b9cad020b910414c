"""What the tests in tests/incidents share. Each re-enacts a slowdown that a real project had."""

import shutil
import tempfile

from support.programs import ROOT, ProgramTest, causes
from support.repository import Repository

LOGS = ROOT / "tests/harness/explain/logs"
SOURCES = ["CMakeLists.txt", "LICENSE", ".gitignore", "tokpace.ini", "cmake", "common", "engine"]
SOURCES += ["suites", "results", "reports", "ci", "harness"]


class Incident(ProgramTest):
    def assert_cause(self, code, *args, status=0):
        """Runs tokpace, prints the causes that it names, and returns the finding `code` and the report."""
        report = self.json(*args, status=status)
        print(f"\ntokpace {args[0]}: {report.get('summary') or ''}")
        for finding in causes(report).values():
            print(f"  {finding['code']} ({finding['certainty']}): {finding['evidence']}. {finding['remedy']}")
        self.assertIn(code, causes(report))
        return causes(report)[code], report

    def copy_sources(self):
        """A scratch repository of the bundled engine, in which the commands then run."""
        repo = Repository(self.folder / "engine")
        for name in SOURCES:
            (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, repo.folder / name)
        self.cwd = repo.folder
        # CMake cannot build under a path with a '$' in it.
        self.env["TOKPACE_CACHE"] = tempfile.mkdtemp()
        self.addCleanup(shutil.rmtree, self.env["TOKPACE_CACHE"])
        return repo
