"""A small Llama or relative with seeded weights, its Hugging Face files, and its forward pass in Python.

It shares nothing with the engine: it keeps Hugging Face's weight order and RoPE pairs, in double precision.
"""

import json
import math
import random
import struct
from operator import add, mul, truediv

PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
OTHERS = [byte for byte in range(256) if byte not in PRINTABLE]
SYMBOLS = [chr(byte if byte in PRINTABLE else 256 + OTHERS.index(byte)) for byte in range(256)]


def encode(values, dtype):
    if dtype == "BF16":
        return b"".join(struct.pack("<f", value)[2:] for value in values)
    return struct.pack(f"<{len(values)}{'f' if dtype == 'F32' else 'e'}", *values)


def times(matrix, vector):
    return [sum(map(mul, row, vector)) for row in matrix]


def flatten(values):
    return [x for part in values for x in flatten(part)] if isinstance(values[0], list) else values


def shape_of(values):
    return [len(values), *shape_of(values[0])] if isinstance(values, list) else []


class Llama:
    """Token N is byte N, and 256 ends the sequence. No size is a multiple of 16 unless it has to be."""

    def __init__(self, d_model=64, d_ff=96, heads=6, kv_heads=2, head_dim=10, layers=2, **settings):
        self.config = {
            "model_type": "llama",
            "vocab_size": 259,
            "hidden_size": d_model,
            "intermediate_size": d_ff,
            "num_hidden_layers": layers,
            "num_attention_heads": heads,
            "num_key_value_heads": kv_heads,
            "head_dim": head_dim,
            "max_position_embeddings": 128,
            "rms_norm_eps": 1e-5,
            "rope_theta": 500.0,
            "tie_word_embeddings": False,
            "eos_token_id": 256,
        } | settings
        self.kind, self.layers = self.config["model_type"], [f"model.layers.{n}" for n in range(layers)]
        self.experts = self.config.get("num_local_experts", self.config.get("num_experts", 0))
        self.gemma = self.kind == "gemma3_text"
        self.multimodal = False
        shapes = {"model.embed_tokens": (259, d_model), "model.norm": (1, d_model)}
        if not self.config["tie_word_embeddings"]:
            shapes["lm_head"] = (259, d_model)
        for layer in self.layers:
            parts = {
                "input_layernorm": (1, d_model),
                "self_attn.q_proj": (heads * head_dim, d_model),
                "self_attn.k_proj": (kv_heads * head_dim, d_model),
                "self_attn.v_proj": (kv_heads * head_dim, d_model),
                "self_attn.o_proj": (d_model, heads * head_dim),
                "post_attention_layernorm": (1, d_model),
            }
            for mlp in [f"mlp.experts.{n}" for n in range(self.experts)] or ["mlp"]:
                parts |= {f"{mlp}.{name}_proj": (d_ff, d_model) for name in ("gate", "up")}
                parts[f"{mlp}.down_proj"] = (d_model, d_ff)
            if self.experts:
                parts["mlp.gate"] = (self.experts, d_model)
            if self.gemma:
                parts |= {f"{when}_feedforward_layernorm": (1, d_model) for when in ("pre", "post")}
            if self.kind == "qwen2":
                parts |= {
                    f"self_attn.{name}_proj.bias": (1, parts[f"self_attn.{name}_proj"][0]) for name in "qkv"
                }
            if self.kind in ("qwen3", "qwen3_moe", "gemma3_text"):
                parts |= {f"self_attn.{name}_norm": (1, head_dim) for name in "qk"}
            shapes |= {f"{layer}.{name}": shape for name, shape in parts.items()}
        rng = random.Random(5)

        def weight(column):
            """Exact in every float type, and in Q4_0 too, since each block of 32 has a -8."""
            return (rng.randint(-7, 7) if column % 32 else -8) / 32

        self.weights = {
            name: [
                [(rows == 1 and not self.gemma) + weight(column) for column in range(columns)]
                for _ in range(rows)
            ]
            for name, (rows, columns) in shapes.items()
        }

    def stored(self):
        """The tensors under their names in a file."""
        tensors = dict(self.weights)

        def take(stem, *parts):
            return sum((tensors.pop(f"{stem}.{part}_proj") for part in parts), [])

        for layer in self.layers:
            experts, moe = (
                [f"{layer}.mlp.experts.{n}" for n in range(self.experts)],
                f"{layer}.block_sparse_moe",
            )
            if self.kind == "phi3":
                tensors[f"{layer}.self_attn.qkv_proj"] = take(f"{layer}.self_attn", "q", "k", "v")
                tensors[f"{layer}.mlp.gate_up_proj"] = take(f"{layer}.mlp", "gate", "up")
            elif self.kind == "granitemoe":
                tensors[f"{moe}.router.layer"] = tensors.pop(f"{layer}.mlp.gate")
                tensors[f"{moe}.input_linear"] = [take(expert, "gate", "up") for expert in experts]
                tensors[f"{moe}.output_linear"] = [take(expert, "down") for expert in experts]
            elif self.kind == "mixtral":
                tensors[f"{moe}.gate"] = tensors.pop(f"{layer}.mlp.gate")
                for n, expert in enumerate(experts):
                    for name, part in (("w1", "gate"), ("w2", "down"), ("w3", "up")):
                        tensors[f"{moe}.experts.{n}.{name}"] = take(expert, part)
        if self.multimodal:
            tensors = {f"language_model.{name}": rows for name, rows in tensors.items()}
            tensors["vision_tower.vision_model.post_layernorm.bias"] = [[0.0]]
        return {name if name.endswith(".bias") else f"{name}.weight": rows for name, rows in tensors.items()}

    def safetensors(self, names, dtype):
        header, data, tensors = {"__metadata__": {"format": "pt"}}, b"", self.stored()
        for name in names:
            rows = tensors[name]
            stored, shape = encode(flatten(rows), dtype), shape_of(rows)[len(rows) == 1 :]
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
            "config.json": json.dumps(
                {"model_type": "gemma3", "text_config": self.config} if self.multimodal else self.config
            ).encode(),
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
        return [
            x * scale * (self.gemma + weight) for x, weight in zip(vector, self.weights[name][0], strict=True)
        ]

    def window(self, layer):
        """The positions that a layer attends to, or 0 for all."""
        index = self.layers.index(layer)
        if "layer_types" in self.config:
            full = self.config["layer_types"][index] == "full_attention"
        else:
            full = self.gemma and (index + 1) % self.config["sliding_window_pattern"] == 0
        return 0 if full else self.config.get("sliding_window") or 0

    def yarn(self, frequencies, scaling):
        """The blend is a ramp over the pairs' numbers, as in transformers."""
        turns = [scaling["original_max_position_embeddings"] * each / math.tau for each in frequencies]
        low, high = (
            math.log(turns[0] / beta, turns[0] / turns[1])
            for beta in (scaling.get("beta_fast", 32), scaling.get("beta_slow", 1))
        )
        if scaling.get("truncate", True):
            low, high = math.floor(low), math.ceil(high)
        shares = [min(max((i - max(low, 0)) / (high - max(low, 0)), 0), 1) for i in range(len(turns))]
        return [
            each * (1 - share + share / scaling["factor"])
            for each, share in zip(frequencies, shares, strict=True)
        ], scaling.get("attention_factor", 1 + math.log(scaling["factor"]) / 10)

    def rope(self, layer):
        """Returns each pair's frequency, and the gain. LongRoPE always uses its long factors."""
        scaling, theta, size = (
            self.config.get("rope_scaling", {}),
            self.config["rope_theta"],
            self.config["head_dim"],
        )
        if self.gemma and self.window(layer):
            scaling, theta = {}, self.config["rope_local_base_freq"]
        frequencies = [theta ** (-i / size) for i in range(0, size, 2)]
        if scaling.get("rope_type") == "yarn":
            return self.yarn(frequencies, scaling)
        if "long_factor" not in scaling:
            return [each / scaling.get("factor", 1) for each in frequencies], 1
        trained = self.config["original_max_position_embeddings"]
        return list(map(truediv, frequencies, scaling["long_factor"])), (
            1 + math.log(self.config["max_position_embeddings"] / trained, trained)
        ) ** 0.5

    def heads(self, layer, part, x, position=None):
        name, size, (frequencies, gain) = (
            f"{layer}.self_attn.{part}",
            self.config["head_dim"],
            self.rope(layer),
        )
        vector = times(self.weights[f"{name}_proj"], x)
        vector = list(map(add, vector, self.weights.get(f"{name}_proj.bias", [[0] * len(vector)])[0]))
        heads = [vector[at : at + size] for at in range(0, len(vector), size)]
        if f"{name}_norm" in self.weights:
            heads = [self.norm(f"{name}_norm", head) for head in heads]
        for head in heads if position is not None else []:
            for i, frequency in enumerate(frequencies):
                angle = position * frequency
                rotated = (
                    gain * complex(head[i], head[i + size // 2]) * complex(math.cos(angle), math.sin(angle))
                )
                head[i], head[i + size // 2] = rotated.real, rotated.imag
        return heads

    def attend(self, layer, x, cache):
        queries = self.heads(layer, "q", x, len(cache))
        cache.append((self.heads(layer, "k", x, len(cache)), self.heads(layer, "v", x)))
        cache = cache[-self.window(layer) :]
        scale = self.config.get(
            "attention_multiplier", self.config.get("query_pre_attn_scalar", self.config["head_dim"]) ** -0.5
        )
        attended = []
        for index, query in enumerate(queries):
            shared = index * self.config["num_key_value_heads"] // len(queries)
            scores = [math.exp(s * scale) for s in times([keys[shared] for keys, _ in cache], query)]
            attended += [
                x / sum(scores)
                for x in times(zip(*(values[shared] for _, values in cache), strict=True), scores)
            ]
        return times(self.weights[f"{layer}.self_attn.o_proj"], attended)

    def activate(self, x):
        if self.gemma:
            return x / 2 * (1 + math.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
        return x / (1 + math.exp(-x))

    def mlp(self, name, x):
        gate, up = (times(self.weights[f"{name}.{part}_proj"], x) for part in ("gate", "up"))
        return times(self.weights[f"{name}.down_proj"], list(map(mul, map(self.activate, gate), up)))

    def feed_forward(self, layer, x):
        if not self.experts:
            return self.mlp(f"{layer}.mlp", x)
        odds = list(map(math.exp, times(self.weights[f"{layer}.mlp.gate"], x)))
        chosen = sorted(range(self.experts), key=lambda n: -odds[n])[: self.config["num_experts_per_tok"]]
        total = sum(odds[n] for n in chosen) if self.config.get("norm_topk_prob", True) else sum(odds)
        outputs = [self.mlp(f"{layer}.mlp.experts.{n}", x) for n in chosen]
        return times(zip(*outputs, strict=True), [odds[n] / total for n in chosen])

    def add_update(self, x, update, gemma_norm):
        update = self.norm(gemma_norm, update) if self.gemma else update
        return [a + self.config.get("residual_multiplier", 1) * b for a, b in zip(x, update, strict=True)]

    def hidden_states(self, ids):
        """The output norm's result after each token."""
        caches = {layer: [] for layer in self.layers}
        scale = (
            self.config["hidden_size"] ** 0.5 if self.gemma else self.config.get("embedding_multiplier", 1)
        )
        ffn_norm = "pre_feedforward_layernorm" if self.gemma else "post_attention_layernorm"
        for token in ids:
            x = [scale * each for each in self.weights["model.embed_tokens"][token]]
            for layer, cache in caches.items():
                update = self.attend(layer, self.norm(f"{layer}.input_layernorm", x), cache)
                x = self.add_update(x, update, f"{layer}.post_attention_layernorm")
                update = self.feed_forward(layer, self.norm(f"{layer}.{ffn_norm}", x))
                x = self.add_update(x, update, f"{layer}.post_feedforward_layernorm")
            yield self.norm("model.norm", x)

    def logits(self, ids):
        """The logits after each token."""
        head = self.weights.get("lm_head", self.weights["model.embed_tokens"])
        for state in self.hidden_states(ids):
            yield [logit / self.config.get("logits_scaling", 1) for logit in times(head, state)]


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


def variants():
    """Mixtures of experts, Granite, Gemma 3 and YaRN. llama.cpp computes those with "odd" in their names
    otherwise, since it ignores one of their settings."""
    shape = {"d_model": 64, "heads": 4, "kv_heads": 2, "head_dim": 16, "pad_token_id": 256}
    moe = shape | {"d_ff": 32, "num_experts_per_tok": 2}
    qwen = moe | {
        "model_type": "qwen3_moe",
        "num_experts": 5,
        "intermediate_size": 7,
        "moe_intermediate_size": 32,
    }
    granite = {
        "embedding_multiplier": 3.0,
        "attention_multiplier": 0.1,
        "residual_multiplier": 0.4,
        "logits_scaling": 2.0,
    }
    gemma = shape | {
        "model_type": "gemma3_text",
        "layers": 3,
        "tie_word_embeddings": True,
        "sliding_window": 9,
        "rope_local_base_freq": 40.0,
    }
    yarn = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 512}
    odd_yarn = yarn | {"beta_fast": 9.0, "beta_slow": 2.0, "attention_factor": 1.3, "truncate": False}
    return {
        "mixtral": Llama(**moe, model_type="mixtral", num_local_experts=4),
        "qwen3-moe": Llama(**qwen, norm_topk_prob=True),
        "qwen3-moe-odd": Llama(**qwen, norm_topk_prob=False),
        "granite": Llama(**shape, **granite, model_type="granite"),
        "granite-moe": Llama(
            **moe | {"num_experts_per_tok": 3},
            **granite,
            model_type="granitemoe",
            num_local_experts=6,
            tie_word_embeddings=True,
        ),
        "gemma3": Llama(
            **gemma,
            sliding_window_pattern=2,
            query_pre_attn_scalar=16,
            rope_scaling={"rope_type": "linear", "factor": 8.0},
        ),
        "gemma3-odd": Llama(
            **gemma, layer_types=["full_attention", *["sliding_attention"] * 2], query_pre_attn_scalar=7
        ),
        "yarn": Llama(**shape, model_type="qwen3", rope_scaling=yarn, max_position_embeddings=2048),
        "yarn-odd": Llama(**shape, rope_scaling=odd_yarn, max_position_embeddings=2048),
    }
