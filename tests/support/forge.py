"""Mocks of GitHub and GitLab on loopback, which enforce the documented headers, paging and limits."""

import json
import re
from http.server import ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from support.loopback import QuietHandler, serve_in_background

TOKEN = "forge-token-0123456789"
PULL = 7


class Handler(QuietHandler):
    def handle_any(self):
        forge, url = self.server, urlsplit(self.path)
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        call = f"{self.command} {url.path}"
        forge.calls.append(call)
        fault = next((fault for fault in forge.faults if re.search(fault["at"], call)), {})
        if fault and not fault.get("lasts"):
            forge.faults.remove(fault)
        if raw and self.headers["Content-Type"] != "application/json":
            reply = 415, {}, {}
        elif not fault or fault.get("after_effect"):
            query = {key: int(values[0]) for key, values in parse_qs(url.query).items()}
            reply = forge.answer(call, self.headers, query, json.loads(raw or "{}"))
        if fault:
            reply = fault["status"], {"message": fault.get("message", "trouble")}, fault.get("headers", {})
        status, body, headers = reply
        data = b"<html>Bad Gateway</html>" if status == 502 else json.dumps(body).encode()
        self.send_whole(status, data, headers)

    do_GET = do_POST = do_PATCH = do_PUT = handle_any


class Forge(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.origin = self.link_origin = f"http://127.0.0.1:{self.server_port}"
        self.comments, self.statuses, self.calls, self.faults, self.labels = [], [], [], [], []
        self.head, self.read_only = None, False
        self.close = serve_in_background(self)

    def add(self, author, body):
        self.comments.append({"id": (1 << 33) + len(self.comments), "body": body} | self.by(author))
        return self.comments[-1]

    def ours(self):
        """The text of each comment that tokpace's own account wrote."""
        return [each["body"] for each in self.comments if each | self.by(self.me) == each]

    def write(self, body, id_=None):
        if len(body["body"].encode()) > self.largest:
            return 422, {"message": "Body is too long"}, {}
        comment = (
            next((each for each in self.comments if each["id"] == int(id_)), None)
            if id_
            else self.add(self.me, "")
        )
        if not comment or comment | self.by(self.me) != comment:
            return 403 if comment else 404, {}, {}
        comment["body"] = body["body"]
        return 200 if id_ else 201, comment, {}

    def page(self, items, query, usual):
        """Returns the page's items, the next page's number or False, and the page size."""
        size, number = min(query.get("per_page", usual), 100), query.get("page", 1)
        return items[(number - 1) * size : number * size], number * size < len(items) and number + 1, size


class GitHub(Forge):
    """It answers as GitHub Enterprise Server does, with the API under /api/v3."""

    me, largest = "github-actions[bot]", 65536

    def by(self, author):
        return {"user": {"login": author}}

    def answer(self, call, headers, query, body):
        if not headers["User-Agent"] or headers["Accept"] != "application/vnd.github+json":
            return 403, {"message": "Missing headers"}, {}
        if headers["Authorization"] != f"Bearer {TOKEN}":
            return 401, {"message": "Bad credentials"}, {}
        if call == "GET /api/v3/user" and "[bot]" not in self.me:
            return 200, {"login": self.me}, {}
        if call == "GET /api/v3/user" or (self.read_only and not call.startswith("GET")):
            return 403, {"message": "Resource not accessible by integration"}, {}
        call = re.sub(" /api/v3/(repos/o/r|repositories/5)/", " ", call)
        if call == f"GET pulls/{PULL}":
            return 200, {"head": {"sha": self.head}}, {}
        if call == f"GET issues/{PULL}/labels":
            return 200, self.labels, {}
        if call == f"GET issues/{PULL}/comments":
            items, more, size = self.page(self.comments, query, 30)
            url = f"{self.link_origin}/api/v3/repositories/5/issues/{PULL}/comments?per_page={size}&page="
            return 200, items, {"Link": f'<{url}1>; rel="first", <{url}{more}>; rel="next"'} if more else {}
        if call == f"POST issues/{PULL}/comments":
            return self.write(body)
        if found := re.fullmatch(r"PATCH issues/comments/(\d+)", call):
            return self.write(body, found[1])
        if found := re.fullmatch(r"POST statuses/(\w{40})", call):
            text = body["description"]
            if (
                len(text) > 140
                or max(text) > "\uffff"
                or body["state"] not in ("error", "failure", "success")
            ):
                return 422, {"message": "Validation Failed"}, {}
            self.statuses.append((found[1], body["context"], body["state"]))
            return 201, body, {}
        return 404, {"message": "Not Found"}, {}


class GitLab(Forge):
    me, largest = "project_5_bot", 1_000_000

    def by(self, author):
        return {"author": {"username": author}}

    def answer(self, call, headers, query, body):
        if headers["PRIVATE-TOKEN"] != TOKEN:
            return 401, {"message": "401 Unauthorized"}, {}
        if call == "GET /api/v4/user":
            return 200, {"username": self.me}, {}
        call = call.replace(" /api/v4/projects/5/", " ").replace(f"merge_requests/{PULL}", "mr")
        if call == "GET mr":
            return 200, {"sha": self.head}, {}
        if call == "GET mr/notes":
            items, more, _ = self.page(self.comments[::-1], query, 20)
            return 200, items, {"X-Next-Page": more or ""}
        if call == "POST mr/notes":
            return self.write(body)
        if found := re.fullmatch(r"PUT mr/notes/(\d+)", call):
            return self.write(body, found[1])
        if (found := re.fullmatch(r"POST statuses/(\w{40})", call)) and body["state"] in (
            "success",
            "failed",
        ):
            self.statuses.append((found[1], body["name"], body["state"]))
            return 201, body, {}
        return 404, {"message": "404 Not Found"}, {}
