"""Each fault is planted by changing lines of a healthy log, and must be the only cause named."""

import re
import textwrap
import unittest
from typing import NamedTuple

from support.programs import ROOT, ProgramTest, causes, driver

LOGS = ROOT / "tests/harness/explain/logs"


def log(name, *changes):
    """The changes are pairs of a text, which must be in the log, and its replacement."""
    text = (LOGS / f"{name}.log").read_text()
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in text, (name, old)
        text = text.replace(old, new)
    return text


def healthy(engine, *changes):
    return log(f"healthy-{engine}", *changes)


class Fault(NamedTuple):
    engine: str
    code: str
    text: str
    quote: str
    remedy: str


# Of the 8B model's 33 layers, 20 stay on the GPU.
SPLIT = "33/33", "20/33", "4420.00", "2500.00", " 280.00", "2200.00", "512.00 MiB\n"
SPLIT += ("320.00 MiB\nllama_kv_cache_unified:        CPU KV buffer size =   192.00 MiB\n",)
NO_CUDA = "load_tensors:        CUDA0 model buffer size =  4420.00 MiB\n", "", " 280.00", "4700.00"
NO_CUDA += "CUDA0 KV", "CPU KV", "CUDA0 compute", "CPU compute"
MISTRAL_SPLIT = "0-31: cuda[0] (12 GB)", "0-19: cuda[0] (12 GB)\nLayers 20-31: cpu (32 GB)"
MISTRAL_DEBUG = (
    "`release` profile [optimized]",
    "`dev` profile [unoptimized + debuginfo]",
    "release/",
    "debug/",
)
PYTHON_ON_CPU = "=-1", "=0", "33/33", "0/33", "  70.00", "3900.00", "CUDA0 KV", "CUDA_Host KV"
PYTHON_ON_CPU += "llm_load_tensors:      CUDA0 buffer size =  3830.00 MiB\n", ""
SLOW_SAMPLER = "  30.00 ms /   100 runs   (    0.30", "3000.00 ms /   100 runs   (   30.00"
VLLM_ON_CPU = "platform cuda", "platform cpu", "device_config=cuda", "device_config=cpu"
NO_ROOM = "ggml_backend_cuda_buffer_type_alloc_buffer: allocating 9000.00 MiB on device 0: "
NO_ROOM += "cudaMalloc failed: out of memory\n"

FAULTS = [
    Fault("llama-cpp", "partial-offload", healthy("llama-cpp", *SPLIT), "offloaded 20/33", "-ngl 33."),
    Fault(
        "llama-cpp",
        "partial-offload",
        log("rpc-one-layer-on-cpu"),
        "CPU KV buffer size = 32.00 MiB",
        "--tensor-split",
    ),
    Fault(
        "llama-cpp",
        "partial-offload",
        healthy("llama-cpp", "4420.00", "1200.00", " 280.00", "4600.00"),
        "CPU_Mapped model buffer size = 4600.00",
        "--cpu-moe",
    ),
    Fault(
        "llama-cpp",
        "cpu-fallback",
        healthy("llama-cpp", "33/33", "0/33", *NO_CUDA),
        "offloaded 0/33",
        "-ngl 33.",
    ),
    Fault(
        "llama-cpp",
        "debug-build",
        healthy("llama-cpp", "linux-gnu", "linux-gnu (debug)"),
        "(debug)",
        "-DCMAKE_BUILD_TYPE=Release",
    ),
    Fault("llama-cpp", "memory-pressure", healthy("llama-cpp") + NO_ROOM, "out of memory", "--ctx-size"),
    Fault(
        "llama-server",
        "too-many-threads",
        healthy("llama-server", "n_threads = 8", "n_threads = 64"),
        "n_threads = 64",
        "--threads 16",
    ),
    Fault(
        "llama-server",
        "no-simd",
        healthy("llama-server", "SSSE3 = 1 | AVX = 1 | AVX2 = 1 | ", ""),
        "SSE3 = 1",
        "-DGGML_NATIVE=ON",
    ),
    Fault("ollama", "cpu-fallback", healthy("ollama", *NO_CUDA), "CPU KV buffer", "OLLAMA_DEBUG=1"),
    Fault(
        "ollama",
        "partial-offload",
        healthy("ollama", *SPLIT, "offload=33", "offload=20", "11264 MiB", "3700 MiB"),
        "offloaded 20/33",
        "weights alone are more than the GPU's 3700 MiB",
    ),
    Fault("localai", "cpu-fallback", log("localai-no-layers"), "NGPULayers:0", "gpu_layers: 34 "),
    # (24576 - 512 for the driver - 400 to compute) / (605 of weights + 80 of cache) is 34.5.
    Fault("localai", "partial-offload", log("localai-some-layers"), "offloaded 30/41", "gpu_layers: 34 "),
    Fault(
        "llama-cpp-python",
        "cpu-fallback",
        healthy("llama-cpp-python", *PYTHON_ON_CPU),
        "n_gpu_layers=0",
        "n_gpu_layers=-1",
    ),
    Fault(
        "llama-cpp-python",
        "sampler-bound",
        healthy("llama-cpp-python", *SLOW_SAMPLER),
        "sample time = 3000.00 ms",
        "top_k",
    ),
    Fault(
        "mistral-rs",
        "partial-offload",
        healthy("mistral-rs", *MISTRAL_SPLIT),
        "Layers 20-31: cpu",
        "--num-device-layers",
    ),
    Fault("mistral-rs", "debug-build", healthy("mistral-rs", *MISTRAL_DEBUG), "[unoptimized", "--release"),
    Fault(
        "vllm",
        "partial-offload",
        healthy("vllm", "cpu_offload_gb=0", "cpu_offload_gb=4"),
        "cpu_offload_gb=4",
        "--cpu-offload-gb",
    ),
    Fault(
        "vllm",
        "cpu-fallback",
        "GPU 0: NVIDIA L4\n" + healthy("vllm", *VLLM_ON_CPU),
        "device_config=cpu",
        "torch.cuda.is_available()",
    ),
    Fault(
        "vllm",
        "kv-full",
        healthy("vllm", "0 reqs, GPU", "9 reqs, Preemptions: 12, GPU"),
        "Preemptions: 12",
        "--max-num-seqs",
    ),
]
ENGINES = sorted({fault.engine for fault in FAULTS})


