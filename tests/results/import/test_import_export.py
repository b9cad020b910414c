"""Storing imported results, comparing them, and getting figures out again."""

import csv
import io
import json
import unittest

from support.pastes import DAMAGE, PASTED, PasteTest, text_of
from support.programs import codes, driver
from support.repository import git

BENCH = PASTED / "bench.json"


def table(prompt, generation, threads=8):
    text = text_of("bench-md-spaced.txt").replace("  8 |", f"{threads} |")
    return text.replace("61.20", f"{prompt:.2f}").replace("18.75", f"{generation:.2f}")


class Case(PasteTest):
    def commit(self):
        if not (self.folder / ".git").exists():
            git(self.folder, "init", "-q", "-b", "main")
        git(self.folder, "commit", "-q", "--allow-empty", "-m", "a commit")
        return git(self.folder, "rev-parse", "HEAD")

    def measure(self):
        return self.json("run", driver(), "--case", "pp4+tg4", "--samples", 3)["run"]


class Import(Case):
    def test_results_are_marked_and_keep_their_own_machine_and_time(self):
        for result in self.json("import", BENCH)["results"]:
            self.assertEqual((result["own_figures"], result["pairing"]), (True, "unpaired"))
        self.assertEqual(
            self.query("SELECT command, started, status, cpu, cpus FROM runs"),
            [("import", "2026-02-01T10:00:00.000Z", "complete", "Example CPU, 8 cores", None)],
        )
        self.assertEqual(
            self.query("SELECT git_commit, model FROM targets"), [("0a1b2c3d", "models/demo-3b-q4_k_m.gguf")]
        )
        self.assertEqual(
            self.query("SELECT name, pairing, metric, value FROM cases JOIN figures USING (run_id, case_no)"),
            [
                ("pp512", "unpaired", "prompt_tps", 210.506083),
                ("tg128@d1024", "unpaired", "gen_tps", 24.099017),
            ],
        )

    def test_the_same_results_are_stored_once(self):
        self.assertEqual(self.json("import", BENCH, BENCH)["added"], 2)
        self.assertEqual(self.json("import", PASTED / "bench.csv", PASTED / "bench.jsonl")["added"], 0)
        self.assertIn(
            "Nothing was added", self.tokpace("import", text=DAMAGE["quoted"](BENCH.read_text())).stdout
        )
        self.assertEqual(self.query("SELECT count(*) FROM figures"), [(2,)])
        grown = text_of("bench.jsonl") + text_of("bench.jsonl").replace("0a1b2c3d", "1a1b2c3d")
        self.assertEqual(self.json("import", "-", text=grown)["added"], 2)

    def test_a_series_spans_versions_and_not_machines(self):
        for options in (["--commit", "v1"], ["--commit", "v2"], ["--machine", "other"]):
            self.tokpace("import", BENCH, *options)
        counts = self.query(
            "SELECT count(*) FROM figures WHERE metric = 'gen_tps' GROUP BY series ORDER BY 1"
        )
        self.assertEqual(counts, [(1,), (2,)])

    def test_commits_that_the_repository_has_get_their_full_id(self):
        first = self.commit()
        self.tokpace("import", BENCH, "--commit", "HEAD")
        self.assertEqual(self.json("import", BENCH, "--commit", first[:9])["added"], 0)
        second = self.commit()
        self.tokpace("import", text=BENCH.read_text().replace("0a1b2c3d", second[:8]))
        self.tokpace("import", BENCH, "--commit", "b4000")
        self.assertEqual(
            self.query("SELECT git_commit, git_parents FROM targets ORDER BY rowid"),
            [(first, ""), (second, first), ("b4000", None)],
        )
        self.assertEqual(git(self.folder, "status", "--porcelain"), "")

    def test_no_time_is_stored_as_absent(self):
        (result,) = self.json("import", PASTED / "print-timings-inf-eval.txt")["results"]
        self.assertIn("zero", result["absent"]["gen_tps"])
        self.assertEqual(
            self.query("SELECT value, absent NOTNULL FROM figures WHERE metric = 'gen_tps'"), [(None, 1)]
        )

    def test_dry_runs_and_failures_store_nothing(self):
        self.assertIn("211", self.tokpace("import", "--dry-run", BENCH).stdout)
        self.refused(
            ["import", BENCH, self.paste("hello")], "no results in paste", "llama-bench", "Ollama", "GuideLLM"
        )
        self.refused(["import"], "no results in standard input")
        self.refused(["import", PASTED / "perf-context-timers-off.txt"], "zero or not finite")
        self.refused(["import", "missing.txt"], "cannot open missing.txt")
        self.refused(["import", self.paste(BENCH.read_text()[:500])], "cut short")
        self.assertFalse((self.folder / ".tokpace").exists())

    def test_other_databases_are_refused(self):
        self.tokpace("import", BENCH, "--db", "store.db")
        self.query("CREATE TABLE other (a)", db="other.db")
        self.refused(["import", "store.db"], "tokpace store")
        self.refused(["import", "other.db"], "llama_bench")
        self.refused(
            ["import", self.paste((self.folder / "store.db").read_bytes()[:3000])], "cannot read the SQLite"
        )


