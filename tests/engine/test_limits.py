"""The limits on model files and requests that the manual states, under caps on memory and CPU time."""

import json
import socket
import struct
import unittest
from http.client import HTTPConnection

from support import bulk, headers
from support.caps import CappedTest, caps

CHALLENGE, PROOF, OFFER, BATCH, RESULT, FAILURE = range(0x50524B54, 0x50524B54 + 6)
DEEP = "[" * 100_000
WIDE = "[" + "0," * (2 << 20) + "0]"
GENERATE = "generate", "--prompt", "abc", "--tokens", 2, "--ignore-eos", "--threads", 1, "--model"


def array(kind, count):
    return struct.pack("<IIQ", 9, kind, count)


def grow(path, size):
    """Extends the file with a hole, which takes no space on the disk."""
    with path.open("r+b") as file:
        file.truncate(size)
    return path


class Models(CappedTest):
    def refuses(self, model, *causes, **limits):
        self.refused_quickly([*GENERATE, model], *causes, program="tokpace-engine", **limits)

    def gguf(self, **options):
        return bulk.gguf(self.folder / "m.gguf", **options)

    def test_a_model_with_the_largest_real_vocabulary_and_thousands_of_tensors_and_shards_loads(self):
        size = {"tokens": 262_144, "layers": 1024}
        for model in (self.gguf(**size), bulk.safetensors(self.folder / "m", shards=4096, **size)):
            result = self.json(*GENERATE, model, program="tokpace-engine", **caps())
            # After the bytes come the 26 x 26 words of two letters, and "abc" is the 29th of three.
            self.assertEqual((result["prompt_ids"], result["tokens"]), ([256 + 676 + 28], 2))

    def test_a_gguf_header_that_claims_too_much(self):
        path = self.folder / "m.gguf"
        for counts, rest, cause in (
            ((16385, 0), b"", "more than 16384 keys or tensors"),
            ((0, 1 << 62), b"", "more than 16384 keys or tensors"),
            ((0, 1), headers.text("a") + array(8, (8 << 20) + 1), "more than 8388608 elements"),
            ((0, 1), headers.text("a") + array(9, 1) * 1000, "nests arrays"),
            ((0, 1), struct.pack("<Q", 1 << 62), "cut short"),
            ((1, 0), headers.text("a") + struct.pack("<I", 1 << 31), "damaged at the tensor 'a'"),
        ):
            with self.subTest(cause):
                path.write_bytes(b"GGUF" + struct.pack("<IQQ", 3, *counts) + rest)
                self.refuses(grow(path, 200 << 20), cause)

    def test_a_gguf_model_that_is_too_large_in_any_way(self):
        tokens = (2 << 20) + 1
        for key, value, cause in (
            ("llama.block_count", 1025, "layer count is missing or out of range (1 to 1024)"),
            ("llama.embedding_length", 262_145, "width is missing or out of range (1 to 262144)"),
            ("llama.context_length", (16 << 20) + 1, "length is missing or out of range (1 to 16777216)"),
            ("tokenizer.ggml.tokens", array(8, tokens) + bytes(8 * tokens), "must have 1 to 2097152"),
            ("tokenizer.ggml.tokens", ["a" * 4097], "longer than 4096 bytes"),
            ("tokenizer.chat_template", "a" * ((1 << 20) + 1), "template is over 1 MiB"),
        ):
            with self.subTest(cause):
                self.refuses(self.gguf(changes={key: value}), cause)

    def test_counts_of_experts_that_cannot_be(self):
        for layers, experts, used, cause in (
            (1, 1025, 2, "expert count is missing or out of range (1 to 1024)"),
            (1, 2**32 - 1, 2, "expert count"),
            (1, -8.0, 2, "expert count"),
            (1, float("nan"), 2, "expert count"),
            (1024, 1024, 2, "expert count is missing or out of range (1 to 64)"),
            (1, 8, 9, "experts per token is missing or out of range (1 to 8)"),
            (1, 8, 0, "experts per token"),
            (1024, 64, 2, "is missing"),
        ):
            with self.subTest(layers=layers, experts=experts, used=used):
                keys = {"block_count": layers, "expert_count": experts, "expert_used_count": used}
                self.refuses(self.gguf(changes={f"llama.{key}": each for key, each in keys.items()}), cause)
                path = bulk.safetensors(self.folder / "m") / "config.json"
                config = json.loads(path.read_text()) | {"model_type": "mixtral", "num_hidden_layers": layers}
                config |= {"num_local_experts": experts, "num_experts_per_tok": used}
                path.write_text(json.dumps(config).replace("NaN", "1e999"))
                self.refuses(path.parent, cause)

    def test_a_gguf_model_with_a_setting_that_would_be_ignored(self):
        for key, value, cause in (
            ("expert_shared_feed_forward_length", 8, "shared experts"),
            ("final_logit_softcapping", 30.0, "soft-capping"),
            ("rope.scaling.type", "dynamic", "'dynamic' is not supported"),
            ("rope.scaling.factor", -2.0, "RoPE scaling factor must be positive"),
        ):
            with self.subTest(cause):
                self.refuses(self.gguf(changes={f"llama.{key}": value}), cause)

    def test_a_folder_whose_files_are_too_large_or_too_deep(self):
        def shard(text):
            return struct.pack("<Q", len(text)) + text.encode()

        shards = json.dumps({"weight_map": {str(i): str(i) for i in range(4097)}})
        for name, content, size, cause in (
            ("0.safetensors", struct.pack("<Q", 10**8 + 1) + b"{", 10**8 + 9, "over 100 MB"),
            ("0.safetensors", shard('{"a":' + WIDE + "}"), None, "more than 1048576 JSON values"),
            ("0.safetensors", shard('{"a":' + DEEP), None, "nested more than 1000 deep"),
            ("model.safetensors.index.json", shards.encode(), None, "more than 4096 shards"),
            ("config.json", DEEP.encode(), None, "nested more than 1000 deep"),
            ("tokenizer.json", b"{", 1 << 30, "limit of 128 MiB"),
            ("tokenizer.json", b"[" + b"0," * (8 << 20), None, "more than 8388608 JSON values"),
            ("tokenizer.json", b'{"model":{"vocab":{"a":2000000},"merges":[]}}', None, "no valid id"),
        ):
            with self.subTest(f"{name}: {cause}"):
                path = bulk.safetensors(self.folder / "m") / name
                path.write_bytes(content)
                self.refuses(grow(path, size or len(content)).parent, name, cause)

    def test_tensors_that_share_their_bytes(self):
        folder = bulk.safetensors(self.folder / "m", layers=100)
        path = folder / "0.safetensors"
        data = path.read_bytes()
        header = json.loads(data[8 : 8 + struct.unpack_from("<Q", data)[0]])
        for entry in header.values():
            entry["data_offsets"] = [0, entry["data_offsets"][1] - entry["data_offsets"][0]]
        text = json.dumps(header).encode()
        path.write_bytes(struct.pack("<Q", len(text)) + text + bytes(256 * 4 * bulk.D_MODEL))
        self.refuses(folder, "its tensors overlap")

    def test_a_text_that_does_not_end(self):
        args = "tokenize", "--model", self.gguf(), "--file", "/dev/zero"
        self.refused_quickly(args, "limit of 16 MiB", program="tokpace-engine")


