"""A folder includes only the folders below it, and the harness never contains the engine."""

import re
import subprocess
import unittest

from support.programs import BIN, ROOT

# In rising order. Each may include itself and those before it.
COMMON = [
    "common/util",
    "common/embedded",
    "common/terminal",
    "common/os",
    "common/formats",
    "common/net",
    "common/git",
    "common/options",
    "common/cli",
    "common/sampling",
    "common/modelfile",
]
ENGINE = COMMON + [
    "engine/tokenizer",
    "engine/sampling",
    "engine/grammar",
    "engine/backend",
    "engine/cpu",
    "engine/cuda",
    "engine/rpc",
    "engine/runner",
    "engine/serve",
    "engine/cli",
]
HARNESS = COMMON + [
    "results/record",
    "results/text",
    "suites/replay",
    "suites/workload",
    "suites/config",
    "results/stats/basic",
    "results/stats/summary",
    "results/stats/compare",
    "results/stats/changepoint",
    "results/stats/bisect",
    "results/stats/profile",
    "results/gate",
    "results/store",
    "results/import",
    "results/export",
    "reports/charts",
    "reports/render",
    "reports/html",
    "reports/run",
    "reports/commands",
    "reports/gate",
    "reports/history",
    "ci",
    "harness/http",
    "harness/telemetry",
    "harness/target",
    "harness/measure",
    "harness/cupti",
    "harness/profile",
    "harness/versions",
    "harness/doctor",
    "harness/explain/facts",
    "harness/explain/logs",
    "harness/explain/rules",
    "harness/explain/live",
    "harness/job",
    "harness/explain",
    "harness/history",
    "harness/bisect",
    "harness/tune",
    "harness/capacity",
    "harness/gate",
    "harness/cli",
]


def sources():
    for top in {folder.split("/")[0] for folder in HARNESS + ENGINE}:
        for path in (ROOT / top).rglob("*.[ch]"):
            yield path, path.parent.relative_to(ROOT).as_posix(), path.read_text()


class Layering(unittest.TestCase):
    def test_includes_point_down(self):
        for path, folder, text in sources():
            order = ENGINE if folder in ENGINE else HARNESS
            for included in re.findall(r'#include "(.*)"', text):
                self.assertIn(included.rpartition("/")[0], order[: order.index(folder) + 1], path)

    def test_sql_and_linux_paths_stay_in_their_places(self):
        for path, folder, text in sources():
            self.assertTrue("sqlite3.h" not in text or folder == "results/store", path)
            self.assertTrue(
                not re.search(r'"/?(proc|sys)[/"].*[,)]', text) or path.stem.endswith("_linux"), path
            )

    def test_libraries_neither_print_nor_exit(self):
        writers = (
            "common/util/alloc.c",
            "common/terminal/output.c",
            "common/terminal/progress_stderr.c",
            "common/cli/program.c",
        )
        for path, folder, text in sources():
            if (
                not folder.startswith(("harness/cli", "engine/cli", "harness/gate", "harness/job"))
                and path.relative_to(ROOT).as_posix() not in writers
            ):
                code = re.sub(r'(?s)/\*.*?\*/|"(?:\\.|[^"\\\n])*"', "", text)
                self.assertNotRegex(code, r"\b((printf|puts|perror|exit)\(|std(out|err)\b)", path)

    def test_only_the_engine_has_the_forward_pass(self):
        for program, expected in (("tokpace", False), ("tokpace-engine", True)):
            symbols = subprocess.check_output(["nm", BIN.with_name("bin") / program], text=True)
            self.assertEqual("backend_forward" in symbols, expected)


unittest.main()
