"""OpenAI's own Python client against `serve`."""

import os
import sys
import unittest

from support.programs import PEERS, TINY, ProgramTest, skip_all

try:
    import openai
except ImportError:
    python = PEERS / "python/bin/python"
    if not python.exists() or sys.prefix == str(PEERS / "python"):
        skip_all("the openai package is missing; './dev peers' installs it")
    os.execv(python, [python, __file__])


class Client(ProgramTest):
    def setUp(self):
        super().setUp()
        self.url = self.listening("serve", "--model", TINY, "--api-key", "sesame")[1] + "/v1"
        self.client = self.connect("sesame")
        self.common = {"model": TINY, "max_tokens": 6, "temperature": 0, "extra_body": {"ignore_eos": True}}

    def connect(self, key):
        client = openai.OpenAI(
            base_url=self.url, api_key=key, http_client=openai.DefaultHttpxClient(trust_env=False)
        )
        self.addCleanup(client.close)
        return client

    def test_completions(self):
        expected = self.generate(TINY, "Hello", 6)["text"]
        reply = self.client.completions.create(prompt="Hello", **self.common)
        self.assertEqual((reply.choices[0].text, reply.usage.completion_tokens), (expected, 6))
        chunks = self.client.completions.create(prompt="Hello", stream=True, **self.common)
        self.assertEqual("".join(chunk.choices[0].text for chunk in chunks), expected)

    def test_chat(self):
        self.common["messages"] = [{"role": "user", "content": "Hello"}]
        reply = self.client.chat.completions.create(**self.common)
        with self.client.chat.completions.stream(
            stream_options={"include_usage": True}, **self.common
        ) as stream:
            text = "".join(event.delta for event in stream if event.type == "content.delta")
            usage = stream.current_completion_snapshot.usage
        self.assertEqual(
            (text, usage.total_tokens), (reply.choices[0].message.content, reply.usage.total_tokens)
        )
        self.assertEqual((reply.choices[0].finish_reason, usage.completion_tokens), ("length", 6))

    def test_models_and_errors(self):
        self.assertEqual([model.id for model in self.client.models.list()], [TINY])
        self.assertEqual(self.client.models.retrieve(TINY).owned_by, "tokpace")
        self.assertRaises(openai.AuthenticationError, self.connect("other").models.list)
        with self.assertRaisesRegex(openai.BadRequestError, "past the context"):
            self.client.completions.create(prompt="Hello", **self.common | {"max_tokens": 9000})


unittest.main()
