"""A small Llama with seeded weights, its Hugging Face files, and its forward pass in plain Python.

It shares nothing with the engine: it keeps Hugging Face's weight order and RoPE pairs, in double precision.
"""

import json
import math
import random
import struct
from operator import mul

PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
OTHERS = [byte for byte in range(256) if byte not in PRINTABLE]
SYMBOLS = [chr(byte if byte in PRINTABLE else 256 + OTHERS.index(byte)) for byte in range(256)]


def encode(values, dtype):
    if dtype == "BF16":
        return b"".join(struct.pack("<f", value)[2:] for value in values)
    return struct.pack(f"<{len(values)}{'f' if dtype == 'F32' else 'e'}", *values)


def times(matrix, vector):
    return [sum(map(mul, row, vector)) for row in matrix]


class Llama:
    """Token N is byte N, and 256 ends the sequence. No size is a multiple of 16 unless it has to be."""

    def __init__(self, width=64, hidden=96, heads=6, kv_heads=2, head_size=10, **settings):
        self.config = {
            "model_type": "llama",
            "vocab_size": 259,
            "hidden_size": width,
            "intermediate_size": hidden,
            "num_hidden_layers": 2,
            "num_attention_heads": heads,
            "num_key_value_heads": kv_heads,
            "head_dim": head_size,
            "max_position_embeddings": 128,
            "rms_norm_eps": 1e-5,
            "rope_theta": 500.0,
            "tie_word_embeddings": False,
            "eos_token_id": 256,
        } | settings
        shapes = {"model.embed_tokens": (259, width), "model.norm": (1, width)}
        if not self.config["tie_word_embeddings"]:
            shapes["lm_head"] = (259, width)
        for layer in range(2):
            parts = {
                "input_layernorm": (1, width),
                "self_attn.q_proj": (heads * head_size, width),
                "self_attn.k_proj": (kv_heads * head_size, width),
                "self_attn.v_proj": (kv_heads * head_size, width),
                "self_attn.o_proj": (width, heads * head_size),
                "post_attention_layernorm": (1, width),
                "mlp.gate_proj": (hidden, width),
                "mlp.up_proj": (hidden, width),
                "mlp.down_proj": (width, hidden),
            }
            shapes |= {f"model.layers.{layer}.{name}": shape for name, shape in parts.items()}
        rng = random.Random(5)

        def weight(column):
            """Exact in every float type, and in Q4_0 too, since each block of 32 has a -8."""
            return (rng.randint(-7, 7) if column % 32 else -8) / 32

        self.weights = {
            name: [[(rows == 1) + weight(column) for column in range(columns)] for _ in range(rows)]
            for name, (rows, columns) in shapes.items()
        }

    def safetensors(self, names, dtype):
        header, data = {"__metadata__": {"format": "pt"}}, b""
        for name in names:
            rows = self.weights[name]
            stored = encode([value for row in rows for value in row], dtype)
            shape = [len(rows), len(rows[0])][len(rows) == 1 :]
            header[f"{name}.weight"] = {
                "dtype": dtype,
                "shape": shape,
                "data_offsets": [len(data), len(data) + len(stored)],
            }
            data += stored
        text = json.dumps(header).encode()
        text += b" " * (1 - len(text) % 2)  # an odd length, so that no tensor is aligned
        return struct.pack("<Q", len(text)) + text + data

    def files(self, dtype="F32", shards=1):
        tokenizer = {
            "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True},
            "added_tokens": [{"id": 256, "content": "<end>", "special": True}],
            "model": {
                "type": "BPE",
                "vocab": {symbol: byte for byte, symbol in enumerate(SYMBOLS)},
                "merges": [],
            },
        }
        files = {
            "config.json": json.dumps(self.config).encode(),
            "tokenizer.json": json.dumps(tokenizer).encode(),
        }
        names, places = list(self.weights), {}
        for shard in range(shards):
            file = f"model-{shard + 1:05}-of-{shards:05}.safetensors" if shards > 1 else "model.safetensors"
            files[file] = self.safetensors(names[shard::shards], dtype)
            places |= {f"{name}.weight": file for name in names[shard::shards]}
        if shards > 1:
            files["model.safetensors.index.json"] = json.dumps({"weight_map": places}).encode()
        return files

    def save(self, folder, **options):
        folder.mkdir(exist_ok=True)
        for name, content in self.files(**options).items():
            (folder / name).write_bytes(content)
        return folder

    def norm(self, name, vector):
        scale = (sum(x * x for x in vector) / len(vector) + self.config["rms_norm_eps"]) ** -0.5
        return [x * scale * weight for x, weight in zip(vector, self.weights[name][0], strict=True)]

    def heads(self, vector, position=None):
        size = self.config["head_dim"]
        heads = [vector[at : at + size] for at in range(0, len(vector), size)]
        stretch = self.config.get("rope_scaling", {}).get("factor", 1)
        for head in heads if position is not None else []:
            for i in range(size // 2):
                angle = position / stretch / self.config["rope_theta"] ** (2 * i / size)
                turned = complex(head[i], head[i + size // 2]) * complex(math.cos(angle), math.sin(angle))
                head[i], head[i + size // 2] = turned.real, turned.imag
        return heads

    def attend(self, layer, x, cache):
        q, k, v = (times(self.weights[f"{layer}.self_attn.{name}_proj"], x) for name in "qkv")
        queries = self.heads(q, len(cache))
        cache.append((self.heads(k, len(cache)), self.heads(v)))
        attended = []
        for index, query in enumerate(queries):
            shared = index * self.config["num_key_value_heads"] // len(queries)
            scores = [
                math.exp(s / len(query) ** 0.5) for s in times([keys[shared] for keys, _ in cache], query)
            ]
            attended += [
                x / sum(scores)
                for x in times(zip(*(values[shared] for _, values in cache), strict=True), scores)
            ]
        return times(self.weights[f"{layer}.self_attn.o_proj"], attended)

    def feed_forward(self, layer, x):
        gate, up = (times(self.weights[f"{layer}.mlp.{name}_proj"], x) for name in ("gate", "up"))
        return times(
            self.weights[f"{layer}.mlp.down_proj"],
            [g / (1 + math.exp(-g)) * u for g, u in zip(gate, up, strict=True)],
        )

    def logits(self, ids):
        """The logits after each token."""
        caches = {f"model.layers.{layer}": [] for layer in range(2)}
        head = self.weights.get("lm_head", self.weights["model.embed_tokens"])
        for token in ids:
            x = self.weights["model.embed_tokens"][token]
            for layer, cache in caches.items():
                x = list(
                    map(float.__add__, x, self.attend(layer, self.norm(f"{layer}.input_layernorm", x), cache))
                )
                x = list(
                    map(
                        float.__add__,
                        x,
                        self.feed_forward(layer, self.norm(f"{layer}.post_attention_layernorm", x)),
                    )
                )
            yield times(head, self.norm("model.norm", x))
