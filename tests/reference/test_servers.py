"""Runs the Ollama and llama-cpp-python presets, and the mistral.rs driver, with the real programs."""

from reference.peers import PeerTest, example_driver, needs_modules, needs_programs
from support.programs import REAL, codes


class Presets(PeerTest):
    def measure(self, preset):
        self.tokpace("init", preset, "--model", f"{REAL}:q8_0")
        report = self.json("run", "--case", "pp256+tg16,tg32:sampled,pp32+tg8@c2", "--samples", 2)
        self.assertEqual(report["targets"][0]["engine"], preset)
        self.assertFalse(codes(report) & {"cache-hit", "prompt-length", "failed-requests"})
        self.assertLessEqual({"prompt_tps", "gen_tps", "rss_mb"}, set(report["results"][0]["metrics"]))
        return report

    @needs_programs("ollama")
    def test_ollama(self):
        target = self.measure("ollama")["targets"][0]
        self.assertEqual((target["kind"], target["settings"]["context_length"]), ("ollama", 8192))

    @needs_modules("llama_cpp", "uvicorn")
    def test_llama_cpp_python(self):
        self.assertIn("estimated-tokens", codes(self.measure("llama-cpp-python")))

    @needs_modules("mistralrs")
    def test_the_mistral_rs_library(self):
        report = self.json(
            "run", example_driver("mistralrs_driver.py"), "--case", "pp64+tg16", "--samples", 2
        )
        self.assertLessEqual({"prompt_tps", "gen_tps"}, set(report["results"][0]["metrics"]))
        self.assertFalse(codes(report) & {"prompt-length", "output-length"})
