"""The kind llama-bench, against a stand-in that prints its JSON."""

import sys
import unittest

from support.programs import ProgramTest, codes

STAND_IN = """
import json, sys
options = dict(zip(sys.argv[1::2], sys.argv[2::2]))
open("calls", "a").write(" ".join(sys.argv[1:]) + "\\n")
if "--fail" in options:
    sys.exit("failed to load model")
common = {"build_commit": "abc", "build_number": 7, "backends": "CUDA", "n_threads": 2}
prompt, generated, token_ns = int(options["-p"]), int(options["-n"]), float(options.get("--ns", 2e7))
tests = [common | {"n_prompt": prompt, "n_gen": 0, "avg_ns": prompt * token_ns / 10}] * (prompt > 0)
tests += [common | {"n_prompt": 0, "n_gen": generated, "avg_ns": generated * token_ns}] * (generated > 0)
print("device [0] found")
print(json.dumps(tests * int(options.get("--copies", 1)), indent=2))
"""


class LlamaBench(ProgramTest):
    def target(self, options=""):
        self.write("bench.py", STAND_IN)
        return f"llama-bench:{sys.executable} -S bench.py {options}"

    def test_its_rates_are_reported_as_its_own_and_nothing_else_is(self):
        report = self.json("run", self.target(), "--case", "pp100+tg8,tg4@d64,pp10", "--samples", 2)
        rates = [
            {name: round(figure["value"], 6) for name, figure in result["metrics"].items()}
            for result in report["results"]
        ]
        self.assertEqual(rates, [{"prompt_tps": 500, "gen_tps": 50}, {"gen_tps": 50}, {"prompt_tps": 500}])
        self.assertEqual((codes(report), report["results"][0]["own_figures"]), ({"own-figures"}, True))
        self.assertIn("-p 0 -n 4 -r 1 -o json -d 64", (self.folder / "calls").read_text())

    def test_its_back_end_and_commit_are_not_taken_for_what_ran(self):
        target = self.json("run", self.target(), "--case", "tg2", "--samples", 1)["targets"][0]
        self.assertEqual((target["version"], target["commit"]), ("b7-abc", None))
        self.assertEqual(target["settings"], {"n_threads": 2, "compiled_backends": "CUDA"})

    def test_a_comparison_gates_the_rates(self):
        report = self.json(
            "compare", self.target(), self.target("--ns 2.2e7"), "--case", "pp64+tg8,tg8", status=1
        )
        rows = [(row["metric"], round(row["slowdown_pct"], 3)) for row in report["rows"] if row["gated"]]
        self.assertEqual(rows, [("prompt_tps", 10), ("gen_tps", 10), ("gen_tps", 10)])
        self.assertEqual(
            self.json("compare", self.target(), self.target(), "--case", "tg8")["verdict"], "same"
        )

    def test_failures(self):
        self.refused(["run", self.target("--fail 1")], "status 1", "failed to load model")
        self.refused(["run", self.target("--ns 0")], "no time")
        self.refused(["run", self.target("--copies 2")], "2 tests in place of 1")
        self.refused(["run", "llama-bench:echo"], "no JSON")


unittest.main()
