"""Spice.ai: an error string was formatted in the comparator that sorts the vocabulary for each token."""

import re
import unittest

from support.incident import Incident
from support.programs import TINY
from support.skips import can_profile

FORMATTING = (
    '\n    static char why[64];\n    snprintf(why, sizeof why, "cannot order %f and %f", a.weight, b.weight);'
)


class Spice(Incident):
    def test_the_commit_the_cause_and_the_function_are_named(self):
        repo = self.copy_sources()
        good, sampler = repo.pad(3)[0], repo.folder / "engine/sampling/sampler.c"
        sampler.write_text(
            "#include <stdio.h>\n"
            + re.sub(r"static bool sorts_before\(.*", lambda line: line[0] + FORMATTING, sampler.read_text())
        )
        guilty = repo.commit("Prepare an error message")
        repo.pad(3)
        options = "--model", TINY, "--case", "tg32:sampled", "--threshold", 100
        _, report = self.assert_cause("sampler-bound", "bisect", good, "HEAD", *options, status=1)
        self.assertEqual([each["commit"] for each in report["culprits"]], [guilty])
        _, report = self.assert_cause(
            "sampler-bound", "explain", f"{guilty}~", guilty, *options, "--budget", 20
        )
        self.assertGreater(report["parts_ms"][1]["sampling"], 5 * report["parts_ms"][0]["sampling"])
        if not can_profile():
            self.skipTest("perf cannot record here, so only the commit and the cause were checked")
        functions = [each["name"] for each in report["differences"] if each["kind"] == "function"]
        self.assertRegex(" ".join(functions), "printf|mpn")


unittest.main()
