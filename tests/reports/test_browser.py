"""The report in headless Chromium, driven over its debugging pipe.

TOKPACE_SCREENSHOTS names a folder for pictures."""

import base64
import fcntl
import json
import os
import shutil
import subprocess
import unittest
from pathlib import Path

from support.programs import skip_all, wait_for
from support.showcase import Showcase

CHROMIUM = shutil.which("chromium") or skip_all("Chromium is missing; './dev peers' installs it")

# The least contrast of any text with the page, the smallest text, and the page's width.
MEASURE = """(() => {
  const light = colour => colour.match(/[\\d.]+/g).slice(0, 3).map(each => (each / 255) ** 2.2)
    .reduce((sum, each, at) => sum + each * [0.2126, 0.7152, 0.0722][at], 0.05);
  const paper = light(getComputedStyle(document.body).backgroundColor);
  const texts = [...document.querySelectorAll('li, td, a, pre, text')]
    .filter(each => each.textContent.trim());
  const inks = texts.map(each => light(getComputedStyle(each)[each.ownerSVGElement ? 'fill' : 'color']));
  const sizes = texts.map(each => parseFloat(getComputedStyle(each).fontSize) * (each.getScreenCTM ?
    Math.hypot(each.getScreenCTM().a, each.getScreenCTM().b) : 1));
  return {contrast: Math.min(...inks.map(ink => Math.max(ink / paper, paper / ink))), dark: paper < 0.2,
    smallest: Math.min(...sizes), width: document.documentElement.scrollWidth,
    charts: document.querySelectorAll('svg').length,
    fetched: performance.getEntriesByType('resource').length};
})()"""


class Browser(Showcase):
    def open_browser(self):
        (their_in, our_out), (our_in, their_out) = os.pipe(), os.pipe()

        def place_pipes():
            for number, fd in enumerate(
                [fcntl.fcntl(fd, fcntl.F_DUPFD, 10) for fd in (their_in, their_out)], 3
            ):
                os.dup2(fd, number)

        quiet = (
            "--disable-background-networking",
            "--disable-component-update",
            "--host-resolver-rules=MAP * ~NOTFOUND",
        )
        command = [
            CHROMIUM,
            "--headless",
            "--no-sandbox",
            "--remote-debugging-pipe",
            f"--user-data-dir={self.folder}/browser",
            *quiet,
        ]
        process = subprocess.Popen(
            command, preexec_fn=place_pipes, close_fds=False, stderr=subprocess.DEVNULL
        )
        os.close(their_in)
        os.close(their_out)
        self.pipes, self.unread, self.session = (our_in, our_out), b"", {}
        self.addCleanup(process.wait)
        self.addCleanup(os.close, our_in)
        self.addCleanup(os.close, our_out)
        target = self.ask("Target.createTarget", url="about:blank")
        self.session = self.ask("Target.attachToTarget", flatten=True, **target)

    def ask(self, method, **params):
        os.write(
            self.pipes[1],
            json.dumps({"id": 1, "method": method, "params": params} | self.session).encode() + b"\0",
        )
        while True:
            while b"\0" not in self.unread:
                piece = os.read(self.pipes[0], 1 << 20)
                self.assertTrue(piece, "Chromium has ended")
                self.unread += piece
            message, self.unread = self.unread.split(b"\0", 1)
            if "id" in (reply := json.loads(message)):
                return reply["result"]

    def evaluate(self, expression):
        return self.ask("Runtime.evaluate", expression=expression, returnByValue=True)["result"]["value"]

    def test_it_reads_on_a_phone_in_the_dark_and_without_colour(self):
        self.measure()
        page = self.write("report.html", self.page())
        self.open_browser()
        self.ask("Page.navigate", url=page.as_uri())
        wait_for(
            lambda: self.evaluate("document.readyState == 'complete' && document.title != ''"), "the page"
        )
        for name, width, scheme, vision in (
            ("desk", 1280, "light", "none"),
            ("phone", 360, "dark", "none"),
            ("grey", 800, "light", "achromatopsia"),
        ):
            self.ask(
                "Emulation.setDeviceMetricsOverride",
                width=width,
                height=800,
                deviceScaleFactor=1,
                mobile=width < 500,
            )
            self.ask(
                "Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}]
            )
            self.ask("Emulation.setEmulatedVisionDeficiency", type=vision)
            seen = self.evaluate(MEASURE)
            if folder := os.environ.get("TOKPACE_SCREENSHOTS"):
                picture = self.ask("Page.captureScreenshot", captureBeyondViewport=True)["data"]
                Path(folder, f"{name}.png").write_bytes(base64.b64decode(picture))
            self.assertEqual((seen["dark"], seen["fetched"]), (scheme == "dark", 0))
            self.assertTrue(
                seen["width"] <= width
                and seen["contrast"] >= 4.5
                and seen["smallest"] >= 9
                and seen["charts"] >= 10,
                (name, seen),
            )


unittest.main()
