"""llama.cpp over RPC: a delay on each round trip, and a log that claims more layers than it offloaded."""

import contextlib
import socket
import threading
import time
import unittest

from support.incident import LOGS, Incident
from support.programs import TINY

DELAY_S = 0.01


def pass_on(source, sink, delay_s):
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 20):
            time.sleep(delay_s)
            sink.sendall(data)
        sink.shutdown(socket.SHUT_RDWR)


def delay_requests(listener, address):
    with contextlib.suppress(OSError):
        while True:
            with listener.accept()[0] as client, socket.create_connection(address) as worker:
                for end in (client, worker):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=pass_on, args=(worker, client, 0), daemon=True).start()
                pass_on(client, worker, DELAY_S)


class Rpc(Incident):
    def test_a_delay_on_each_round_trip(self):
        _, address = self.listening("rpc", "--model", TINY, "--threads", 1)
        listener = socket.create_server(("127.0.0.1", 0))
        self.addCleanup(listener.close)
        threading.Thread(target=delay_requests, args=(listener, address.split(":")), daemon=True).start()
        delayed = f"engine,threads=1,rpc=127.0.0.1:{listener.getsockname()[1]}"
        options = "--model", TINY, "--case", "tg16", "--threshold", 50, "--pairing", "alternating"
        finding, _ = self.assert_cause(
            "transport-overhead", "compare", "engine,threads=1", delayed, *options, status=1
        )
        self.assertIn("1.0 round trips", finding["evidence"])

    def test_a_layer_that_was_left_on_the_cpu(self):
        finding, _ = self.assert_cause("partial-offload", "explain", LOGS / "rpc-one-layer-on-cpu.log")
        self.assertRegex("\n".join(finding["quotes"]), "(?s)(?=.*33/33)(?=.*CPU KV buffer)")


unittest.main()
