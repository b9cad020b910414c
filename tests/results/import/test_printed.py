"""What other benchmarks and engines print gives their own figures, in the right case and series."""

import json
import re
import unittest

from support.pastes import DAMAGE, PROSE_DAMAGE, PasteTest, text_of
from support.programs import ROOT, codes

PRINTED = ROOT / "tests/results/import/printed"


def rates(prompt, generation):
    return {"prompt_tps": prompt, "gen_tps": generation}


def times(ttft, e2e, **others):
    return {"ttft_ms": ttft, "e2e_ms": e2e, **others}


KOBOLD = "koboldcpp"
COMPARED = "llama-bench,flash_attn=1,n_ubatch=16"
# Each file's results, as (target, case, figures).
FILES = {
    "server-depth": [("llama.cpp", "pp500+tg100@d30000", rates(500, 25))],
    "mistralrs-usage": [("mistral.rs", "pp50+tg400", rates(100, 20))],
    "sweep-bench": [
        ("llama-sweep-bench", "pp512+tg128", rates(500, 20)),
        ("llama-sweep-bench", "pp512+tg128@d512", rates(400, 16)),
        ("llama-sweep-bench", "pp512+tg128@d1024", rates(320, 12.8)),
    ],
    "compare-llama-bench": [
        (COMPARED, "pp512", {"prompt_tps": 1500}),
        ("llama-bench", "tg128@d4096", {"gen_tps": 150}),
        (COMPARED, "pp512", {"prompt_tps": 1650}),
        ("llama-bench", "tg128@d4096", {"gen_tps": 120}),
    ],
    "koboldcpp": [
        (KOBOLD, "pp2000+tg200", rates(500, 10)),
        *((KOBOLD, f"pp800+tg200@d{depth}", rates(400, 8)) for depth in (2200, 3200, 4200, 5200)),
    ],
    "koboldcpp-versions": [
        (KOBOLD, "pp400+tg50", rates(50, 5)),
        (KOBOLD, "pp20+tg100@d1000", rates(40, 12.5)),
        (KOBOLD, "pp600+tg25@d275", rates(2000, 50)),
        (KOBOLD, "pp3996+tg100", rates(999, 20)),
    ],
    "serving-console": [
        (
            "vllm-bench",
            "pp1000+tg200",
            {
                "total_tps": 1000,
                "gen_tps": 80,
                "ttft_ms": 60,
                "ttft_p99_ms": 95,
                "itl_p50_ms": 12,
                "itl_p99_ms": 30,
            },
        )
    ],
    "sglang-console": [
        ("sglang-bench", "pp512+tg128@c16", times(120, 5200, ttft_p90_ms=150, total_tps=320, gen_tps=25))
    ],
    "sglang-json": [
        (
            "sglang-bench,max_concurrency=64",
            "pp300+tg200@r4",
            times(80, 2000, ttft_p99_ms=300, total_tps=800, gen_tps=100),
        )
    ],
    "aiperf-table": [("aiperf", "pp+tg", times(50, 4030, ttft_p90_ms=53, ttft_p99_ms=55, gen_tps=50))],
    "aiperf-narrow": [
        (
            "aiperf",
            "pp+tg500@c32",
            {"ttft_ms": 200, "ttft_p90_ms": 300, "ttft_p99_ms": 390, "total_tps": 1280},
        )
    ],
    "llmperf": [("llmperf", "pp+tg", times(300, 2300, ttft_p99_ms=700))],
    "llmperf-console": [
        ("llmperf", "pp550+tg150", times(250, 3500, ttft_p90_ms=375, total_tps=210.5, failed_pct=5))
    ],
    "guidellm-console": [
        (
            "guidellm,strategy=synchronous",
            "pp+tg",
            times(30, 1050, ttft_p99_ms=40, total_tps=121.6, gen_tps=125),
        )
    ],
    "guidellm-tables": [
        ("guidellm,strategy=concurrent", "pp256+tg128@c4", times(80, 2600, total_tps=192, gen_tps=50)),
        ("guidellm,strategy=constant", "pp256+tg128@r2.5", times(85, 3300, total_tps=307.2, gen_tps=40)),
    ],
}


