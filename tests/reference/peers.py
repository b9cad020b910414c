"""What the checks against other engines share. Each skips unless its peer is installed."""

import importlib.util
import shlex
import shutil
import subprocess
import sys
import unittest

from support.programs import ROOT, ProgramTest

GRANITE = "hf:ibm-granite/granite-3.1-1b-a400m-instruct"


def example_driver(name):
    return f"driver:{shlex.join([sys.executable, str(ROOT / 'examples/drivers' / name)])} {{model}}"


def needs_modules(*names):
    def found(name):
        parent = name.rpartition(".")[0]
        return (not parent or found(parent)) and importlib.util.find_spec(name)

    missing = [name for name in names if not found(name)]
    return unittest.skipIf(missing, f"cannot import: {' '.join(missing)}")


def needs_programs(*names):
    missing = [name for name in names if not shutil.which(name)]
    return unittest.skipIf(missing, f"not on PATH: {' '.join(missing)}")


class PeerTest(ProgramTest):
    uses_real_hub = True

    def peer(self, *command, **options):
        done = subprocess.run(
            list(map(str, command)),
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            **options,
        )
        self.assertEqual(done.returncode, 0, done.stderr[-3000:])
        return done

    def tokenize(self, model, text):
        return [
            int(word)
            for word in self.engine("tokenize", "--model", model, "--file", "-", text=text).stdout.split()
        ]


TEXTS = [
    "Hello world! 123 and 4567890",
    "  two spaces,\ttabs\n\n\nand line ends \n ",
    "I'm sure they'RE right; it's 3.14159, isn't it?!",
    "naïve café, Ελληνικά, 日本語のテキスト, 🦙🚀 and ٣٤٥",
    "<|im_start|>user\nHi<|im_end|>\n<s>x</s> y",
    "def f(x):\n    return {x: [1, 2]}  # ...",
]
