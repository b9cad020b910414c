"""Each form of results is read, also when it is damaged or stands among other text."""

import csv
import io
import json
import random
import sqlite3
import unittest
from contextlib import closing

from support.pastes import (
    DAMAGE,
    PASTED,
    PROSE_DAMAGE,
    RECORDED,
    PasteTest,
    damage_for,
    expected,
    text_of,
)

FILES = expected()
VLLM = {
    "date": "20260201-100000",
    "model_id": "demo/3b",
    "num_prompts": 50,
    "request_rate": "inf",
    "max_concurrency": 8,
    "completed": 40,
    "total_input_tokens": 40960,
    "total_output_tokens": 5120,
    "request_goodput:": None,
    "output_throughput": 320.5,
    "generated_texts": ['a } brace, "eval_count": 7', "{"],
    "median_ttft_ms": 95.5,
    "p99_ttft_ms": 410.25,
    "median_tpot_ms": 20.0,
    "median_itl_ms": 19.5,
    "p99_itl_ms": float("nan"),
}


def values(result):
    return {metric: figure["value"] for metric, figure in result["metrics"].items()}


def bench_rates(tests):
    for test in tests:
        prompt, tokens, depth = (int(test[key]) for key in ("n_prompt", "n_gen", "n_depth"))
        name = "+".join([f"pp{prompt}"] * (prompt > 0) + [f"tg{tokens}"] * (tokens > 0))
        rate = float(test["avg_ts"])
        yield name + f"@d{depth}" * (depth > 0), None if tokens else rate, None if prompt else rate


class Damage(PasteTest):
    def test_each_kind_of_damage_on_a_few_files(self):
        """test_pasted_exhaustive.py tries every file."""
        names_by_kind = {}
        for name in FILES:
            for kind in damage_for(text_of(name)):
                names_by_kind.setdefault(kind, []).append(name)
        chance = random.Random(3)
        for kind, names in names_by_kind.items():
            for name in chance.sample(names, 3):
                text = text_of(name)
                with self.subTest(file=name, damage=kind):
                    self.assert_rates(self.read(damage_for(text)[kind](text)), FILES[name])

    def test_the_files_as_they_are(self):
        for name, wanted in FILES.items():
            self.assert_rates(self.read((PASTED / name).read_bytes()), wanted)

    def test_damage_leaves_a_result_in_its_series(self):
        for name in ("bench-md.txt", "bench.json", "bench.csv"):
            (run,) = {result["run"] for result in self.read(text_of(name))}
            for kind in ("utf-16", "cp437", "journald", "compose", "no-break spaces"):
                with self.subTest(file=name, damage=kind):
                    self.assertEqual(
                        {result["run"] for result in self.read(DAMAGE[kind](text_of(name)))}, {run}
                    )

    def test_all_forms_in_one_paste_keep_their_order(self):
        names = list(FILES)
        for seed, kind in enumerate(("none", "none", "utf-16", "journald", "quoted", "docker json")):
            random.Random(seed).shuffle(names)
            with self.subTest(seed=seed):
                text = DAMAGE[kind]("\nAnd then:\n".join(map(text_of, names)))
                self.assert_rates(self.read(text), [row for name in names for row in FILES[name]])

    def test_a_reply_that_is_cut_short_does_not_hide_the_next(self):
        reply = text_of("ollama-api.json")
        for cut in (reply.index("demo") + 2, reply.index("true"), reply.index('"eval_count"')):
            report = self.json("import", "--dry-run", text=f"{reply[:cut]}\n{reply}")
            self.assert_rates(report["results"], FILES["ollama-api.json"])
            self.assertEqual([finding["code"] for finding in report["findings"]], ["cut-short"])

    def test_json_that_cannot_be_parsed_is_named_as_the_cause(self):
        for text in (
            PROSE_DAMAGE["diff"](text_of("bench.json")),
            text_of("ollama-api.json").replace("}", ",}"),
        ):
            self.refused(["import", self.paste(text)], "not valid JSON")

    def test_utf16_that_is_cut_inside_a_character_is_refused(self):
        self.refused(
            ["import", self.paste(text_of("bench-md.txt").encode("utf-16")[:-1])], "UTF-16", "cut short"
        )

    def test_json_that_is_cut_short_keeps_its_whole_tests_and_says_so(self):
        report = self.json("import", "--dry-run", text=text_of("bench.json")[:-150])
        self.assert_rates(report["results"], FILES["bench.json"][:1])
        self.assertEqual([finding["code"] for finding in report["findings"]], ["cut-short"])

    def test_garbage_is_refused_or_read_without_a_crash(self):
        chance = random.Random(2)
        texts = [path.read_bytes() for path in sorted([*PASTED.iterdir(), *RECORDED.iterdir()])]
        for _ in range(150):
            data = bytearray(chance.choice(texts))
            for _ in range(20):
                at = chance.randrange(len(data))
                data[at : at + chance.randrange(3)] = chance.choice(
                    [b"\0", b"\xc3", b"9" * 50, *(bytes([c]) for c in b"{}[|\"'\\\n,")]
                )
            self.read(bytes(data))
        for piece in (
            "{",
            '{"a":',
            '"a":[1',
            "|",
            "\x1b[",
            "> ",
            "eval ",
            "INSERT INTO t (a) VALUES ('",
        ):
            self.assertEqual(self.read(piece * 3000), [])


