"""Past a limit, a text is refused quickly. Below them, no shape of text costs much."""

import json
import sqlite3
import unittest
from contextlib import closing

from support.caps import CappedTest, caps, is_instrumented
from support.programs import driver

MIB = 1 << 20
REPLY = '{"eval_count":10,"eval_duration":2000000000}\n'
HEADER = "build_commit,n_prompt,n_gen,test_time,avg_ts\n"


def cases(count):
    return "".join(f"[case pp{number + 1}]\n" for number in range(count))


class Past(CappedTest):
    def test_large_files_are_not_read(self):
        for command, limit in (
            (["suites"], 1),
            (["run", "--config"], 1),
            (["history", "--series"], 256),
            (["import"], 512),
            (["explain"], 512),
        ):
            with self.subTest(command), open(self.folder / "large.txt", "wb") as file:
                file.truncate(limit * MIB + 1)
                self.refused_quickly(
                    [*command, "large.txt"], "large.txt", "larger than the limit", memory_mb=256
                )

    def test_a_suite_without_end(self):
        self.refused_quickly(["suites", "/dev/zero"], "larger than the limit")

    @unittest.skipIf(is_instrumented(), "it would take gigabytes under a sanitizer or an emulator")
    def test_standard_input_without_end(self):
        with open("/dev/zero") as endless:
            process = self.start("tokpace", "import", stdin=endless, **caps(memory_mb=1536, cpu_s=20))
        self.assertIn("larger than the limit of 512 MiB", process.communicate()[1])
        self.assertEqual(process.returncode, 2)

    def test_sections(self):
        self.tokpace("suites", self.write("s.ini", cases(2000)), **caps())
        self.refused_quickly(
            ["suites", self.write("s.ini", cases(50_000))], ":2001:", "more than 2000 sections"
        )

    def test_targets(self):
        sweep = "/".join(map(str, range(1, 200)))
        self.write("tokpace.ini", "[target mine]\nstart = x " + " ".join(f"{{k{n}}}" for n in range(99)))
        for target, cause in (
            (f"engine,threads={sweep},batch={sweep},context={sweep}", "more than 256 targets"),
            ("mine," + ",".join(f"k{n}=1" for n in range(99)), "more than 64 parameters"),
            ("engine,model=" + "m" * 100_000, "8192 bytes"),
            ("engine,model=" + "@" * 1000, "16 '@'"),
        ):
            self.refused_quickly(["run", target], cause)

    def test_sizes_and_rates_of_a_case(self):
        for case, cause in (("pp" + "9" * 12, "tokens"), ("tg8@c10001", "10000"), ("tg8@r10001", "10000")):
            self.refused_quickly(["run", driver(), "--case", case], cause)

    def test_results(self):
        path = self.write("many.txt", "[ Prompt: 1.5 t/s | Generation: 2.5 t/s ]\n" * 110_000)
        self.refused_quickly(["import", path], "more than 100000 results", cpu_s=10)

    def test_rows_and_cells_of_a_series(self):
        for text, cause in (
            ("value\n" + "1\n" * 1_000_001, "more than 1000000 rows"),
            ("value\n1" + "," * MIB, "more than 16384 cells"),
            ("title\n" * 100_000 + "value\n1\n", "first 100 lines"),
        ):
            self.refused_quickly(["history", "--series", self.write("s.csv", text)], cause)

    def test_an_object_with_too_many_members_is_named(self):
        wide = json.dumps(json.loads(REPLY) | {f"k{n}": n for n in range(50_000)})
        self.refused_quickly(["import", self.write("wide.json", wide)], "more than 128 members")

    def test_a_database_cannot_compute_a_large_cell(self):
        with closing(sqlite3.connect(self.folder / "b.db")) as db:
            db.executescript(
                "CREATE TABLE llama_bench (n_gen); INSERT INTO llama_bench VALUES (1);"
                "ALTER TABLE llama_bench ADD model_type AS (hex(zeroblob(n_gen * 400000000)))"
            )
        self.refused_quickly(["import", "b.db"], "too big")


class Below(CappedTest):
    """A cost that grew with the square of these sizes would pass the cap many times over."""

    def test_a_result_is_found_after_a_megabyte_of_any_beginning(self):
        starts = (
            "{",
            '{"a":',
            '"a":["1",',
            "| tg8 ",
            "> ",
            "eval ",
            '{"a":"',
            "1",
            "[0",
            "avg_ts,",
            '"',
            " ",
            "10:00:00 ",
            "Device 0: ",
        )
        for head, piece in [("", start) for start in (*starts, "INSERT INTO t (a) VALUES ('")] + [
            (HEADER, '"a\n')
        ]:
            with self.subTest(piece):
                text = head + piece * (MIB // len(piece)) + "\n" + REPLY
                (result,) = self.json("import", "--dry-run", text=text, **caps())["results"]
                self.assertEqual(result["metrics"]["gen_tps"]["value"], 5)

    def test_a_logs_fault_is_found_after_any_beginning(self):
        for piece in (
            "Listening on ",
            "using device a (",
            "AVX = 1 | ",
            "fpu vme de pse ",
            "MiB, 1 MiB free)",
        ):
            with self.subTest(piece):
                text = (
                    piece * (250_000 // len(piece)) + "\nwarning: debug build, performance may be affected\n"
                )
                found = self.json("explain", "-", text=text, **caps())["findings"]
                self.assertIn("debug-build", [finding["code"] for finding in found])

    def test_a_megabyte_of_empty_lines_or_of_spaces(self):
        for lines in ("\n" * 1_000_000, "description = a" + "\xa0 " * 300_000 + "\n"):
            suite = self.write("s.ini", f"[case pp1]\n{lines}")
            self.assertIn("[case pp1]", self.tokpace("suites", suite, **caps()).stdout)


unittest.main()
