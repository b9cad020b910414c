"""The rules look up remedies by name, so their names must agree with those in the presets."""

import re
import unittest

from support.programs import ROOT

RULES = "".join(path.read_text() for path in (ROOT / "harness/explain/rules").glob("*.c"))
SECTION = (ROOT / "suites/presets/unknown.ini").read_text().partition("\n[remedies]\n")[2].partition("\n[")[0]
KEYS = set(re.findall(r"(?m)^([\w-]+) = ", SECTION))


class Remedies(unittest.TestCase):
    def test_the_unknown_engine_has_exactly_the_remedies_that_the_rules_use(self):
        uses = re.findall(r"remedy(?:_for)?\(context,[^,;]*|remedy_key = [^;]*", RULES)
        used = set(re.findall(r'"([a-z]+(?:-[a-z]+)+)"', " ".join(uses)))
        self.assertGreater(len(used), 10)
        self.assertEqual(used, KEYS)


unittest.main()
