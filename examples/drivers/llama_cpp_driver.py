#!/usr/bin/env python3
"""A tokpace driver for llama-cpp-python.

pip install llama-cpp-python
tokpace run 'driver:python3 llama_cpp_driver.py {model}'
"""

import argparse
import codecs
import functools
import itertools
import json
import os
import sys
from typing import Any

# Standard output belongs to the protocol. Whatever the library prints goes to the log.
protocol = os.fdopen(os.dup(1), "w", buffering=1)
os.dup2(2, 1)

import llama_cpp  # noqa: E402

TEMPLATE = "tokenizer.chat_template"
# A template is compiled only once.
formatter = functools.cache(llama_cpp.llama_chat_format.Jinja2ChatFormatter)


def send(**message: Any) -> None:
    print(json.dumps(message), file=protocol)


def check_fits(model: Any, tokens: int) -> None:
    if tokens > model.n_ctx():
        raise ValueError(f"the request is past the context of {model.n_ctx()} tokens; raise --context")


def render(model: Any, messages: list[dict[str, str]]) -> Any:
    """The tokens of the messages in the model's chat template, which adds any BOS itself."""
    eos, bos = (
        model.detokenize([token], special=True).decode() if token >= 0 else ""
        for token in (model.token_eos(), model.token_bos())
    )
    text = formatter(model.metadata[TEMPLATE], eos, bos)(messages=messages).prompt
    return model.tokenize(text.encode(), add_bos=False, special=True)


def rewind(model: Any, tokens: list[int], cache: bool) -> int:
    """Keeps the part of the library's one sequence that `tokens` start with, and returns its length."""
    kept: int = model.longest_token_prefix(model.input_ids[: model.n_tokens].tolist(), tokens) if cache else 0
    model.n_tokens = kept
    return kept


def answer(model: Any, request: dict[str, Any]) -> None:
    cache, context, cached = request.get("cache", False), [], 0
    if "context" in request:
        context = model.tokenize(request["context"].encode())[: request["context_tokens"]]
        check_fits(model, len(context) + request["max_tokens"])
        model.eval(context[rewind(model, context, cache) :])
        llama_cpp.llama_synchronize(model.ctx)
        send(start=True)
    if "messages" in request:
        prompt = render(model, request["messages"])
    else:
        prompt = model.tokenize(request["prompt"].encode(), add_bos=not context)
        prompt = prompt[: request.get("prompt_tokens") or None]
    check_fits(model, len(context) + len(prompt) + request["max_tokens"] - 1)
    if not context:
        # The last token is read again in any case, for its logits.
        cached = rewind(model, prompt[:-1], cache)
    grammar = None
    if "schema" in request:
        grammar = llama_cpp.LlamaGrammar.from_json_schema(json.dumps(request["schema"]))
    model.set_seed(request["seed"])
    sampler = request.get("sampler", {})
    model.last_n_tokens_size = sampler.get("repeat_last_n", 64)
    # The library's own defaults switch top-k, top-p and min-p on.
    tokens = model.generate(
        prompt[cached:],
        reset=False,
        grammar=grammar,
        temp=sampler.get("temperature", 0),
        top_k=sampler.get("top_k", 0),
        top_p=sampler.get("top_p", 1),
        min_p=sampler.get("min_p", 0),
        repeat_penalty=sampler.get("repeat_penalty", 1),
    )
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    vocab, count = llama_cpp.llama_model_get_vocab(model.model), 0
    for token in itertools.islice(tokens, request["max_tokens"]):
        # A grammar allows an end-of-sequence token only after the JSON.
        if grammar and llama_cpp.llama_vocab_is_eog(vocab, token):
            break
        send(token=decoder.decode(model.detokenize([token])))
        count += 1
    send(done=True, prompt_tokens=len(prompt), cached_tokens=cached, tokens=count)


def main() -> None:
    parser = argparse.ArgumentParser(description="A tokpace driver for llama-cpp-python.")
    parser.add_argument("model", help="a GGUF file")
    parser.add_argument("--context", type=int, default=4608, help="the most tokens in a request")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--gpu-layers", type=int, default=0)
    args = parser.parse_args()
    model = llama_cpp.Llama(
        args.model,
        n_ctx=args.context,
        n_threads=args.threads,
        n_threads_batch=args.threads,
        n_gpu_layers=args.gpu_layers,
    )
    settings = {
        "threads": model.n_threads,
        "batch_threads": model.n_threads_batch,
        "context": model.n_ctx(),
        "gpu_layers": args.gpu_layers,
    }
    features = ["messages", "cache", "schema"] if TEMPLATE in model.metadata else ["cache", "schema"]
    send(
        protocol=1,
        engine="llama-cpp-python",
        version=llama_cpp.__version__,
        features=features,
        settings=settings,
    )
    for line in sys.stdin:
        try:
            answer(model, json.loads(line))
        except (ValueError, RuntimeError) as error:
            send(error=str(error))


if __name__ == "__main__":
    main()
