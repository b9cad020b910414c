"""Every example is read through every kind of damage, and damage never makes a wrong figure."""

import random
import re
import unittest

from support.pastes import PasteTest, damage_for, expected, is_close, rates, text_of, wrapped

FILES = expected()


class Damage(PasteTest):
    def assert_right_figures_or_none(self, text, wanted):
        for result in self.read(text):
            for column, rate in enumerate(rates(result)[1:], 1):
                is_right = rate is None or any(is_close(rate, row[column]) for row in wanted)
                self.assertTrue(is_right, (text, rates(result)))

    def test_every_file_under_every_damage(self):
        for name, wanted in FILES.items():
            text = text_of(name)
            for kind, damage in damage_for(text).items():
                with self.subTest(file=name, damage=kind):
                    self.assert_rates(self.read(damage(text)), wanted)

    def test_a_cut_gives_right_figures_or_none(self):
        for name, wanted in FILES.items():
            text = text_of(name)
            cuts = [match.start() + 1 for match in re.finditer(r"\d(?=[\d.m])", text)]
            for cut in random.Random(1).sample(cuts, min(len(cuts), 30)):
                self.assert_right_figures_or_none(text[:cut], wanted)
                self.assert_right_figures_or_none(text[cut:], wanted)

    def test_lines_that_a_terminal_broke_give_right_figures_or_none(self):
        for name, wanted in FILES.items():
            for width in (61, 80, 100, 120):
                self.assert_right_figures_or_none(wrapped(width)(text_of(name)), wanted)


unittest.main()
