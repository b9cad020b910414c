"""Stand-ins on loopback for GitHub's releases, a container registry and vLLM's index of wheels."""

import hashlib
import io
import json
import shlex
import subprocess
import sys
import tarfile
import zipfile
from http.server import ThreadingHTTPServer

from support.loopback import QuietHandler, serve_in_background
from support.programs import ROOT


class Handler(QuietHandler):
    def do_GET(self):
        self.server.asked.append((self.path, self.headers.get("Authorization")))
        answer = self.server.routes.get(self.path, (404, b""))
        self.send_whole(*(answer(self.headers) if callable(answer) else answer))


class Site(ThreadingHTTPServer):
    """`routes` has (status, body[, headers]) for each path, or a function of the headers that gives that."""

    def __init__(self, test):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.routes, self.asked = f"http://127.0.0.1:{self.server_port}", {}, []
        test.addCleanup(serve_in_background(self))

    def put_json(self, path, value):
        self.routes[path] = 200, json.dumps(value).encode()

    def publish(self, repository, tag, assets, digests=True):
        """Makes a GitHub release of the files in `assets`, and returns the API's description of each."""
        listed = []
        for name, content in assets.items():
            path = f"/{repository}/releases/download/{tag}/{name}"
            self.routes[path] = 200, content
            digest = "sha256:" + hashlib.sha256(content).hexdigest() if digests else None
            listed.append(
                {
                    "name": name,
                    "browser_download_url": self.url + path,
                    "size": len(content),
                    "digest": digest,
                }
            )
        self.put_json(f"/repos/{repository}/releases/tags/{tag}", {"tag_name": tag, "assets": listed})


def server_script(**settings):
    """A program that takes llama-server's or vLLM's arguments, and runs the mock server."""
    server = shlex.join([sys.executable, "-S", str(ROOT / "tests/support/server.py")])
    settings = shlex.quote(json.dumps({"dialect": "llama-server", "any_model": True} | settings))
    return f'#!/bin/sh\nwhile [ "$1" != --port ]; do shift; done\nexec {server} "$2" {settings}\n'


def tarball(files):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(text), 0o755
            archive.addfile(entry, io.BytesIO(text.encode()))
    return content.getvalue()


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def tagged_repository(folder, tags):
    """Makes a repository with an empty commit for each tag, and returns the commits. None gives no tag."""
    stream = "".join(
        f"commit refs/heads/main\nmark :{number}\ncommitter A <a@example.com> {1767268800 + number} +0000\n"
        f"data <<END\nChange {number}\nEND\n" + (f"reset refs/tags/{tag}\nfrom :{number}\n" if tag else "")
        for number, tag in enumerate(tags, 1)
    )
    subprocess.run(["git", "init", "-q", "-b", "main", folder], check=True)
    subprocess.run(["git", "-C", folder, "fast-import", "--quiet"], input=stream, text=True, check=True)
    return subprocess.check_output(["git", "-C", folder, "rev-list", "--reverse", "main"], text=True).split()