class Compare(Case):
    def compare(self, base, head, *options, status):
        return self.json(
            "compare", self.paste(base, "a.txt"), self.paste(head, "b.txt"), *options, status=status
        )

    def test_only_a_large_difference_gets_a_verdict(self):
        for head, verdict, status in ((20, "unsure", 3), (14, "unsure", 3), (10, "slower", 1)):
            report = self.compare(table(60, 20), table(60, head), status=status)
            row = report["rows"][1]
            self.assertEqual(
                (report["verdict"], row["verdict"], row["pairing"]), (verdict, verdict, "unpaired")
            )
            self.assertEqual((row["case"], row["metric"]), ("tg128", "gen_tps"))
            self.assertAlmostEqual(row["slowdown_pct"], 100 * (20 / head - 1))
            self.assertEqual(codes(report), {"unpaired"})
        self.assertEqual(self.compare(table(60, 20), table(200, 60), status=0)["verdict"], "faster")
        self.assertIn("only a large difference", self.tokpace("compare", "a.txt", "b.txt").stdout)
        self.assertFalse((self.folder / ".tokpace").exists())

    def test_it_never_says_same(self):
        self.compare(table(60, 20), table(60, 20), "--threshold", 100, status=3)
        self.compare(table(60, 20), table(60, 10), "--case", "pp512", status=3)

    def test_sweeps_are_matched_by_their_parameters(self):
        report = self.compare(
            table(15, 5, 2) + table(60, 20), table(60, 20) + table(15, 5, 2) + table(9, 3, 1), status=3
        )
        self.assertEqual([round(row["slowdown_pct"], 6) for row in report["rows"]], [0] * 4)
        self.assertIn("unmatched", codes(report))
        self.assertIn("targets-differ", codes(self.compare(table(60, 20), table(60, 20, 4), status=3)))

    def test_requests_of_other_lengths_are_judged_only_on_generation(self):
        base = text_of("ollama-verbose.txt")
        report = self.compare(
            base, base.replace("26 t", "9 t").replace("83.73", "9.00").replace("22.97", "3.00"), status=1
        )
        self.assertEqual(
            [(row["verdict"], row["low"] is None) for row in report["rows"]],
            [("unsure", True), ("slower", False)],
        )
        self.assertIn("cases-differ", codes(report))
        self.compare(base, base.replace("26 t", "9000 t").replace("22.97", "3.00"), status=3)

    def test_stored_runs(self):
        base, head = (self.json("import", text=table(60, rate))["run"] for rate in (20, 5))
        self.assertEqual(self.json("compare", f"run:{base[:6]}", head[:8], status=1)["rows"][1]["base"], 20)
        self.tokpace("compare", head, self.paste(table(60, 5)), status=3)
        measured = self.measure()
        report = self.json("compare", measured, measured, status=3)
        self.assertEqual([row["metric"] for row in report["rows"]], ["prompt_tps", "gen_tps"])
        self.refused(["compare", f"run:{base}", "run:zz"], "no run whose id starts with 'zz'")

    def test_what_cannot_be_compared_is_refused(self):
        self.refused(["compare", BENCH], "needs a second file or run")
        self.refused(["compare", BENCH, "engine"], "'engine' is neither a file nor a stored run")
        self.refused(
            ["compare", BENCH, PASTED / "bench-md-combined.txt"], "pp512 in base", "pp512+tg128 in head"
        )
        self.refused(["compare", BENCH, BENCH, "--case", "tg1"], "--case")
        self.refused(["compare", BENCH, BENCH, "--case", "tg128@d1024,pp521"], "did you mean 'pp512'")
        self.refused(["compare", BENCH, BENCH, "--case", ","], "--case needs a name")
        self.refused(["compare", "run:1", "run:2"], "results.db")
        self.assertFalse((self.folder / ".tokpace").exists())

    def test_a_branch_wins_over_a_file_of_its_name(self):
        self.commit()
        self.refused(["compare", self.paste(table(60, 20), "main"), BENCH], "'main' is neither")


