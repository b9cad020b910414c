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
    def test_the_commit_the_cause_the_function_and_the_line_are_named(self):
        repo = self.copy_sources()
        good, sampler = repo.pad(3)[0], repo.folder / "engine/sampling/sampler.c"
        sampler.write_text(
            "#include <stdio.h>\n"
            + re.sub(r"static bool sorts_before\(.*", lambda line: line[0] + FORMATTING, sampler.read_text())
        )
        guilty = repo.commit("Prepare an error message")
        repo.pad(3)
        options = "--model", TINY, "--case", "tg32:sampled", "--threshold", 100
        del self.env["TOKPACE_PROFILE"]
        _, bisection = self.assert_cause("sampler-bound", "bisect", good, "HEAD", *options, status=1)
        self.assertEqual([each["commit"] for each in bisection["culprits"]], [guilty])
        _, report = self.assert_cause(
            "sampler-bound", "explain", f"{guilty}~", guilty, *options, "--budget", 20
        )
        self.assertGreater(report["parts_ms"][1]["sampling"], 5 * report["parts_ms"][0]["sampling"])
        if not can_profile():
            self.skipTest("perf_event_open is refused here, so only the commit and the cause were checked")
        line = sampler.read_text().split("snprintf")[0].count("\n") + 1
        for first in (bisection["culprits"][0]["functions"][0], report["functions"][0]):
            print(f"  {first}")
            self.assertEqual(
                (first["name"], first["file"], first["line"]),
                ("sorts_before", "engine/sampling/sampler.c", line),
            )
            self.assertIn("printf", first["mostly_in"])


unittest.main()
