"""Texts as people paste them: fragments, whole threads and prose.

pasted/expected.tsv is model-labelled. It gives each file's causes, with '?' after one that may only be
suspected, and words that the report must have."""

import csv
import html
import json
import re
import shlex
import textwrap
import unittest

from support.programs import ROOT, ProgramTest, causes, driver_command

PASTED = ROOT / "tests/harness/explain/pasted"
with (PASTED / "expected.tsv").open() as table:
    CASES = list(csv.DictReader(table, delimiter="\t"))


FEATURES = "AVX = 1 | AVX2 = 1 | FMA = 1 | NEON = 0 | BLAS = 0 | SSE3 = 1 |\n"
CPU_VARIANT = "load_backend: loaded CPU backend from lib/libggml-cpu-haswell.so\n"
SYSTEM = "source=ggml.go:100 msg=system CPU.0.SSE3=1 CPU.0.AVX=1 CPU.0.AVX2=1 CPU.0.LLAMAFILE=1\n"
PLAN = "msg=offload library=cuda layers.requested=-1 layers.model=33 layers.offload=33 layers.split=\n"
RETRY = "srv  update_slots: failed to find free space in the KV cache, retrying with smaller batch size\n"
ALL_LAYERS = (
    "load_tensors: offloaded 65/65 layers to GPU\nload_tensors: CUDA0 model buffer size = 9000.00 MiB\n"
)
EXPERTS = "print_info: n_expert = 128\n" + ALL_LAYERS + "load_tensors: CPU model buffer size = 60000.00 MiB\n"
TURN = "stop processing: n_tokens = 9000\nnew prompt, task.n_tokens = {}\nmemory_seq_rm [{}, end)\n"
CPU_TAIL = 'msg="kv cache" device=CPU size="192.0 MiB"\nmsg="compute graph" device=CPU size="9.0 MiB"\n'
NOT_BUILT = "warning: not compiled with GPU offload support, --gpu-layers option will be ignored\n"
ONE_PIECE = "llama_context: CPU compute buffer size = 560.01 MiB\nllama_context: graph splits = 1\n"
ONLY_WEIGHTS = (
    "print_info: file size = 4.58 GiB (4.89 BPW)\nload_tensors: CPU model buffer size = 4685.30 MiB\n"
)
RUNNER = 'msg="finished setting up" runner.size="20.0 GiB" runner.vram="{}" runner.parallel=1\n'
COMMIT = 'msg=load request="{{Operation:commit NumThreads:8 GPULayers:{0}[ID:GPU-0 Layers:{0}({1}..47)] Mu\n'
SLOT = 'msg="loading cache slot" id=0 cache=5000 prompt=5200 used={} remaining=200\n'
DECODE = "Decode batch. token usage: 0.10, cuda graph: {}, gen throughput (token/s): 30.1, #queue-req: 0\n"
MIXED = "RTX 3090: llama-server -ngl 99 -ctk q8_0 -ctv q4_0"
SKIPPED = 'msg="amdgpu is not supported" gpu=0 gpu_type=gfx1031\n'
DEVICE = 'msg="inference compute" id=0 library={} total="12.0 GiB" available="11.9 GiB"\n'
MASK = "Not enough set bits in CPU mask ({}) to satisfy requested thread count: {}\n"
# A cause, a fragment that shows it, and a like fragment that shows none.
FRAGMENTS = [
    ("cpu-fallback", "I built it with -DGGML_CUDA=on.\n" + FEATURES, FEATURES),
    (
        "cpu-fallback",
        "Llama(path, n_gpu_layers=-1) in llama-cpp-python\n" + FEATURES,
        "llama-cpp-python\n" + FEATURES,
    ),
    (
        "cpu-fallback",
        "llama.cpp says BLAS=0 on my RTX 3060.",
        "llama.cpp with LLAMA_OPENBLAS=0 on my RTX 3060.",
    ),
    (
        "cpu-fallback",
        PLAN + CPU_VARIANT + SYSTEM,
        PLAN + "loaded Vulkan backend from x\n" + CPU_VARIANT + SYSTEM,
    ),
    ("cpu-fallback", "inference compute id=cpu library=cpu\n", "inference compute id=GPU-0 library=CUDA\n"),
    (
        "cpu-fallback",
        "On my M2 Max:\nllama_kv_cache: CPU KV buffer size = 512.00 MiB\nllama_context: graph splits = 1\n",
        "On my M2 Max:\nllama_kv_cache: Metal KV buffer size = 512.00 MiB\nllama_context: graph splits = 1\n",
    ),
    (
        "partial-offload",
        "print_info: n_layer = 40\nload_tensors: offloading 10 repeating layers to GPU\n",
        "print_info: n_layer = 40\nload_tensors: offloading 40 repeating layers to GPU\n",
    ),
    ("partial-offload", "Ollama shows 40%/60% CPU/GPU.", "Ollama shows no CPU/GPU split."),
    ("partial-offload", EXPERTS.replace("= 128", "= 0"), EXPERTS),
    (
        "slow-kernel",
        "vllm serve m --enforce-eager --port 1\n",
        "vllm says: use '--enforce-eager' in the CLI\n",
    ),
    ("slow-kernel", ALL_LAYERS + "graph splits = 34\n", ALL_LAYERS + "graph splits = 2\n"),
    ("cache-lost", TURN.format(9400, 3), TURN.format(9400, 9000)),
    ("cache-lost", TURN.format(9400, 3), TURN.format(9400, 3) + TURN.format(300, 3) * 4),
    ("cpu-fallback", "It doesn't use my NVIDIA GPU.\n" + CPU_TAIL, CPU_TAIL),
    (
        "attention-fallback",
        "RTX 3090: llama-server -ngl 99 -ctk q8_0 -ctv q4_0\n",
        "RTX 3090: llama-server -ngl 99 -ctk q8_0 -ctv q8_0\n",
    ),
    ("cpu-fallback", "offloaded 0/33 layers to GPU\n" + CPU_TAIL, CPU_TAIL),
    ("encoder-on-cpu", "vision using CPU backend\n", "vision using CUDA backend\n"),
    ("kv-full", RETRY * 3, RETRY),
    ("encoder-on-cpu", ALL_LAYERS + "image slice encoded in 40000 ms\n", "image slice encoded in 40000 ms\n"),
    (
        "drafts-rejected",
        "draft acceptance 0.05 (50 accepted / 1000 generated)\n",
        "draft acceptance 0.70 (700 accepted / 1000 generated)\n",
    ),
    (
        "memory-pressure",
        "WARNING: failed to allocate 512.00 MB of pinned memory: out of memory\n",
        "ggml_backend_sched_alloc_splits: failed to allocate graph, reserving\n",
    ),
    ("cpu-fallback", "llama-cli -ngl 99\n" + NOT_BUILT, "llama-cli -ngl 0\n" + NOT_BUILT),
    (
        "cpu-fallback",
        "ggml_metal_init: error: no library\n",
        "ggml_metal_init: error: could not use bundle path to find ggml-metal.metal\n",
    ),
    ("cpu-fallback", "On my GeForce 4070:\n" + ONE_PIECE, ONE_PIECE),
    ("cpu-fallback", "It stopped using my GPU.\n" + ONLY_WEIGHTS, ONLY_WEIGHTS),
    ("partial-offload", RUNNER.format("11.0 GiB"), RUNNER.format("20.0 GiB")),
    ("partial-offload", COMMIT.format(28, 20), COMMIT.format(48, 0)),
    ("partial-offload", "llama_params_fit_impl: filling dense layers back-to-front:\n", "filling dense-only"),
    ("cache-lost", SLOT.format(5), SLOT.format(5000)),
    ("slow-kernel", "vllm serve m --enforce-eager\n", "With vllm, --enforce-eager does not help.\n"),
    ("slow-kernel", DECODE.format(False), DECODE.format(True)),
    ("attention-fallback", MIXED + "\n", MIXED + " saves memory, they say.\n"),
    ("attention-fallback", MIXED + "\n", "cmake -DGGML_CUDA_FA_ALL_QUANTS=ON\n" + MIXED + "\n"),
    ("attention-fallback", MIXED + "\n" + ALL_LAYERS, MIXED + "\n" + ALL_LAYERS + "graph splits = 3\n"),
    ("cpu-fallback", SKIPPED + DEVICE.format("cpu") + DEVICE.format("rocm"), SKIPPED + DEVICE.format("rocm")),
    ("cpu-fallback", SKIPPED, SKIPPED + DEVICE.format("rocm").partition(" GiB")[0]),
    (
        "partial-offload",
        "RTX 3060\nllama_kv_cache: layer 0: dev = CPU\n",
        "llama_kv_cache: layer 0: dev = CPU\n",
    ),
    ("too-many-threads", MASK.format(4, 16), "llama threadpool init, n_threads = 16\n"),
]


