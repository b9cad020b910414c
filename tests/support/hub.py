"""A mock of the Hugging Face hub on loopback, with a second port in the role of its download host."""

import hashlib
import json
from http.server import ThreadingHTTPServer
from urllib.parse import unquote

from support.loopback import QuietHandler, serve_in_background

COMMIT = "0123456789abcdef" * 2 + "01234567"


def is_large(name):
    return name.endswith((".safetensors", ".gguf"))


def etag(name, content):
    if is_large(name):
        return hashlib.sha256(content).hexdigest()
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


class Handler(QuietHandler):
    def reply(self, status, body=b"", sent=None, **headers):
        self.send_whole(status, body, headers, sent)

    def send_file(self, hub, name, content, **headers):
        start = 0 if hub.ignores_ranges else int(self.headers.get("Range", "bytes=0-")[6:].split("-")[0])
        if name == hub.damaged:
            content = content[:-1] + bytes([content[-1] ^ 1])
        cut = hub.cuts.pop(0) if hub.cuts and is_large(name) else None
        self.reply(206 if start else 200, content[start:], cut, **headers)

    def do_GET(self):
        hub = self.server.hub
        at_hub = self.server is hub.servers[0]
        hub.requests.append((at_hub, self.command, self.path, self.headers))
        parts = unquote(self.path).strip("/").split("/")
        listing = parts[0] == "api"
        files = hub.repos.get("/".join(parts[2:4] if listing else parts[:2]))
        name = "/".join(parts[4:])
        if hub.failures:
            self.reply(hub.failures.pop(0), **hub.failure_headers)
        elif files is None:
            self.reply(401, X_Error_Code="RepoNotFound")
        elif at_hub and hub.token and self.headers.get("Authorization") != f"Bearer {hub.token}":
            self.reply(403, X_Error_Code="GatedRepo")
        elif listing:
            self.reply(
                200, json.dumps({"sha": COMMIT, "siblings": [{"rfilename": file} for file in files]}).encode()
            )
        elif name not in files:
            self.reply(404, X_Error_Code="EntryNotFound", X_Repo_Commit=COMMIT)
        elif at_hub and is_large(name):
            facts = {
                "X_Linked_Etag": f'"{etag(name, files[name])}"',
                "X_Linked_Size": hub.claimed_size or len(files[name]),
            }
            self.reply(302, b"moved", Location=hub.url(1) + self.path, X_Repo_Commit=COMMIT, **facts)
        else:
            self.send_file(
                hub, name, files[name], ETag=f'W/"{etag(name, files[name])}"', X_Repo_Commit=COMMIT
            )

    do_HEAD = do_GET


class MockHub:
    def __init__(self):
        self.repos, self.requests = {}, []
        self.token = self.damaged = self.claimed_size = None
        self.ignores_ranges = False
        self.failures = []  # the HTTP statuses with which the next requests fail
        self.failure_headers = {"Retry_After": 0}
        self.cuts = []  # after how many bytes each of the next large downloads breaks off
        self.servers = [ThreadingHTTPServer(("127.0.0.1", 0), Handler) for _ in range(2)]
        for server in self.servers:
            server.hub = self
        self.stops = [serve_in_background(server) for server in self.servers]

    def url(self, index=0):
        return f"http://127.0.0.1:{self.servers[index].server_port}"

    def ranges(self):
        """The Range header of each request to the download host."""
        return [headers.get("Range") for at_hub, _, _, headers in self.requests if not at_hub]

    def close(self):
        for stop in self.stops:
            stop()
