"""Texts as people paste them: fragments, whole threads and prose.

pasted/expected.tsv is model-labelled. It gives each file's causes, with '?' after one that may only be
suspected, and words that the report must have."""

import csv
import json
import unittest

from support.programs import ROOT, ProgramTest, causes

PASTED = ROOT / "tests/harness/explain/pasted"
with (PASTED / "expected.tsv").open() as table:
    CASES = list(csv.DictReader(table, delimiter="\t"))


def pasted(name):
    return (PASTED / f"{name}.txt").read_text()


def timings(ms_per_token):
    return f"eval time = {100 * ms_per_token:.2f} ms / 100 runs ({ms_per_token:.2f} ms per token)\n"


class Pasted(ProgramTest):
    def explain(self, text):
        return self.json("explain", "-", text=text)

    def test_each_file_gets_its_causes_and_no_other(self):
        self.assertEqual({case["file"] for case in CASES}, {path.name for path in PASTED.glob("*.txt")})
        for case in CASES:
            with self.subTest(case["file"]):
                report = self.json("explain", PASTED / case["file"])
                expected = [code for code in case["causes"].split() if code != "-"]
                found = causes(report)
                self.assertEqual(set(found), {code.rstrip("?") for code in expected})
                for code in expected:
                    self.assertNotIn(code.rstrip("?"), report["ruled_out"])
                    if code.endswith("?"):
                        self.assertEqual(found[code[:-1]]["certainty"], "suspected")
                self.assertIn(case["words"], json.dumps(report))
                self.assertTrue(report["next_steps"])

    def test_a_part_on_the_cpu_keeps_partial_offload_from_being_ruled_out(self):
        self.assertIn("partial-offload", self.explain(pasted("healthy-ollama-cuda"))["ruled_out"])
        for name in ("clip-on-cpu", "vram-overcommitted", "kv-type-attention-on-cpu"):
            self.assertNotIn("partial-offload", self.explain(pasted(name))["ruled_out"])

    def test_one_line_is_enough_to_suspect_an_unused_gpu(self):
        for line in (
            "llm_load_tensors: offloaded 0/35 layers to GPU",
            "ContextSize:512 Seed:0 NBatch:512 NGPULayers:0 MainGPU:",
            'msg="failure during GPU discovery" error="failed to finish discovery before timeout"',
            "warning: not compiled with GPU offload support, --n-gpu-layers option will be ignored",
            'msg="amdgpu is not supported" gpu=0 gpu_type=gfx1032',
        ):
            with self.subTest(line):
                found = causes(self.explain(line + "\n"))
                self.assertEqual(list(found), ["cpu-fallback"])
                self.assertEqual(found["cpu-fallback"]["certainty"], "suspected")

    def test_a_large_log_is_cut_down_but_rules_nothing_out(self):
        report = self.explain(pasted("healthy-ollama-cuda") + timings(20) * 8000)
        self.assertEqual(report["ruled_out"], [])
        self.assertIn("only its latest lines", report["next_steps"][0])

    def test_two_sets_of_timings_stand_side_by_side(self):
        start = "main: build = {} (0a1b2c3)\n"
        report = self.explain(start.format(100) + timings(20) + start.format(200) + timings(80))
        self.assertEqual([each["gen_tps"] for each in report["figures"]], [50, 12.5])
        self.assertIn("4.0 times as slow", report["summary"])
        self.assertEqual([each["name"] for each in report["differences"]], ["build"])

    def test_prose_gets_what_it_states_and_next_steps(self):
        report = self.explain("Ollama fell from 10 tok/s to 2 tok/s on my RTX 3060 after the update.")
        self.assertEqual(report["findings"], [])
        self.assertEqual(report["hardware"], ["RTX 3060"])
        self.assertEqual(report["stated_rates"], ["10 tok/s", "2 tok/s"])
        self.assertRegex(" ".join(report["next_steps"]), "ollama ps.*tokpace bisect")
        self.assertIn("Next step 1:", self.tokpace("explain", "-", text="It is slow.").stdout)

    def test_only_an_empty_or_binary_file_is_an_error(self):
        self.refused(["explain", self.write("empty.log", " \n")], "is empty")
        (self.folder / "model.bin").write_bytes(bytes(range(256)) * 8)
        self.refused(["explain", "model.bin"], "binary")


unittest.main()
