"""`tokpace doctor`, beside an engine whose probe always says 10 GB/s and 100 G operations a second."""

import json
import shutil
import unittest

from support import headers
from support.programs import BIN, TINY, ProgramTest

PROBE = {"threads": 3, "isa": "avx2", "bandwidth_gbs": 10, "int8_gops": 100}
MIB = 2**20
# The sizes of the model that headers.llama_8b describes.
BLOCK_WEIGHTS = 4096 * (2 * 4096 + 2 * 1024 + 3 * 14336 + 2)
BLOCK_BYTES = 4096 * (9216 * 144 + 1024 * 210 + 3 * 14336 * 74) / 256 + 2 * 4 * 4096
OUTPUT_BYTES = 128256 * 4096 * 210 / 256 + 4 * 4096
# The sizes of headers.experts_30b: one expert, and all that a token reads besides experts.
EXPERT_BYTES = 3 * 2048 * 768 * 144 / 256
MOE_BLOCK_BYTES = 2048 * (8704 * 144 + 512 * 210) / 256 + 4 * (2048 * 130 + 256)
MOE_REST_BYTES = 48 * MOE_BLOCK_BYTES + 151936 * 2048 * 210 / 256 + 4 * 2048


class DoctorTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.probe(f"echo '{json.dumps(PROBE)}'")
        self.program = shutil.copy(BIN / "tokpace", self.folder / "bin")
        self.model = headers.write(self.folder / "8b.gguf", *headers.llama_8b())
        self.env["CUDA_VISIBLE_DEVICES"] = ""

    def probe(self, script):
        self.write("bin/tokpace-engine", f"#!/bin/sh\n{script}\n").chmod(0o755)

    def doctor(self, *args):
        return self.json("doctor", *args, program=self.program)

    def checks(self, *args):
        return {check["name"]: check for check in self.doctor(*args)["checks"]}

    def size(self, *args, model=None):
        return self.doctor("--model", model or self.model, *args)["model"]


class Machine(DoctorTest):
    def test_the_real_probe_is_read(self):
        report = self.json("doctor", "--threads", 1)
        self.assertEqual(report["probe"]["threads"], 1)
        names = {check["name"] for check in report["checks"]}
        self.assertLessEqual({"cpu", "threads", "memory", "governor", "load", "gpu", "probe"}, names)

    def test_each_missing_program_has_a_remedy_and_the_sizes_still_come(self):
        (self.folder / "bin/tokpace-engine").unlink()
        self.write("tools/clang", "").chmod(0o755)
        self.write("tools/git", "not executable")
        self.env["PATH"] = f"{self.folder}/tools"
        checks = self.checks()
        self.assertTrue(checks["C compiler"]["ok"])
        for name in ("git", "gnuplot", "tokpace-engine"):
            self.assertTrue(checks[name]["found"] == "missing" and checks[name]["remedy"], name)
        model = self.size("--vram", "24G", "--gen-tps", 5)
        self.assertEqual((model["ceiling"], model["offload"]["fitting_layers"]), ({}, 33))

    def test_a_failed_probe_gives_its_reason_and_no_figure(self):
        self.probe("""echo '{"error":"out of memory"}'; exit 2""")
        self.assertIn("out of memory", self.checks()["probe"]["found"])
        self.assertNotIn("probe", self.doctor())


