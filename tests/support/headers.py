"""GGUF files with no weights, in the shapes of models that are too large to make."""

import math
import struct

# Each weight type's number in GGUF, and how many weights and bytes one of its blocks holds.
F32, Q4_K, Q6_K, IQ2_XS = (0, 1, 4), (12, 256, 144), (14, 256, 210), (17, 256, 74)


def text(string):
    data = string.encode()
    return struct.pack("<Q", len(data)) + data


def value(item):
    """Packs a GGUF value. A list must hold strings, and bytes are taken as already packed."""
    if isinstance(item, bytes):
        return item
    if isinstance(item, list):
        return struct.pack("<IIQ", 9, 8, len(item)) + b"".join(map(text, item))
    if isinstance(item, str):
        return struct.pack("<I", 8) + text(item)
    return struct.pack("<If", 6, item) if isinstance(item, float) else struct.pack("<II", 4, item)


def write(path, keys, tensors, hollow=False):
    """Writes only the header. With `hollow`, a hole follows it, as long as the weights would be."""
    data = bytearray(b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(keys)))
    data += b"".join(text(key) + value(item) for key, item in keys.items())
    offset = 0
    for name, ((number, weights, size), *shape) in tensors.items():
        data += text(name) + struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape, number, offset)
        offset += -(-math.prod(shape) // weights * size // 32) * 32
    with path.open("wb") as file:
        file.write(data)
        file.truncate(len(data) + (32 + offset if hollow else 0))
    return path


def skeleton(architecture, vocab, d_model, blocks, settings, block, output=None):
    settings |= {"vocab_size": vocab, "embedding_length": d_model, "block_count": blocks}
    settings |= {"context_length": 131072, "attention.layer_norm_rms_epsilon": 1e-5}
    keys = {"general.architecture": architecture, "tokenizer.ggml.model": "none"}
    keys |= {f"{architecture}.{key}": item for key, item in settings.items()}
    tensors = {"token_embd.weight": (Q4_K, d_model, vocab), "output_norm.weight": (F32, d_model)}
    tensors |= {"output.weight": (output, d_model, vocab)} if output else {}
    return keys, tensors | {f"blk.{i}.{name}": item for i in range(blocks) for name, item in block.items()}


def attention(d_model, heads, kv_heads, size):
    settings = {"head_count": heads, "head_count_kv": kv_heads, "key_length": size, "value_length": size}
    return {f"attention.{key}": item for key, item in settings.items()}, {
        "attn_norm.weight": (F32, d_model),
        "attn_q.weight": (Q4_K, d_model, heads * size),
        "attn_k.weight": (Q4_K, d_model, kv_heads * size),
        "attn_v.weight": (Q6_K, d_model, kv_heads * size),
        "attn_output.weight": (Q4_K, heads * size, d_model),
        "ffn_norm.weight": (F32, d_model),
    }


def feed_forward(kind, d_model, d_ff, *experts):
    shapes = {"gate": (d_model, d_ff), "up": (d_model, d_ff), "down": (d_ff, d_model)}
    ending = "_exps" if experts else ""
    return {f"ffn_{name}{ending}.weight": (kind, *shape, *experts) for name, shape in shapes.items()}


def llama_8b():
    settings, block = attention(4096, 32, 8, 128)
    block |= feed_forward(IQ2_XS, 4096, 14336)
    return skeleton("llama", 128256, 4096, 32, settings | {"feed_forward_length": 14336}, block, Q6_K)


def experts_30b():
    settings, block = attention(2048, 32, 4, 128)
    settings |= {"feed_forward_length": 6144, "expert_feed_forward_length": 768}
    settings |= {"expert_count": 128, "expert_used_count": 8}
    block |= feed_forward(Q4_K, 2048, 768, 128) | {"ffn_gate_inp.weight": (F32, 2048, 128)}
    block |= {f"attn_{part}_norm.weight": (F32, 128) for part in "qk"}
    return skeleton("qwen3moe", 151936, 2048, 48, settings, block, Q6_K)


def windowed_4b():
    settings, block = attention(2560, 8, 4, 256)
    settings |= {"feed_forward_length": 10240, "attention.sliding_window": 1024}
    block |= feed_forward(Q4_K, 2560, 10240) | {f"attn_{part}_norm.weight": (F32, 256) for part in "qk"}
    block |= {f"post_{part}_norm.weight": (F32, 2560) for part in ("attention", "ffw")}
    return skeleton("gemma3", 262144, 2560, 34, settings, block)


def recurrent_130m():
    settings = {"ssm.conv_kernel": 4, "ssm.inner_size": 1536, "ssm.state_size": 16, "ssm.time_step_rank": 48}
    block = {
        "attn_norm.weight": (F32, 768),
        "ssm_in.weight": (Q4_K, 768, 3072),
        "ssm_conv1d.weight": (F32, 4, 1536),
        "ssm_conv1d.bias": (F32, 1536),
        "ssm_x.weight": (Q4_K, 1536, 80),
        "ssm_dt.weight": (F32, 48, 1536),
        "ssm_dt.bias": (F32, 1536),
        "ssm_a": (F32, 16, 1536),
        "ssm_d": (F32, 1536),
        "ssm_out.weight": (Q4_K, 1536, 768),
    }
    return skeleton("mamba", 50280, 768, 24, settings, block)
