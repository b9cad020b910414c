"""Tests each weight type, in files that llama-quantize makes, against llama.cpp's own dequantisation."""

import math
import os
import shutil
import subprocess
import unittest
from array import array

from support.programs import BIN, PEERS, TINY, ProgramTest, skip_all

os.environ["PATH"] += f":{PEERS}/llama.cpp/bin"
if not shutil.which("llama-quantize"):
    skip_all("llama.cpp is missing; './dev peers' installs it")

TYPES = "q4_1", "q5_0", "q5_1", "q2_k", "q3_k", "q4_k", "q5_k", "q6_k", "iq4_nl", "iq4_xs"
PROMPT = "The quick brown fox jumps over the lazy dog"


class Types(ProgramTest):
    def setUp(self):
        super().setUp()
        self.env["TOKPACE_CUDA_MODULE"] = str(BIN.parent / "tests/libcuda-on-cpu.so")
        self.engine("convert", f"{TINY}:f32", "source")

    def llama(self, *command):
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True)

    def logits(self, model, *args):
        self.generate(model, PROMPT, 1, "--logits", "logits", *args)
        return array("f", (self.folder / "logits").read_bytes())

    def assert_close(self, got, expected):
        """The tolerance covers only the rounding of activations. Requantising the weights, even to Q6_K,
        would move the logits by more."""
        self.assertLess(math.dist(got, expected) / math.hypot(*expected), 0.03)

    def test_each_type_computes_what_its_expansion_to_floats_does(self):
        for kind in TYPES:
            with self.subTest(kind):
                self.llama("llama-quantize", "--pure", "source", "model", kind, "1")
                self.llama("llama-quantize", "--allow-requantize", "model", "theirs", "f32", "1")
                self.engine("convert", "model", "ours", "--type", "f32", "--force")
                expected = self.logits("theirs")
                self.assertEqual(self.logits("ours"), expected)
                batched = self.logits("model")
                self.assert_close(batched, expected)
                self.assertEqual(self.logits("model", "--batch", 1), batched)
                self.assert_close(self.logits("model", "--isa", "portable"), expected)

    def test_a_mixed_file_whole_split_and_on_cuda(self):
        self.llama("llama-quantize", "source", "mixed.gguf", "q3_k_m", "1")
        self.llama("llama-gguf-split", "--split-max-tensors", "20", "mixed.gguf", "part")
        expected = self.logits("mixed.gguf")
        self.assertEqual(self.logits("part-00001-of-00002.gguf"), expected)
        self.assert_close(self.logits("mixed.gguf", "--backend", "cuda", "--context", 64), expected)

    def test_another_type_is_refused_by_name(self):
        self.llama("llama-quantize", "--pure", "source", "other", "tq2_0", "1")
        args = "generate", "--model", "other", "--prompt", "a"
        self.refused(args, "TQ2_0 is not supported", "tokpace init llama.cpp", program="tokpace-engine")


unittest.main()
