#!/usr/bin/env python3
"""A tokpace driver for Hugging Face transformers.

    pip install torch transformers
    tokpace run 'driver:python3 transformers_driver.py {model}' --model hf:HuggingFaceTB/SmolLM2-135M-Instruct

A GGUF file works too, dequantised, with `pip install gguf accelerate`.
"""

import argparse
import json
import os
import sys
from pathlib import Path
from typing import Any

# Standard output belongs to the protocol. Whatever the libraries print goes to the log.
protocol = os.fdopen(os.dup(1), "w", buffering=1)
os.dup2(2, 1)

import torch  # noqa: E402
import transformers  # noqa: E402


def send(**message: Any) -> None:
    print(json.dumps(message), file=protocol)


def processors_for(sampler: dict[str, Any]) -> list[Any]:
    steps = []
    if sampler.get("repeat_penalty", 1) != 1:
        steps.append(transformers.RepetitionPenaltyLogitsProcessor(float(sampler["repeat_penalty"])))
    if sampler.get("temperature", 0) > 0:
        steps.append(transformers.TemperatureLogitsWarper(float(sampler["temperature"])))
        if sampler.get("top_k", 0) > 0:
            steps.append(transformers.TopKLogitsWarper(sampler["top_k"]))
        if sampler.get("top_p", 1) < 1:
            steps.append(transformers.TopPLogitsWarper(sampler["top_p"]))
        if sampler.get("min_p", 0) > 0:
            steps.append(transformers.MinPLogitsWarper(sampler["min_p"]))
    return steps


def answer(model: Any, tokenizer: Any, request: dict[str, Any]) -> None:
    torch.manual_seed(request["seed"])
    limit = getattr(model.config, "max_position_embeddings", sys.maxsize)
    if request.get("context_tokens", 0) + request["prompt_tokens"] + request["max_tokens"] - 1 > limit:
        raise ValueError(f"the request is past the context of {limit} tokens")
    history: list[int] = []
    cache = None

    def feed(ids: list[int]) -> Any:
        nonlocal cache
        history.extend(ids)
        inputs = torch.tensor([ids], device=model.device)
        output = model(inputs, past_key_values=cache, use_cache=True, logits_to_keep=1)
        cache = output.past_key_values
        return output.logits[:, -1].float()

    if "context" in request:
        # Reading a logit waits for a GPU to finish.
        feed(tokenizer(request["context"]).input_ids[: request["context_tokens"]])[0, 0].item()
        send(start=True)
    prompt = tokenizer(request["prompt"], add_special_tokens=not history).input_ids[
        : request["prompt_tokens"]
    ]
    sampler = request.get("sampler", {})
    processors = processors_for(sampler)
    pending = prompt
    for _ in range(request["max_tokens"]):
        logits = feed(pending)
        for process in processors:
            logits = process(
                torch.tensor([history[-sampler.get("repeat_last_n", 64) :]], device=model.device), logits
            )
        token = (
            torch.multinomial(logits.softmax(-1), 1) if sampler.get("temperature", 0) > 0 else logits.argmax()
        )
        pending = [int(token)]
        send(token=tokenizer.decode(pending, skip_special_tokens=True).replace("\ufffd", ""))
    send(done=True, prompt_tokens=len(prompt), tokens=request["max_tokens"])


def main() -> None:
    parser = argparse.ArgumentParser(description="A tokpace driver for transformers.")
    parser.add_argument("model", help="a folder, a GGUF file or a hub name")
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--threads", type=int)
    args = parser.parse_args()
    if args.threads:
        torch.set_num_threads(args.threads)
    path = Path(args.model)
    source, extra = (str(path.parent), {"gguf_file": path.name}) if path.is_file() else (args.model, {})
    tokenizer = transformers.AutoTokenizer.from_pretrained(source, **extra)
    model = transformers.AutoModelForCausalLM.from_pretrained(
        source, dtype=getattr(torch, args.dtype), **extra
    )
    model.to(args.device).eval()
    settings = {"dtype": args.dtype, "device": args.device, "threads": torch.get_num_threads()}
    send(protocol=1, engine="transformers", version=transformers.__version__, settings=settings)
    for line in sys.stdin:
        try:
            with torch.inference_mode():
                answer(model, tokenizer, json.loads(line))
        except (ValueError, RuntimeError) as error:
            send(error=str(error))


if __name__ == "__main__":
    main()