class Model(DoctorTest):
    def test_the_rooflines_follow_from_the_bytes_and_the_weights(self):
        model = self.size("--context", 8192, "--gen-tps", 2, "--prompt-tps", 3)
        read = 32 * BLOCK_BYTES + OUTPUT_BYTES
        self.assertEqual(model["kv_mib"], 1024)
        self.assertAlmostEqual(model["ceiling"]["gen_tps"], 10e9 / read)
        self.assertAlmostEqual(model["ceiling"]["full_context_gen_tps"], 10e9 / (read + 1024 * MIB))
        self.assertAlmostEqual(model["results"]["gen_tps"]["cpu_share_pct"], 200 * read / 10e9)
        self.assertAlmostEqual(model["results"]["prompt_tps"]["cpu_share_pct"], 6 * 32 * BLOCK_WEIGHTS / 1e9)

    def test_the_output_layer_goes_first_and_then_whole_blocks(self):
        offload = self.size("--vram", "2G", "--gpu-bandwidth", 100)["offload"]
        blocks = offload["fitting_layers"] - 1
        self.assertAlmostEqual(offload["weights_mib"], (OUTPUT_BYTES + blocks * BLOCK_BYTES) / MIB)
        self.assertEqual(offload["kv_mib"], 16 * blocks)
        spare = 2048 - sum(offload[f"{part}_mib"] for part in ("reserve", "weights", "kv", "compute"))
        self.assertTrue(0 <= spare < BLOCK_BYTES / MIB + 16, spare)
        seconds = (32 - blocks) * BLOCK_BYTES / 10e9 + offload["weights_mib"] * MIB / 100e9
        self.assertAlmostEqual(offload["ceiling"]["gen_tps"], 1 / seconds)
        self.assertEqual(self.size("--vram", "100M")["offload"]["fitting_layers"], 0)

    def test_the_longest_context_is_the_last_that_fits(self):
        args = "--vram", "6 GB", "--kv-type", "q8_0"
        longest = self.size(*args)["offload"]["longest_context"]
        fitting = [self.size(*args, "--context", longest + i)["offload"]["fitting_layers"] for i in (0, 1)]
        self.assertEqual(fitting, [33, 32])

    def test_only_the_chosen_experts_are_read(self):
        model = self.size(model=headers.write(self.folder / "moe.gguf", *headers.experts_30b()))
        self.assertAlmostEqual(model["parameters"] / 1e9, 30.5, 1)
        # Its makers give 3.3 billion as active, of which the embeddings and the output are 0.6.
        self.assertAlmostEqual(50 / model["ceiling"]["prompt_tps"], 2.7, 1)
        self.assertAlmostEqual(model["active_parameters"] / 1e9, 3.3, delta=0.06)
        self.assertAlmostEqual(model["ceiling"]["gen_tps"], 10e9 / (MOE_REST_BYTES + 48 * EXPERT_BYTES * 8))

    def test_experts_with_a_tensor_each_in_an_architecture_that_the_engine_lacks(self):
        settings, block = headers.attention(256, 4, 4, 64)
        block |= {f"ffn_up.{n}.weight": (headers.F32, 256, 1000) for n in range(8)}
        block["ffn_up_shexp.weight"] = (headers.F32, 256, 1000)
        settings |= {"expert_count": 8, "expert_used_count": 2}
        model = self.size(model=headers.write(self.model, *headers.skeleton("x", 9, 256, 1, settings, block)))
        self.assertEqual(model["parameters"] - model["active_parameters"], 6 * 256_000)

    def test_a_mixture_that_does_not_fit_keeps_the_fewest_experts_on_the_cpu(self):
        headers.write(self.model, *headers.experts_30b())
        model = self.size("--vram", "8G", "--gpu-bandwidth", 100, "--gen-tps", 5)
        split = model["expert_offload"]
        on_cpu = split["n_cpu_moe"]
        self.assertEqual(split["fitting_layers"], 49)
        self.assertAlmostEqual(
            split["weights_mib"] * MIB, MOE_REST_BYTES + (48 - on_cpu) * 128 * EXPERT_BYTES, 2
        )
        spare = 8192 - sum(split[f"{part}_mib"] for part in ("reserve", "weights", "kv", "compute"))
        self.assertTrue(0 <= spare < 128 * EXPERT_BYTES / MIB, spare)
        seconds = 8 * EXPERT_BYTES * (on_cpu / 10e9 + (48 - on_cpu) / 100e9) + MOE_REST_BYTES / 100e9
        self.assertAlmostEqual(split["ceiling"]["gen_tps"], 1 / seconds)
        self.assertAlmostEqual(model["results"]["gen_tps"]["expert_offload_share_pct"], 500 * seconds)
        text = self.call(self.program, "doctor", "--model", self.model, "--vram", "8G").stdout
        self.assertIn(f"use -ngl 49 --n-cpu-moe {on_cpu}.", " ".join(text.split()))
        self.assertNotIn("expert_offload", self.size("--vram", "24G"))
        headers.write(self.model, *headers.llama_8b())
        self.assertNotIn("expert_offload", self.size("--vram", "2G"))

    def test_any_part_of_a_split_model_stands_for_all(self):
        keys, tensors = headers.llama_8b()
        items, split = list(tensors.items()), {"split.count": 2}
        first = headers.write(self.folder / "m-00001-of-00002.gguf", keys | split, dict(items[:99]))
        second = headers.write(self.folder / "m-00002-of-00002.gguf", split, dict(items[99:]))
        self.assertEqual(self.size(model=second)["weights_mib"], self.size()["weights_mib"])
        self.refused(["doctor", "--model", second.rename(self.folder / "x.gguf")], "one of 2 parts")
        self.refused(["doctor", "--model", first], second.name)

    def test_the_latest_stored_result_of_this_model_on_this_cpu_is_judged(self):
        for case in ("pp8+tg4", "pp16+tg8"):
            self.tokpace("run", "--model", TINY, "--case", case, "--samples", 1)
        self.query("UPDATE figures SET value = 7 WHERE metric = 'gen_tps'")
        result = self.size(model=TINY)["results"]["gen_tps"]
        self.assertTrue(result["value"] == 7 and "pp16+tg8" in result["source"], result)
        self.assertEqual(self.size()["results"], {})
        self.query("UPDATE runs SET cpu = 'another'")
        self.assertEqual(self.size(model=TINY)["results"], {})

    def test_the_table_and_markdown_give_the_flag(self):
        for name in ("table", "md"):
            args = "doctor", "--model", self.model, "--vram", "24G", "--format", name
            self.assertRegex(self.call(self.program, *args).stdout, "(?s)-ngl 33.*--gpu-bandwidth")

    def test_bad_input_is_named(self):
        model = "doctor", "--model", self.model
        for size in ("8", "-1G", "lots", "1.2.3G", "8GHz"):
            self.refused([*model, "--vram", size], "--vram", "24G", size)
        self.refused([*model, "--kv-type", "q4_k"], "unknown KV type")
        self.refused([*model, "--context", 0], "--context")
        self.refused([*model, "--db", "nothing.db"], "nothing.db")
        self.refused(["doctor", "--vram", "8G"], "--vram needs --model")
        self.refused(["doctor", "--model", self.folder], "not a GGUF file")
        self.model.write_bytes(self.model.read_bytes()[:-1])
        self.refused(model, "8b.gguf", "inside its header")
        keys, tensors = headers.llama_8b()
        for cause, more_keys, more_tensors in (
            ("type number 99", {}, {"odd": ((99, 1, 1), 4)}),
            ("past the model's 31 blocks", {"llama.block_count": 31}, {}),
            ("no tensor of block 32", {"llama.block_count": 33}, {}),
            (
                "expert_used_count (9)",
                {"llama.expert_count": 8, "llama.expert_used_count": 9},
                {"blk.0.ffn_up_exps.weight": (headers.F32, 4)},
            ),
            ("clip.block_count", {"general.architecture": "clip"}, {}),
        ):
            headers.write(self.model, keys | more_keys, tensors | more_tensors)
            self.refused(model, "8b.gguf", cause)


