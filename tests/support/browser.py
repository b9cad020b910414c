"""Headless Chromium, driven over its debugging pipe. It can reach no host."""

import base64
import fcntl
import json
import os
import shutil
import subprocess
from pathlib import Path

CHROMIUM = shutil.which("chromium")
QUIET = (
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND",
)


class Browser:
    """One tab. `events` has what the browser has reported of its own accord, such as errors and dialogs."""

    def __init__(self, folder):
        (their_in, self.out), (self.answers, their_out) = os.pipe(), os.pipe()

        def place_pipes():
            copies = [fcntl.fcntl(fd, fcntl.F_DUPFD, 10) for fd in (their_in, their_out)]
            for number, fd in enumerate(copies, 3):
                os.dup2(fd, number)

        command = [
            str(CHROMIUM),
            "--headless",
            "--no-sandbox",
            "--remote-debugging-pipe",
            "--hide-scrollbars",
        ]
        self.process = subprocess.Popen(
            [*command, f"--user-data-dir={folder}/browser", *QUIET],
            preexec_fn=place_pipes,
            close_fds=False,
            stderr=subprocess.DEVNULL,
        )
        os.close(their_in)
        os.close(their_out)
        self.unread, self.session, self.events = b"", {}, []
        target = self.ask("Target.createTarget", url="about:blank")
        self.session = self.ask("Target.attachToTarget", flatten=True, **target)
        for domain in "Page", "Runtime", "Log":
            self.ask(f"{domain}.enable")
        self.ask("Emulation.setFocusEmulationEnabled", enabled=True)

    def close(self):
        os.close(self.out)
        os.close(self.answers)
        self.process.wait()

    def read(self):
        while b"\0" not in self.unread:
            piece = os.read(self.answers, 1 << 20)
            assert piece, "Chromium has ended"
            self.unread += piece
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        if "id" not in message:
            self.events.append(message)
            # A dialog would stop the page for good.
            assert message["method"] != "Page.javascriptDialogOpening", message
        return message

    def ask(self, method, **params):
        os.write(
            self.out,
            json.dumps({"id": 1, "method": method, "params": params} | self.session).encode() + b"\0",
        )
        while "id" not in (reply := self.read()):
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def evaluate(self, expression):
        reply = self.ask("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def open(self, url, script=True):
        self.ask("Emulation.setScriptExecutionDisabled", value=not script)
        self.events.clear()
        self.ask("Page.navigate", url=url)
        while not any(each["method"] == "Page.loadEventFired" for each in self.events):
            self.read()

    def complaints(self):
        """The page's uncaught errors, and what its policy has had to block."""
        return [
            each for each in self.events if each["method"] in ("Runtime.exceptionThrown", "Log.entryAdded")
        ]

    def view(self, width, scheme="light", vision="none", height=900):
        self.ask(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=height,
            deviceScaleFactor=1,
            mobile=width < 500,
        )
        self.ask("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.ask("Emulation.setEmulatedVisionDeficiency", type=vision)

    def press(self, key, code):
        for kind in "rawKeyDown", "keyUp":
            self.ask("Input.dispatchKeyEvent", type=kind, key=key, windowsVirtualKeyCode=code)

    def point_at(self, selector, across=0.5):
        """Moves the mouse to the element, at that fraction of its width."""
        x, y = self.evaluate(
            f"(() => {{ const found = document.querySelector({json.dumps(selector)});"
            "found.scrollIntoView({block: 'center'}); const box = found.getBoundingClientRect();"
            f"return [box.left + {across} * box.width, box.top + box.height / 2]; }})()"
        )
        self.ask("Input.dispatchMouseEvent", type="mouseMoved", x=x, y=y)

    def save_picture(self, path, **options):
        Path(path).write_bytes(base64.b64decode(self.ask("Page.captureScreenshot", **options)["data"]))
