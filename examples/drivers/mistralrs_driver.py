#!/usr/bin/env python3
"""A tokpace driver for the mistral.rs library. Only its chat call streams, so a prompt has the chat template.

It needs 0.5.0 or later. Releases before 0.9.1 cannot generate past an end-of-sequence token.

pip install mistralrs
tokpace run 'driver:python3 mistralrs_driver.py {model}'
"""

import importlib.metadata
import inspect
import json
import os
import sys
from typing import Any

# Standard output belongs to the protocol. Whatever the library prints goes to the log.
protocol = os.fdopen(os.dup(1), "w", buffering=1)
os.dup2(2, 1)

import mistralrs  # noqa: E402

REQUEST_KEYS = inspect.signature(mistralrs.ChatCompletionRequest).parameters


def send(**message: Any) -> None:
    print(json.dumps(message), file=protocol)


def chat(runner: Any, text: str, **options: Any) -> Any:
    messages = [{"role": "user", "content": text}]
    if "ignore_eos" in REQUEST_KEYS:
        options["ignore_eos"] = True
    return runner.send_chat_completion_request(
        mistralrs.ChatCompletionRequest(model="default", messages=messages, stream=True, **options)
    )


def answer(runner: Any, template_tokens: int, request: dict[str, Any]) -> None:
    if "context" in request:
        raise ValueError("this driver cannot measure at depth")
    thinking = [None] if "enable_thinking" in inspect.signature(runner.tokenize_text).parameters else []
    ids = runner.tokenize_text(request["prompt"], False, *thinking)
    text = runner.detokenize_text(ids[: max(request["prompt_tokens"] - template_tokens, 1)], False)
    sampler = request["sampler"]
    options = {key: sampler.get(key) for key in ("temperature", "top_k", "top_p", "min_p")}
    if sampler.get("repeat_penalty", 1) != 1:
        if "repetition_penalty" not in REQUEST_KEYS:
            raise ValueError("this release has no repetition penalty")
        options["repetition_penalty"] = sampler["repeat_penalty"]
    sent = 0
    for chunk in chat(runner, text, max_tokens=request["max_tokens"], **options):
        # A token that is part of a character has no chunk of its own, and shows only in the usage.
        count = chunk.usage.completion_tokens - sent if chunk.usage else 1
        if count:
            send(token=chunk.choices[0].delta.content or "", n=count)
        sent += count
    send(done=True, prompt_tokens=chunk.usage.prompt_tokens, tokens=sent)


def main() -> None:
    version = importlib.metadata.version("mistralrs")
    if not hasattr(mistralrs.Runner, "tokenize_text"):
        sys.exit(f"mistralrs {version} cannot count tokens; this driver needs 0.5.0 or later")
    folder, name = os.path.split(os.path.abspath(sys.argv[1]))
    runner = mistralrs.Runner(
        mistralrs.Which.GGUF(quantized_model_id=folder, quantized_filename=name), prefix_cache_n=0
    )
    template_tokens = list(chat(runner, "a", max_tokens=1))[-1].usage.prompt_tokens - 1
    send(protocol=1, engine="mistral.rs", version=version)
    for line in sys.stdin:
        try:
            answer(runner, template_tokens, json.loads(line))
        except (ValueError, RuntimeError) as error:
            send(error=str(error))


if __name__ == "__main__":
    main()
