"""LocalAI: no layers on the GPU, and then some.

The GPU is the stand-in NVML's. The engine is a driver that prints LocalAI's log and keeps that GPU busy."""

import shlex
import sys
import unittest

from support.incident import LOGS, Incident
from support.programs import BIN, ROOT, causes, driver


class LocalAi(Incident):
    def test_the_logs(self):
        finding, _ = self.assert_cause("cpu-fallback", "explain", LOGS / "localai-no-layers.log")
        self.assertIn("gpu_layers", finding["remedy"])
        finding, _ = self.assert_cause("partial-offload", "explain", LOGS / "localai-some-layers.log")
        self.assertRegex(finding["evidence"] + finding["remedy"], r"\d+ .*fit")

    @unittest.skipUnless(
        (BIN.parent / "tests/nvml-new").exists(), "nvml.h is missing; './dev peers' installs it"
    )
    def test_beside_a_gpu(self):
        self.env |= {
            "NVML_PLAY": "",
            "NVML_LOG": f"{self.folder}/work",
            "LD_LIBRARY_PATH": f"{BIN.parent}/tests/nvml-new",
        }
        few = "--case", "pp8+tg4", "--samples", 1
        on_the_cpu = driver("--spin", "--first-ms", 60, "--gap-ms", 60)
        self.assert_cause("cpu-fallback", "run", on_the_cpu, *few)
        busy = shlex.join([sys.executable, "-S", str(ROOT / "tests/support/gpu_driver.py"), "0"])
        log = shlex.quote(str(LOGS / "localai-some-layers.log"))
        self.assert_cause("partial-offload", "run", f"driver:cat {log} >&2; exec {busy} 30 30", *few)
        self.assertEqual(causes(self.json("run", f"driver:{busy} 90 90", *few)), {})
        self.crowd_the_cpus()
        # The kernel counts CPU time in ticks, and a crowded process gets few of them.
        on_the_cpu = driver("--spin", "--first-ms", 60, "--gap-ms", 400)
        self.assert_cause("cpu-fallback", "run", on_the_cpu, *few)


unittest.main()