class Forms(PasteTest):
    def recorded(self, name):
        return self.read((RECORDED / name).read_bytes())

    def test_llama_bench_sql_as_text_and_as_a_database(self):
        sql = (RECORDED / "bench.sql").read_text()
        for table, journal in (("llama_bench", "delete"), ("test", "wal")):
            with closing(sqlite3.connect(self.folder / table)) as db:
                db.executescript(f"PRAGMA journal_mode = {journal};" + sql.replace("llama_bench", table))
                db.row_factory = sqlite3.Row
                wanted = list(bench_rates(db.execute(f"SELECT * FROM {table}")))
            self.assert_rates(self.read((self.folder / table).read_bytes()), wanted)
        for kind, damage in DAMAGE.items():
            with self.subTest(damage=kind):
                self.assert_rates(self.read(damage(sql)), wanted)
        self.assertEqual(
            self.read(sql.replace("tiny.gguf", "Bob's, too.gguf"))[0]["model"], "Bob's, too.gguf"
        )

    def test_llama_bench_csv_and_jsonl(self):
        rows = list(csv.reader((RECORDED / "bench.csv").read_text().splitlines()))
        wanted = list(bench_rates(dict(zip(rows[0], row, strict=True)) for row in rows[1:]))
        self.assert_rates(self.recorded("bench.csv"), wanted)
        for separator, mark in ((",", "."), (";", ","), ("\t", ".")):
            saved = io.StringIO()
            csv.writer(saved, delimiter=separator).writerows(
                [cell.replace(".", mark) for cell in row] for row in rows
            )
            self.assert_rates(self.read(saved.getvalue() * 2), wanted * 2)
        lines = (RECORDED / "bench.jsonl").read_text().splitlines()
        self.assert_rates(self.recorded("bench.jsonl"), list(bench_rates(map(json.loads, lines))))

    def test_a_combined_test_gives_only_its_time(self):
        (result,) = self.read(text_of("bench-md-combined.txt"))
        self.assertEqual(list(values(result)), ["e2e_ms"])
        self.assertAlmostEqual(values(result)["e2e_ms"], 1000 * 640 / 625.10)

    def test_the_interval_is_that_of_the_mean(self):
        figure = self.read(text_of("bench.json"))[0]["metrics"]["prompt_tps"]
        self.assertEqual(figure["samples"], 3)
        self.assertAlmostEqual((figure["high"] - figure["low"]) / 2, 4.303 * 0.666048 / 3**0.5, places=2)

    def test_only_settings_that_were_asked_for_are_parameters(self):
        test = json.loads(text_of("bench.json"))[0]
        for changes, labels in (
            ([{}], [""]),
            ([{"flash_attn": False, "n_gpu_layers": 99, "new": 1}], [""]),
            ([{"flash_attn": True}], ["flash_attn=1,"]),
            ([{"flash_attn": -1}, {"flash_attn": 0}], ["flash_attn=-1,", "flash_attn=0,"]),
        ):
            results = self.read(json.dumps([test | change for change in changes]))
            wanted = [f"llama-bench,backends=CPU,{label}n_threads=8" for label in labels]
            self.assertEqual([result["target"] for result in results], wanted)

    def test_recorded_programs(self):
        for name, wanted in {
            "batched-bench.txt": [("pp16+tg8@b1", 690.16, 269.66), ("pp16+tg8@b2", 395.05, 365.08)],
            "batched-bench.jsonl": [("pp16+tg8@b1", 478.50, 213.74), ("pp16+tg8@b2", 374.48, 260.58)],
            "llama-completion.txt": [("pp6+tg7", 1928.64, 350.65)],
            "llama-cli.txt": [("pp+tg", 915.9, 360.0)],
            "llama-server.txt": [("pp8+tg8", 1265.82, 883.88), ("pp15+tg6", 1501.80, 1349.22)],
            "llama-server.json": [("pp8+tg8", 1265.82, 883.88)],
            "llama-server.sse": [("pp15+tg6", 1501.80, 1349.22)],
            "ollama-verbose.txt": [("pp17+tg8", 4949.28, 1749.14)],
            "ollama.ndjson": [("pp18+tg8", 18 / 0.002188558, 8 / 0.003285312)],
        }.items():
            with self.subTest(name):
                self.assert_rates(self.recorded(name), wanted)
        self.assert_rates(
            self.recorded("bench.md")[3:5], [("pp16@d32", 176.65, None), ("tg8@d32", None, 131.58)]
        )
        for name in ("llama-cli.txt", "llama-server.sse", "bench.csv"):
            first = self.recorded(name)[0]
            self.assertEqual((first["model"], first["version"]), ("tiny.gguf", "b1-3c585b3"))
        self.assertEqual(*(self.recorded(f"batched-bench.{end}")[0]["target"] for end in ("txt", "jsonl")))

    def test_older_and_partial_timing_lines(self):
        for text, wanted in {
            "main:  predict time =  4000.00 ms / 62.50 ms per token": [("tg", None, 16)],
            "llama_print_timings: prompt eval time = 500.00 ms / 8 tokens ( 62.50 ms per token)\n"
            "llama_print_timings: eval time = 2000.00 ms / 10 runs ( 200.00 ms per run)": [
                ("pp8+tg10", 16, 5)
            ],
            '{"level":"INFO","msg":"generation eval time = 100.00 ms / 5 runs","id_slot":0}': [
                ("tg5", None, 50)
            ],
            "prompt eval time = 0.00 ms / 0 tokens (-nan(ind) ms per token, -nan(ind) tokens per second)\n"
            "eval time = 100.00 ms / 5 runs ( 20.00 ms per token, 50.00 tokens per second)": [
                ("tg5", None, 50)
            ],
            "prompt eval time = 10.00 ms / 5 tokens ( 2.00 ms per token, 500.00 tokens per second)\n"
            "eval time = 0.00 ms / 1 tokens (0.00 ms per token, 1000000.00 tokens per second)": [
                ("pp5", 500, None)
            ],
            "[ Prompt: 10.0 t/s | Generation: 1000000.0 t/s ]": [("pp", 10, None)],
            "prompt eval duration: 0s\nprompt eval rate: +Inf tokens/s\n"
            "eval count: 180 token(s)\neval duration: 1m30s": [("tg180", None, 2)],
            "{'model': 'm', 'done': True, 'eval_count': 10, 'eval_duration': 2000000000}": [
                ("tg10", None, 5)
            ],
            '{"cache_n":90,"prompt_n":1,"prompt_ms":5,"predicted_n":9,"predicted_ms":90}': [
                ("pp1+tg9@d90", 200, 100)
            ],
        }.items():
            with self.subTest(text):
                self.assert_rates(self.read(text), wanted)

    def test_a_log_names_its_build_model_and_gpus(self):
        def log(build, gpu):
            return (
                f"  Device 0: {gpu}, compute capability 8.9\n"
                f"  Device 1: T4, compute capability 7.5\n{build}\n"
                "llama_model_loader: loaded meta data with 3 tensors from m/a b.gguf (version GGUF V3)\n"
            ) + text_of("perf-context.txt")

        results = self.read(
            log("main: build = 1200 (abc1234)", "L4") + log("build: 5000 (def56789) with cc", "L40")
        )
        self.assertEqual(
            [(each["version"], each["model"], each["machine"]) for each in results],
            [("b1200-abc1234", "m/a b.gguf", "L4, T4"), ("b5000-def56789", "m/a b.gguf", "L40, T4")],
        )

    def test_vllm(self):
        wanted = {
            "total_tps": 320.5,
            "gen_tps": 50,
            "ttft_ms": 95.5,
            "ttft_p99_ms": 410.25,
            "itl_p50_ms": 19.5,
        }
        for changes, load in (
            ({}, "c8"),
            ({"max_concurrency": None}, "c50"),
            ({"request_rate": 2.5}, "r2.5"),
            ({"request_rate": float("inf")}, "c8"),
        ):
            for indent in (None, 2):
                (result,) = self.read(json.dumps(VLLM | changes, indent=indent))
                self.assertEqual(
                    (result["case"], values(result)), (f"pp1024+tg128@{load}", wanted | {"failed_pct": 20})
                )
        failed = {key: 0 for key in VLLM if key.endswith(("_ms", "_tokens", "throughput", "completed"))}
        self.assertEqual(self.read(json.dumps(VLLM | failed)), [])

    def test_guidellm(self):
        (benchmark,) = json.loads((RECORDED / "guidellm.json").read_text())["benchmarks"]
        (result,) = self.recorded("guidellm.json")
        self.assertEqual((result["case"], result["model"]), ("pp40+tg8@c2", "tiny"))
        for metric, value in {
            "total_tps": 337.53,
            "ttft_ms": 25.59,
            "e2e_ms": 38.18,
            "failed_pct": 0,
        }.items():
            self.assertAlmostEqual(values(result)[metric], value, places=2)
        benchmark["config"]["strategy"] = {"type_": "constant", "rate": 1.5}
        self.assertEqual(self.read(json.dumps({"benchmarks": [benchmark]}))[0]["case"], "pp40+tg8@r1.5")