def each_line(template):
    return lambda text: "".join(template.format(line) + "\n" for line in text.splitlines()).encode()


def wrapped(text):
    options = {"break_long_words": False, "break_on_hyphens": False}
    return "\n".join(textwrap.fill(line, 60, **options) for line in text.splitlines()).encode()


DAMAGE = {
    "mail": each_line("> > {}"),
    "CRLF": each_line("{}\r"),
    "journald": each_line("Oct 01 09:00:00 box engine[812]: {}"),
    "compose": each_line("engine-1  | {}"),
    "docker": each_line("2025-10-01T09:00:00.123456789Z {}"),
    "colour": lambda text: re.sub(r"(?m)^(\S+)(.*)", "\x1b[2m\\1\x1b[0m\x1b[32m\\2\x1b[0m", text).encode(),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "wrapped": wrapped,
    "joined": lambda text: text.replace("\n", " ").encode(),
}
CHATTER = "srv  log_server_r: request: POST /v1/chat/completions 127.0.0.1 200\n" * 16000


def squeezed(text):
    return " ".join(text.split())


class Logs(ProgramTest):
    def explain(self, content):
        path = self.folder / "engine.log"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return self.json("explain", path)

    def answer(self, content):
        found = causes(self.explain(content)).values()
        return [(each["code"], each["certainty"], each["evidence"], each["remedy"]) for each in found]

    def assert_healthy(self, content):
        self.assertEqual(self.answer(content), [])

    def codes_of_a_part(self, text):
        result = self.tokpace("explain", "-", text=text)
        return set(re.findall(r"^Cause \(([\w-]+),", result.stdout, re.M))

    def texts(self):
        return [healthy(engine) for engine in ENGINES] + [fault.text for fault in FAULTS]

    def test_a_fault_gets_its_code_its_lines_and_the_engines_own_flags(self):
        self.assertEqual(len(ENGINES), 7)
        for fault in FAULTS:
            with self.subTest(fault.engine, quote=fault.quote):
                found = causes(self.explain(fault.text))
                self.assertEqual(list(found), [fault.code])
                finding = found[fault.code]
                self.assertIn(fault.remedy, finding["remedy"])
                self.assertIn(fault.quote, squeezed(" ".join(finding["quotes"])))
                for quote in finding["quotes"]:
                    for piece in quote.split(" ... "):
                        self.assertIn(squeezed(piece.replace("`", "")), squeezed(fault.text.replace("`", "")))

    def test_healthy_logs_have_no_cause(self):
        logs = list(LOGS.glob("healthy-*.log"))
        self.assertGreater(len(logs), 4)
        for path in logs:
            self.assertEqual(causes(self.json("explain", path)), {})
        self.assertIn("Cause not found", self.tokpace("explain", logs[0]).stdout)
        self.refused(["explain", "gone.log"], "no file, and no target")

    def test_a_log_is_of_another_machine_and_markdown_has_no_secret_or_home(self):
        pasted = "> system_info: n_threads = 64 / 128 | AVX = 0 | AVX2 = 0 | SSE3 = 1 | "
        pasted += "/home/ada/x --api-key sk-0123456789 |\n"
        (finding,) = self.json("explain", "-", text=pasted)["findings"]
        self.assertEqual((finding["code"], finding["certainty"]), ("no-simd", "suspected"))
        self.assertIn("AVX = 0", finding["quotes"][0])
        self.env["HOME"] = str(self.folder)
        text = self.tokpace(
            "explain", self.write("logs/a.log", pasted.replace("> ", "")), "--format", "md"
        ).stdout
        text += self.tokpace(
            "explain", driver("/home/ada/x", "--api-key", "sk-0123456789"), "--budget", 1, "--format", "md"
        ).stdout
        self.assertRegex(text, r"(?s)tokpace explain .*~/x")
        self.assertNotRegex(text, "ada|sk-0123|tokpace test")

    def test_windows_home_folders_are_hidden_in_markdown_too(self):
        for home in (r"C:\Users\Ada Lovelace\x", r"C:\\Users\\Ada\\x", "/Users/Ada/x"):
            text = self.tokpace(
                "explain", self.write(home.lstrip("/") + ".log", healthy("vllm")), "--format", "md"
            ).stdout
            self.assertRegex(text, r"tokpace explain .*~[\\/]+x\.log")
            self.assertNotRegex(text, "Ada|Lovelace")

    def test_damage_changes_no_answer(self):
        for number, text in enumerate(self.texts()):
            expected = self.answer(text)
            for name, damage in DAMAGE.items():
                with self.subTest(name, log=number):
                    self.assertEqual(self.answer(damage(text)), expected)

    def test_megabytes_of_other_lines_change_no_answer(self):
        for number, text in enumerate(self.texts()):
            expected = self.answer(text)
            with self.subTest(log=number):
                self.assertEqual(self.answer(CHATTER + text + CHATTER), expected)

    def test_damage_to_a_large_log_changes_no_cause(self):
        for name, damage in DAMAGE.items():
            chatter = damage(CHATTER[: len(CHATTER) // 100]) * 30
            for fault in FAULTS:
                with self.subTest(name, engine=fault.engine, quote=fault.quote):
                    found = causes(self.explain(damage(fault.text) + b"\n\n" + chatter))
                    self.assertEqual(list(found), [fault.code])

    def test_a_day_of_timings_does_not_push_out_the_load(self):
        text = log("rpc-one-layer-on-cpu")
        timings = "".join(text.splitlines(keepends=True)[-3:])
        self.assertEqual(self.answer(text + timings * 10000), self.answer(text))

    def test_a_healthy_run_before_or_after_hides_no_fault(self):
        for fault in FAULTS:
            for between in ("", CHATTER):
                for parts in ((fault.text, healthy(fault.engine)), (healthy(fault.engine), fault.text)):
                    with self.subTest(fault.engine, quote=fault.quote, first=parts[0] == fault.text):
                        report = self.explain(between.join(parts))
                        self.assertEqual(list(causes(report)), [fault.code])
                        self.assertNotIn(fault.code, report["ruled_out"])
                        expected = [[fault.code] if part == fault.text else [] for part in parts]
                        self.assertEqual([run["codes"] for run in report["runs"]], expected)

    def test_a_cut_invents_no_cause(self):
        for engine in ENGINES:
            text = healthy(engine)
            # At the end of each line, and after the first digit of each number that follows '/', '=' or ':'.
            for cut in re.finditer(r"\n|[/=:] *\d(?=\d)", text):
                with self.subTest(engine, before=text[: cut.end()][-60:]):
                    self.assertEqual(self.codes_of_a_part(text[: cut.end()]), set())
                    if cut[0] == "\n" and text[cut.end() :]:
                        self.assertEqual(self.codes_of_a_part(text[cut.end() :]), set())

    def test_a_cut_of_a_faulty_log_names_no_other_cause(self):
        for fault in FAULTS:
            for cut in re.finditer("\n", fault.text):
                part = fault.text[: cut.end()]
                if not healthy(fault.engine).startswith(part):
                    with self.subTest(fault.engine, before=part[-60:]):
                        self.assertLessEqual(self.codes_of_a_part(part), {fault.code})

    def test_what_is_not_a_measurement_gives_no_cause(self):
        for junk in ("-nan", "inf", "0.00", "-1.00", "1e999", "9" * 30, "9" * 400):
            for engine in ENGINES:
                text = healthy(engine)
                for number in re.finditer(r"[\d.]+(?= (?:ms /|MiB|GiB|BPW))|(?<=offload_gb=)0", text):
                    with self.subTest(engine, junk=junk[:9], after=text[: number.start()][-50:]):
                        changed = text[: number.start()] + junk + text[number.end() :]
                        self.assertEqual(self.codes_of_a_part(changed), set())

    def test_absurd_counts_reach_no_finding(self):
        for junk in ("nan", "inf", "9" * 30, "9" * 400):
            for fault in FAULTS:
                with self.subTest(fault.engine, quote=fault.quote, junk=junk[:9]):
                    text = re.sub(
                        r"\d+(?= layers|MiB \|| MiB free|: cpu)|(?<=threads = )\d+", junk, fault.text
                    )
                    self.assertNotRegex(str(self.answer(text)), r"\b(nan|inf)\b|\d{10}")

    def test_a_build_without_avx_costs_nothing_on_a_gpu(self):
        self.assert_healthy(healthy("llama-cpp", "AVX = 1 | AVX2 = 1 | ", ""))
        self.assert_healthy(healthy("mistral-rs", "avx: true", "avx: false"))
        self.assert_healthy(re.sub(".*Layers.*\n", "", healthy("mistral-rs", "avx: true", "avx: false")))

    def test_a_shortage_that_the_engine_gets_round_is_no_cause(self):
        retry = "llama_context: compute buffer allocation failed, retrying without pipeline parallelism\n"
        self.assert_healthy(healthy("llama-cpp") + NO_ROOM + retry)
        self.assert_healthy(healthy("ollama") + NO_ROOM)
        full = (
            "srv  update_slots: failed to find free space in the KV cache, retrying with smaller batch size\n"
        )
        self.assert_healthy(healthy("llama-server") + full)

    def test_a_request_for_more_layers_overrides_ollamas_plan(self):
        text = healthy("ollama", "requested=-1", "requested=99", "offload=33", "offload=20")
        self.assert_healthy(text[: text.index("load_backend")])

    def test_a_later_call_replaces_the_layers_that_were_asked_for(self):
        text = "Llama(path, n_gpu_layers=0)\n" + healthy("llama-cpp-python")
        self.assert_healthy("from llama_cpp import Llama\n" + text[: text.index("llm_load_tensors")])

    def test_weights_on_the_cpu_count_only_if_they_cannot_be_embeddings(self):
        claim = "load_tensors: offloaded 13/13 layers to GPU\n"
        buffers = (
            "load_tensors: CPU model buffer size = {} MiB\nload_tensors: CUDA0 model buffer size = {} MiB\n"
        )
        self.assert_healthy(claim + buffers.format(2000, 1000))
        self.assertEqual(
            self.answer(claim + buffers.format(50000, 4000))[0][:2], ("partial-offload", "suspected")
        )
        # A small encoder's table of positions stays on the CPU too.
        small = "print_info: n_vocab = 32000\nprint_info: n_embd = 384\n"
        small += "print_info: file size = 45 MiB (12.00 BPW)\n"
        self.assert_healthy(small + claim + buffers.format(24.2, 20.8))

    def test_ollamas_own_engine(self):
        start = healthy("ollama").partition("time=2025-10-01T09:01:00.010Z")[0]
        line = 'time=2025-10-01T09:01:01.000Z level=INFO source=device.go:240 msg="{}" device={} size="{}"\n'
        parts = ("model weights", "CUDA0", "4.3 GiB"), ("model weights", "CPU", "280.0 MiB")
        text = start + "".join(line.format(*part) for part in (*parts, ("kv cache", "CUDA0", "480.0 MiB")))
        self.assert_healthy(text)
        self.assertIn("32 of 512 MiB", self.answer(text + line.format("kv cache", "CPU", "32.0 MiB"))[0][2])

    def test_ollama_forgets_the_dimensions_of_an_earlier_model(self):
        later = 'source=runner.go:1 msg="starting ollama engine"\nmsg="offloaded 35/35 layers to GPU"\n'
        later += 'msg="model weights" device=CUDA0 size="3.0 GiB"\n'
        later += 'msg="model weights" device=CPU size="600.0 MiB"\n'
        self.assert_healthy(healthy("ollama", "128000", "32000") + later)

    def test_a_draft_model_on_the_cpu_is_no_cause(self):
        draft = healthy("llama-server").partition("loading model 'models/1b.gguf'\n")[2]
        self.assert_healthy(
            healthy("llama-cpp") + "srv    load_model: loading draft model 'd.gguf'\n" + draft
        )


unittest.main()
