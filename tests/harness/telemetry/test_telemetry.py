"""The host's readings, and a remote machine's GPUs through a mock of its exporter."""

import unittest
from http.server import HTTPServer

from support.loopback import QuietHandler, serve_in_background
from support.programs import ProgramTest, driver
from support.server import serve

ONE = "--case", "pp8+tg4", "--samples", 1
METRICS = """# HELP DCGM_FI_DEV_GPU_UTIL GPU utilization (in %).
DCGM_FI_DEV_GPU_UTIL{{gpu="0",UUID="GPU-a",modelName="Far A"}} {util}
DCGM_FI_DEV_GPU_UTIL{{gpu="1",UUID="GPU-b",modelName="Far B"}} 0
DCGM_FI_DEV_FB_USED{{gpu="0",UUID="GPU-a",modelName="Far A"}} 1000 1798172274000
DCGM_FI_DEV_FB_USED{{gpu="1",UUID="GPU-b",modelName="Far B"}} 24
DCGM_FI_DEV_POWER_USAGE{{gpu="0",UUID="GPU-a",modelName="Far A"}} 250.5
DCGM_FI_DEV_POWER_USAGE{{gpu="1",UUID="GPU-b",modelName="Far B"}} 49.5
DCGM_FI_DEV_GPU_TEMP{{gpu="0",UUID="GPU-a",modelName="Far A"}} 9223372036854775794
"""


class Telemetry(ProgramTest):
    def exporter(self, server):
        class Handler(QuietHandler):
            def do_GET(self):
                self.send_response(200)
                self.end_headers()
                self.wfile.write(
                    METRICS.format(util=85 if server.requests else 3).encode() * (self.path == "/metrics")
                )

        exporter = HTTPServer(("127.0.0.1", 0), Handler)
        self.addCleanup(serve_in_background(exporter))
        return f"http://127.0.0.1:{exporter.server_port}/metrics"

    def test_an_exporter_gives_whole_devices(self):
        server = serve(self)
        args = "run", server.url, *ONE, "--dcgm", self.exporter(server)
        result = self.json(*args, "--dcgm-period", "100ms", "--require-gpu")["results"][0]
        telemetry = result["telemetry"]
        self.assertEqual(
            [round(result["metrics"][name]["value"]) for name in ("gpu_util_pct", "vram_mb", "gpu_power_w")],
            [85, 1074, 300],
        )
        self.assertEqual(
            (telemetry["devices"], telemetry["util_scope"], telemetry["idle_util_pct"]),
            ("Far A, Far B", "device", 3),
        )
        self.assertIn("no value", telemetry["absent"]["request"]["gpu_temperature_c"])
        self.assertIn(
            "shorter than the sensor's period", self.json(*args)["results"][0]["absent"]["gpu_util_pct"]
        )

    def test_a_wrong_exporter_is_an_error(self):
        server = serve(self)
        self.write("tokpace.ini", f"[target s]\nurl = {server.url}\ndcgm = {self.exporter(server)}/other")
        self.refused(["run", *ONE], "DCGM exporter", "lists no GPU")
        self.refused(["run", server.url, *ONE, "--dcgm", server.url], "HTTP 404")
        self.refused(["run", driver(), *ONE, "--dcgm", server.url], "a target that is a URL")

    def test_the_host_is_read_for_each_phase_that_is_long_enough(self):
        result = self.json("run", driver("--first-ms", 1500), "--case", "pp8+tg2", "--samples", 1)["results"][
            0
        ]
        self.assertLessEqual({"host_cpu_pct", "host_memory_mb"}, set(result["telemetry"]["prompt"]))
        self.assertIn("shorter", result["telemetry"]["absent"]["generation"]["host_cpu_pct"])
        self.assertEqual(self.query("SELECT count(*) FROM timeline WHERE channel = 'host_cpu_pct'"), [(1,)])


unittest.main()
