"""The sizes that `tokpace doctor` gives, against the buffers that the real llama.cpp reports."""

import json
import os
import re
import shutil
import subprocess
import unittest

from support import headers
from support.programs import BIN, PEERS, ProgramTest, skip_all

os.environ["PATH"] += f":{PEERS}/llama.cpp/bin"
if not shutil.which("llama-fit-params"):
    skip_all("llama.cpp is missing; './dev peers' installs it")

SETTINGS = (512, "f16"), (4096, "f16"), (32768, "q8_0")
PARTS = "weights_mib", "kv_mib", "compute_mib"


def llama(*command):
    """Runs one of llama.cpp's programs. Its log and output would interleave if they shared a pipe."""
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "errors": "replace"}
    done = subprocess.run(list(map(str, command)), check=True, **options)
    return f"{done.stdout}\n{done.stderr}"


def cache_flags(context, kv_type):
    return "-c", context, "-ctk", kv_type, "-ctv", kv_type, "-fa", "on", "-v"


def buffer_mib(log, device, kind):
    return sum(map(float, re.findall(rf"{device} +(?:{kind}) buffer size = +([\d.]+)", log)))


GPU = re.search(r"^ +(\w+0): ", llama("llama-fit-params", "--list-devices"), re.M)


class MemoryEstimates(ProgramTest):
    def setUp(self):
        super().setUp()
        # A copy with no engine beside it does not spend time on the probe.
        self.program = shutil.copy(BIN / "tokpace", self.folder)

    def size(self, model, context, kv_type, *args):
        args = "doctor", "--model", model, "--context", context, "--kv-type", kv_type, *args
        return self.json(*args, program=self.program)["model"]

    def assert_agree(self, what, ours, theirs):
        for part, mib in zip(PARTS, theirs, strict=False):
            print(json.dumps([what, part, round(ours[part], 2), mib]))
            with self.subTest(what, part=part):
                self.assertAlmostEqual(ours[part], mib, delta=0.1 * mib)

    def synthetic(self, shape):
        path = self.folder / f"{shape}.gguf"
        self.engine("convert", "--model", f"synthetic:{shape}", "--output", path)
        return path

    def shapes(self):
        for make in (headers.llama_8b, headers.experts_30b, headers.windowed_4b, headers.recurrent_130m):
            yield headers.write(self.folder / f"{make.__name__}.gguf", *make(), hollow=True)

    def test_loaded_models_and_their_headers_alone(self):
        models = [self.synthetic("135m"), self.synthetic("1b")]
        for kind in ("q4_k_m", "iq4_nl"):
            models.append(self.folder / f"135m-{kind}.gguf")
            llama("llama-quantize", "--allow-requantize", models[0], models[-1], kind, 1)
        run = (
            "-n",
            1,
            "-p",
            "a",
            "-t",
            1,
            "-no-cnv",
            "--no-warmup",
            "--no-repack",
            "-fit",
            "off",
            "-dev",
            "none",
        )
        for model in models:
            with model.open("rb") as file:
                (self.folder / "header").write_bytes(file.read(2 << 20))
            for settings in SETTINGS:
                log = llama("llama-completion", "-m", model, *cache_flags(*settings), *run)
                theirs = [buffer_mib(log, r"(?:CPU\w*|_Host)", kind) for kind in ("model", "KV", "compute")]
                self.assert_agree(f"{model.name} {settings}", self.size("header", *settings), theirs)

    def planned(self, model, settings, device, *args):
        """What llama.cpp would allocate. It prints whole MiB, rounded down."""
        # The program does not wait for its log's thread, so on a busy machine the log may lack its end.
        for _ in range(10):
            log = llama("llama-fit-params", "-m", model, *cache_flags(*settings), "-fitp", "on", *args)
            if "memory breakdown" in log:
                break
        weights, cache = re.search(rf"^{device} (\d+) (\d+) \d+", log, re.M).groups()
        compute = re.findall(rf"{'CPU' if device == 'Host' else device} compute buffer size = +([\d.]+)", log)
        return int(weights) + 0.5, int(cache) + 0.5, float(compute[-1])

    def test_other_architectures(self):
        for model in self.shapes():
            for settings in SETTINGS:
                theirs = self.planned(model, settings, "Host", "-dev", "none", "--no-repack")
                self.assert_agree(f"{model.name} {settings}", self.size(model, *settings), theirs)

    @unittest.skipUnless(
        GPU, "llama.cpp sees no GPU; Mesa's lavapipe will do, with GGML_VK_VISIBLE_DEVICES=0"
    )
    def test_the_split_with_a_gpu(self):
        for model in (self.synthetic("135m"), self.synthetic("1b")):
            for settings in SETTINGS[1:]:
                whole = self.size(model, *settings, "--vram", "1T")["offload"]["all_layers_mib"]
                for fraction in (0.7, 1.01):
                    ours = self.size(model, *settings, "--vram", f"{fraction * whole}M", "--reserve", 0)[
                        "offload"
                    ]
                    layers = ours["fitting_layers"]
                    theirs = self.planned(model, settings, GPU[1], "-dev", GPU[1], "-ngl", layers)
                    self.assert_agree(f"{model.name} {settings} -ngl {layers}", ours, theirs)


unittest.main()
