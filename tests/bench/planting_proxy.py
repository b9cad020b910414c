"""Starts a real llama-server, and stands before it to plant the fault that PLANT_FAULT names.

Usage: planting_proxy.py PORT COMMAND...    The command gets `--port` added.
"""

import http.client
import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import nullcontext
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FAULT = os.environ.get("PLANT_FAULT")
DEEP_BYTES = 1500 * 4  # about 1,500 tokens of prose
one_at_a_time = threading.Lock()


def token_factor(request):
    """How many times as long each token after the first is to take."""
    deep = len(json.dumps(request)) > DEEP_BYTES
    slow = {"deep-decode": deep, "schema": "response_format" in request}
    return 3 if slow.get(FAULT) else 1


class Proxy(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_GET(self):
        self.forward(None, 1)

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if FAULT == "cache-lost":
            request["cache_prompt"] = False
        with one_at_a_time if FAULT == "serial" else nullcontext():
            self.forward(json.dumps(request), token_factor(request))

    def forward(self, body, factor):
        server = http.client.HTTPConnection("127.0.0.1", server_port)
        try:
            server.request(self.command, self.path, body, {"Content-Type": "application/json"})
            reply = server.getresponse()
        except ConnectionError:
            self.send_error(503)
            return
        self.send_response_only(reply.status)
        for name in "Content-Type", "Server":
            self.send_header(name, reply.getheader(name, ""))
        self.end_headers()
        if factor == 1:
            self.wfile.writelines(reply)
        else:
            self.send_slowly(reply, factor)
        server.close()

    def send_slowly(self, reply, factor):
        """Sends the first event at once, and stretches the time from it to each later one."""
        first = reply.readline() + reply.readline()
        self.wfile.write(first)
        began = time.monotonic()
        arrivals, arrived = [], threading.Semaphore(0)

        def read():
            for line in reply:
                arrivals.append((time.monotonic() - began, line))
                arrived.release()
            arrived.release()

        threading.Thread(target=read).start()
        while arrived.acquire() and arrivals:
            after_s, line = arrivals.pop(0)
            time.sleep(max(0, began + factor * after_s - time.monotonic()))
            self.wfile.write(line)

    def log_message(self, *_):
        pass


with socket.create_server(("127.0.0.1", 0)) as probe:
    server_port = probe.getsockname()[1]
subprocess.Popen([*sys.argv[2:], "--port", str(server_port)])
ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Proxy).serve_forever()
