"""llama-cpp-python: its server was slower than its library, with other settings.

`./dev peers` installs both. TOKPACE_LLAMA_CPP_PYTHON may name another Python that has them."""

import shlex
import shutil
import unittest

from support.incident import Incident
from support.programs import LLAMA_CPP_PYTHON, ROOT, TINY, causes, skip_all

PYTHON = shutil.which(LLAMA_CPP_PYTHON) or skip_all("llama-cpp-python is missing; './dev peers' installs it")
LIBRARY = (
    "driver:"
    + shlex.join([PYTHON, str(ROOT / "examples/drivers/llama_cpp_driver.py")])
    + " {model} --context 512 --threads 1"
)
SERVER = f"openai:{shlex.quote(PYTHON)} -m llama_cpp.server --model {{model}} --port {{port}}"
SERVER += " --n_ctx 512 --n_threads 1 --n_threads_batch 1"


class LlamaCppPython(Incident):
    def explain(self, server):
        """The gaps are only about twofold, so it measures again if noise leaves tokpace unsure."""
        for _ in range(3):
            report = self.json("explain", LIBRARY, server, "--model", TINY, "--budget", 20)
            print(f"\n{report['summary']} {list(causes(report))}\n  ms by part: {report['parts_ms']}")
            if not report["summary"].startswith("Unsure"):
                break
        return report

    def test_the_server_is_slower_than_the_library(self):
        self.assertIn("Regression: ", self.explain(SERVER)["summary"])

    def test_a_planted_setting_is_named_and_the_prompt_is_what_grew(self):
        report = self.explain(SERVER + " --n_batch 1")
        self.assertIn("settings-differ", causes(report))
        self.assertIn("batch", causes(report)["settings-differ"]["evidence"])
        self.assertGreater(report["parts_ms"][1]["prompt"], 1.2 * report["parts_ms"][0]["prompt"])


unittest.main()
