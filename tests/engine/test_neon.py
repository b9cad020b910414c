"""The NEON kernels, cross-compiled and run under qemu-user."""

import shutil
import subprocess
import unittest

from support.programs import ROOT, ProgramTest, skip_all

COMPILER, EMULATOR = "aarch64-linux-gnu-gcc", "qemu-aarch64"
if not (shutil.which(COMPILER) and shutil.which(EMULATOR)):
    skip_all(f"{COMPILER} or {EMULATOR} is missing; './dev peers' installs them")

FLAGS = "-std=c17 -D_GNU_SOURCE -O2 -ffp-contract=off -ffunction-sections -Wall -Wextra -Wconversion -Werror"
SOURCES = [ROOT / f"engine/cpu/{name}.c" for name in ("check", "kernels", "panel", "portable")]
SOURCES += [ROOT / f"common/util/{name}.c" for name in ("alloc", "buf", "choice", "error", "text")]
SOURCES += [ROOT / "common/modelfile/weights.c", ROOT / "tests/engine/arm/check.c"]


class Neon(ProgramTest):
    def compile(self, *args):
        subprocess.run([COMPILER, *FLAGS.split(), "-I", ROOT, *args], cwd=self.folder, check=True)

    def check(self, cpu):
        return subprocess.check_output([EMULATOR, "-cpu", cpu, self.folder / "check"], text=True).splitlines()

    def test_they_match_the_reference_and_an_older_core_does_without_them(self):
        self.compile("-march=armv8.2-a+dotprod", "-c", ROOT / "engine/cpu/neon_matmul.c")
        self.compile(*SOURCES, "neon_matmul.o", "-static", "-Wl,--gc-sections", "-lm", "-o", "check")
        for cpu, level in (("neoverse-n1", "neon"), ("cortex-a72", "portable")):
            lines = self.check(cpu)
            self.assertIn(f"{level} matmul q4_k ok", lines)
            self.assertEqual([line for line in lines if not line.endswith(" ok")], [])


unittest.main()