def printed(name):
    return (PRINTED / f"{name}.txt").read_text(encoding="utf-8")


def row_of(result):
    figures = {metric: round(figure["value"], 6) for metric, figure in result["metrics"].items()}
    return result["target"], result["case"], figures


class Case(PasteTest):
    def rows(self, text):
        return [row_of(result) for result in self.read(text)]

    def column(self, text, key):
        return [result[key] for result in self.read(text)]


class Files(Case):
    def test_each_file_alone_and_twice(self):
        for name, wanted in FILES.items():
            with self.subTest(name):
                self.assertEqual(self.rows(printed(name)), wanted)
                self.assertEqual(self.rows(printed(name) * 2), wanted * 2)

    def assert_read_together(self, names, damage):
        text = "And then:\n".join(map(printed, names))
        self.assertEqual(self.rows(damage(text)), [row for name in names for row in FILES[name]])

    def test_all_files_in_one_damaged_paste(self):
        kinds = "crlf", "utf-16", "quoted", "indented", "journald", "compose", "docker json", "bold"
        for kind in (*kinds, "colour '\\x1b'", "single spaces", "no-break spaces"):
            with self.subTest(kind):
                self.assert_read_together(list(FILES), DAMAGE[kind])

    def test_lines_with_unknown_prefixes(self):
        names = [name for name in FILES if name not in ("sglang-json", "llmperf", "aiperf-narrow")]
        for kind in ("python logging", "unknown prefix", "diff", "comment"):
            with self.subTest(kind):
                self.assert_read_together(names, PROSE_DAMAGE[kind])

    def test_a_cut_gives_right_figures_or_none(self):
        for name, wanted in FILES.items():
            text = printed(name)
            right = {figure for _, _, figures in wanted for figure in figures.items()}
            cuts = [match.end() for match in re.finditer(r"\d(?=\d*\.\d)|\.\d(?=\d)", text)]
            for cut in cuts[:: len(cuts) // 12 + 1]:
                for _, _, figures in self.rows(text[:cut]) + self.rows(text[cut:]):
                    self.assertLessEqual(set(figures.items()), right, (name, text[:cut][-80:]))

    def test_versions_and_machines(self):
        results = self.read(printed("compare-llama-bench"))
        self.assertEqual(
            [(each["version"], each["commit"], each["machine"], each["model"]) for each in results[1:3]],
            [
                ("master", None, "RTX 4090", "llama 8B Q4_0"),
                ("0a1b2c3d", "0a1b2c3d", "RTX 4090", "llama 8B Q4_0"),
            ],
        )
        self.assertEqual(
            self.column(printed("koboldcpp-versions"), "version"), ["1.30", "1.60.1", "1.116", "1.116"]
        )
        for name in ("aiperf-narrow", "llmperf-console"):
            self.assertEqual(self.column(printed(name), "model"), ["demo/3b"])


class Serving(Case):
    def test_the_load_comes_from_the_lines_that_name_it(self):
        block = printed("serving-console")
        failed = block.replace("Benchmark dur", "Failed requests: 50\nBenchmark dur")
        for text, load in (
            ("Traffic request rate: 2.5\n" + block, "@r2.5"),
            ("Traffic request rate: inf\nMaximum request concurrency: None\n" + block, "@c200"),
            ("Traffic request rate: inf\nMaximum request concurrency: 8\n" + block, "@c8"),
            (failed, "@c250"),
            (failed.replace("Benchmark dur", "Request rate configured (RPS): 4.00\nBenchmark dur"), "@r4"),
        ):
            self.assertEqual(self.column(text + block, "case"), ["pp1000+tg200" + load, "pp1000+tg200"])
        self.assertEqual(self.rows(failed)[0][2]["failed_pct"], 20)

    def test_blocks_side_by_side_are_not_mixed(self):
        left = printed("serving-console")
        right = left.replace("60.00", "70.00").replace("12.50", "25.00").replace("40000", "20000")
        text = "".join(f"{a:60}{b}\n" for a, b in zip(left.splitlines(), right.splitlines(), strict=True))
        self.assertEqual(self.rows(text), self.rows(left) + self.rows(right))

    def test_the_form_of_early_2024(self):
        text = "Output token throughput: 900.50 tokens/s\nMedian TTFT: 75.00 ms\nMedian TPOT: 2.00 s\n"
        self.assertEqual(self.rows(text), [("vllm-bench", "pp+tg", {"total_tps": 900.5, "ttft_ms": 75})])

    def test_sglangs_json_with_its_servers_settings(self):
        settings = {f"setting{number}": number for number in range(300)} | {"model_path": "demo/3b"}
        text = json.dumps(json.loads(printed("sglang-json")) | {"server_info": settings, "backend": "vllm"})
        report = self.json("import", "--dry-run", text=text)
        self.assertEqual(
            (report["results"][0]["target"], report["results"][0]["model"], report["findings"]),
            ("sglang-bench,backend=vllm,max_concurrency=64", "demo/3b", []),
        )


def reply(**changes):
    timings = {"prompt_eval_count": 1000, "prompt_eval_duration": 20_000_000}
    return timings | changes | {"eval_count": 100, "eval_duration": 2_000_000_000, "done": True}


def verbose(cached="", rate="50000.00"):
    return (
        f"prompt eval count: 1000 token(s)\n{cached}prompt eval duration: 20ms\n"
        f"prompt eval rate: {rate} tokens/s\neval count: 100 token(s)\neval duration: 2s\n"
    )


class Cached(Case):
    def test_ollamas_cached_tokens_are_the_depth(self):
        python = (
            "prompt_eval_count=1000 prompt_eval_cached_count=990 prompt_eval_duration=20000000 "
            "eval_count=100 eval_duration=2000000000 response=''"
        )
        line = "prompt eval cached: 990 token(s)\n"
        for text in json.dumps(reply(prompt_eval_cached_count=990)), python, verbose(line, "500.00"):
            self.assertEqual(self.rows(text), [("ollama", "pp10+tg100@d990", rates(500, 50))])
        self.assertEqual(
            self.rows(json.dumps(reply(prompt_eval_cached_count=1000))),
            [("ollama", "tg100@d1000", {"gen_tps": 50})],
        )

    def test_an_impossible_rate_is_stored_as_absent(self):
        usage = {"prompt_tokens": 1000, "avg_prompt_tok_per_sec": 50000.0}
        usage |= {"completion_tokens": 100, "avg_compl_tok_per_sec": 50.0}
        for text in json.dumps(reply()), verbose(), json.dumps({"usage": usage}):
            report = self.json("import", text=text)
            (result,) = report["results"]
            self.assertEqual(
                (row_of(result)[1:], codes(report)), (("pp1000+tg100", {"gen_tps": 50}), {"impossible-rate"})
            )
            self.assertIn("too short", result["absent"]["prompt_tps"])
        self.assertEqual(self.query("SELECT count(value) FROM figures WHERE metric = 'prompt_tps'"), [(0,)])

    def test_a_fast_prompt_that_is_possible_is_kept(self):
        for changes, rate in (
            ({"prompt_eval_duration": 100_000_000}, 10000),
            ({"prompt_eval_cached_count": 0}, 50000),
        ):
            self.assertEqual(self.rows(json.dumps(reply(**changes)))[0][2], rates(rate, 50))

    def test_a_single_token_that_took_no_time(self):
        text = json.dumps(
            reply() | {"prompt_eval_duration": 2_000_000_000, "eval_count": 1, "eval_duration": 14_000}
        )
        self.assertEqual(self.rows(text)[0][2], {"prompt_tps": 500})

    def test_mistral_rs_in_its_other_forms(self):
        for text in (
            "Stats:\nPrompt: 50 tokens, 100.00 T/s\nDecode: 400 tokens, 20.00 T/s\n",
            printed("mistralrs-usage").replace(": ", "="),
        ):
            self.assertEqual(self.rows(text), FILES["mistralrs-usage"])


def timings(task):
    return (
        f"slot print_timing: id  0 | task {task} |\nprompt eval time = 1000.00 ms / 500 tokens\n"
        "eval time = 4000.00 ms / 100 tokens\ntotal time = 5000.00 ms / 600 tokens\n"
    )


def release(task, tokens, name="n_tokens", truncated=0):
    return (
        f"slot release: id  0 | task {task} | stop processing: {name} = {tokens}, truncated = {truncated}\n"
    )


def new_prompt(task, tokens):
    return f"slot update_slots: id  0 | task {task} | new prompt, n_keep = 0, task.n_tokens = {tokens}\n"


class LlamaCpp(Case):
    def test_a_requests_depth_comes_from_its_own_task(self):
        of_2024 = text_of("server-2024-text.txt") + (
            "slot released | id_slot=0 id_task=0 n_ctx=4096 n_past=1279 n_system_tokens=0 "
            "n_cache_tokens=1279 truncated=false\n"
        )
        for text, depths in (
            (timings(1) + timings(2) + release(2, 2599) + release(1, 1599), [1000, 2000]),
            (release(1, 1599, "n_past") + timings(1) + release(2, 599, "n_past") + timings(2), [1000, 0]),
            (timings(0) + release(0, 1599, "n_past") + timings(0), [0, 1000]),
            (timings(0) + release(0, 1599) + timings(0), [1000, 0]),
            (new_prompt(1, 1500) + new_prompt(2, 2500) + timings(1) + timings(1), [1000, 0]),
            (new_prompt(1, 1500) + timings(1) + release(1, 1604), [1000]),
            (new_prompt(1, 9500) + timings(1) + release(1, 2047, truncated=1), [0]),
            (of_2024, [1000]),
        ):
            with self.subTest(text):
                self.assertEqual([each["context_tokens"] for each in self.column(text, "params")], depths)

    def test_a_mac_is_named_for_its_chip(self):
        for banner, machine in (
            ("GPU name:   Apple M1 Max", "Apple M1 Max"),
            ("GPU name:   MTL0 (Apple M2)", "Apple M2"),
            ("GPU name:   MTL0\nggml_metal_init: picking default device: Apple M4", "Apple M4"),
            ("  - MTL0    : Apple M5 Pro (36000 MiB, 35000 MiB free)", "Apple M5 Pro"),
            ("GPU name:   Apple M1\nGPU name:   MTL0", None),
        ):
            self.assertEqual(self.column(f"{banner}\n{timings(0)}", "machine"), [machine])
        self.assertEqual(self.column(printed("metal-machine-name"), "machine"), ["Apple M3"])

    def test_a_load_mode_has_one_series_in_json_and_in_markdown(self):
        test = json.loads(text_of("bench.json"))[0] | {"fit_target": 0, "fit_min_ctx": 0}
        table = (
            "| model | size | params | backend | threads | lm | test | t/s |\n"
            "| llama 3B | 1.87 GiB | 3.21 B | CPU | 8 | {} | pp512 | 210.00 ± 1.00 |\n"
        )
        for mode, parameter in ("mmap", ""), ("auto", ""), ("dio", "load_mode=dio,"):
            self.assertEqual(
                self.column(json.dumps(test | {"load_mode": mode}) + "\n" + table.format(mode), "target"),
                [f"llama-bench,backends=CPU,{parameter}n_threads=8"] * 2,
            )

    def test_a_sweep_without_its_header_and_as_jsonl(self):
        self.assertEqual(self.rows(printed("sweep-bench").split("\n", 2)[2]), FILES["sweep-bench"])
        row = {
            "n_ubatch": 256,
            "pp": 256,
            "tg": 64,
            "n_kv": 256,
            "t_pp": 1,
            "speed_pp": 256,
            "t_tg": 4,
            "speed_tg": 16,
        }
        self.assertEqual(
            self.rows(json.dumps(row)),
            [("llama-sweep-bench,n_ubatch=256", "pp256+tg64@d256", rates(256, 16))],
        )

    def test_a_compared_row_with_an_empty_cell_is_named(self):
        report = self.json("import", "--dry-run", text=printed("compare-llama-bench").replace("No ", "   "))
        self.assertEqual(
            ([each["case"] for each in report["results"]], codes(report)), (["pp512"] * 2, {"bad-row"})
        )


unittest.main()
