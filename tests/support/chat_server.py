"""A mock server for the workloads. It has a prefix cache, schemas, tools, drafts, embeddings, images and
models that it unloads, and a fault can be planted in each. A token is a word. It speaks OpenAI's API as
llama-server does, or Ollama's.

As a program: chat_server.py PORT [JSON OF SETTINGS]."""

import contextlib
import json
import os
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DEFAULTS = {
    "ollama": False,
    "first_ms": 2,
    "prompt_token_ms": 0.1,
    "token_ms": 1,
    "context": 100000,
    "kept": 8,  # how many of the latest prompts the cache holds
    "reports_cache": True,
    "slots": 100,
    "deep_from": 1500,
    "deep_factor": 1,  # how much longer a token takes from that depth on
    "schemas": "followed",  # or "ignored" or "refused"
    "schema_factor": 1,  # how much longer a token takes under a schema
    "compile_ms": 0,  # for a new schema
    "tools": "called",  # or "garbled" or "refused"
    "accepts": None,  # the fraction of its drafts that it accepts
    "generates": True,
    "vectors": "sound",  # or "nan", "one" for each request, or "refused"
    "images": "read",  # or "ignored" or "refused"
    "image_ms": 0,
    "models": ["m"],
    "most_loaded": 8,
    "keep_alive_s": 1000,
    "load_ms": 0,
    "reports_loaded": True,
}
IMAGE_TOKENS = 64


def images_of(body):
    """The images in either API's last message, in base64."""
    last = body.get("messages", [{}])[-1]
    if not isinstance(last.get("content"), list):
        return last.get("images", [])
    urls = [part["image_url"]["url"] for part in last["content"] if part["type"] == "image_url"]
    return [url.removeprefix("data:image/png;base64,") for url in urls]


def text_of(message):
    content = message["content"]
    return " ".join(part.get("text", "") for part in content) if isinstance(content, list) else content


def instance(schema):
    """A value that follows the schema."""
    if "enum" in schema:
        return schema["enum"][0]
    if schema["type"] == "object":
        return {name: instance(part) for name, part in schema["properties"].items()}
    if schema["type"] == "array":
        return [instance(schema["items"])] * schema.get("minItems", 0)
    return {"string": "a b", "boolean": True, "integer": 1}[schema["type"]]


