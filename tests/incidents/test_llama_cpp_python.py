"""llama-cpp-python: its server was slower than its library, with other settings.

`./dev peers` installs both. TOKPACE_LLAMA_CPP_PYTHON may name another Python that has them."""

import shlex
import shutil
import unittest

from support.incident import Incident
from support.programs import LLAMA_CPP_PYTHON, ROOT, TINY, skip_all

PYTHON = shutil.which(LLAMA_CPP_PYTHON) or skip_all("llama-cpp-python is missing; './dev peers' installs it")
LIBRARY = (
    "driver:"
    + shlex.join([PYTHON, str(ROOT / "examples/drivers/llama_cpp_driver.py")])
    + " {model} --context 512 --threads 1"
)
SERVER = f"openai:{shlex.quote(PYTHON)} -m llama_cpp.server --model {{model}} --port {{port}}"
SERVER += " --n_ctx 512 --n_threads 1 --n_threads_batch 1"
OPTIONS = "--model", TINY, "--budget", 20


class LlamaCppPython(Incident):
    def test_the_server_is_slower_than_the_library(self):
        report = self.json("explain", LIBRARY, SERVER, *OPTIONS)
        print(f"\n{report['summary']}\n  ms by part: {report['parts_ms']}")
        self.assertIn("Verdict: slower", report["summary"])

    def test_a_planted_setting_is_named_and_the_prompt_is_what_grew(self):
        unbatched = SERVER + " --n_batch 1"
        finding, report = self.assert_cause("settings-differ", "explain", LIBRARY, unbatched, *OPTIONS)
        print(f"  ms by part: {report['parts_ms']}")
        self.assertIn("batch", finding["evidence"])
        self.assertGreater(report["parts_ms"][1]["prompt"], 1.2 * report["parts_ms"][0]["prompt"])


unittest.main()
