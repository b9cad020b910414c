"""The presets' scripts, with stand-ins for the build tools that record how they were called."""

import subprocess
import unittest

from support.programs import ROOT, ProgramTest
from support.repository import Repository

SCRIPTS = ROOT / "suites/presets/scripts"
RECORD = '#!/bin/sh\necho "${0##*/} $* | $BUILD_TYPE $CMAKE_ARGS"\n'


class Scripts(ProgramTest):
    def setUp(self):
        super().setUp()
        self.repo = Repository(self.folder / "tree")
        self.repo.commit(_gitignore="/build\n/out\nllama.cpp\ngrpc-server\n")
        for tool in ("cmake", "cargo", "go", "python3"):
            self.tool(tool, RECORD)
        self.tool("make", RECORD + '[ "$1" != -C ] || touch "$2/grpc-server"\n')
        self.tool("nvidia-smi", "#!/bin/sh\necho 'GPU 0: Stand-in'\n")
        self.tool("nvcc", "#!/bin/sh\necho 'Cuda compilation tools, release 13.0, V13.0.88'\n")
        self.variables = {"PATH": f"{self.folder}/bin:/usr/bin:/bin", "TOKPACE_SCRIPTS": str(SCRIPTS)}

    def tool(self, name, text):
        self.write(f"bin/{name}", text).chmod(0o755)

    def script(self, name, *args, status=0, **variables):
        command = ["sh", SCRIPTS / f"{name}.sh", *args]
        env = self.variables | variables
        done = subprocess.run(command, cwd=self.repo.folder, env=env, capture_output=True, text=True)
        self.assertEqual(done.returncode, status, done.stderr)
        return done.stdout + done.stderr

    def test_a_machine_with_a_gpu_gets_a_build_for_it(self):
        for path in ("CMakeLists.txt", "LLAMA_CPP_VERSION", "backend/cpp/llama-cpp/run.sh"):
            self.write(f"tree/{path}", "")
        for name, option in (
            ("build_llama_cpp", "-DGGML_CUDA=ON"),
            ("build_llama_cpp_python", "-DGGML_CUDA=ON"),
            ("build_with_cargo", "--features cuda"),
            ("build_ollama", "-DOLLAMA_LLAMA_BACKENDS=cuda_v13"),
            ("build_localai", "cublas"),
        ):
            with self.subTest(name):
                self.assertIn(option, self.script(name))
                self.assertNotIn(option, self.script(name, TOKPACE_GPU="off"))
        self.assertIn("auto, cuda or off", self.script("build_with_cargo", status=2, TOKPACE_GPU="no"))
        (self.folder / "bin/nvcc").unlink()
        if not subprocess.run(
            ["sh", "-c", "command -v nvcc"], env=self.variables, capture_output=True
        ).stdout:
            self.assertIn("needs nvcc", self.script("build_with_cargo", status=2, CUDA_HOME=str(self.folder)))
        self.tool("nvidia-smi", "#!/bin/sh\necho 'No devices were found'; exit 6\n")
        self.assertNotIn("cuda", self.script("build_with_cargo"))

    def test_vllm_is_built_for_the_cpu_only_without_a_gpu(self):
        self.tool("python3", '#!/bin/sh\necho "<$VLLM_TARGET_DEVICE $PIP_EXTRA_INDEX_URL>"\n')
        self.assertIn("< >", self.script("build_vllm"))
        self.assertRegex(self.script("build_vllm", TOKPACE_GPU="off"), "<cpu https:.*/whl/cpu>")
        self.assertIn("<rocm >", self.script("build_vllm", TOKPACE_GPU="off", VLLM_TARGET_DEVICE="rocm"))

    def test_what_a_project_makes_only_once_is_made_again_when_its_sources_change(self):
        self.write("tree/CMakeLists.txt", "")
        self.write("tree/backend/cpp/llama-cpp/run.sh", "")
        for name, source, made in (
            ("build_ollama", "llama/compat/001.patch", "build/_deps/llama.h"),
            ("build_localai", "backend/cpp/llama-cpp/Makefile", "backend/cpp/llama-cpp/llama.cpp/llama.h"),
            ("build_sglang", "sgl-kernel/csrc/gemm.cu", "out/kernels/kernels.whl"),
            ("build_vllm", "requirements/common.txt", "out/lib/torch"),
        ):
            with self.subTest(name):
                self.write(f"tree/{source}", "old")
                self.script(name)
                product = self.write(f"tree/{made}", "")
                self.assertNotIn("pip wheel", self.script(name))
                self.assertTrue(product.exists())
                self.write(f"tree/{source}", "new")
                self.assertEqual("pip wheel" in self.script(name), name == "build_sglang")
                self.assertFalse(product.exists())

    def test_ollama_can_be_pinned_to_a_commit_that_has_no_tag(self):
        library = Repository(self.folder / "library")
        library.commit(number="1")
        pinned = library.commit(number="2")
        library.commit(number="3")
        self.write("tree/LLAMA_CPP_VERSION", "main")
        self.write(
            "tree/cmake/local.cmake",
            f"""file(STRINGS LLAMA_CPP_VERSION tag)
            ExternalProject_Add(library GIT_REPOSITORY "{library.folder.as_uri()}" GIT_TAG ${{tag}}
                GIT_SHALLOW TRUE
                SOURCE_DIR ${{CMAKE_BINARY_DIR}}/library
                CONFIGURE_COMMAND "" BUILD_COMMAND "" INSTALL_COMMAND "")""",
        )
        self.write(
            "tree/CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.16)\nproject(p NONE)\n"
            "include(ExternalProject)\ninclude(cmake/local.cmake)",
        )
        self.script("pin_ollama", pinned)
        for command in ["cmake", "-B", "build"], ["cmake", "--build", "build"]:
            done = subprocess.run(command, cwd=self.repo.folder, capture_output=True, text=True)
            self.assertEqual(done.returncode, 0, done.stderr)
        self.assertEqual((self.repo.folder / "build/library/number").read_text(), "2")

    def test_localai_gets_every_part_of_a_split_model(self):
        parts = [self.write(f"a b/big-0000{part}-of-00002.gguf", str(part)) for part in (1, 2)]
        for model, files in (
            (parts[0], {"model-00001-of-00002.gguf": "1", "model-00002-of-00002.gguf": "2"}),
            (self.write("a b/whole.gguf", "3"), {"model.gguf": "3"}),
        ):
            folder = self.folder / model.stem
            self.script("write_localai_models", model, folder)
            self.assertEqual({path.name: path.read_text() for path in folder.glob("*.gguf")}, files)
            self.assertIn(f"  model: {min(files)}\n", (folder / "measured.yaml").read_text())


unittest.main()