class Requests(CappedTest):
    def setUp(self):
        super().setUp()
        self.model = "--model", bulk.gguf(self.folder / "m.gguf"), "--threads", 1

    def listen(self, command):
        process = self.start("tokpace-engine", command, *self.model, "--port", 0, **caps())
        return process.stdout.readline().split()[-1].removeprefix("http://")

    def test_the_worker_refuses_a_line_and_goes_on(self):
        causes = {
            "a" * (40 << 20): "over 16 MiB",
            DEEP: "nested more than 1000 deep",
            WIDE: "more than 2097152 JSON values",
            '{"prompt":"a","max_tokens":1e15}': "past the context",
            json.dumps({"prompt": "a" * (15 << 20), "max_tokens": 1}): "far past the context",
            json.dumps({"prompt": "a", "context": "a" * (15 << 20), "max_tokens": 1}): "far past the context",
        }
        cut = json.dumps({"prompt": "a" * (15 << 20), "prompt_tokens": 9, "max_tokens": 1})
        text = "\n".join([*causes, cut])
        lines = self.engine("worker", *self.model, text=text, **caps()).stdout.splitlines()
        _, *refusals, _, done = map(json.loads, lines)
        for refusal, cause in zip(refusals, causes.values(), strict=True):
            self.assertIn(cause, refusal["error"])
        self.assertEqual(done["prompt_tokens"], 9)

    def test_the_server_refuses_a_body_and_goes_on(self):
        address = self.listen("serve")
        for body, status, cause in (
            (" " * ((4 << 20) + 1), 413, "over 4 MiB"),
            (iter([b" " * (1 << 20)] * 40), 413, "over 4 MiB"),
            (DEEP[:2000], 400, "nested more than 1000 deep"),
            (json.dumps({"prompt": "a" * (3 << 20)}), 400, "past the context"),
            (json.dumps({"prompt": "a", "stop": ["a"] * 17}), 400, "up to 16 texts of up to 256 bytes"),
            ('{"prompt":"a","max_tokens":1}', 200, "choices"),
        ):
            connection = HTTPConnection(address, timeout=120)
            self.addCleanup(connection.close)
            connection.request("POST", "/v1/completions", body)
            reply = connection.getresponse()
            self.assertIn(cause, reply.read().decode())
            self.assertEqual(reply.status, status)

    def test_an_rpc_worker_refuses_a_frame_by_its_length_and_goes_on(self):
        address = self.listen("rpc")
        greeting = struct.pack("<II", PROOF, 0)
        for frame, cause in (
            (struct.pack("<II", PROOF, 4096), b"protocol"),
            (greeting + struct.pack("<II", FAILURE, 0xFFFFFFFF), b"protocol"),
            (greeting + struct.pack("<II", BATCH, 0xFFFFFFF0), b"not a batch of up to"),
        ):
            with socket.create_connection(address.split(":"), 60) as client, client.makefile("rb") as answers:
                client.sendall(frame)
                self.assertIn(cause, answers.read())
        self.engine(*GENERATE, self.model[1], "--rpc", address)

    def test_an_rpc_client_refuses_a_frame_by_its_length(self):
        with socket.create_server(("127.0.0.1", 0)) as mock:
            mock.settimeout(60)
            args = *GENERATE, self.model[1], "--rpc", f"127.0.0.1:{mock.getsockname()[1]}"
            process = self.start("tokpace-engine", *args, **caps())
            with mock.accept()[0] as client:
                client.sendall(struct.pack("<II", CHALLENGE, 0xFFFFFFFF))
                self.assertIn("does not speak", process.communicate()[1])
        self.assertEqual(process.returncode, 2)


unittest.main()
