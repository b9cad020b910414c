"""Compares the bundled engine's perplexity, text, tokens and quantised files with llama.cpp's."""

import json
import re
from pathlib import Path

from reference.peers import GRANITE, TEXTS, PeerTest, example_driver, needs_modules, needs_programs
from support.llama import relatives, variants
from support.programs import REAL, ROOT, TINY, model_path

PARTS = ROOT / "suites/text/passages.txt", Path("/usr/share/common-licenses/GPL-2")
PROSE = "".join(part.read_text() for part in PARTS if part.exists())


@needs_programs(
    "llama-perplexity", "llama-completion", "llama-quantize", "llama-tokenize", "llama-gguf-split"
)
class LlamaCpp(PeerTest):
    def perplexities(self, model, text, context):
        text = self.write("text", text)
        args = "perplexity", "--model", model, "--file", text, "--context", context, "--threads", 1
        ours = self.json(*args, program="tokpace-engine")
        done = self.peer("llama-perplexity", "-m", model, "-f", text, "-c", context, "-t", 1)
        theirs = float(re.search(r"PPL = ([\d.]+)", done.stdout + done.stderr)[1])
        print(f"\n  {model}: llama.cpp {theirs:.4f}, ours {ours}")
        return ours["perplexity"], theirs

    def assert_same_perplexity(self, model, text, context, tolerance):
        ours, theirs = self.perplexities(model, text, context)
        self.assertAlmostEqual(ours / theirs, 1, delta=tolerance)
        return theirs

    def converted(self, llamas):
        """Yields an F32 file of each. llama.cpp needs merges, and takes the name phi3 for the real model."""
        for name, llama in llamas.items():
            tokenizer = llama.save(self.folder / name) / "tokenizer.json"
            words = json.loads(tokenizer.read_text())
            words["model"]["merges"], words["model"]["vocab"]["zq"] = ["z q"], 257
            tokenizer.write_text(json.dumps(words))
            model = f"{name.replace('phi3', 'p3')}.gguf"
            self.engine("convert", name, model, "--type", "f32")
            yield model

    def test_perplexity_is_within_one_percent(self):
        for kind in ("q8_0", "q4_0", "q4_k_m", "q5_k_m", "q3_k_m", "q4_1", "iq4_nl"):
            self.peer("llama-quantize", model_path(f"{REAL}:f16"), f"{kind}.gguf", kind)
            self.assert_same_perplexity(f"{kind}.gguf", PROSE, 512, 0.01)

    def test_perplexity_of_the_real_mixture_of_experts(self):
        model = model_path(f"{GRANITE}:q8_0")
        self.assert_same_perplexity(model, PROSE, 512, 0.01)
        self.peer("llama-quantize", "--allow-requantize", model, "q4_k_m.gguf", "q4_k_m")
        # For K-quants the engines round activations in blocks of different sizes, which moves this model's
        # perplexity by over 1%. So both are measured against the same weights in F16, which need no rounding.
        self.peer("llama-quantize", "--allow-requantize", "q4_k_m.gguf", "expanded.gguf", "f16")
        exact = self.assert_same_perplexity("expanded.gguf", PROSE[:9000], 512, 0.01)
        ours, theirs = self.perplexities("q4_k_m.gguf", PROSE[:9000], 512)
        self.assertLessEqual(abs(ours - exact), abs(theirs - exact))

    def test_perplexity_of_experts_granite_gemma_and_yarn_on_seeded_weights(self):
        usual = {name: llama for name, llama in variants().items() if "odd" not in name}
        synthetic = [model_path(f"{TINY}-{name}:f32") for name in ("moe", "gemma")]
        for model in (*self.converted(usual), *synthetic):
            with self.subTest(model):
                self.assert_same_perplexity(model, PROSE[:2000], 128, 0.002)

    def test_it_continues_our_converted_and_synthetic_files_as_we_do(self):
        models = [model_path(f"{name}:f32") for name in (REAL, TINY)]
        # Mistral is left out, since llama.cpp ignores its sliding window.
        models += self.converted({name: llama for name, llama in relatives().items() if name != "mistral"})
        for model in models:
            prompt = "The capital of France is"
            options = (
                "-n",
                16,
                "--temp",
                0,
                "-no-cnv",
                "--no-display-prompt",
                "-ctk",
                "f32",
                "-ctv",
                "f32",
                "-fa",
                "off",
            )
            theirs = self.peer("llama-completion", "-m", model, "-p", prompt, *options).stdout
            ours = self.generate(model, prompt, 16, "--kv-type", "f32")["text"]
            self.assertEqual(
                *(text.replace("\ufffd", "").replace("\0", "").strip() for text in (theirs, ours))
            )

    def test_synthetic_models_emit_only_valid_text_at_any_temperature(self):
        for name in (f"{TINY}:q4_0", f"{TINY}:bf16", "synthetic:135m:q8_0"):
            options = (
                "-n",
                200,
                "--temp",
                50,
                "--top-k",
                0,
                "--top-p",
                1,
                "--min-p",
                0,
                "--ignore-eos",
                "-no-cnv",
            )
            text = self.peer("llama-completion", "-m", model_path(name), "-p", "Hello", *options).stdout
            self.assertRegex(text, r"\A[ -~\n]{200,}\Z")

    def test_it_tokenizes_our_files_as_we_do(self):
        for model in map(model_path, (f"{REAL}:q8_0", TINY)):
            for text in TEXTS:
                theirs = self.peer(
                    "llama-tokenize", "-m", model, "--ids", "--log-disable", "--no-escape", "-p", text
                ).stdout
                self.assertEqual(self.tokenize(model, text), json.loads(theirs))

    def test_its_quantised_and_split_files_give_the_same_logits_as_ours(self):
        def logits(model):
            self.generate(model, "Hello there", 4, "--logits", "logits")
            return (self.folder / "logits").read_bytes()

        for kind in ("q8_0", "q4_0"):
            self.peer("llama-quantize", "--pure", model_path(f"{REAL}:f32"), f"{kind}.gguf", kind)
            self.assertEqual(logits(f"{kind}.gguf"), logits(f"{REAL}:{kind}"))
        self.peer("llama-gguf-split", "--split-max-tensors", 100, "q4_0.gguf", "part")
        self.assertEqual(logits("part-00001-of-00003.gguf"), logits("q4_0.gguf"))
        self.refused(["run", "--model", "part-00002-of-00003.gguf"], "name its first part")


@needs_modules("llama_cpp")
class LlamaCppPython(PeerTest):
    def test_the_example_driver(self):
        target = example_driver("llama_cpp_driver.py")
        report = self.json("run", target, "--case", "pp32+tg8,tg8@d64,tg32:sampled", "--samples", 2)
        self.assertEqual(
            [finding for finding in report["findings"] if finding["code"] != "stalled-requests"], []
        )
        self.assertTrue(all(result["metrics"]["gen_tps"]["value"] > 0 for result in report["results"]))
        self.refused(["run", target, "--case", "pp9000"], "past the context")
