"""The report in headless Chromium, with hostile names and commit subjects.

TOKPACE_SCREENSHOTS names a folder for pictures."""

import json
import os
import unittest
from pathlib import Path

from support.browser import CHROMIUM, Browser
from support.programs import skip_all
from support.showcase import HOSTILE, SUBJECT, Showcase

if not CHROMIUM:
    skip_all("Chromium is missing; './dev peers' installs it")

# With every fold open: the least contrast of any text with what is behind it, the smallest text, the page's
# width, and the labels of an axis that run into each other or out of their chart.
MEASURE = """(() => {
  const all = (selector, root = document) => [...root.querySelectorAll(selector)], style = getComputedStyle;
  all('details').forEach(each => each.open = true);
  const light = colour => colour.match(/[\\d.]+/g).slice(0, 3).map(each => (each / 255) ** 2.2)
    .reduce((sum, each, at) => sum + each * [0.2126, 0.7152, 0.0722][at], 0.05);
  const paper = each => style(each).backgroundColor == 'rgba(0, 0, 0, 0)' ? paper(each.parentElement)
    : light(style(each).backgroundColor);
  const texts = all('li, td, th, dt, dd, a, pre, span, summary, text').filter(each => each.textContent);
  const contrasts = texts.map(each =>
    light(style(each)[each.ownerSVGElement ? 'fill' : 'color']) / paper(each));
  const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom - 2 && b.top < a.bottom - 2;
  const clashes = all('figure').flatMap(figure => {
    const frame = figure.getBoundingClientRect();
    const boxes = all('.x text, .y', figure).filter(each => style(each.parentNode).display != 'none')
      .map(each => [each.textContent, each.getBoundingClientRect()]);
    return boxes.filter(([, a], at) => a.left < frame.left - 8 || a.right > frame.right + 8
      || boxes.slice(0, at).some(([, b]) => meet(a, b)));
  });
  return {contrast: Math.min(...contrasts.map(each => Math.max(each, 1 / each))),
    smallest: Math.min(...texts.map(each => parseFloat(style(each).fontSize))),
    width: document.documentElement.scrollWidth, clashes: clashes.map(([text]) => text),
    trend: document.querySelector('#trends .plot').clientWidth, charts: all('.plot').length,
    dark: paper(document.body) < 0.2, fetched: performance.getEntriesByType('resource').length};
})()"""
CARDS = "[id^=regression-] h3"
TAB, END, LEFT, DOWN = ("Tab", 9), ("End", 35), ("ArrowLeft", 37), ("ArrowDown", 40)


class Page(Showcase):
    def open(self):
        self.url = self.write("report.html", self.page()).as_uri()
        self.browser = Browser(self.folder)
        self.addCleanup(self.browser.close)
        self.browser.view(1400)
        self.browser.open(self.url)

    def shown(self, selector):
        """The texts of those elements that the reader can see."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.browser.evaluate(
            f"{found}.filter(each => each.checkVisibility()).map(each => each.textContent)"
        )

    def test_it_reads_on_a_desk_on_a_phone_in_the_dark_and_without_colour(self):
        self.measure()
        self.open()
        for name, width, scheme, vision in (
            ("desk", 1400, "light", "none"),
            ("phone", 360, "dark", "none"),
            ("grey", 800, "light", "achromatopsia"),
        ):
            self.browser.view(width, scheme, vision)
            seen = self.browser.evaluate(MEASURE)
            if folder := os.environ.get("TOKPACE_SCREENSHOTS"):
                self.browser.save_picture(Path(folder, f"{name}.png"), captureBeyondViewport=True)
            self.assertEqual(
                (seen["dark"], seen["fetched"], seen["clashes"]), (scheme == "dark", 0, []), name
            )
            self.assertTrue(0.65 * width < seen["trend"] < seen["width"] <= width, (name, seen))
            self.assertTrue(
                seen["contrast"] >= 4.5 and seen["smallest"] >= 11 and seen["charts"] >= 15, (name, seen)
            )
        self.assertEqual(self.browser.complaints(), [])

    def test_it_can_be_explored_and_needs_no_script(self):
        self.open()
        self.check_tips()
        self.check_filters()
        self.assertEqual(self.browser.complaints(), [])
        self.browser.open(self.url)
        content = self.shown("h3, dd, pre, td, figure")
        self.browser.open(self.url, script=False)
        self.assertEqual((self.shown("h3, dd, pre, td, figure"), self.shown("select, button")), (content, []))

    def check_tips(self):
        # This chart has the commits from 209 to 289, with a step from 108 to 83 at 250.
        self.browser.point_at("#regression-1 .plot", (0.025 + 41 / 80) / 1.05)
        value, name, subject = self.shown("#tip > *")
        self.assertEqual((name, subject), (f"{self.commits[250][:10]}, 2026-09-08", SUBJECT))
        self.assertAlmostEqual(float(value.split()[0]), 83, delta=2)

        self.browser.evaluate("document.querySelector('#regression-1 button').focus()")
        for key in TAB, END, LEFT:
            self.browser.press(*key)
        self.assertEqual(self.shown("#regression-1 #tip small"), ["Change 288"])

    def check_filters(self):
        self.assertEqual(len(self.shown(CARDS)), 3)
        self.browser.evaluate("document.querySelector('[name=target]').focus()")
        for _ in range(2):
            self.browser.press(*DOWN)
        for _ in range(2):
            self.assertEqual(self.shown(".tile li"), [HOSTILE])
            self.assertEqual([len(self.shown(each)) for each in (CARDS, "#trends figure")], [1, 1])
            self.assertNotIn("Other changes", self.shown("nav a, h2"))
            # The address keeps the choice.
            self.browser.open(self.browser.evaluate("location.href"))
        self.browser.open(f"{self.url}?metric=first+token")
        self.assertEqual([each.split(" in ")[0] for each in self.shown(CARDS)], ["First token"])


unittest.main()
