"""Valid model files, drivers and servers of any size, for the tests of limits and the benchmark of growth."""

import contextlib
import itertools
import json
import math
import string
import struct

from support import headers
from support.llama import SYMBOLS
from support.loopback import serve_in_background
from support.server import Handler, MockServer

D_MODEL = 8
PARTS = {
    "attn_norm": "input_layernorm",
    "attn_q": "self_attn.q_proj",
    "attn_k": "self_attn.k_proj",
    "attn_v": "self_attn.v_proj",
    "attn_output": "self_attn.o_proj",
    "ffn_norm": "post_attention_layernorm",
    "ffn_gate": "mlp.gate_proj",
    "ffn_up": "mlp.up_proj",
    "ffn_down": "mlp.down_proj",
}
GREETING = b'{"protocol":1,"engine":"canned"}\n'


def vocabulary(count):
    """Returns tokens and merges: the 256 bytes, then ever longer words, each merged from its last letter."""
    spellings = (itertools.product(string.ascii_lowercase, repeat=length) for length in itertools.count(2))
    words = [
        "".join(each) for each in itertools.islice(itertools.chain.from_iterable(spellings), count - 256)
    ]
    return SYMBOLS + words, [f"{word[:-1]} {word[-1]}" for word in words]


def shapes(tokens, layers):
    """Each tensor's name in GGUF and in safetensors, and its rows and columns."""
    yield "token_embd", "model.embed_tokens", (tokens, D_MODEL)
    yield "output_norm", "model.norm", (D_MODEL,)
    for layer, (ours, theirs) in itertools.product(range(layers), PARTS.items()):
        yield (
            f"blk.{layer}.{ours}",
            f"model.layers.{layer}.{theirs}",
            (D_MODEL,) * (1 if "norm" in ours else 2),
        )


def gguf(path, tokens=256, layers=1, changes=()):
    """A narrow Llama whose weights are zero. `changes` replace its keys."""
    texts, merges = vocabulary(tokens)
    keys = {
        "general.architecture": "llama",
        "llama.embedding_length": D_MODEL,
        "llama.feed_forward_length": D_MODEL,
        "llama.block_count": layers,
        "llama.context_length": 64,
        "llama.attention.head_count": 1,
        "llama.attention.layer_norm_rms_epsilon": 1e-5,
        "tokenizer.ggml.model": "gpt2",
        "tokenizer.ggml.pre": "gpt-2",
        "tokenizer.ggml.tokens": texts,
        "tokenizer.ggml.merges": merges,
    }
    tensors = {f"{name}.weight": (headers.F32, *shape[::-1]) for name, _, shape in shapes(tokens, layers)}
    return headers.write(path, keys | dict(changes), tensors, hollow=True)


def safetensors(folder, tokens=256, layers=1, shards=1):
    """The same model as a Hugging Face folder."""
    folder.mkdir(exist_ok=True)
    texts, merges = vocabulary(tokens)
    model = {"vocab": dict(zip(texts, itertools.count())), "merges": [merge.split(" ") for merge in merges]}
    config = {
        "model_type": "llama",
        "vocab_size": tokens,
        "hidden_size": D_MODEL,
        "intermediate_size": D_MODEL,
    }
    config |= {"num_hidden_layers": layers, "num_attention_heads": 1, "max_position_embeddings": 64}
    tensors, places = list(shapes(tokens, layers)), {}
    for shard in range(shards):
        header, end = {}, 0
        for _, name, shape in tensors[shard::shards]:
            start, end = end, end + 4 * math.prod(shape)
            header[f"{name}.weight"] = {"dtype": "F32", "shape": shape, "data_offsets": [start, end]}
        text = json.dumps(header).encode()
        (folder / f"{shard}.safetensors").write_bytes(struct.pack("<Q", len(text)) + text + bytes(end))
        places |= dict.fromkeys(header, f"{shard}.safetensors")
    for name, content in {
        "tokenizer.json": {"pre_tokenizer": {"type": "ByteLevel"}, "model": model},
        "config.json": config | {"tie_word_embeddings": True},
        "model.safetensors.index.json": {"weight_map": places},
    }.items():
        (folder / name).write_text(json.dumps(content))
    return folder


def canned_driver(folder, answer, greeting=GREETING):
    """A target, for tokpace run in `folder`, that gives these bytes for every request."""
    (folder / "greeting").write_bytes(greeting)
    (folder / "answer").write_bytes(answer)
    return "driver:cat greeting; while read -r request; do cat answer; done"


@contextlib.contextmanager
def canned_server(pieces):
    """The URL of a mock that streams what `pieces(tokens)` yields, which may have no end."""

    class Canned(Handler):
        def stream(self, count, *_):
            self.send_response(200)
            self.send_header("Connection", "close")
            self.end_headers()
            for piece in pieces(count):
                self.wfile.write(piece)

    with MockServer(first_ms=0, token_ms=0) as mock:
        mock.RequestHandlerClass = Canned
        stop = serve_in_background(mock)
        try:
            yield mock.url
        finally:
            stop()


def event(text="", reason=None, **others):
    message = {"choices": [{"text": text, "finish_reason": reason}]} | others
    return f"data: {json.dumps(message)}\n\n".encode()
