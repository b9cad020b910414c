"""The profile by GPU kernel, through the real injected library and a stand-in for the driver and CUPTI."""

import json
import shlex
import socket
import subprocess
import time
import unittest
from pathlib import Path

from support.programs import BIN, ProgramTest, skip_all
from support.skips import can_profile

STAND_IN = BIN.parent / "tests/cuda-stand-in"
if not (STAND_IN / "engine").exists():
    skip_all("the build did not find CUPTI's headers")

OPTIONS = "--suite", "suite.ini", "--threshold", 50, "--pairing", "alternating", "--budget", 0.5
OPTIONS += "--profile", "always"


def toy(plant="", *variables):
    return "driver:exec env " + shlex.join([*variables, str(STAND_IN / "engine"), plant])


def names(report):
    return [each["name"] for each in report["functions"]]


class StandInTest(ProgramTest):
    def setUp(self):
        super().setUp()
        del self.env["TOKPACE_PROFILE"]
        (self.folder / "lib").mkdir()
        # The loader splits its path at odd characters, which the test's folder has.
        self.env["LD_LIBRARY_PATH"] = f"{STAND_IN}:lib"
        (self.folder / "lib/libcupti.so.13").symlink_to(STAND_IN / "libcuda.so.1")


class Library(StandInTest):
    def answers(self, **variables):
        """Sends the engine one request, and returns the lines that its two processes then hand over."""
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind("")
            listener.listen()
            listener.settimeout(60)
            variables["TOKPACE_TRACE_SOCKET"] = listener.getsockname()[1:].decode()
            variables["CUDA_INJECTION64_PATH"] = str(BIN / "libtokpace-cupti.so")
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            with subprocess.Popen(
                STAND_IN / "engine", cwd=self.folder, env=self.env | variables, **pipes
            ) as engine:
                print('{"max_tokens":2}', file=engine.stdin, flush=True)
                self.assertIn('"done"', [engine.stdout.readline() for _ in range(4)][-1])
                lines = []
                for _ in range(2):
                    with listener.accept()[0] as connection, connection.makefile() as answer:
                        connection.sendall(b"?")
                        connection.shutdown(socket.SHUT_WR)
                        lines += answer.read().splitlines()
        self.assertEqual((engine.returncode, lines.count("end")), (0, 2))
        return lines

    def test_every_process_hands_over_its_work_on_the_monotonic_clock(self):
        began = time.monotonic_ns()
        lines = self.answers()
        work = [list(map(int, line.split()[2:])) for line in lines if line.startswith("work ")]
        self.assertTrue(all(began < start < end < time.monotonic_ns() for _, _, start, end in work), work)
        self.assertCountEqual(
            [(device, stream, (end - start) // 1000) for device, stream, start, end in work],
            [(0, 0, 1000)] + 2 * [(0, 0, 1000), (0, 0, 250), (0, 1, 1000), (1, 0, 500)],
        )
        self.assertEqual(lines.count("name triton_mlp"), 1)

    def test_the_engine_goes_on_whatever_is_wrong_with_cupti(self):
        for variables, expected in (
            (
                {"TOKPACE_CUPTI": "/missing/libcupti.so"},
                "error cannot load TOKPACE_CUPTI: /missing/libcupti.so",
            ),
            ({"TOKPACE_CUPTI": "libm.so.6"}, "error libm.so.6 has no cupti"),
            ({"STAND_IN_FAULT": "future"}, "error .* version 140000"),
            ({"STAND_IN_FAULT": "old-driver"}, "error .*CUPTI_ERROR_NOT_INITIALIZED"),
            ({"STAND_IN_FAULT": "in-use"}, "error CUPTI is already in use"),
            ({"STAND_IN_FAULT": "untimed"}, "lost 7$"),
            ({"STAND_IN_FAULT": "wall-clock"}, "lost 7$"),
        ):
            with self.subTest(variables):
                text = "\n".join(self.answers(**variables))
                self.assertRegex(text, f"(?m)^{expected}")
                self.assertNotRegex(text, "(?m)^work ")


class Kernels(StandInTest):
    def setUp(self):
        super().setUp()
        self.gate("gen_tps")

    def gate(self, metric):
        self.write("suite.ini", f"[suite]\nendurance = no\ngate = {metric}\n[case pp4+tg6]\n")

    def compare(self, base, head):
        return self.json("compare", base, head, *OPTIONS, status=None)

    def test_the_kernel_is_named_and_the_wait_for_it_is_not(self):
        report = self.compare(toy(), toy("kernel"))
        self.assertEqual(names(report)[0], "[GPU] matmul_rows<8>")
        self.assertFalse({"[GPU] attend", "stand_in_synchronize"} & set(names(report)))
        first = report["functions"][0]
        self.assertEqual((first["phase"], first["callers"]), ("generation", []))
        self.assertAlmostEqual(first["growth_ms"], 12, delta=3)
        self.assertTrue(0 < first["low"] < first["growth_ms"] < first["high"], first)
        stacks = self.tokpace("export", "--format", "folded-diff").stdout
        self.assertIn("generation;[GPU kernels];[GPU] [copy to the host] ", stacks)
        self.assertIn("generation;[GPU idle] ", stacks)

        # The traced starts come after all those of the verdict.
        starts = (self.folder / "starts").read_text()
        self.assertRegex(starts, r"\A(plain\n){2,}(traced\n){2,}\Z")

    def test_a_prompts_kernel_is_timed_for_a_prompt_token(self):
        self.gate("ttft_ms")
        first = self.compare(toy(), toy("prompt"))["functions"][0]
        self.assertEqual((first["name"], first["phase"]), ("[GPU] read_prompt", "prompt"))
        self.assertAlmostEqual(first["growth_ms"] * first["tokens"], 48, delta=3)

    def test_a_slow_host_is_named_and_no_kernel_is(self):
        report = self.compare(toy(), toy("host"))
        self.assertFalse([each for each in report["functions"] if "[GPU" in each["name"] and each["low"] > 1])
        if can_profile():
            self.assertEqual(names(report)[0], "choose_token")

    def test_a_childs_kernels_are_traced_even_where_the_cpu_cannot_be(self):
        refuse = self.folder / "refuse"
        subprocess.run(["cc", Path(__file__).with_name("refuse_perf.c"), "-o", refuse], check=True)
        command = [BIN / "tokpace", "compare", toy(), toy("worker"), *OPTIONS, "--format", "json"]
        report = json.loads(self.call(refuse, *command, status=None).stdout)
        self.assertEqual(names(report)[0], "[GPU] triton_mlp")
        self.assertRegex(" ".join(report["profile_notes"]), "Only the GPU was profiled: .*perf_event")

    def test_a_side_that_cannot_be_traced_makes_no_kernel_of_the_other_seem_new(self):
        for variable, cause in (
            ("STAND_IN_FAULT=in-use", "already in use"),
            ("STAND_IN_FAULT=drops", "records were lost"),
            ("-uCUDA_INJECTION64_PATH", "has not initialised it"),
        ):
            with self.subTest(variable):
                report = self.compare(toy("", variable), toy("kernel"))
                self.assertNotIn("[GPU", str(names(report)))
                self.assertRegex(
                    " ".join(report["profile_notes"]), f"No GPU kernels were traced: base: .*{cause}"
                )

    def test_another_tools_injection_is_left_alone(self):
        self.env["CUDA_INJECTION64_PATH"] = "/another/tool.so"
        self.assertIn("another tool", " ".join(self.compare(toy(), toy("kernel"))["profile_notes"]))


unittest.main()
