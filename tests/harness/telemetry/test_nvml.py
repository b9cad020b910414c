"""GPU figures, from a stand-in NVML whose GPUs follow what the drivers say they do."""

import json
import shlex
import sys
import unittest

from support.programs import BIN, ROOT, ProgramTest, skip_all

if not (BIN.parent / "tests/nvml-new").exists():
    skip_all("nvml.h is missing; './dev peers' installs it")

ONE = "--case", "pp8+tg4", "--samples", 1


def command(gpu, *levels):
    return shlex.join(
        [sys.executable, "-S", str(ROOT / "tests/support/gpu_driver.py"), *map(str, (gpu, *levels))]
    )


def busy(pct, gpu=0):
    return "driver:" + command(gpu, pct, pct)


class Nvml(ProgramTest):
    def play(self, words="", driver="new"):
        (self.folder / "work").unlink(missing_ok=True)
        self.env = {key: value for key, value in self.env.items() if not key.startswith("CUDA_")}
        self.env |= {
            "NVML_PLAY": words,
            "NVML_LOG": f"{self.folder}/work",
            "LD_LIBRARY_PATH": f"{BIN.parent}/tests/nvml-{driver}",
        }

    def measure(self, target, *args):
        result = self.json("run", target, *ONE, *args)["results"][0]
        return result | {name: figure["value"] for name, figure in result["metrics"].items()}, result[
            "telemetry"
        ]

    def assert_about(self, got, expected):
        """The gaps between requests are idle, and grow on a busy machine."""
        self.assertTrue(0.6 * expected <= got <= 1.05 * expected, f"{got} is not about {expected}")

    def test_a_busy_gpu_is_put_down_to_the_target_and_not_to_others_on_it(self):
        self.play("crowded throttled")
        result, telemetry = self.measure(busy(70), "--require-gpu")
        self.assert_about(result["gpu_util_pct"], 70)
        self.assert_about(result["gpu_power_w"], 50 + 2 * 70)
        self.assert_about(result["tokens_per_joule"] * result["gpu_power_w"], 4 / 0.06)
        self.assertEqual(
            (result["vram_mb"], telemetry["util_scope"], telemetry["vram_scope"]),
            (2000, "process", "process"),
        )
        state = {
            "gpu_clock_mhz": 1800,
            "gpu_memory_clock_mhz": 9000,
            "gpu_temperature_c": 60,
            "gpu_throttle": ["power cap", "heat"],
        }
        self.assertEqual(telemetry["request"] | state, telemetry["request"])
        self.assertIn("shorter", telemetry["absent"]["prompt"]["gpu_util_pct"])
        self.assertEqual(self.query("SELECT count(*) FROM samples WHERE NOT warmup"), [(1,)])
        self.assertRegex(
            self.tokpace("run", busy(70), *ONE).stdout,
            r"(?s)GPU %.*tok/J.*its own processes.*throttled.*power cap",
        )

    def test_long_phases_are_told_apart_and_the_timeline_is_stored(self):
        self.play()
        _, telemetry = self.measure("driver:" + command(0, 90, 20, 1200))
        self.assertEqual(
            [round(telemetry[phase]["gpu_util_pct"], -1) for phase in ("prompt", "generation")], [90, 20]
        )
        self.assertEqual(telemetry["request"]["gpu_throttle"], [])
        self.assertGreater(telemetry["prompt"]["gpu_energy_j"], 2 * telemetry["generation"]["gpu_energy_j"])
        joined = "timeline JOIN sensors USING (run_id, sensor_no)"
        ((name, points),) = self.query(
            f"SELECT name, points FROM {joined} WHERE channel = 'gpu_util_pct' AND pid = 0"
        )
        self.assertEqual(self.query("SELECT gpus, driver FROM runs"), [(name, "580.1")])
        self.assertEqual(name, "Stand-in A")
        self.assertLessEqual({0, 20, 90}, {value for _, _, value in json.loads(points)})

    def test_an_idle_gpu_reads_zero_and_fails_the_requirement(self):
        self.play()
        result, telemetry = self.measure(busy(0))
        self.assertEqual(
            (result["gpu_util_pct"], telemetry["util_scope"], telemetry["request"]["gpu_throttle"]),
            (0, "device", []),
        )
        self.refused(["run", busy(0), *ONE, "--require-gpu"], "did not reach the GPU", "0% busy")
        self.play("crowded")
        self.refused(["run", busy(0), *ONE, "--require-gpu"], "20% before the run")

    def test_the_whole_devices_memory_leaves_out_what_the_driver_reserves(self):
        self.play("foreign reserved")
        self.assertEqual(self.measure(busy(60))[0]["vram_mb"], 4600)

    def test_foreign_process_ids_give_the_whole_device_with_its_idle_level(self):
        self.play("foreign crowded")
        result, telemetry = self.measure(busy(60), "--require-gpu")
        self.assert_about(result["gpu_util_pct"] - 20, 60)
        self.assertEqual(
            (telemetry["util_scope"], telemetry["idle_util_pct"], result["vram_mb"]), ("device", 20, 5000)
        )
        self.assertIn("whole device, which was 20% busy before", self.tokpace("run", busy(60), *ONE).stdout)

    def test_two_gpus(self):
        self.play("two unlike")
        self.assertEqual(self.measure(busy(50, gpu=1))[1]["devices"], "Stand-in B")
        for play, variables, vram_mb in (
            ("", {}, 11000),
            ("", {"CUDA_VISIBLE_DEVICES": "1"}, 6000),
            ("unlike", {"CUDA_VISIBLE_DEVICES": "1"}, 11000),
            ("unlike", {"CUDA_VISIBLE_DEVICES": "0,7,1", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}, 5000),
            ("unlike", {"CUDA_VISIBLE_DEVICES": "GPU-12"}, 6000),
            ("denied", {}, 6000),
        ):
            self.play(f"two foreign {play}")
            self.env |= variables
            self.assertEqual(self.measure(busy(50, gpu=1))[0]["vram_mb"], vram_mb, variables)
        self.write("tokpace.ini", f"[target t]\nenv = CUDA_VISIBLE_DEVICES=\nstart = {command(0, 0, 0)}")
        self.refused(["run", "--require-gpu"], "hides every GPU")

    def test_an_old_driver_without_samples_gets_a_longer_window(self):
        self.play("unsampled throttled", "old")
        result, telemetry = self.measure(busy(80))
        self.assert_about(result["gpu_util_pct"], 80)
        self.assert_about(result["gpu_power_w"], 50 + 2 * 80)
        self.assertEqual(
            (telemetry["vram_scope"], telemetry["request"]["gpu_throttle"][0]), ("device", "power cap")
        )
        window = json.loads(self.query("SELECT telemetry FROM samples WHERE NOT warmup")[0][0])
        self.assertGreater(window["to_ms"] - window["from_ms"], 2000)

    def test_what_cannot_be_read_is_absent_with_its_reason(self):
        for play, reason in (
            ("unsupported", "does not support"),
            ("lost", "was lost"),
            ("mismatch", "different versions"),
            ("denied", "privilege"),
        ):
            self.play(play)
            result, _ = self.measure(busy(50))
            for metric in ("gpu_util_pct", "vram_mb", "gpu_power_w", "tokens_per_joule"):
                self.assertIn(reason, result["absent"][metric])
            self.refused(["run", busy(50), *ONE, "--require-gpu"], "cannot be read", reason)

    def test_each_side_of_a_comparison_has_its_own_windows_and_can_be_gated(self):
        self.play("foreign")
        suite = self.write("gpu.ini", "[case pp8+tg4]\ngate = gpu_util_pct\nthreshold = 50")
        report = self.json("compare", busy(90), busy(0), "--suite", suite, status=1)
        rows = {row["metric"]: row for row in report["rows"]}
        self.assert_about(rows["gpu_util_pct"]["base"], 90)
        self.assertEqual((rows["gpu_util_pct"]["head"], rows["gpu_util_pct"]["verdict"]), (0, "slower"))
        self.assertAlmostEqual(rows["gpu_power_w"]["head"], 50, delta=1)
        self.assertIn("holds another target", report["results"][1]["absent"]["vram_mb"])


unittest.main()