def with_prefix(prefix):
    return lambda text: "".join(f"{prefix}{line}\n" for line in text.splitlines())


def broken_at(width):
    return lambda text: "".join(
        line[at : at + width] + "\n" for line in text.splitlines() for at in range(0, len(line), width)
    )


def wrapped(text):
    return "".join(
        textwrap.fill(line, 60, break_long_words=False, break_on_hyphens=False) + "\n"
        for line in text.splitlines()
    )


DAMAGE = {
    "journald, wrapped": lambda text: with_prefix("May 24 22:58:23 host engine[1391]: ")(wrapped(text)),
    "a quoted container": with_prefix("> ollama    | [53167] 2025-05-24T22:58:23.123456789Z "),
    "a JSON string": lambda text: "The error was " + json.dumps({"detail": with_prefix("\x1b[32m")(text)}),
    "a JSON record": lambda text: "".join(
        json.dumps({"msg": "GRPC stderr", "line": line}) + "\n" for line in text.splitlines()
    ),
    "HTML": lambda text: html.escape(with_prefix("> ")(text)).replace("\n", "<br>"),
    "Markdown": lambda text: re.sub(r"[][_|#]", r"\\\g<0>", text),
    "a terminal's edge": broken_at(80),
}


def pasted(name):
    return (PASTED / f"{name}.txt").read_text()


