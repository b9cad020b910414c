"""Tests downloading and caching models, against a mock of the Hugging Face hub."""

import os
import time
import unittest

from support.hub import COMMIT, MockHub, etag
from support.llama import Llama
from support.programs import AMBIENT, TINY, ProgramTest


class Hub(ProgramTest):
    def setUp(self):
        super().setUp()
        self.hub = MockHub()
        self.addCleanup(self.hub.close)
        self.files = self.hub.repos["me/small"] = Llama().files()
        self.env |= {"HF_ENDPOINT": self.hub.url(), "HF_HUB_OFFLINE": "0"}
        self.cached = self.folder / "hf/hub/models--me--small"
        self.blob = self.cached / "blobs" / etag("model.safetensors", self.files["model.safetensors"])

    def ids(self, model):
        return self.generate(model, "Hello", 8)["ids"]

    def refused_model(self, model, *causes):
        self.refused(["generate", "--model", model, "--prompt", "a"], *causes, program="tokpace-engine")

    def test_it_fills_the_hubs_own_cache_and_converts_once(self):
        expected = self.ids(Llama().save(self.folder / "local"))
        self.assertEqual(self.ids("hf:me/small:f32"), expected)
        self.assertEqual((self.cached / "refs/main").read_text(), COMMIT)
        self.assertEqual((self.cached / "snapshots" / COMMIT / "model.safetensors").resolve(), self.blob)
        (converted,) = (self.folder / "cache").rglob("*.gguf")
        before = converted.stat().st_ino
        self.hub.requests.clear()
        self.assertEqual(self.ids("hf:me/small:F32"), expected)
        self.assertEqual(self.ids("hf:me/small"), expected)
        self.assertEqual((self.hub.requests, converted.stat().st_ino), ([], before))

    def test_sharded_weights(self):
        self.hub.repos["me/shards"] = Llama().files(shards=3)
        self.assertEqual(self.ids("hf:me/shards"), self.ids("hf:me/small"))

    def test_a_gguf_repository_gives_the_named_type(self):
        for kind in ("q4_0", "bf16"):
            self.engine("convert", f"{TINY}:{kind}", kind)
        q4, bf16 = ((self.folder / kind).read_bytes() for kind in ("q4_0", "bf16"))
        self.hub.repos["me/many"] = {
            "a-Q4_0_4_4.gguf": b"no",
            "sub dir/tiny-Q4_0.gguf": q4,
            "tiny-BF16.gguf": bf16,
        }
        self.hub.repos["me/one"] = {"README.md": b"", "tiny.gguf": q4}
        self.assertEqual(self.ids("hf:me/many:q4_0"), self.ids("q4_0"))
        self.assertEqual(self.ids("hf:me/one"), self.ids("q4_0"))
        self.refused_model("hf:me/many:f16", "no GGUF file has the type f16", "tiny-BF16.gguf")
        self.env["HF_HUB_OFFLINE"] = "1"
        self.assertEqual(self.ids("hf:me/many:q4_0"), self.ids("q4_0"))

    def test_a_cut_download_goes_on_where_it_stopped_even_in_a_later_run(self):
        self.hub.cuts = [1000, 500, 0, 0, 0]
        self.refused_model("hf:me/small", "model.safetensors")
        self.assertFalse(self.blob.exists())
        self.ids("hf:me/small")
        self.assertEqual(self.hub.ranges(), [None, "bytes=1000-"] + ["bytes=1500-"] * 4)
        self.assertEqual(self.blob.read_bytes(), self.files["model.safetensors"])

    def test_a_server_that_ignores_ranges_and_a_bad_leftover_both_restart(self):
        for self.hub.ignores_ranges in (True, False):
            self.blob.parent.mkdir(parents=True, exist_ok=True)
            self.blob.unlink(missing_ok=True)
            self.blob.with_suffix(".incomplete").write_bytes(b"rubbish")
            self.ids("hf:me/small")
            self.assertEqual(self.blob.read_bytes(), self.files["model.safetensors"])

    def test_a_wrong_hash_is_refused_and_not_kept(self):
        for self.hub.damaged in ("config.json", "model.safetensors"):
            self.refused_model("hf:me/small", self.hub.damaged, "hash")
            self.assertEqual(
                [
                    p
                    for p in self.cached.rglob("*")
                    if self.hub.damaged in p.name or p.suffix == ".incomplete"
                ],
                [],
            )

    def test_the_token_goes_to_the_hub_and_not_to_the_download_host(self):
        self.hub.token = "hf_sesame_sesame"
        self.refused_model("hf:me/small", "gated", "HF_TOKEN")
        self.write("hf/token", self.hub.token + "\n")
        self.ids("hf:me/small")
        self.assertEqual(
            [headers.get("Authorization") for at_hub, _, _, headers in self.hub.requests if not at_hub],
            [None],
        )

    def test_the_variables_choose_the_token_and_the_cache(self):
        self.hub.token = "hf_sesame_sesame"
        self.env |= {
            "HF_TOKEN": self.hub.token,
            "HF_HUB_CACHE": f"{self.folder}/elsewhere",
            "http_proxy": self.hub.url(1),
        }
        self.ids("hf:me/small")
        self.assertTrue((self.folder / "elsewhere/models--me--small/refs/main").exists())

    def test_a_busy_hub_is_asked_again(self):
        self.hub.failures = [429, 503]
        self.assertEqual(len(self.ids("hf:me/small")), 8)

    def test_a_rate_limit_is_awaited_and_never_brings_the_synthetic_model(self):
        self.hub.failures, self.hub.failure_headers = [429], {"RateLimit": '"api";r=0;t=1'}
        began = time.monotonic()
        self.ids("hf:me/small")
        self.assertGreater(time.monotonic() - began, 2)
        self.hub.failures, self.hub.failure_headers = [429], {"RateLimit": '"resolvers";r=0;t=3600'}
        message = self.refused(["run", "--case", "pp4"], "429", "try again in 3601 s", "HF_TOKEN")
        self.assertNotIn("synthetic", message)

    def test_a_huge_file_is_asked_for_in_ranges(self):
        self.hub.claimed_size = 200 << 30
        self.refused_model("hf:me/small", "stopped after")
        self.assertEqual(self.hub.ranges()[0], f"bytes=0-{(8 << 30) - 1}")

    def test_two_processes_share_one_download(self):
        args = "generate", "--model", "hf:me/small:q8_0", "--prompt", "a", "--tokens", 1
        for process in [self.start("tokpace-engine", *args, errors="replace") for _ in range(3)]:
            self.assertEqual((process.communicate(), process.returncode)[1], 0)
        self.assertEqual(self.hub.ranges(), [None])

    def test_progress_shows_only_on_a_terminal(self):
        reader, writer = os.openpty()
        self.env["TERM"] = "xterm"
        self.start(
            "tokpace-engine", "tokenize", "--model", "hf:me/small", "--prompt", "a", stderr=writer
        ).communicate()
        self.assertRegex(os.read(reader, 65536).decode(), r"downloading model.safetensors: .*%")
        self.assertEqual(self.engine("tokenize", "--model", "hf:me/small:q8_0", "--prompt", "a").stderr, "")
        os.close(reader)
        os.close(writer)

    def test_a_foreign_architecture_is_refused_before_its_weights_are_fetched(self):
        self.hub.repos["me/other"] = Llama(model_type="gpt2").files()
        self.refused_model("hf:me/other:q8_0", "'gpt2' is not supported")
        self.assertEqual(self.hub.ranges(), [])

    def test_a_named_model_is_never_swapped(self):
        for name, cause in (
            ("hf:HuggingFaceTB/SmolLM2-135M-Instruct:q8_0", "not found"),
            ("hf:me/small:q4_k_m", "'q4_k_m' is not supported"),
            ("hf:../x", "OWNER/NAME"),
            ("synthetic:2b", "did you mean '1b'?"),
            ("synthetic:tiny:q3", "others from f32"),
        ):
            self.refused(["run", "--model", name], name, cause)
        self.env["HF_HUB_OFFLINE"] = "1"
        self.hub.requests.clear()
        self.refused(["run", "--model", "hf:me/small"], "HF_HUB_OFFLINE")
        self.assertEqual(self.hub.requests, [])

    def test_only_the_default_falls_back_and_it_says_so(self):
        done = self.tokpace("run", "--case", "pp4", "--samples", 1)
        self.assertRegex(done.stderr, r"SmolLM2.*not found.*\n.*synthetic:135m:q8_0")
        self.assertIn("engine on synthetic:135m:q8_0", done.stdout)
        stored = [code for (code,) in self.query("SELECT code FROM findings") if code not in AMBIENT]
        self.assertEqual(stored, ["model-fallback"])


unittest.main()
