"""OpenAI's own Python client against `serve`."""

import json
import math
import os
import sys
import unittest

from support.programs import PEERS, TINY, ProgramTest, skip_all

try:
    import openai
    import pydantic
except ImportError:
    python = PEERS / "python/bin/python"
    if not python.exists() or sys.prefix == str(PEERS / "python"):
        skip_all("the openai package is missing; './dev peers' installs it")
    os.execv(python, [python, __file__])


class Place(pydantic.BaseModel):
    name: str = pydantic.Field(max_length=8)
    height: int | None = pydantic.Field(ge=-5, le=900)


class Trip(pydantic.BaseModel):
    places: list[Place] = pydantic.Field(min_length=2, max_length=3)


HELLO = [{"role": "user", "content": "Hello"}]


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

    def test_a_reply_follows_its_schema(self):
        common = self.common | {"messages": HELLO, "max_tokens": 200, "temperature": 1}
        for seed in range(3):
            choice = self.client.chat.completions.parse(response_format=Trip, seed=seed, **common).choices[0]
            self.assertEqual((type(choice.message.parsed), choice.finish_reason), (Trip, "stop"))
        reply = self.client.chat.completions.create(response_format={"type": "json_object"}, **common)
        self.assertRegex(reply.choices[0].message.content, r'^\{["}]')

    def test_a_tool_is_called_streamed_and_answered(self):
        tools = [openai.pydantic_function_tool(Trip), openai.pydantic_function_tool(Place)]
        common = self.common | {"messages": HELLO, "tools": tools, "max_tokens": 300}
        named = {"type": "function", "function": {"name": "Place"}}
        choice = self.client.chat.completions.parse(tool_choice=named, **common).choices[0]
        (call,) = choice.message.tool_calls
        self.assertEqual((choice.finish_reason, choice.message.content), ("tool_calls", None))
        self.assertIsInstance(call.function.parsed_arguments, Place)
        with self.client.chat.completions.stream(tool_choice=named, **common) as stream:
            pieces = [each.arguments_delta for each in stream if each.type.endswith("arguments.delta")]
            self.assertEqual(
                stream.get_final_completion().choices[0].message.tool_calls[0].function, call.function
            )
        self.assertGreater(len(pieces), 5)
        result = {"role": "tool", "tool_call_id": call.id, "content": json.dumps({"found": True})}
        later = common | {"messages": [*HELLO, choice.message.to_dict(), result], "max_tokens": 6}
        message = self.client.chat.completions.create(**later).choices[0].message
        self.assertEqual((bool(message.content), message.tool_calls), (True, None))

    def test_log_probabilities_agree_in_both_apis(self):
        common = self.common | {"temperature": 2, "seed": 1}
        chat = self.client.chat.completions.create(messages=HELLO, logprobs=True, top_logprobs=3, **common)
        entries, text = chat.choices[0].logprobs.content, chat.choices[0].message.content
        self.assertEqual(b"".join(bytes(each.bytes) for each in entries).decode(), text)
        prompt = "<|im_start|>user\nHello<|im_end|>\n<|im_start|>assistant\n"
        chunks = self.client.completions.create(prompt=prompt, logprobs=3, stream=True, **common)
        offset = 0
        for entry, chunk in zip(entries, chunks, strict=True):
            got, likeliest = (
                chunk.choices[0].logprobs,
                {each.token: each.logprob for each in entry.top_logprobs},
            )
            self.assertEqual(
                (got.tokens, got.token_logprobs, got.text_offset), ([entry.token], [entry.logprob], [offset])
            )
            self.assertEqual(
                (got.top_logprobs, len(likeliest)), ([likeliest | {entry.token: entry.logprob}], 3)
            )
            offset += len(entry.token)

    def test_embeddings(self):
        both = self.client.embeddings.create(model=TINY, input=["One text", "Another"]).data
        alone = self.client.embeddings.create(model=TINY, input="Another", encoding_format="float").data[0]
        self.assertEqual([(each.index, len(each.embedding)) for each in both], [(0, 256), (1, 256)])
        self.assertLess(math.dist(both[1].embedding, alone.embedding), 1e-7)
        short = self.client.embeddings.create(model=TINY, input=[[300, 301]], dimensions=8)
        self.assertEqual((len(short.data[0].embedding), short.usage.prompt_tokens), (8, 2))
        self.assertAlmostEqual(math.hypot(*short.data[0].embedding), 1, places=5)

    def test_models_and_errors(self):
        self.assertEqual([model.id for model in self.client.models.list()], [TINY])
        self.assertEqual(self.client.models.retrieve(TINY).owned_by, "tokpace")
        self.assertRaises(openai.AuthenticationError, self.connect("other").models.list)
        with self.assertRaisesRegex(openai.BadRequestError, "past the context"):
            self.client.completions.create(prompt="Hello", **self.common | {"max_tokens": 9000})


unittest.main()
