"""llama-cpp-python: its server was slower than its library, with other settings.

`./dev peers` installs both. TOKPACE_LLAMA_CPP_PYTHON may name another Python that has them."""

import shlex
import shutil
import unittest

from support.incident import Incident
from support.programs import LLAMA_CPP_PYTHON, ROOT, causes, skip_all

PYTHON = shutil.which(LLAMA_CPP_PYTHON) or skip_all("llama-cpp-python is missing; './dev peers' installs it")
LIBRARY = (
    "driver:"
    + shlex.join([PYTHON, str(ROOT / "examples/drivers/llama_cpp_driver.py")])
    + " {model} --context 512 --threads 2"
)
SERVER = f"openai:{shlex.quote(PYTHON)} -m llama_cpp.server --model {{model}} --port {{port}}"
SERVER += " --n_ctx 512 --n_threads 2 --n_threads_batch 2"


class LlamaCppPython(Incident):
    uses_real_hub = True

    def test_the_gap_its_layer_and_a_planted_setting(self):
        options = "--model", "synthetic:135m:q8_0", "--budget", 60
        report = self.json("explain", LIBRARY, SERVER, *options)
        print(
            f"\nAs they come: {report['summary']} {list(causes(report))}\n  ms by part: {report['parts_ms']}"
        )
        finding, report = self.assert_cause(
            "settings-differ", "explain", LIBRARY, SERVER + " --n_batch 1", *options
        )
        print(f"  ms by part: {report['parts_ms']}")
        self.assertIn("batch", finding["evidence"])
        self.assertGreater(report["parts_ms"][1]["prompt"], 1.2 * report["parts_ms"][0]["prompt"])


unittest.main()
