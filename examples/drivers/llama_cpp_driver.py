#!/usr/bin/env python3
"""A tokpace driver for llama-cpp-python.

pip install llama-cpp-python
tokpace run 'driver:python3 llama_cpp_driver.py {model}'
"""

import argparse
import codecs
import json
import os
import sys
from typing import Any

# Standard output belongs to the protocol. Whatever the library prints goes to the log.
protocol = os.fdopen(os.dup(1), "w", buffering=1)
os.dup2(2, 1)

import llama_cpp  # noqa: E402


def send(**message: Any) -> None:
    print(json.dumps(message), file=protocol)


def answer(model: Any, request: dict[str, Any]) -> None:
    if (
        request.get("context_tokens", 0) + request["prompt_tokens"] + request["max_tokens"] - 1
        > model.n_ctx()
    ):
        raise ValueError(f"the request is past the context of {model.n_ctx()} tokens; raise --context")
    model.reset()
    model.set_seed(request["seed"])
    if "context" in request:
        model.eval(model.tokenize(request["context"].encode())[: request["context_tokens"]])
        llama_cpp.llama_synchronize(model.ctx)
        send(start=True)
    prompt = model.tokenize(request["prompt"].encode(), add_bos="context" not in request)[
        : request["prompt_tokens"]
    ]
    sampler = request.get("sampler", {})
    model.last_n_tokens_size = sampler.get("repeat_last_n", 64)
    # The library's own defaults switch top-k, top-p and min-p on.
    tokens = model.generate(
        prompt,
        reset=False,
        temp=sampler.get("temperature", 0),
        top_k=sampler.get("top_k", 0),
        top_p=sampler.get("top_p", 1),
        min_p=sampler.get("min_p", 0),
        repeat_penalty=sampler.get("repeat_penalty", 1),
    )
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    for _ in range(request["max_tokens"]):
        send(token=decoder.decode(model.detokenize([next(tokens)])))
    send(done=True, prompt_tokens=len(prompt), tokens=request["max_tokens"])


def main() -> None:
    parser = argparse.ArgumentParser(description="A tokpace driver for llama-cpp-python.")
    parser.add_argument("model", help="a GGUF file")
    parser.add_argument("--context", type=int, default=4608, help="the default fits every built-in suite")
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
    send(protocol=1, engine="llama-cpp-python", version=llama_cpp.__version__, settings=settings)
    for line in sys.stdin:
        try:
            answer(model, json.loads(line))
        except (ValueError, RuntimeError) as error:
            send(error=str(error))


if __name__ == "__main__":
    main()
