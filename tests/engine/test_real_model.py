"""The default model, from the real hub. It is downloaded only in CI; elsewhere it must be in the cache."""

import json
import os
import subprocess
import unittest

from support.programs import BIN, REAL, ROOT, ProgramTest, skip_all

# The tokens that transformers generates in F32. reference/test_transformers.py checks this file.
RECORDED = json.loads((ROOT / "tests/engine/smollm2_greedy.json").read_text())


class RealModel(ProgramTest):
    uses_real_hub = True

    def test_64_greedy_tokens_are_those_of_transformers(self):
        self.assertEqual(
            self.generate(REAL, RECORDED["prompt"], 64, "--kv-type", "f32")["ids"], RECORDED["ids"]
        )

    def test_the_quantised_default_reads_and_answers(self):
        result = self.generate(REAL + ":q8_0", "The capital of France is", 2)
        self.assertEqual((result["prompt_ids"], result["text"]), ([504, 3575, 282, 4649, 314], " Paris."))

    def test_run_measures_it_with_the_quick_suite_by_default(self):
        report = self.json("run", "--samples", 1)
        self.assertEqual((report["suite"], report["results"][0]["model"]), ("quick", REAL + ":q8_0"))
        self.assertLessEqual({"prompt_tps", "gen_tps", "ttft_ms"}, set(report["results"][0]["metrics"]))

    def test_each_opening_word_is_one_token_of_its_own(self):
        openers = (ROOT / "suites/text/openers.txt").read_text().split()
        ids = self.engine(
            "tokenize", "--model", REAL, "--prompt", "".join(f"<|im_end|>{word}-" for word in openers)
        ).stdout.split()
        self.assertEqual(len({ids[at + 1] for at, token in enumerate(ids) if token == "2"}), len(openers))
        self.assertEqual(len(ids), 3 * len(openers))


offline = {} if os.environ.get("CI") else {"HF_HUB_OFFLINE": "1"}
probe = subprocess.run(
    [BIN / "tokpace-engine", "tokenize", "--model", REAL, "--prompt", "a"],
    env=os.environ | offline,
    capture_output=True,
    text=True,
)
# Any other failure, such as a refusal by the hub or a damaged download, goes on to fail the tests.
if "HF_HUB_OFFLINE forbids a download" in probe.stderr or "cannot reach the hub" in probe.stderr:
    skip_all(probe.stderr)
unittest.main()