def timings(ms_per_token):
    return f"eval time = {100 * ms_per_token:.2f} ms / 100 runs ({ms_per_token:.2f} ms per token)\n"


class Pasted(ProgramTest):
    def explain(self, text):
        return self.json("explain", "-", text=text)

    def test_each_file_gets_its_causes_and_no_other(self):
        self.assertEqual({case["file"] for case in CASES}, {path.name for path in PASTED.glob("*.txt")})
        for case in CASES:
            with self.subTest(case["file"]):
                report = self.json("explain", PASTED / case["file"])
                expected = [code for code in case["causes"].split() if code != "-"]
                found = causes(report)
                self.assertEqual(set(found), {code.rstrip("?") for code in expected})
                for code in expected:
                    self.assertNotIn(code.rstrip("?"), report["ruled_out"])
                    if code.endswith("?"):
                        self.assertEqual(found[code[:-1]]["certainty"], "suspected")
                self.assertIn(case["words"], json.dumps(report))
                self.assertTrue(report["next_steps"])

    def test_damage_changes_no_cause(self):
        for case in CASES:
            expected = {code.rstrip("?") for code in case["causes"].split() if code != "-"}
            for name, damage in DAMAGE.items():
                with self.subTest(case["file"], damage=name):
                    text = damage((PASTED / case["file"]).read_text())
                    self.assertEqual(set(causes(self.explain(text))), expected)

    def test_experts_that_are_kept_on_the_cpu_need_no_room_in_the_gpu(self):
        text = (
            "llama_model_load_from_file_impl: using device CUDA0 (NVIDIA GeForce RTX 4070) - 11500 MiB free\n"
            "tensor blk.0.ffn_up_exps.weight (108 MiB q4_K) buffer type overridden to CPU\n"
            "load_tensors: offloaded 20/49 layers to GPU\n"
            "load_tensors: CPU model buffer size = 17000.00 MiB\n"
            "load_tensors: CUDA0 model buffer size = 500.00 MiB\n"
            "llama_kv_cache: CPU KV buffer size = 232.00 MiB\n"
            "llama_kv_cache: CUDA0 KV buffer size = 152.00 MiB\n"
        )
        self.assertIn("about 49 fit", causes(self.explain(text))["partial-offload"]["evidence"])

    def test_a_windows_path_has_no_escapes(self):
        start = 'msg="starting llama server" cmd="ollama.exe --model C:\\Users\\nat\\blobs\\sha256-{}"\n'
        load = start + 'msg="llama runner started in 9.00 seconds"\n'
        self.assertEqual(list(causes(self.explain(load.format("aa") + load.format("bb")))), [])
        self.assertEqual(list(causes(self.explain(load.format("aa") * 2))), ["model-reloads"])

    def test_a_part_on_the_cpu_keeps_partial_offload_from_being_ruled_out(self):
        self.assertIn("partial-offload", self.explain(pasted("healthy-ollama-cuda"))["ruled_out"])
        for name in ("clip-on-cpu", "vram-overcommitted", "kv-type-attention-on-cpu"):
            self.assertNotIn("partial-offload", self.explain(pasted(name))["ruled_out"])

    def test_one_line_is_enough_to_suspect_an_unused_gpu(self):
        for line in (
            "llm_load_tensors: offloaded 0/35 layers to GPU",
            "ContextSize:512 Seed:0 NBatch:512 NGPULayers:0 MainGPU:",
            'msg="failure during GPU discovery" error="failed to finish discovery before timeout"',
            "warning: not compiled with GPU offload support, --n-gpu-layers option will be ignored",
            'msg="amdgpu is not supported" gpu=0 gpu_type=gfx1032',
        ):
            with self.subTest(line):
                found = causes(self.explain(line + "\n"))
                self.assertEqual(list(found), ["cpu-fallback"])
                self.assertEqual(found["cpu-fallback"]["certainty"], "suspected")

    def test_a_fragment_shows_its_cause_and_a_like_one_shows_none(self):
        for code, faulty, healthy in FRAGMENTS:
            with self.subTest(faulty):
                self.assertEqual(list(causes(self.explain(faulty))), [code])
                self.assertEqual(list(causes(self.explain(healthy))), [])

    def test_a_list_of_layers_that_ends_among_the_cpus_proves_no_fallback(self):
        text = "ggml_cuda_init: found 1 CUDA devices:\nprint_info: n_layer = 32\n"
        text += "".join(f"load_tensors: layer {layer} assigned to device CPU\n" for layer in range(8))
        self.assertEqual(list(causes(self.explain(text))), ["partial-offload"])

    def test_a_trial_or_an_estimate_is_no_load(self):
        load = "llama_model_loader: loaded meta data\nload_tensors: CPU model buffer size = {} MiB\n"
        self.assertEqual(len(self.explain(load.format("0.00") + load.format("900.00"))["runs"]), 1)
        estimate = 'msg="model weights" device=CUDA0 size="4.0 GiB"\nmsg="starting go runner"\n'
        text = pasted("healthy-ollama-cuda").partition("\n")[0] + "\n" + estimate + load.format("4000.00")
        report = self.explain(text + "llama_kv_cache: CPU KV buffer size = 512.00 MiB\n")
        self.assertEqual([run["codes"] for run in report["runs"]], [["cpu-fallback"]])
        self.assertEqual(causes(report)["cpu-fallback"]["certainty"], "proven")

    def test_a_started_targets_log_gives_its_run_the_same_causes(self):
        for name, code in (
            ("flash-attention-refused", "attention-fallback"),
            ("vram-overcommitted", "vram-spill"),
            ("vllm-kv-full-stats", "kv-full"),
            ("vllm-slow-quant-kernel", "slow-kernel"),
            ("clip-on-cpu", "encoder-on-cpu"),
        ):
            with self.subTest(name):
                target = f"driver:cat {shlex.quote(str(PASTED / name))}.txt >&2; exec {driver_command()}"
                self.assertIn(code, causes(self.json("run", target, "--case", "pp1", "--samples", 1)))

    def test_each_engine_is_named_with_its_version(self):
        for engine, version, text in (
            ("localai", "v3.9.0", 'INFO LocalAI version version="v3.9.0 (0a1b)"'),
            ("vllm", "0.17.1", "(APIServer pid=1) INFO [utils.py:1] ▄▄ ▄█ █ █ █ ▀▄▀ █ version 0.17.1"),
            ("koboldcpp", "1.83.1", "Welcome to KoboldCpp - Version 1.83.1"),
            ("spice.ai", "v1.0.2+models", "INFO spiced: Starting runtime v1.0.2+models"),
        ):
            (run,) = self.explain(text + "\n")["runs"]
            self.assertEqual((run["engine"], run["version"]), (engine, version))

    def test_vllms_averages_are_timings_only_while_one_request_generates_throughout(self):
        line = (
            "Avg prompt throughput: {} tokens/s, Avg generation throughput: {} tokens/s, Running: {} reqs\n"
        )
        windows = (23.0, 9.5, 1), (0.0, 41.5, 1), (0.0, 3.5, 0), (0.0, 160.5, 4)
        text = self.tokpace("explain", "-", text="".join(line.format(*each) for each in windows)).stdout
        self.assertIn("--gen-tps 41.50", text)
        self.assertNotRegex(text, r"slower|faster|23\.0|9\.5|3\.5|160")

    def test_sglangs_averages_are_timings_only_between_two_steps_of_one_request(self):
        line = "Decode batch, #running-req: {}, #token: 90, gen throughput (token/s): {}, #queue-req: 0\n"
        prefill = "Prefill batch, #new-seq: 1, #new-token: 50, #running-req: 0, #queue-req: 0\n"
        lines = (
            prefill,
            line.format(1, 2.5),
            line.format(1, 41.5),
            line.format(1, 41.5),
            prefill,
            line.format(1, 3.5),
            line.format(4, 160.5),
        )
        text = self.tokpace("explain", "-", text="".join(lines)).stdout
        self.assertIn("--gen-tps 41.50", text)
        self.assertNotRegex(text, r"slower|faster|2\.5|3\.5|160")

    def test_mistralrs_throughput_is_no_timing(self):
        line = "INFO mistralrs_core::engine::logger: Throughput (T/s) {}, 1 running\n"
        text = self.tokpace("explain", "-", text=line.format(412.25) + line.format(7.25)).stdout
        self.assertIn("mistral.rs", text)
        self.assertNotRegex(text, r"slower|412|7\.2")

    def test_todays_localai_gets_its_own_remedy(self):
        line = 'DEBUG GRPC stderr id="m-127.0.0.1:40000" line="load_tensors: offloaded 10/33 layers to GPU"\n'
        self.assertIn("gpu_layers", causes(self.explain(line))["partial-offload"]["remedy"])

    def test_a_thread_gives_each_persons_run_its_own_cause(self):
        logs = "localai-no-layers", "localai-some-layers", "healthy-localai"
        text = "\nA reply:\n".join((PASTED.parent / f"logs/{name}.log").read_text() for name in logs)
        report = self.explain(text)
        self.assertEqual(
            [run["codes"] for run in report["runs"]], [["cpu-fallback"], ["partial-offload"], []]
        )
        self.assertRegex(causes(report)["partial-offload"]["evidence"], "^start 2: ")
        self.assertNotIn("cpu-fallback", report["ruled_out"])

    def test_a_large_log_is_cut_down_but_rules_nothing_out(self):
        report = self.explain(pasted("healthy-ollama-cuda") + timings(20) * 8000)
        self.assertEqual(report["ruled_out"], [])
        self.assertIn("only its latest lines", report["next_steps"][0])

    def test_two_sets_of_timings_stand_side_by_side(self):
        start = "main: build = {} (0a1b2c3)\n"
        report = self.explain(start.format(100) + timings(20) + start.format(200) + timings(80))
        self.assertEqual([each["gen_tps"] for each in report["figures"]], [50, 12.5])
        self.assertIn("4.0 times slower", report["summary"])
        self.assertEqual([each["name"] for each in report["differences"]], ["build"])

    def test_prose_gets_what_it_states_and_next_steps(self):
        report = self.explain("Ollama fell from 10 tok/s to 2 tok/s on my RTX 3060 after the update.")
        self.assertEqual(report["findings"], [])
        self.assertEqual(report["hardware"], ["RTX 3060"])
        self.assertEqual(report["stated_rates"], ["10 tok/s", "2 tok/s"])
        self.assertRegex(" ".join(report["next_steps"]), "ollama ps.*tokpace bisect")
        self.assertIn("Next step 1:", self.tokpace("explain", "-", text="It is slow.").stdout)

    def test_only_an_empty_or_binary_file_is_an_error(self):
        self.refused(["explain", self.write("empty.log", " \n")], "is empty")
        (self.folder / "model.bin").write_bytes(bytes(range(256)) * 8)
        self.refused(["explain", "model.bin"], "binary")


unittest.main()
