"""A small Llama or relative with seeded weights, its Hugging Face files, and its forward pass in Python.

It shares nothing with the engine: it keeps Hugging Face's weight order and RoPE pairs, in double precision.
"""

import json
import math
import random
import struct
from operator import add, mul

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

    def __init__(self, d_model=64, d_ff=96, heads=6, kv_heads=2, head_dim=10, **settings):
        self.config = {
            "model_type": "llama",
            "vocab_size": 259,
            "hidden_size": d_model,
            "intermediate_size": d_ff,
            "num_hidden_layers": 2,
            "num_attention_heads": heads,
            "num_key_value_heads": kv_heads,
            "head_dim": head_dim,
            "max_position_embeddings": 128,
            "rms_norm_eps": 1e-5,
            "rope_theta": 500.0,
            "tie_word_embeddings": False,
            "eos_token_id": 256,
        } | settings
        shapes = {"model.embed_tokens": (259, d_model), "model.norm": (1, d_model)}
        if not self.config["tie_word_embeddings"]:
            shapes["lm_head"] = (259, d_model)
        for layer in range(2):
            parts = {
                "input_layernorm": (1, d_model),
                "self_attn.q_proj": (heads * head_dim, d_model),
                "self_attn.k_proj": (kv_heads * head_dim, d_model),
                "self_attn.v_proj": (kv_heads * head_dim, d_model),
                "self_attn.o_proj": (d_model, heads * head_dim),
                "post_attention_layernorm": (1, d_model),
                "mlp.gate_proj": (d_ff, d_model),
                "mlp.up_proj": (d_ff, d_model),
                "mlp.down_proj": (d_model, d_ff),
            }
            if self.config["model_type"] == "qwen2":
                parts |= {
                    f"self_attn.{name}_proj.bias": (1, parts[f"self_attn.{name}_proj"][0]) for name in "qkv"
                }
            if self.config["model_type"] == "qwen3":
                parts |= {f"self_attn.{name}_norm": (1, head_dim) for name in "qk"}
            shapes |= {f"model.layers.{layer}.{name}": shape for name, shape in parts.items()}
        rng = random.Random(5)

        def weight(column):
            """Exact in every float type, and in Q4_0 too, since each block of 32 has a -8."""
            return (rng.randint(-7, 7) if column % 32 else -8) / 32

        self.weights = {
            name: [[(rows == 1) + weight(column) for column in range(columns)] for _ in range(rows)]
            for name, (rows, columns) in shapes.items()
        }

    def stored(self):
        """The tensors under their names in a file."""
        tensors = dict(self.weights)
        fused = {"self_attn.qkv": ("q", "k", "v"), "mlp.gate_up": ("gate", "up")}
        for name, parts in fused.items() if self.config["model_type"] == "phi3" else ():
            for layer in ("model.layers.0", "model.layers.1"):
                stem = f"{layer}.{name.partition('.')[0]}"
                tensors[f"{layer}.{name}_proj"] = sum(
                    (tensors.pop(f"{stem}.{part}_proj") for part in parts), []
                )
        return {name if name.endswith(".bias") else f"{name}.weight": rows for name, rows in tensors.items()}

    def safetensors(self, names, dtype):
        header, data = {"__metadata__": {"format": "pt"}}, b""
        for name in names:
            rows = self.stored()[name]
            stored = encode([value for row in rows for value in row], dtype)
            shape = [len(rows), len(rows[0])][len(rows) == 1 :]
            header[name] = {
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
        names, places = list(self.stored()), {}
        for shard in range(shards):
            file = f"model-{shard + 1:05}-of-{shards:05}.safetensors" if shards > 1 else "model.safetensors"
            files[file] = self.safetensors(names[shard::shards], dtype)
            places |= dict.fromkeys(names[shard::shards], file)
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

    def rope(self):
        """Returns the divisor of each pair's angle, and the gain. LongRoPE always uses its long factors."""
        scaling, pairs = self.config.get("rope_scaling", {}), self.config["head_dim"] // 2
        if "long_factor" not in scaling:
            return [scaling.get("factor", 1)] * pairs, 1
        trained = self.config["original_max_position_embeddings"]
        return scaling["long_factor"], (
            1 + math.log(self.config["max_position_embeddings"] / trained, trained)
        ) ** 0.5

    def heads(self, name, x, position=None):
        size, (divisors, gain) = self.config["head_dim"], self.rope()
        vector = times(self.weights[f"{name}_proj"], x)
        vector = list(map(add, vector, self.weights.get(f"{name}_proj.bias", [[0] * len(vector)])[0]))
        heads = [vector[at : at + size] for at in range(0, len(vector), size)]
        if f"{name}_norm" in self.weights:
            heads = [self.norm(f"{name}_norm", head) for head in heads]
        for head in heads if position is not None else []:
            for i, divisor in enumerate(divisors):
                angle = position / divisor / self.config["rope_theta"] ** (2 * i / size)
                rotated = (
                    gain * complex(head[i], head[i + size // 2]) * complex(math.cos(angle), math.sin(angle))
                )
                head[i], head[i + size // 2] = rotated.real, rotated.imag
        return heads

    def attend(self, layer, x, cache):
        queries = self.heads(f"{layer}.self_attn.q", x, len(cache))
        cache.append(
            (self.heads(f"{layer}.self_attn.k", x, len(cache)), self.heads(f"{layer}.self_attn.v", x))
        )
        cache = cache[-self.config.get("sliding_window", 0) :]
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


def relatives():
    """One of each other architecture. Heads times head size is d_model, as Phi-3 requires."""
    shape = {"d_model": 64, "d_ff": 96, "heads": 4, "kv_heads": 2, "head_dim": 16, "pad_token_id": 256}
    factors = {"short_factor": [1 + i / 8 for i in range(8)], "long_factor": [2.0 + i for i in range(8)]}
    return {
        "mistral": Llama(**shape, model_type="mistral", sliding_window=9),
        "qwen2": Llama(**shape, model_type="qwen2", tie_word_embeddings=True),
        "qwen3": Llama(**shape | {"head_dim": 32}, model_type="qwen3"),
        "phi3": Llama(**shape, model_type="phi3"),
        "phi3-long": Llama(
            **shape,
            model_type="phi3",
            original_max_position_embeddings=16,
            rope_scaling={"type": "longrope"} | factors,
        ),
    }
