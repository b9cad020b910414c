"""The paired profile, as `compare`, `gate`, `export` and `report` show it, on a small native engine."""

import json
import re
import shlex
import subprocess
import tempfile
import unittest
from pathlib import Path

from support.pages import read_page
from support.programs import BIN, ProgramTest, skip_all
from support.pulls import PullTest
from support.skips import can_profile

if not can_profile():
    skip_all("perf_event_open is refused here")

HERE = Path(__file__).parent
BUILT = tempfile.TemporaryDirectory()
SUITE = "[suite]\nendurance = no\ngate = {}\n[case pp4+tg4]\n"
OPTIONS = "--suite", "suite.ini", "--threshold", 50, "--pairing", "alternating", "--budget", 3


def build(source, *flags):
    program = Path(BUILT.name, Path(source).stem + "".join(flags))
    if not program.exists():
        subprocess.run(["cc", "-O1", *flags, HERE / source, "-o", program], check=True)
    return program


def toy(plant="", *flags):
    return "driver:exec " + shlex.join([str(build("toy_engine.c", *flags)), plant])


class Compare(ProgramTest):
    def setUp(self):
        super().setUp()
        del self.env["TOKPACE_PROFILE"]
        self.write("suite.ini", SUITE.format("gen_tps"))

    def test_the_function_is_named_stored_exported_and_drawn(self):
        report = self.json("compare", toy(), toy("format"), *OPTIONS, status=1)
        first = report["functions"][0]
        self.assertEqual(
            (first["name"], first["case"], first["phase"]), ("choose_token", "pp4+tg4", "generation")
        )
        self.assertEqual((first["mostly_in"], first["callers"][:2]), ("snprintf", ["generate_token", "main"]))
        self.assertTrue(0 < first["low"] < first["growth_ms"] < first["high"], first)
        self.assertAlmostEqual(first["growth_ms"], 5, delta=2.5)
        self.assertAlmostEqual(first["head_ms"] - first["base_ms"], first["growth_ms"])
        self.assertNotIn("attend", [each["name"] for each in report["functions"]])
        # The store has the verdict's pairs, and none of the profile's.
        counted = self.query("SELECT count(*) FROM samples WHERE NOT warmup AND target_no = 1")[0][0]
        self.assertEqual(counted, report["rows"][0]["pairs"])

        self.tokpace("merge", ".tokpace/results.db", "--db", "other.db")
        lines = self.tokpace("export", "--format", "folded", "--target", "head", "--db", "other.db").stdout
        stacks = [line.rsplit(" ", 1) for line in lines.splitlines()]
        self.assertTrue(all(stack.startswith("head;pp4+tg4 generation;") for stack, _ in stacks))
        ns = sum(int(count) for stack, count in stacks if ";choose_token" in stack and ";cpu_ms" not in stack)
        self.assertAlmostEqual(ns / 1e6, first["head_ms"], delta=0.01)
        both = self.tokpace("export", "--format", "folded-diff").stdout
        self.assertRegex(both, r"(?m)^pp4\+tg4 generation;.*main;generate_token;attend [1-9]\d* [1-9]\d*$")
        self.refused(["export", "--format", "folded", "--case", "pp9"], "pp4+tg4")

        # A name from a program's symbols is a stranger's text.
        self.query("UPDATE profile_stacks SET stacks = replace(stacks, 'attend', '<script>')")
        page = read_page(self.tokpace("report", "--output", "-").stdout)
        self.assertEqual(len(page.find("script")), 1)
        self.assertIn("choose_token", page.section("comparisons").facts()["Where"])
        boxes = {box.texts("title")[0].split(":")[0]: box for box in page.find(class_="flame")[0].find("svg")}
        widths = {name: float(box.attributes["width"].rstrip("%")) for name, box in boxes.items()}
        self.assertGreater(widths["choose_token"], 2 * widths["<script>"])

    def test_a_stripped_program_goes_by_its_own_name(self):
        text = self.tokpace("compare", toy("", "-s"), toy("format", "-s"), *OPTIONS, status=1).stdout
        self.assertRegex(text, r"(?m)^\[toy_engine-s\] +pp4\+tg4 +generated token ")

    def test_a_wait_is_not_work(self):
        self.write("suite.ini", SUITE.format("ttft_ms"))
        text = " ".join(self.tokpace("compare", toy(), toy("sleep"), *OPTIONS, status=1).stdout.split())
        wait = re.search(
            r"head waits ([\d.]+) ms more \(.*?\) before the first token, and does no more work", text
        )
        self.assertTrue(wait, text)
        self.assertAlmostEqual(float(wait[1]), 40, delta=15)

    def test_spinning_is_not_work(self):
        report = self.json("compare", toy(), toy("spin"), *OPTIONS, status=1)
        self.assertEqual(report["waits"][0]["kind"], "spinning")
        self.assertLess(
            sum(each["growth_ms"] for each in report["functions"]), report["waits"][0]["growth_ms"]
        )

    def test_a_refusal_says_how_to_allow_it_and_keeps_the_verdict(self):
        command = [BIN / "tokpace", "compare", toy(), toy("format"), *OPTIONS, "--format", "json"]
        report = json.loads(self.call(build("refuse_perf.c"), *command, status=1).stdout)
        self.assertEqual((report["verdict"], report["functions"]), ("slower", []))
        self.assertRegex(report["profile_notes"][0], "^No profile: .*perf_event_paranoid")

    def test_there_is_none_without_a_slowdown_or_when_it_is_turned_off(self):
        self.assertEqual(self.json("compare", toy("format"), toy(), *OPTIONS)["profile_notes"], [])
        report = self.json("compare", toy(), toy("format"), *OPTIONS, "--profile", "never", status=1)
        self.assertEqual(report["profile_notes"], [])
        self.refused(["export", "--format", "folded"], "has no profile")
        self.env["TOKPACE_PROFILE"] = "sometimes"
        self.refused(["compare", toy(), toy()], "TOKPACE_PROFILE", "auto")


class Gate(PullTest):
    def test_the_line_is_annotated_as_the_pull_request_numbers_it(self):
        del self.env["TOKPACE_PROFILE"]
        source = (HERE / "toy_engine.c").read_text()
        project = (
            "[defaults]\nsuite = suite.ini\nthreshold = 50\nbudget = 3\npairing = alternating\n[target toy]\n"
        )
        project += "build = cc -O1 toy,1.c -o toy\nartifacts = toy\nstart = exec ./toy\n"
        self.on_main(tokpace_ini=project, suite_ini=SUITE.format("gen_tps"), **{"toy,1_c": source})
        slow = source.replace("    attend();\n", "    attend();\n    for (int n = 0; n < 5; n++) attend();\n")
        self.repo.commit(**{"toy,1_c": slow})
        # Meanwhile main moves the function down, so that the merge has other line numbers.
        self.repo.git("switch", "-q", "main")
        self.base = self.repo.commit(**{"toy,1_c": "\n\n\n" + source})
        self.pull_request(depth=3)
        out = self.tokpace("gate", status=1).stdout
        line = slow.split("int n = 0")[0].count("\n") + 1
        self.assertRegex(out, f"(?m)^::error file=toy%2C1.c,line={line},title=tokpace::attend takes ")
        (comment,) = self.forge.ours()
        self.assertRegex(comment, f"attend leads to the change at .*:{line}, in generate")


unittest.main()
