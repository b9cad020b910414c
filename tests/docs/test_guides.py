"""Each guide's `console` blocks run as written, in one shell, in a stand-in for the checkout.

A command must exit with 0, or with the status that a following `echo $?` shows. Its output must contain the
lines that the guide shows below it, in order, and each line's words in order. Numbers, ids and `...` match
anything.
"""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import unittest
from dataclasses import dataclass, field
from pathlib import Path

from support.programs import BIN, EMULATED, ROOT, TINY, ProgramTest

GUIDES = ROOT / "docs/guides"


@dataclass
class Step:
    command: str
    shown: list = field(default_factory=list)
    status: int = 0


def steps_of(guide):
    steps = []
    for block in re.findall(r"^```console\n(.*?)^```$", guide, re.M | re.S):
        for entry in re.split(r"^\$ ", block, flags=re.M)[1:]:
            command, *shown = entry.splitlines()
            if command == "echo $?":
                steps[-1].status = int(shown[0])
            else:
                steps.append(Step(command, shown))
    return steps


def words(line):
    """Returns the words that must match. Ids are left out. So is the "to" in "2.1 to 3.4 times", because
    the same interval may come out as "at least 2.1 times"."""
    line = re.sub(r"\b[0-9a-f]{8,}\b|(?<=[%\d]) to (?=\d)|at least (?=\d)", " ", line)
    return re.findall(r"(?<![\w.])[A-Za-z][\w+-]*(?:\.\w+)*", line)


def has_words(line, wanted):
    rest = iter(words(line))
    return all(word in rest for word in wanted)


def first_missing(shown, output):
    rest = iter(output.splitlines())
    for line in shown:
        if (wanted := words(line)) and not any(has_words(each, wanted) for each in rest):
            return line
    return None


class Reading(unittest.TestCase):
    def test_a_status_belongs_to_the_command_before_it(self):
        guide = "```\n$ not this\n```\n```console\n$ a\nout\n$ echo $?\n3\n$ b\n```\n"
        self.assertEqual(steps_of(guide), [Step("a", ["out"], 3), Step("b")])

    def test_figures_and_ids_may_differ_and_words_and_their_order_may_not(self):
        shown = ["run ab12cd34ef: pp4+tg4 2.9x", "...", "v1.1 is 5% slower ..."]
        self.assertIsNone(first_missing(shown, "run 0123456789: pp4+tg4 1x\nmore\nv1.1 is 7% slower now"))
        self.assertEqual(first_missing(shown, "run: pp4+tg4\nv1.1 is 7% faster"), shown[2])
        self.assertEqual(first_missing(shown, "run: pp4+tg4\nv1.0 is 7% slower"), shown[2])
        self.assertEqual(first_missing(shown, "v1.1 is 7% slower\nrun: pp4+tg4"), shown[2])
        self.assertEqual(first_missing(shown, "run: pp8\nv1.1 is 7% slower"), shown[0])

    def test_an_interval_may_have_no_upper_end(self):
        shown = ["pp32  3.0 times slower  2.1 to 3.4 times"]
        self.assertIsNone(first_missing(shown, "pp32  2.9 times slower  at least 2.1 times"))
        self.assertEqual(first_missing(shown, "pp32  2.9 times slower  too few pairs"), shown[0])

    def test_every_block_of_every_guide_is_run(self):
        for guide in GUIDES.glob("*.md"):
            self.assertTrue(hasattr(Guides, "test_" + guide.stem.replace("-", "_")), guide)
            self.assertEqual(
                set(re.findall(r"^```(.*)\n(?s:.*?)^```$", guide.read_text(), re.M)), {"console"}
            )


class Guides(ProgramTest):
    def make_checkout(self):
        checkout = self.folder / "checkout"
        (checkout / "build").mkdir(parents=True)
        (checkout / "build/bin").symlink_to(BIN.resolve())
        for name in "examples", "suites", "tokpace.ini":
            (checkout / name).symlink_to(ROOT / name)
        return checkout

    def follow(self, name, without=None):
        steps = steps_of((GUIDES / name).read_text())
        steps = [step for step in steps if not (without and without in step.command)]
        self.assertTrue(steps)
        outputs = [self.folder / f"output-{number}" for number in range(len(steps))]
        # The script prints each command's exit status, and stops after the first one that is wrong.
        script = "".join(
            f"{{ {step.command}\n}} >{shlex.quote(str(output))} 2>&1\n"
            f"status=$?; echo $status; ((status == {step.status})) || exit\n"
            for step, output in zip(steps, outputs, strict=True)
        )
        # Put the real python3 first on PATH: a version manager's wrapper is several times slower to start.
        path = f"{Path(sys.executable).parent}{os.pathsep}{self.env['PATH']}"
        config = self.write("gitconfig", "[user]\nname = Reader\nemail = reader@example.com\n")
        env = {k: v for k, v in self.env.items() if not k.startswith(("GIT_", "COLUMNS"))}
        env |= {"PATH": path, "GIT_CONFIG_GLOBAL": str(config)}
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "start_new_session": True}
        with subprocess.Popen(["bash", "-c", script], cwd=self.make_checkout(), env=env, **options) as shell:
            try:
                statuses = shell.communicate(timeout=600)[0].split()
            except BaseException:
                os.killpg(shell.pid, signal.SIGKILL)
                raise
        for step, output, status in zip(steps, outputs, statuses, strict=False):
            text = output.read_text()
            self.assertEqual(int(status), step.status, f"\n$ {step.command}\n{text}")
            self.assertIsNone(first_missing(step.shown, text), f"not printed by\n$ {step.command}\n{text}")
        self.assertEqual(len(statuses), len(steps))

    def test_local_runs(self):
        isa = json.loads(self.engine("worker", "--model", TINY).stdout)["settings"]["isa"]
        if EMULATED or isa == "portable":
            self.follow("local-runs.md", without="isa=portable")
            reason = "the guide's verdict needs a real CPU with vector kernels; its other commands passed"
            print(f"skipped: {reason}", file=sys.stderr)
            self.skipTest(reason)
        self.follow("local-runs.md")

    def test_your_engine(self):
        self.follow("your-engine.md")

    def test_gate(self):
        self.follow("gate.md")

    def test_finding_a_commit(self):
        self.follow("finding-a-commit.md")

    def test_history(self):
        self.follow("history.md")


if __name__ == "__main__":
    unittest.main()