@unittest.skipUnless((BIN.parent / "tests/nvml-new").exists(), "nvml.h is missing; './dev peers' installs it")
class Gpu(DoctorTest):
    def play(self, words="", driver="new"):
        self.env.pop("CUDA_VISIBLE_DEVICES", None)
        self.env |= {"NVML_PLAY": words, "LD_LIBRARY_PATH": f"{BIN.parent}/tests/nvml-{driver}"}

    def test_its_free_memory_and_bandwidth_are_used(self):
        self.play()
        self.assertTrue(self.checks()["gpu"]["ok"])
        offload = self.size()["offload"]
        self.assertAlmostEqual(offload["vram_mib"], 19e9 / MIB)
        self.assertEqual((offload["fitting_layers"], round(offload["bandwidth_gbs"])), (33, 936))

    def test_two_add_their_memory_and_not_their_bandwidth(self):
        self.play("two")
        offload = self.size()["offload"]
        self.assertEqual((round(offload["vram_mib"] * MIB), round(offload["bandwidth_gbs"])), (37e9, 936))
        self.env["CUDA_VISIBLE_DEVICES"] = "1"
        self.assertAlmostEqual(self.size()["offload"]["vram_mib"], 18e9 / MIB)

    def test_no_speed_is_expected_without_a_bandwidth(self):
        self.play(driver="old")
        self.assertNotIn("expected_gen_tps_low", self.size()["offload"])

    def test_each_fault_has_its_remedy(self):
        for words, remedy in (("mismatch", "restart"), ("throttled", "cooling"), ("crowded", "Other work")):
            self.play(words)
            self.assertIn(remedy, self.checks()["gpu"]["remedy"])


unittest.main()
