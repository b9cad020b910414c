"""Builds reuse objects, never a stale one, and say how far they are.

The project is a small one in the shape of llama.cpp's tree, and is built by that preset's own command."""

import os
import re
import shutil
import time
import unittest

from support.programs import driver_command
from support.repository import CASE, RepositoryTest

FEW = *CASE, "--samples", 1
CMAKE = """cmake_minimum_required(VERSION 3.16)
set(CMAKE_C_COMPILER_FORCED ON)
project(small C)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
add_library(llama kernel.c other.c)
target_include_directories(llama PRIVATE first include)
foreach(name server bench)
  add_executable(llama-${name} ${name}.c)
  target_link_libraries(llama-${name} llama)
endforeach()
"""
MAIN = '#include <stdio.h>\nint value(void);\nint main(void) { printf("%d\\n", value()); }\n'
# It records each object that is really compiled, and so not those that ccache has.
COMPILER = """#!/bin/sh
case "$*" in --version) cat "$0.version" ;; *" -E "* | -E*) ;; *-c\\ *) echo "$*" >>"$0.log" ;; esac
exec cc "$@"
"""


class Objects(RepositoryTest):
    def setUp(self):
        super().setUp()
        (self.repo.folder / "tokpace.ini").unlink()
        self.write("a repo/include/llama.h", "#define VALUE 1\n")
        self.write("a repo/kernel.c", "#include <llama.h>\nint value(void) { return VALUE; }\n")
        self.repo.commit(
            CMakeLists_txt=CMAKE, other_c="int other;\n", server_c=MAIN, bench_c=MAIN, _gitignore=""
        )
        self.write("compiler", COMPILER).chmod(0o755)
        self.write("compiler.version", "1")
        self.env = {name: value for name, value in self.env.items() if not re.match("CCACHE|CMAKE", name)}
        self.env |= {"CC": str(self.folder / "compiler"), "TOKPACE_GPU": "off"}
        self.tokpace("init")
        text = (self.repo.folder / "tokpace.ini").read_text()
        text = re.sub(r"(?m)^(kind|param) = .*\n", "", text)
        start = rf'start = \1 >"$TOKPACE_CACHE/value" && exec {driver_command()}'
        self.write("a repo/tokpace.ini", re.sub(r"(?m)^start = (\S+).*", start, text))

    def commit(self, path, text):
        self.write(f"a repo/{path}", text)
        self.repo.git("add", path)
        self.repo.git("commit", "-qm", "Change")

    def measure(self, target):
        """The value that the measured program has, and the files that were compiled for it."""
        log = self.write("compiler.log", "")
        self.report = self.json("run", target, *FEW)
        compiled = re.findall(r"\b(kernel|other|server|bench)\.c\.o\b", log.read_text())
        return int((self.folder / "cache/value").read_text()), sorted(set(compiled))

    def test_one_tree_serves_the_work_tree_and_every_revision(self):
        self.env["CMAKE_C_COMPILER_LAUNCHER"] = "env"  # which keeps ccache out
        self.commit("data.json", "{}")
        self.assertEqual(self.measure("llama.cpp"), (1, ["kernel", "other", "server"]))
        self.assertFalse(self.report["targets"][0]["dirty"])
        self.assertEqual(self.repo.git("status", "--porcelain"), "?? tokpace.ini")
        self.assertEqual(self.measure("HEAD~"), (1, []))
        self.assertEqual(self.measure("llama-bench"), (1, ["bench"]))
        self.write("a repo/include/llama.h", "#define VALUE 2\n")
        self.assertEqual(self.measure("llama.cpp"), (2, ["kernel"]))
        self.commit("first/llama.h", "#define VALUE 3\n")
        self.assertEqual(self.measure("HEAD")[0], 3)
        self.write("compiler.version", "2")
        self.assertEqual(self.measure("HEAD"), (3, ["kernel", "other", "server"]))

    def test_ccache_keeps_objects_when_the_tree_starts_from_nothing(self):
        if not shutil.which("ccache"):
            self.skipTest("ccache is missing")
        self.measure("HEAD")
        self.commit("first/llama.h", "#define VALUE 3\n")
        self.assertEqual(self.measure("HEAD"), (3, ["kernel"]))
        self.assertTrue((self.folder / "cache/objects").exists())
        self.tokpace("cache", "--clear")
        self.assertFalse((self.folder / "cache/objects").exists())


class AnyBuild(RepositoryTest):
    def test_objects_from_a_clock_that_was_ahead_are_not_reused(self):
        self.repo.commit(Makefile="object: speed\n\tcp speed object\n")
        build = 'make -s && cp object "$TOKPACE_CACHE/seen"'
        self.write("a repo/tokpace.ini", f"[target mine]\nbuild = {build}\nstart = {driver_command()}")
        self.tokpace("run", "HEAD", *FEW)
        for path in self.folder.glob("cache/checkouts/*/**/*"):
            os.utime(path, (time.time() + 3600,) * 2)
        self.repo.commit(ms=11)
        self.tokpace("run", "HEAD", *FEW)
        self.assertEqual((self.folder / "cache/seen").read_text(), "--first-ms 11")

    def test_a_long_build_names_its_log_and_shows_its_last_whole_line(self):
        self.env["TOKPACE_API_KEY"] = "printed-by-the-build"
        script = r"""printf '\033[32m[ 45%%] Building with %s\nunfinished' "$TOKPACE_API_KEY"; sleep 600"""
        self.repo.commit(check_sh=script)
        process = self.start("tokpace", "run", "HEAD", *FEW)
        lines = [process.stderr.readline() for _ in range(3)]
        process.terminate()
        process.communicate()
        self.assertEqual((lines[0], lines[2]), ("Building mine@HEAD\n", "  0:05 [ 45%] Building with ***\n"))
        with open(lines[1].removeprefix("  log: ").strip()) as log:
            self.assertIn("unfinished", log.read())


unittest.main()
