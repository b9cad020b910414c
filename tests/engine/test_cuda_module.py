"""Tests the CUDA module that nvcc builds, as far as that is possible without a GPU."""

import shutil
import subprocess
import unittest

from support.programs import BIN, EMULATED, TINY, ProgramTest


@unittest.skipIf(EMULATED or not shutil.which("nvcc"), "there is no nvcc for this processor")
class RealModule(ProgramTest):
    def test_it_is_built_for_turing_and_later_and_no_program_needs_it_to_start(self):
        known = subprocess.check_output(["nvcc", "--list-gpu-code"]).split()
        for code in {b"sm_75", b"sm_80", b"sm_86", b"sm_90", b"sm_100", b"sm_120"} & set(known):
            self.assertTrue(code in (BIN / "libtokpace-cuda.so").read_bytes(), code)
        for program in ("tokpace", "tokpace-engine"):
            self.assertNotRegex(
                subprocess.check_output(["ldd", BIN / program], text=True), "cuda|cublas|nvidia"
            )
        self.assertNotIn(b"CUDA_ON_CPU", (BIN / "libtokpace-cuda.so").read_bytes())

    def test_without_a_device_it_says_so(self):
        self.env["CUDA_VISIBLE_DEVICES"] = ""
        self.refused(["run", "engine,backend=cuda", "--model", TINY], "there is no CUDA device")


unittest.main()