def pieces_of(value):
    return [word + " " for word in json.dumps(value).split()]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with contextlib.suppress(OSError):
            super().handle()

    def reply(self, status, body):
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):
        mock = self.server
        models = [{"id": name, "owned_by": "library" if mock.ollama else "llamacpp"} for name in mock.models]
        routes = {"/v1/models": {"data": models}, "/api/version": {"version": "0.24.0"}}
        if mock.reports_loaded and mock.ollama:
            routes["/api/ps"] = {"models": [{"name": name} for name in mock.loaded_models()]}
        elif mock.reports_loaded:
            for model in models:
                model["status"] = {"value": "loaded" if model["id"] in mock.loaded_models() else "unloaded"}
        if not self.server.ollama:
            routes["/props"] = {"build_info": "b1", "total_slots": 4}
        self.reply(200 if self.path in routes else 404, routes.get(self.path, {}))

    def do_POST(self):
        mock, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/tokenize":
            return self.reply(200, {"tokens": [0] * len(body["content"].split())})
        mock.requests.append(body | {"path": self.path})
        mock.load(body["model"])
        if "input" in body:
            return self.embed(body["input"])
        if not mock.generates or (images_of(body) and mock.images == "refused"):
            return self.reply(500, {"error": {"message": "this model cannot do that"}})
        schema = body.get("format") or body.get("response_format", {}).get("json_schema", {}).get("schema")
        text = body.get("prompt") or " ".join(f"{each['role']} {text_of(each)}" for each in body["messages"])
        images = len(images_of(body)) if mock.images == "read" else 0
        text = "pixels " * IMAGE_TOKENS * images + text
        time.sleep(mock.image_ms * len(images_of(body)) / 1000)
        if (schema or "tools" in body) and body.get("ignore_eos"):
            return self.reply(503, {"error": {"message": "Unexpected empty grammar stack"}})
        if (schema and mock.schemas == "refused") or ("tools" in body and mock.tools == "refused"):
            return self.reply(400, {"error": {"message": "that is not supported"}})
        if len(text.split()) > mock.context:
            return self.reply(400, {"error": {"message": "the request exceeds the context"}})
        with mock.free_slots:
            return self.generate(body, text.split(), schema)

    def embed(self, inputs):
        mock, tokens = self.server, sum(len(each.split()) for each in inputs)
        if mock.vectors == "refused":
            return self.reply(501, {"error": {"message": "that is not supported"}})
        time.sleep((mock.first_ms + mock.prompt_token_ms * tokens) / 1000)
        vectors = [[0.6, None if mock.vectors == "nan" else 0.8]] * (
            1 if mock.vectors == "one" else len(inputs)
        )
        if mock.ollama:
            return self.reply(200, {"embeddings": vectors, "prompt_eval_count": tokens})
        data = [{"index": index, "embedding": vector} for index, vector in enumerate(vectors)]
        return self.reply(200, {"data": data, "usage": {"prompt_tokens": tokens}})

    def read_prompt(self, body, words, schema):
        mock = self.server
        with mock.lock:
            cached = max((len(os.path.commonprefix([words, old])) for old in mock.prompts), default=0)
            cached = min(cached, len(words) - 1) if body.get("cache_prompt", True) else 0
            mock.prompts = [words, *mock.prompts][: mock.kept]
            compiles = schema and json.dumps(schema) not in mock.compiled
            mock.compiled.add(json.dumps(schema))
        time.sleep(
            (mock.first_ms + mock.prompt_token_ms * (len(words) - cached) + mock.compile_ms * bool(compiles))
            / 1000
        )
        return cached

    def deltas(self, body, schema):
        """The reply's pieces, and why it ends."""
        mock = self.server
        if "tools" in body:
            tool = body["tools"][0]["function"]
            arguments = instance(tool["parameters"]) if mock.tools == "called" else {"nonsense": 1}
            if mock.ollama:
                return [
                    {"tool_calls": [{"function": {"name": tool["name"], "arguments": arguments}}]}
                ], "stop"
            functions = [{"name": tool["name"]}] + [{"arguments": piece} for piece in pieces_of(arguments)]
            return [{"tool_calls": [{"index": 0, "function": each}]} for each in functions], "tool_calls"
        if schema and mock.schemas == "followed":
            return [{"content": piece} for piece in pieces_of(instance(schema))], "stop"
        count = min(body.get("max_tokens") or body["options"]["num_predict"], 64)
        return [{"content": f" word{index}"} for index in range(count)], "length"

    def message(self, delta, reason=None):
        if self.path == "/api/chat":
            return {"message": delta, "done": bool(reason), "done_reason": reason}
        if self.path == "/api/generate":
            return {"response": delta.get("content", ""), "done": bool(reason), "done_reason": reason}
        output = {"delta": delta} if "chat" in self.path else {"text": delta.get("content", "")}
        return {"choices": [output | {"finish_reason": reason}]}

    def ending(self, prompt_tokens, cached, tokens):
        mock = self.server
        if mock.ollama:
            return {"prompt_eval_count": prompt_tokens, "eval_count": tokens}
        timings = {"cache_n": cached} if mock.reports_cache else {}
        if mock.accepts is not None:
            timings |= {"draft_n": tokens, "draft_n_accepted": int(mock.accepts * tokens)}
        return {"usage": {"prompt_tokens": prompt_tokens, "completion_tokens": tokens}, "timings": timings}

    def event(self, message):
        data = (
            json.dumps(message) + "\n" if self.server.ollama else f"data: {json.dumps(message)}\n\n"
        ).encode()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def generate(self, body, words, schema):
        mock = self.server
        cached = self.read_prompt(body, words, schema)
        deltas, reason = self.deltas(body, schema)
        ending = self.ending(len(words), cached, len(deltas))
        if not body["stream"]:
            return self.reply(200, self.message(deltas[0], reason) | ending)
        token_ms = mock.token_ms * (mock.schema_factor if schema else 1) * (1 - (mock.accepts or 0))
        token_ms *= mock.deep_factor if len(words) > mock.deep_from else 1
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for index, delta in enumerate(deltas):
            time.sleep(token_ms / 1000 if index else 0)
            self.event(self.message(delta))
        self.event(self.message({}, reason) | ending)
        return self.wfile.write(b"0\r\n\r\n")


class ChatServer(ThreadingHTTPServer):
    def __init__(self, port=0, **settings):
        assert set(settings) <= set(DEFAULTS), settings
        super().__init__(("127.0.0.1", port), Handler)
        vars(self).update(DEFAULTS | settings)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.lock, self.free_slots = threading.Lock(), threading.Semaphore(self.slots)
        self.requests, self.prompts, self.compiled = [], [], set()
        self.last_used = {}

    def loaded_models(self):
        latest = sorted(self.last_used, key=self.last_used.get)[-self.most_loaded :]
        return [name for name in latest if time.monotonic() - self.last_used[name] < self.keep_alive_s]

    def load(self, name):
        if name not in self.loaded_models():
            time.sleep(self.load_ms / 1000)
        self.last_used = self.last_used | {name: time.monotonic()}


def serve_chat(test, **settings):
    """Serves until the test ends."""
    mock = ChatServer(**settings)
    threading.Thread(target=mock.serve_forever, args=(0.02,), daemon=True).start()
    test.addCleanup(mock.server_close)
    test.addCleanup(mock.shutdown)
    return mock


if __name__ == "__main__":
    ChatServer(int(sys.argv[1]), **json.loads(sys.argv[2] if sys.argv[2:] else "{}")).serve_forever()
