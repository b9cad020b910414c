"""Tests the optional features of the example driver for llama-cpp-python, on the real library."""

import json
import shutil
import subprocess
import unittest

from support.driver_client import DriverClient
from support.programs import LLAMA_CPP_PYTHON, ROOT, TINY, ProgramTest, model_path, skip_all

PYTHON = shutil.which(LLAMA_CPP_PYTHON) or skip_all("llama-cpp-python is missing; './dev peers' installs it")
MESSAGES = [{"role": "user", "content": "Hi"}]
RENDERED = "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n"
SCHEMA = {"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}


class LlamaCppDriver(ProgramTest):
    def test_messages_the_cache_and_a_schema(self):
        command = [PYTHON, ROOT / "examples/drivers/llama_cpp_driver.py", model_path(TINY)]
        command += ["--context", "256", "--threads", "1"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, text=True, **pipes) as process:
            driver = DriverClient(process)
            self.assertEqual(driver.greeting["features"], ["messages", "cache", "schema"])

            lines, done = driver.ask(messages=MESSAGES, prompt="unused", prompt_tokens=2)
            length = len(self.generate(TINY, RENDERED, 1)["prompt_ids"])
            self.assertEqual((done["prompt_tokens"], done["cached_tokens"], len(lines)), (length, 0, 3))
            later = [*MESSAGES, {"role": "assistant", "content": "Hello"}, *MESSAGES]
            hits = [driver.ask(messages=later, cache=cache)[1]["cached_tokens"] for cache in (True, False)]
            self.assertEqual(hits, [length, 0])
            self.assertIn("past the context of 256", driver.ask(messages=later * 20)[1]["error"])

            deep = {"context": "word " * 50, "context_tokens": 40, "prompt": "Why?", "cache": True}
            first, second = driver.ask(**deep), driver.ask(**deep)
            self.assertEqual((second, second[0][0], second[1]["cached_tokens"]), (first, {"start": True}, 0))

            lines, done = driver.ask(messages=MESSAGES, schema=SCHEMA, max_tokens=100)
            self.assertIn(json.loads("".join(line["token"] for line in lines)), ({"ok": True}, {"ok": False}))
            self.assertEqual(done["tokens"], len(lines))
            self.assertLess(len(lines), 100)


unittest.main()
