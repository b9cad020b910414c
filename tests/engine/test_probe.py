"""Tests `tokpace-engine probe`, which measures memory bandwidth and the int8 rate."""

import math
import unittest

from support.programs import ProgramTest


class Probe(ProgramTest):
    def test_every_level_that_this_cpu_has_gives_both_rates(self):
        best = self.json("probe", "--time", "1ms", program="tokpace-engine")["isa"]
        levels = ["portable", "neon"] if best == "neon" else ["portable", "avx2", "avx512"]
        for isa in levels[: levels.index(best) + 1]:
            probe = self.json(
                "probe", "--isa", isa, "--threads", 3, "--time", "1ms", program="tokpace-engine"
            )
            self.assertEqual((probe["isa"], probe["threads"]), (isa, 3))
            self.assertTrue(all(0 < probe[key] < math.inf for key in ("bandwidth_gbs", "int8_gops")), probe)

    def test_the_text_has_units(self):
        self.assertRegex(self.engine("probe", "--time", "1ms").stdout, "(?s)GB/s.*G operations/s")

    def test_bad_options_are_named(self):
        for option, value in (("--threads", "0"), ("--isa", "sse9"), ("--time", "soon"), ("--format", "xml")):
            self.refused(["probe", option, value], value, program="tokpace-engine")


unittest.main()
