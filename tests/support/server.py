"""A mock inference server on loopback. A token is a word, and each dialect answers as its documents say.

As a program: server.py PORT [JSON OF SETTINGS]."""

import contextlib
import fcntl
import json
import os
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# For each dialect, the owner that /v1/models reports, and the answers of its other GET routes.
DIALECTS = {
    "plain": ("someone", {}),
    "llama-server": ("llamacpp", {"/props": {"build_info": "b42-abc", "total_slots": 4}}),
    "vllm": ("vllm", {"/version": {"version": "0.20.1"}}),
    "sglang": (
        "sglang",
        {"/get_server_info": {"version": "0.5.9", "tp_size": 2, "api_key": "hidden-setting"}},
    ),
    "mistral.rs": ("local", {"/v1/system/info": {"build": {"version": "0.9.5", "cuda": False}}}),
    "localai": (
        None,
        {"/system": {"backends": []}, "/version": {"version": "v4.1"}, "/api/version": {"version": "0.9"}},
    ),
    "spice.ai": ("spiceai", {"/v1/ready": "ready"}),
    "ollama": (
        "library",
        {
            "/api/version": {"version": "0.24.0"},
            "/api/ps": {"models": [{"name": "m:latest", "size_vram": 0}]},
        },
    ),
}
DEFAULTS = {
    "dialect": "plain",
    "models": ["m"],
    "routes": ["/v1/completions", "/v1/chat/completions", "/api/generate"],
    "any_model": False,
    "key": None,
    "first_ms": 5,
    "prompt_token_ms": 0,
    "token_ms": 2,
    "template_tokens": 0,
    "added_tokens": 0,  # in every prompt, on any route
    "uneven_words": False,  # the first word is up to four tokens, by its length
    "turn_tokens": 0,  # what each message after the first adds, besides its words
    "limit_key": None,  # the only name under which it takes the limit of tokens
    "stop_after": None,
    "streams": True,
    "usage": True,
    "strict": False,  # it refuses what OpenAI does not know
    "cache": None,  # "reported" or "silent"
    "loading_s": 0,
    "dying_words": None,  # what it logs when it is asked to generate, before it goes silent for good
    "slots": 1000,
    "nagle": False,
    "buffers": False,  # it holds a stream back until its end
    "timer_share": None,  # the fraction of a token's time that the server's own timers report
    # Like Ollama on a shared GPU, the server gets less VRAM and is slower if another has locked this file.
    "gpu_file": None,
    "logprob": None,  # what each token gets if a request asks; with "refused", such a request gets 400
    "lingers": False,  # it leaves the reply open after [DONE]
    # What happens to every Nth streamed request: a status, "cut", "closed", "error", "stall" or "die".
    "fault": None,
    "fault_every": 1,
}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def setup(self):
        self.disable_nagle_algorithm = not self.server.nagle
        super().setup()

    def log_message(self, *_):
        pass

    def handle(self):
        with contextlib.suppress(OSError):
            super().handle()

    def reply(self, status, body, **headers):
        data = (body if isinstance(body, str) else json.dumps(body, indent=1)).encode()
        self.send_response(status)
        for name, value in (headers | {"Content_Length": len(data)}).items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(data)

    def refuses(self):
        mock, given = self.server, self.headers.get("Authorization")
        mock.authorizations.add(given)
        if time.monotonic() < mock.began + mock.loading_s:
            self.reply(503, {"error": {"message": "Loading model"}})
        elif mock.key and given != f"Bearer {mock.key}":
            self.reply(401, {"error": {"message": f"Incorrect API key provided: {(given or '')[7:]}"}})
        else:
            return False
        return True

    def do_GET(self):
        owner, routes = DIALECTS[self.server.dialect]
        routes = routes | {
            "/v1/models": {"data": [{"id": name, "owned_by": owner} for name in self.server.models]}
        }
        if self.server.gpu_file:
            routes["/api/ps"] = {"models": [{"name": "m:latest", "size_vram": self.server.size_vram}]}
        if not self.refuses():
            self.reply(200 if self.path in routes else 404, routes.get(self.path, "Not Found"))

    def do_POST(self):
        mock, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.refuses():
            return
        if self.path == "/tokenize" and mock.dialect in ("llama-server", "vllm"):
            self.reply(200, {"tokens": [0] * len(body.get("content", body.get("prompt")).split())})
        elif self.path not in mock.routes:
            self.reply(404, {"detail": "Not Found"})
        elif mock.dying_words:
            print(mock.dying_words, file=sys.stderr, flush=True)
            self.rfile.read(1)
        elif body["model"] not in mock.models and not mock.any_model:
            self.reply(404, {"error": {"message": f"model '{body['model']}' not found"}})
        elif mock.logprob == "refused" and body.get("logprobs"):
            self.reply(400, {"error": {"message": "logprobs is not supported"}})
        elif mock.strict and "ignore_eos" in body:
            self.reply(400, {"error": {"message": "Unrecognized request argument supplied: ignore_eos"}})
        elif mock.limit_key and mock.limit_key not in body:
            self.reply(400, {"error": {"message": f"Unsupported parameter. Use '{mock.limit_key}' instead."}})
        else:
            self.logprob = mock.logprob if body.get("logprobs") else None
            self.generate(body)

    def chunk(self, text):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(text.encode()), text.encode()))

    def message(self, text, reason=None, usage=None, part="delta"):
        entries = [{"token": text, "logprob": self.logprob}] if self.logprob and text else None
        if self.path == "/api/generate":
            counts = (
                {"prompt_eval_count": usage["prompt_tokens"], "eval_count": usage["completion_tokens"]}
                if usage
                else {}
            )
            return {
                "response": text,
                "done": bool(reason),
                "done_reason": reason,
                "logprobs": entries,
            } | counts
        output = {part: {"content": text}} if "chat" in self.path else {"text": text}
        if entries:
            lists = {
                "tokens": [text],
                "token_logprobs": [self.logprob],
                "top_logprobs": [{text: self.logprob}],
            }
            output["logprobs"] = {"content": entries} if "chat" in self.path else lists
        return {"choices": [output | {"finish_reason": reason}], "usage": usage}

    def event(self, message):
        self.chunk(
            json.dumps(message) + "\n" if self.path == "/api/generate" else f"data: {json.dumps(message)}\n\n"
        )

    def generate(self, body):
        mock = self.server
        words = (body["messages"][0]["content"] if "messages" in body else body["prompt"]).split()
        asked = body.get("max_tokens") or body.get("max_completion_tokens") or body["options"]["num_predict"]
        count = min(asked, mock.stop_after or asked)
        with mock.lock:
            cached = max((len(os.path.commonprefix([words, old])) for old in mock.prompts), default=0)
            cached = min(cached, len(words) - 1) if mock.cache else 0
            if mock.cache:
                mock.prompts.append(words)
            if body["stream"]:
                mock.requests.append(body | {"path": self.path, "at": time.monotonic()})
            fault = mock.fault if body["stream"] and len(mock.requests) % mock.fault_every == 0 else None
        usage = {
            "prompt_tokens": len(words) + mock.template_tokens * ("messages" in body),
            "completion_tokens": count,
        }
        usage["prompt_tokens"] += mock.added_tokens
        usage["prompt_tokens"] += len(words[0]) % 4 if mock.uneven_words else 0
        for later in body.get("messages", [])[1:] if mock.turn_tokens else []:
            usage["prompt_tokens"] += mock.turn_tokens + len(later["content"].split())
        usage |= {"prompt_tokens_details": {"cached_tokens": cached}} if mock.cache == "reported" else {}
        usage, reason = usage if mock.usage else None, "length" if count == asked else "stop"
        if isinstance(fault, int):
            self.reply(fault, {"error": {"message": "slow down"}}, Retry_After=7)
            return
        with mock.free_slots:
            time.sleep((mock.first_ms + mock.prompt_token_ms * (len(words) - cached)) / 1000)
            if body["stream"] and mock.streams:
                self.stream(count, reason, usage, fault)
            else:
                time.sleep(mock.token_ms * (count - 1) / 1000)
                self.reply(200, self.message(" cat" * count, reason, usage, "message"))

    def stream(self, count, reason, usage, fault):
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        if self.server.buffers:
            time.sleep(self.server.token_ms * count / 1000)
            self.chunk(f"data: {json.dumps(self.message(' cat'))}\n\n" * count)
        for index in range(0 if self.server.buffers else count):
            time.sleep(self.server.token_ms / 1000 if index else 0)
            self.event(self.message(" cat"))
            if fault:
                break
        if fault == "die":
            os._exit(9)
        if fault == "error":
            self.event({"error": {"message": "out of memory"}})
        if not fault:
            own = {
                "prompt_ms": 1,
                "predicted_ms": self.server.token_ms * (count - 1) * (self.server.timer_share or 0),
            }
            self.event(
                self.message("", reason, usage) | ({"timings": own} if self.server.timer_share else {})
            )
            self.chunk("\n" if self.path == "/api/generate" else "data: [DONE]\n\n")
        if fault == "stall" or self.server.lingers:
            self.rfile.read(1)
        self.close_connection = bool(fault) or self.server.lingers
        if fault != "closed":
            self.chunk("")


class MockServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, port=0, **settings):
        assert set(settings) <= set(DEFAULTS), settings
        super().__init__(("127.0.0.1", port), Handler)
        vars(self).update(DEFAULTS | settings)
        self.size_vram = 8e9
        try:
            if self.gpu_file:
                fcntl.flock(os.open(self.gpu_file, os.O_CREAT), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.size_vram, self.token_ms = 5e9, 10 * self.token_ms
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.began = time.monotonic()
        self.lock, self.free_slots = threading.Lock(), threading.Semaphore(self.slots)
        self.requests, self.prompts, self.authorizations = [], [], set()


def serve(test, context=None, **settings):
    """Serves until the test ends, with TLS if there is a context."""
    mock = MockServer(**settings)
    if context:
        mock.socket = context.wrap_socket(mock.socket, server_side=True)
        mock.url = mock.url.replace("http", "https")
    threading.Thread(target=mock.serve_forever, args=(0.02,), daemon=True).start()
    test.addCleanup(mock.server_close)
    test.addCleanup(mock.shutdown)
    return mock


if __name__ == "__main__":
    print(
        "environment:", {name: value for name, value in os.environ.items() if "KEY" in name}, file=sys.stderr
    )
    MockServer(int(sys.argv[1]), **json.loads(sys.argv[2] if sys.argv[2:] else "{}")).serve_forever()
