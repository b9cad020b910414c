"""The profile by GPU kernel, through the real injected library and a stand-in for the driver and CUPTI."""

import json
import shlex
import subprocess
import unittest
from pathlib import Path

from support.programs import BIN, ProgramTest, skip_all
from support.skips import can_profile

STAND_IN = BIN.parent / "tests/cuda-stand-in"
if not (STAND_IN / "engine").exists():
    skip_all("the build did not find CUPTI's headers")

OPTIONS = "--suite", "suite.ini", "--threshold", 50, "--pairing", "alternating", "--budget", 3


def toy(plant="", *variables):
    return "driver:exec env " + shlex.join([*variables, str(STAND_IN / "engine"), plant])


def names(report):
    return [each["name"] for each in report["functions"]]


class Kernels(ProgramTest):
    def setUp(self):
        super().setUp()
        del self.env["TOKPACE_PROFILE"]
        (self.folder / "lib").mkdir()
        # The loader splits its path at odd characters, which the test's folder has.
        self.env["LD_LIBRARY_PATH"] = f"{STAND_IN}:lib"
        (self.folder / "lib/libcupti.so.13").symlink_to(STAND_IN / "libcuda.so.1")
        self.gate("gen_tps")

    def gate(self, metric):
        self.write("suite.ini", f"[suite]\nendurance = no\ngate = {metric}\n[case pp4+tg6]\n")

    def compare(self, base, head):
        return self.json("compare", base, head, *OPTIONS, status=1)

    def test_the_kernel_is_named_and_the_wait_for_it_is_not(self):
        report = self.compare(toy(), toy("kernel"))
        self.assertEqual(names(report)[0], "[GPU] matmul_rows<8>")
        self.assertFalse({"[GPU] attend", "stand_in_synchronize"} & set(names(report)))
        first = report["functions"][0]
        self.assertEqual((first["phase"], first["callers"]), ("generation", []))
        self.assertAlmostEqual(first["growth_ms"], 12, delta=3)
        self.assertTrue(0 < first["low"] < first["growth_ms"] < first["high"], first)
        stacks = self.tokpace("export", "--format", "folded-diff").stdout
        self.assertIn("generation;[GPU kernels];[GPU] [copy to the host] ", stacks)
        self.assertIn("generation;[GPU idle] ", stacks)

        # The traced starts come after all those of the verdict.
        starts = (self.folder / "starts").read_text()
        self.assertRegex(starts, r"\A(plain\n){2,}(traced\n){2,}\Z")
        (self.folder / "starts").unlink()
        self.json("compare", toy(), toy("kernel"), *OPTIONS, "--profile", "never", status=1)
        self.assertNotIn("traced", (self.folder / "starts").read_text())

    def test_a_prompts_kernel_is_timed_for_a_prompt_token(self):
        self.gate("ttft_ms")
        first = self.compare(toy(), toy("prompt"))["functions"][0]
        self.assertEqual((first["name"], first["phase"]), ("[GPU] read_prompt", "prompt"))
        self.assertAlmostEqual(first["growth_ms"] * first["tokens"], 48, delta=3)

    def test_a_slow_host_leaves_the_gpu_idle(self):
        report = self.compare(toy(), toy("host"))
        self.assertIn("gpu-idle", [each["kind"] for each in report["waits"]])
        self.assertFalse([each for each in report["functions"] if "[GPU" in each["name"] and each["low"] > 1])
        if can_profile():
            self.assertEqual(names(report)[0], "choose_token")

    def test_a_childs_kernels_are_traced_even_where_the_cpu_cannot_be(self):
        refuse = self.folder / "refuse"
        subprocess.run(["cc", Path(__file__).with_name("refuse_perf.c"), "-o", refuse], check=True)
        command = [BIN / "tokpace", "compare", toy(), toy("worker"), *OPTIONS, "--format", "json"]
        report = json.loads(self.call(refuse, *command, status=1).stdout)
        self.assertEqual(names(report)[0], "[GPU] triton_mlp")
        self.assertRegex(" ".join(report["profile_notes"]), "Only the GPU was profiled: .*perf_event")

    def test_a_side_that_cannot_be_traced_makes_no_kernel_of_the_other_seem_new(self):
        for variable, cause in (
            ("TOKPACE_CUPTI=/missing/libcupti.so", "cannot load TOKPACE_CUPTI: /missing/libcupti.so"),
            ("TOKPACE_CUPTI=libm.so.6", "libm.so.6 has no cupti"),
            ("STAND_IN_FAULT=future", "version 140000"),
            ("STAND_IN_FAULT=old-driver", "CUPTI_ERROR_NOT_INITIALIZED"),
            ("STAND_IN_FAULT=in-use", "already in use"),
            ("STAND_IN_FAULT=untimed", "records were lost"),
            ("STAND_IN_FAULT=wall-clock", "records were lost"),
            ("STAND_IN_FAULT=drops", "records were lost"),
            ("-uCUDA_INJECTION64_PATH", "has not initialised it"),
        ):
            with self.subTest(variable):
                report = self.compare(toy("", variable), toy("kernel"))
                self.assertNotIn("[GPU", str(names(report)))
                self.assertRegex(
                    " ".join(report["profile_notes"]), f"No GPU kernels were traced: base: .*{cause}"
                )

    def test_another_tools_injection_is_left_alone(self):
        self.env["CUDA_INJECTION64_PATH"] = "/another/tool.so"
        self.assertIn("another tool", " ".join(self.compare(toy(), toy("kernel"))["profile_notes"]))


unittest.main()
