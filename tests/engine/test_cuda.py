"""The CUDA back end. Its kernels run on the CPU here, through cuda_on_cpu."""

import math
import tempfile
import unittest
from array import array

from support.driver_client import HITS, start_worker
from support.llama import Llama, relatives, variants
from support.programs import BIN, TINY, ProgramTest

# This has more than 32 tokens in every model here, so it goes to cuBLAS.
PROMPT = "The quick brown fox jumps over 13 dogs"
CUDA = "--backend", "cuda", "--context", 64


def distance(got, expected):
    """The distance between two lists of logits, relative to the norm of the expected ones."""
    return math.dist(got, expected) / math.hypot(*expected)


class OnTheCpu(ProgramTest):
    @classmethod
    def setUpClass(cls):
        cls.stamps = tempfile.TemporaryDirectory()
        cls.addClassCleanup(cls.stamps.cleanup)

    def setUp(self):
        super().setUp()
        # The engine checks a new device's kernels, which takes seconds here, and leaves a stamp in its cache.
        # The tests share the stamps, so that only the first one waits for that check.
        (self.folder / "cache").mkdir()
        (self.folder / "cache/cuda-checked").symlink_to(self.stamps.name)
        self.env["TOKPACE_CUDA_MODULE"] = str(BIN.parent / "tests/libcuda-on-cpu.so")

    def logits(self, model, *args):
        # At this temperature the logits hardly matter, so both back ends draw the same tokens.
        result = self.generate(
            model, PROMPT, 3, "--logits", "logits", "--temperature", 100, "--top-k", 0, *args
        )
        return result, array("f", (self.folder / "logits").read_bytes())

    def assert_like_the_cpu(self, model, tolerance, *args):
        direct, expected = self.logits(model)
        result, got = self.logits(model, *CUDA, *args)
        self.assertEqual(result["ids"], direct["ids"])
        self.assertLess(distance(got, expected), tolerance)
        return result

    def fails(self, *causes, args=()):
        return self.refused(
            ["generate", "--model", TINY, "--prompt", "a", "--tokens", 1, *CUDA, *args],
            *causes,
            program="tokpace-engine",
        )

    def test_each_kernel_matches_the_reference(self):
        self.assertIn("All 39 kernels match", self.engine("check", "--backend", "cuda").stdout)

    def test_a_forward_pass_of_each_type_matches_the_cpu(self):
        for kind, tolerance in (
            ("f32", 0.002),
            ("f16", 0.002),
            ("bf16", 0.002),
            ("q8_0", 0.04),
            ("q4_0", 0.04),
        ):
            with self.subTest(kind):
                self.assertEqual(
                    self.assert_like_the_cpu(f"{TINY}:{kind}", tolerance)["settings"]["gpu_layers"], 4
                )

    def test_partial_offload_small_batches_and_workers_match_too(self):
        for layers in (0, 1, 3):
            settings = self.assert_like_the_cpu(f"{TINY}:f16", 0.002, "--gpu-layers", layers)["settings"]
            self.assertEqual((settings["gpu_layers"], settings["cpu_layers"]), (layers, 4 - layers))
        self.assert_like_the_cpu(f"{TINY}:f16", 0.002, "--batch", 10)
        self.assert_like_the_cpu(f"{TINY}:f16", 0.002, "--workers", 2)

    def test_safetensors_with_their_own_order_of_rows(self):
        self.assert_like_the_cpu(Llama(head_dim=12).save(self.folder / "m"), 0.002)
        self.fails("multiples of 8", args=("--model", Llama(head_dim=10).save(self.folder / "odd")))

    def test_other_architectures(self):
        for name, llama in (relatives() | variants()).items():
            with self.subTest(name):
                self.assert_like_the_cpu(llama.save(self.folder / name), 0.004)
        self.fails("its KV cache is F16", args=("--kv-type", "q8_0"))

    def test_quantised_experts(self):
        self.assert_like_the_cpu("synthetic:tiny-moe:q8_0", 0.04, "--gpu-layers", 2)

    def test_speculation_changes_no_bit(self):
        model = Llama(head_dim=12).save(self.folder / "m")
        logits = []
        for setting in ("off", "on"):
            options = "--speculation", setting, "--logits", "logits"
            result = self.generate(model, "ababab", 50, *CUDA, *options)
            logits.append((self.folder / "logits").read_bytes())
        self.assertGreater(result["accepted_tokens"], 0)
        self.assertEqual(*logits)

    def test_the_overlap_of_kernels_can_be_turned_off(self):
        model = Llama(head_dim=12).save(self.folder / "m")
        self.assertEqual(self.generate(model, "a", 1, *CUDA)["settings"]["kernel_overlap"], "on")
        self.env["TOKPACE_CUDA_OVERLAP"] = "off"
        self.assertEqual(self.generate(model, "a", 1, *CUDA)["settings"]["kernel_overlap"], "off")
        self.env["TOKPACE_CUDA_OVERLAP"] = "0"
        self.fails("TOKPACE_CUDA_OVERLAP: expected on or off")

    def test_probe_gives_the_limits_of_the_device(self):
        probe = self.json("probe", "--backend", "cuda", "--time", "1ms", program="tokpace-engine")
        self.assertEqual(probe["device"], "a stand-in on the CPU")
        self.assertGreater(min(probe["bandwidth_gbs"], probe["f16_tflops"]), 0)
        self.refused(
            ["probe", "--backend", "cuda", "--threads", 2], "need --backend cpu", program="tokpace-engine"
        )

    def test_prefixes_are_copied_on_the_device_and_on_the_cpu(self):
        model = Llama(head_dim=12).save(self.folder / "m")
        expected, _ = start_worker(self, model).converse()
        for layers in (1, 2):
            worker = start_worker(self, model, *CUDA, "--slots", 2, "--gpu-layers", layers)
            lines, hits = worker.converse(cache=True)
            self.assertEqual(hits, HITS)
            for got, wanted in zip(lines, expected, strict=True):
                self.assertEqual(got["token"], wanted["token"])
                self.assertAlmostEqual(
                    got["top_logprobs"][0]["logprob"], wanted["top_logprobs"][0]["logprob"], delta=0.01
                )
        self.assertNotIn("slots", start_worker(self, model, *CUDA).greeting["settings"])

    def test_too_little_memory_names_the_layers_that_fit(self):
        self.env["CUDA_ON_CPU_MIB"] = "160"
        message = self.fails("too little memory", "4 layers need", "160 MiB free", args=("--context", 8192))
        fitting = int(message.partition("gpu_layers=")[2].split()[0])
        self.assertIn(fitting, (1, 2, 3))
        self.generate(TINY, "a", 1, "--backend", "cuda", "--gpu-layers", fitting)
        self.fails(f"gpu_layers={fitting} would fit", args=("--context", 8192, "--gpu-layers", fitting + 1))

    def test_wrong_kernels_give_no_figures_and_a_sound_device_is_checked_once(self):
        self.generate(TINY, "a", 1, *CUDA)
        stamps = set(self.folder.glob("cache/cuda-checked/*"))
        self.env["CUDA_ON_CPU_WRONG"] = "1"
        self.refused(
            ["run", "engine,backend=cuda", "--model", TINY], "'decode f32' differs from the CPU reference"
        )
        self.assertIn("WRONG", self.engine("check", "--backend", "cuda", status=2).stdout)
        self.assertTrue(stamps)
        self.assertEqual(set(self.folder.glob("cache/cuda-checked/*")), stamps)

    def test_it_never_falls_back(self):
        self.env["CUDA_ON_CPU_MIB"] = "0"
        self.fails("no CUDA device")
        self.fails("no CUDA device", args=("--gpu-layers", 0))
        self.refused(["run", "engine,gpu_layers=2", "--model", TINY], "needs --backend cuda")
        self.env["TOKPACE_CUDA_MODULE"] = "missing.so"
        self.fails("this build has no CUDA back end")


unittest.main()
