#!/usr/bin/env python3
"""A tokpace driver for the mistral.rs library. Only its chat call streams, so a prompt has the chat template.

pip install mistralrs
tokpace run 'driver:python3 mistralrs_driver.py {model}'
"""

import importlib.metadata
import json
import os
import sys
from typing import Any

# Standard output belongs to the protocol. Whatever the library prints goes to the log.
protocol = os.fdopen(os.dup(1), "w", buffering=1)
os.dup2(2, 1)

import mistralrs  # noqa: E402


def send(**message: Any) -> None:
    print(json.dumps(message), file=protocol)


def chat(runner: Any, text: str, **options: Any) -> Any:
    messages = [{"role": "user", "content": text}]
    return runner.send_chat_completion_request(
        mistralrs.ChatCompletionRequest(
            model="default", messages=messages, stream=True, ignore_eos=True, **options
        )
    )


def answer(runner: Any, template_tokens: int, request: dict[str, Any]) -> None:
    if "context" in request:
        raise ValueError("this driver cannot measure at depth")
    ids = runner.tokenize_text(request["prompt"], False, None)
    text = runner.detokenize_text(ids[: max(request["prompt_tokens"] - template_tokens, 1)], False)
    sampler = request["sampler"]
    options = {key: sampler.get(key) for key in ("temperature", "top_k", "top_p", "min_p")}
    sent = 0
    for chunk in chat(
        runner,
        text,
        max_tokens=request["max_tokens"],
        repetition_penalty=sampler.get("repeat_penalty"),
        **options,
    ):
        # A token that is part of a character has no chunk of its own, and shows only in the usage.
        count = chunk.usage.completion_tokens - sent if chunk.usage else 1
        if count:
            send(token=chunk.choices[0].delta.content or "", n=count)
        sent += count
    send(done=True, prompt_tokens=chunk.usage.prompt_tokens, tokens=sent)


def main() -> None:
    folder, name = os.path.split(os.path.abspath(sys.argv[1]))
    runner = mistralrs.Runner(
        mistralrs.Which.GGUF(quantized_model_id=folder, quantized_filename=name), prefix_cache_n=0
    )
    template_tokens = list(chat(runner, "a", max_tokens=1))[-1].usage.prompt_tokens - 1
    send(protocol=1, engine="mistral.rs", version=importlib.metadata.version("mistralrs"))
    for line in sys.stdin:
        try:
            answer(runner, template_tokens, json.loads(line))
        except (ValueError, RuntimeError) as error:
            send(error=str(error))


if __name__ == "__main__":
    main()
