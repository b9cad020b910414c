"""The real llama-server and llama-bench, through their preset."""

import os
import re
import shutil
import unittest
from pathlib import Path

from support.programs import PEERS, TINY, ProgramTest, codes, skip_all

os.environ["PATH"] += f":{PEERS}/llama.cpp/bin"
if not shutil.which("llama-server"):
    skip_all("llama-server is missing; './dev peers' installs it")


class LlamaCpp(ProgramTest):
    def setUp(self):
        super().setUp()
        self.tokpace("init", "llama.cpp", "--model", TINY)

    def test_both_routes_give_the_asked_lengths_with_no_cache_hit(self):
        for api in ("completions", "chat"):
            report = self.json("run", "--api", api, "--case", "pp200+tg16", "--samples", 3)
            target, result = report["targets"][0], report["results"][0]
            self.assertEqual((target["engine"], target["settings"]["n_ctx"]), ("llama-server", 8192))
            self.assertRegex(target["version"], r"^b\d+-")
            self.assertLessEqual({"prompt_tps", "load_ms", "rss_mb"}, set(result["metrics"]))
            self.assertEqual(set(result["engine_phases_ms"]), {"prompt", "decode"})
            self.assertLessEqual(codes(report), {"stalled-requests", "no-simd"})
        rows = self.query(
            "SELECT abs(prompt_tokens - 200) <= 4, tokens, cached_tokens FROM samples WHERE NOT warmup"
        )
        self.assertEqual(rows, [(1, 16, 0)] * 6)

    def log_of_a_run(self):
        self.tokpace("run", "llama.cpp,threads=1", "--case", "pp8+tg8", "--samples", 1)
        ((path,),) = self.query("SELECT log_path FROM targets")
        return Path(path).read_text(errors="replace")

    def test_the_log_has_the_buffers_and_no_line_for_each_token(self):
        log = self.log_of_a_run()
        self.assertIn("KV buffer size", log)
        self.assertNotIn("next token", log)

    def test_a_build_that_would_log_each_token_is_not_asked_for_more(self):
        real = shutil.which("llama-server")
        script = (
            '[ "$1" != --help ] || exec echo --log-timestamps\necho "level ${LLAMA_LOG_VERBOSITY-unset}"\n'
        )
        self.write("old/llama-server", f'#!/bin/sh\n{script}exec {real} "$@"\n').chmod(0o755)
        ini = self.folder / "tokpace.ini"
        ini.write_text(re.sub(r"\S*llama-server --", "old/llama-server --", ini.read_text()))
        self.assertIn("level unset", self.log_of_a_run())

    def test_env_if_needs_a_variable_and_a_command(self):
        self.write("tokpace.ini", "[target mine]\nstart = true\nenv_if = test -e new\n")
        self.refused(["run", "mine"], "env_if must be NAME=VALUE")

    def test_depth_and_load(self):
        depth, load = self.json("run", "--case", "pp64@d500,pp32+tg8@c4", "--samples", 1)["results"]
        self.assertIn("prompt_tps", depth["metrics"])
        self.assertEqual((load["requests"], load["failed"]), (8, 0))

    def test_its_own_error_is_passed_on(self):
        self.refused(["run", "llama.cpp,context=256", "--case", "pp1000"], "HTTP 400", "context")

    def test_flash_attention_and_the_cache_type_reach_the_server(self):
        """A quantised cache needs flash attention, so llama.cpp refuses exactly one of the four."""
        report = self.json(
            "tune", "llama.cpp,fa=on/off,kv=f16/q8_0,threads=1", "--case", "pp8", "--budget", "1ms"
        )
        (skipped,) = report["skipped"]
        self.assertEqual(skipped["params"], {"fa": "off", "kv": "q8_0", "threads": 1})
        self.assertEqual(len(report["ranking"]), 3)

    def test_llama_bench(self):
        report = self.json("run", "llama-bench", "--case", "pp32+tg8@d16", "--samples", 1)
        self.assertEqual(set(report["results"][0]["metrics"]), {"prompt_tps", "gen_tps"})
        self.assertEqual((report["targets"][0]["engine"], codes(report)), ("llama-bench", {"own-figures"}))


unittest.main()
