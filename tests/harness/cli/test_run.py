import json
import os
import unittest

from support.programs import EMULATED, TINY, ProgramTest, codes, driver
from support.repository import git

GPU_METRICS = ["gpu_util_pct", "vram_mb", "gpu_power_w", "tokens_per_joule"]
METRICS = ["prompt_tps", "gen_tps", "ttft_ms", "e2e_ms", "itl_p50_ms", "itl_p99_ms"]
METRICS += ["load_ms", "rss_mb", "cpu_util_pct"]
FEW = "--samples", 3


class Run(ProgramTest):
    def requests(self):
        return [json.loads(line) for line in (self.folder / "requests").read_text().splitlines()]

    def test_the_engine_gives_every_metric_with_an_interval(self):
        (result,) = self.json("run", "--model", TINY, "--case", "pp32+tg128", *FEW)["results"]
        self.assertEqual((result["target"], result["case"], result["model"]), ("engine", "pp32+tg128", TINY))
        self.assertEqual(list(result["metrics"]), METRICS)
        for figure in result["metrics"].values():
            self.assertTrue(0 < figure["low"] <= figure["value"] <= figure["high"], figure)
        self.assertEqual(result["unit"]["gen_tps"], "tok/s")
        self.assertEqual(list(result["engine_phases_ms"]), ["tokenise", "prompt", "decode", "sample"])

    def lengths_in(self, *suites):
        for suite in suites:
            report = self.json("run", "--model", TINY, "--suite", suite, "--samples", 1)
            self.assertEqual(codes(report), set())
        counts = "SELECT DISTINCT name, prompt_tokens, tokens FROM samples JOIN cases USING (run_id, case_no)"
        return set(self.query(counts))

    def test_the_built_in_suites_run_at_their_exact_lengths(self):
        lengths = self.lengths_in("quick", "gate", "standard", "sampling")
        self.assertLessEqual({("pp512", 512, 1), ("tg128", 1, 128)}, lengths)

    @unittest.skipIf(EMULATED, "filling its contexts takes an emulator too long")
    def test_so_does_the_depth_suite(self):
        self.assertIn(("pp256@d4096", 256, 1), self.lengths_in("depth"))

    def test_what_cannot_be_measured_is_absent_with_its_reason(self):
        pp, tg = self.json("run", driver("--together", 99), "--case", "pp8,tg8", *FEW)["results"]
        self.assertIn("one token", pp["absent"]["gen_tps"])
        self.assertIn("one-token prompt", tg["absent"]["prompt_tps"])
        self.assertIn("burst", tg["absent"]["gen_tps"])
        self.assertEqual(sorted([*tg["metrics"], *tg["absent"]]), sorted(METRICS + GPU_METRICS))

    def test_memory_and_cpu_include_the_drivers_children(self):
        target = driver("--hold-mb", 300, "--spin", "--first-ms", 150) + " | cat"
        metrics = self.json("run", target, "--case", "pp8", *FEW)["results"][0]["metrics"]
        self.assertTrue(300 < metrics["rss_mb"]["value"] < 400, metrics)
        self.assertTrue(10 < metrics["cpu_util_pct"]["value"] < 150, metrics)

    def test_a_case_does_not_inherit_the_peak_memory_of_the_one_before(self):
        args = driver("--load-ms", 600, "--kb-per-token", 1000), "--case", "pp200,pp1", "--budget", 1, *FEW
        large, small = (result["metrics"]["rss_mb"]["value"] for result in self.json("run", *args)["results"])
        self.assertEqual(self.query("SELECT max(start_no) FROM samples"), [(0,)])
        self.assertTrue(small < 100 < 200 < large, (small, large))

    def test_a_model_that_the_target_never_gets_is_called_a_label(self):
        self.assertIn(
            "only a label", self.tokpace("run", driver(), "--model", "x", "--case", "pp1", *FEW).stderr
        )

    def test_a_request_larger_than_a_pipe_arrives_whole(self):
        self.tokpace("run", driver("--record", "requests"), "--case", "pp50000@d9", "--samples", 1)
        request = self.requests()[-1]
        self.assertGreaterEqual(len(request["prompt"].split()), 50000)
        self.assertEqual((request["context_tokens"], request["sampler"]), (9, {"temperature": 0}))

    def test_prompts_never_repeat_their_first_word_unless_the_seed_is_given(self):
        args = "run", driver("--record", "requests"), "--case", "pp8", "--samples", 10
        seeds = [self.json(*args, "--db", db)["seed"] for db in "aab"]
        first = self.requests()
        self.assertEqual(len({request["prompt"].split("-")[0] for request in first}), len(first))
        self.tokpace(*args, "--seed", seeds[0])
        self.assertEqual(self.requests()[len(first) :], first[: len(first) // 3])

    def test_a_sweep_measures_each_value(self):
        report = self.json("run", "engine,threads=1/2,isa=portable", "--model", TINY, "--case", "pp4", *FEW)
        self.assertEqual([result["params"]["threads"] for result in report["results"]], [1, 2])
        self.assertEqual([target["settings"]["threads"] for target in report["targets"]], [1, 2])

    def test_a_short_answer_is_counted_as_it_came_with_a_warning(self):
        report = self.json("run", driver("--fault", "short"), "--case", "tg8", *FEW)
        self.assertIn("generated 4 tokens", report["findings"][0]["evidence"])

    def test_the_table_and_markdown_keep_users_text_as_text(self):
        args = "run", driver() + " '|<b>@ann \x1b[2J*'", "--case", "pp8+tg4", *FEW
        table = self.tokpace(*args).stdout
        self.assertRegex(table, r"case +prompt tok/s +generation tok/s +first token ms +samples\npp8\+tg4 ")
        self.assertNotIn("\x1b", table)
        markdown = self.tokpace(*args, "--format", "md").stdout
        self.assertIn("|---|--:|--:|--:|--:|\n| pp8+tg4 | ", markdown)
        self.assertIn(r"\|\<b\>\@&#8203;ann  \[2J\*", markdown)

    def test_progress_shows_only_on_a_terminal(self):
        args = "run", driver("--first-ms", 120), "--case", "pp8", *FEW
        self.assertEqual(self.tokpace(*args).stderr, "")
        reader, writer = os.openpty()
        self.env["TERM"] = "xterm"
        self.start("tokpace", *args, stderr=writer).communicate()
        self.assertIn("Measuring pp8; request 1 to", os.read(reader, 65536).decode())
        os.close(reader)
        os.close(writer)


class Store(ProgramTest):
    def test_figures_can_be_computed_again_from_the_raw_samples(self):
        metrics = self.json("run", driver(), "--case", "pp8+tg5", "--samples", 5)["results"][0]["metrics"]
        rows = self.query("SELECT arrivals, engine_phases_ns FROM samples WHERE NOT warmup")
        firsts = sorted(json.loads(arrivals)[0][0] / 1e6 for arrivals, _ in rows)
        self.assertAlmostEqual(firsts[2], metrics["ttft_ms"]["value"])
        self.assertEqual({sum(n for _, n in json.loads(arrivals)) for arrivals, _ in rows}, {5})
        self.assertEqual(json.loads(rows[0][1]), {"sample": 2e6})

    def test_provenance_is_stored_and_the_work_tree_stays_clean(self):
        self.write(".gitignore", "cache\nmachine.lock\n")
        git(self.folder, "init", "-q")
        git(self.folder, "add", ".")
        for _ in range(2):
            git(self.folder, "commit", "-q", "--allow-empty", "-m", "x")
        args = "run", driver() + " {model}", "--model", TINY, "--case", "pp8", "--seed", 5, *FEW
        self.tokpace(*args)
        self.assertEqual(git(self.folder, "status", "--porcelain"), "")
        self.write(".gitignore", "changed\n")
        self.tokpace(*args)
        commits = git(self.folder, "rev-parse", "HEAD", "HEAD^").split()
        self.assertEqual(
            self.query("SELECT git_commit, git_parents, git_dirty FROM targets"),
            [(*commits, 0), (*commits, 1)],
        )
        facts = "SELECT DISTINCT status, seed, suite, engine_version, length(model_hash), allowed_cpus"
        self.assertEqual(
            self.query(f"{facts} FROM runs JOIN targets ON id = run_id"),
            [("complete", 5, "quick", "1.2", 32, len(os.sched_getaffinity(0)))],
        )

    def test_a_series_is_keyed_on_what_was_asked_for(self):
        for target in ("engine,threads=1,batch=8", "engine,batch=8,threads=1", "engine,batch=8"):
            self.tokpace("run", target, "--model", TINY, "--case", "pp4", "--samples", 1)
        a, b, c = self.query("SELECT series FROM figures WHERE metric = 'ttft_ms' ORDER BY rowid")
        self.assertTrue(a == b != c)

    def test_secrets_reach_neither_the_store_nor_the_report(self):
        self.env["MY_TOKEN"] = "secret-in-the-environment"
        target = driver(
            "--api-key=secret-in-an-option", self.env["MY_TOKEN"], "--fault", "crash", "--fault-at", 9
        )
        done = self.tokpace("run", target, "--case", "pp8,pp9", "--format", "json", *FEW, status=2)
        self.assertNotIn("secret-in", done.stdout + done.stderr)
        self.assertNotIn(b"secret-in", (self.folder / ".tokpace/results.db").read_bytes())

    def test_several_writers_can_make_one_store(self):
        args = "run", driver(), "--case", "pp8,pp9", "--db", "a'; b/r.db", *FEW
        processes = []
        for number in range(6):
            # With one cache or one lock they would wait for each other.
            self.env["TOKPACE_CACHE"] = f"{self.folder}/cache{number}"
            self.env["TOKPACE_LOCK"] = f"{self.folder}/lock{number}"
            processes.append(self.start("tokpace", *args))
        for process in processes:
            self.assertEqual((process.communicate()[1], process.returncode), ("", 0))
        self.assertEqual(
            self.query("SELECT count(DISTINCT run_id), count(*) FROM cases", "a'; b/r.db"), [(6, 12)]
        )


unittest.main()