def table(rate, backend="CUDA"):
    return (
        "| model | size | params | backend | ngl | test | t/s |\n|-|-|-|-|-|-|-|\n"
        f"| llama 8B | 4.58 GiB | 8.03 B | {backend} | 99 | tg128 | {rate} ± 0.31 |\n\n"
    )


class Neighbours(PasteTest):
    def column(self, text, key):
        return [result.get(key) for result in self.read(text)]

    def test_prose_that_ends_in_prompt_is_not_part_of_the_next_line(self):
        for prose in ("With a short prompt\n\n", "A 4k prompt\n```\n", "Prompt\n"):
            self.assert_rates(self.read(prose + "eval rate: 41.20 tokens/s"), [("tg", None, 41.2)])
            self.assert_rates(self.read(prose + "eval time = 100.00 ms / 5 runs"), [("tg5", None, 50)])
        for log in ("llama_print_timings: prompt\n", "load duration: 5.1ms prompt\n", "prompt\n"):
            self.assert_rates(self.read(log + "eval time = 100.00 ms / 5 tokens"), [("pp5", 50, None)])

    def test_a_line_that_a_terminal_broke_inside_the_word_prompt(self):
        for at in range(1, len("prompt")):
            text = f"llama_print_timings: {'prompt'[:at]}\n{'prompt'[at:]} eval time = 100.00 ms / 5 tokens"
            self.assert_rates(self.read(text), [("pp5", 50, None)])

    def test_capitals(self):
        for case in (str.capitalize, str.title, str.upper):
            text = case("prompt eval rate: 812.40 tokens/s\n") + case("eval rate: 41.20 tokens/s")
            self.assert_rates(self.read(text), [("pp+tg", 812.4, 41.2)])
            text = case("prompt eval time = 10.00 ms / 5 tokens\n") + case("eval time = 100.00 ms / 5 runs")
            self.assert_rates(self.read(text), [("pp5+tg5", 500, 50)])

    def test_a_build_goes_to_its_own_table(self):
        good, bad = "build: aaaaaaa1 (4000)\n", "build: bbbbbbb2 (4100)\n"
        fast, slow = table("130.21"), table("90.21")
        both = ["b4000-aaaaaaa1", "b4100-bbbbbbb2"]
        for text, wanted in (
            (f"Good, {good}{fast}Bad, {bad}{slow}", both),
            (good + fast + bad + slow, both),
            (fast + good + slow + bad, both),
            (bad + fast + good + slow + bad, both),
            (f"{fast}{good}Bad, {bad}{slow}", both),
            (f"{fast}Bad, {bad}{slow}", [None, None]),
            (f"Good, {good}Bad, {bad}{fast}{slow}", [None, None]),
        ):
            for kind in ("none", "python logging", "logfmt", "comment"):
                with self.subTest(text=text, damage=kind):
                    self.assertEqual(self.column((DAMAGE | PROSE_DAMAGE)[kind](text), "version"), wanted)

    def test_a_draft_is_not_the_model(self):
        def log(*models):
            return "".join(
                f"srv load_model: loading {'draft ' * i}model '{model}'\n"
                f"llama_model_loader: loaded meta data with 3 tensors from {model} (version GGUF V3)\n"
                for i, model in enumerate(models)
            ) + text_of("perf-context.txt")

        self.assertEqual(
            self.column(log("32b.gguf", "1b.gguf") + log("1b.gguf"), "model"), ["32b.gguf", "1b.gguf"]
        )

    def test_a_comparison_is_not_a_llama_bench_table(self):
        header = "| GPU | Model | Test | t/s master | t/s pr | Speedup |\n|-|-|-|-|-|-|\n"
        for cells in ("8.40 | 8.41", "8.40 ± 0.10 | 8.41 ± 0.10"):
            for above, forms in ((header, ["compare-llama-bench"] * 2), ("", [])):
                text = f"{table('130.21')}{above}| P40 | llama 70B | tg128 | {cells} | 1.00 |\n"
                self.assertEqual(self.column(text, "form"), ["llama-bench Markdown", *forms])

    def test_gpus_go_to_tables_of_their_back_end(self):
        text = "Device 0: RTX 4090, compute capability 8.9\n"
        text += "".join(table("30.21", backend) for backend in ("CUDA,RPC", "Metal", "CPU"))
        self.assertEqual([name == "RTX 4090" for name in self.column(text, "machine")], [True, False, False])

    def test_interleaved_slots(self):
        lines = (
            (1, "prompt eval time = 200.00 ms / 100 tokens"),
            (2, "prompt eval time = 9000.00 ms / 9000 tokens"),
            (3, "eval time = 1000.00 ms / 7 tokens"),
            (1, "eval time = 4000.00 ms / 128 tokens"),
            (1, "total time = 4200.00 ms / 228 tokens"),
            (2, "eval time = 4000.00 ms / 40 tokens"),
        )
        for form in (
            "slot print_timing: id 0 | task {0} | {1}\n",
            "INFO [print_timings] {1} | id_task={0}\n",
        ):
            self.assert_rates(
                self.read("".join(form.format(*line) for line in lines)),
                [("pp100+tg128", 500, 32), ("pp9000+tg40", 1000, 10), ("tg7", None, 7)],
            )

    def test_a_reply_printed_by_ollamas_python_client(self):
        text = (
            "model='llama3' done=True total_duration=5043500667 prompt_eval_count=26 "
            "prompt_eval_duration=325000000 eval_count=290 eval_duration=2900000000"
        )
        for form in (text, text.replace(" ", ", ") + ", message=Message()"):
            self.assert_rates(self.read(form), [("pp26+tg290", 80, 100)])
        self.assertEqual(self.column(text, "model"), ["llama3"])
        self.assertEqual(self.read(text[:-1]), [])

    def test_cells_between_runs_of_spaces(self):
        text = text_of("bench-md.txt")
        self.assertEqual(self.column(text.replace("|", " "), "run"), self.column(text, "run"))


unittest.main()