class Export(Case):
    def export(self, format, *options):
        text = self.tokpace("export", "--format", format, *options).stdout
        return list(csv.DictReader(io.StringIO(text))) if format == "csv" else json.loads(text)

    def test_csv_and_json_have_every_figure_and_can_be_filtered(self):
        imported, measured = self.json("import", BENCH)["run"], self.measure()
        figures = self.export("json")["figures"]
        self.assertEqual([(len(figures),)], self.query("SELECT count(value) FROM figures"))
        self.assertEqual(
            [float(row["value"]) for row in self.export("csv")], [each["value"] for each in figures]
        )
        self.assertEqual(
            {(each["run"], each["own_figures"]) for each in figures}, {(imported, True), (measured, False)}
        )
        for options, count in (
            (["--run", imported[:8]], 2),
            (["--target", "llama-bench"], 2),
            (["--target", "llama-bench,backends=CPU,n_threads=8", "--case", "TG128 @ d1024"], 1),
            (["--metric", "gen_tps,prompt-tps"], 4),
        ):
            self.assertEqual(len(self.export("csv", *options)), count, options)

    def test_a_spreadsheet_runs_no_cell(self):
        for name in ("=1+1", "+1", "-1", "@SUM(1)", " =1", "\t=1", "\r=1", 'a;=1+"1', '"=1', "＝1"):
            run = self.json("import", BENCH, f"--model={name}")["run"]
            cell = self.export("csv", "--run", run)[0]["model"]
            self.assertNotRegex(cell, r'(^|;)[\s"]*[-=+@＝]')
            self.assertEqual(cell.replace("'", "").strip(), name.strip())
            self.assertEqual(self.export("json", "--run", run)["figures"][0]["model"], name)

    def test_bencher_has_the_last_run_under_names_without_versions(self):
        old = self.json("import", "--commit", "v1", text=table(60, 20))["run"]
        new = self.json("import", "--commit", "v2", text=table(1, 1) + table(50, 10))["run"]
        name = "llama-bench,backends=CPU,n_threads=8 on llama 3B mostly Q4_0: tg128"
        for options, value in (([], 10), (["--run", old], 20), (["--run", new, "--run", old], 10)):
            benchmarks = self.export("bencher", *options)
            measure = benchmarks[name]["gen_tps"]
            self.assertEqual((len(benchmarks), measure["value"]), (2, value))
            self.assertTrue(measure["lower_value"] < value < measure["upper_value"])
        self.tokpace("import", PASTED / "server-slot.txt", "--model", "é" * 900)
        benchmarks = self.export("bencher")
        self.assertEqual(
            [(len(key.encode()) <= 1024, len(each)) for key, each in benchmarks.items()], [(True, 2)] * 2
        )

    def test_the_action_gets_one_direction_a_file(self):
        self.tokpace("import", PASTED / "spice-chat.txt")
        action = "github-action-benchmark"
        for options, wanted in (
            ([], [("tok/s", 25)]),
            (["--better", "smaller"], [("ms", 3500), ("ms", 300)]),
            (["--metric", "ttft_ms"], [("ms", 300)]),
        ):
            self.assertEqual(
                [(each["unit"], each["value"]) for each in self.export(action, *options)], wanted
            )
        self.assertIn("customBiggerIsBetter", self.tokpace("export", "--format", action).stderr)
        self.refused(["export", "--format", action, "--metric", "gen_tps,ttft_ms"], "one direction")

    def test_mistakes_are_named_and_a_missing_store_is_not_made(self):
        self.refused(["export"], "results.db")
        self.refused(["export", "--db", "none.db"], "none.db")
        self.assertEqual(list(self.folder.iterdir()), [])
        self.tokpace("import", BENCH)
        self.refused(["export", "--format", "xml"], "choose from csv, json")
        self.refused(["export", "--metric", "gen_tp"], "did you mean 'gen_tps'")
        self.refused(["export", "--case", "tg1"], "no figures that match")
        self.refused(["export", "--case", "pp521"], "did you mean 'pp512'")
        self.assertIn("Warning: unknown case 'pp521'", self.tokpace("export", "--case", "pp512,pp521").stderr)
        self.refused(["export", "--target", "lama-bench"], "did you mean 'llama-bench'")
        self.refused(["export", "--run", "zz"], "no run")
        self.refused(["export", "--better", "up"], "bigger, smaller")
        with open("/dev/full", "w") as full:
            self.assertIn("cannot write", self.tokpace("export", stdout=full, status=None).stderr)


unittest.main()
