"""Runs a program under caps on memory and CPU time, so that a refusal is shown to be quick and small."""

import functools
import resource
import sys

from support.programs import BIN, EMULATED, ProgramTest


@functools.cache
def is_instrumented():
    """Whether the programs run under a sanitizer or an emulator.

    Either reserves terabytes of addresses and is many times slower, so the usual caps cannot apply.
    """
    program = (BIN / "tokpace").read_bytes()
    found = EMULATED or b"__asan_init" in program or b"__tsan_init" in program
    if found:
        print("skipped: the caps on memory, under a sanitizer or an emulator", file=sys.stderr)
    return found


def caps(memory_mb=512, cpu_s=5):
    """Options for ProgramTest's `call` or `start`. Past a cap, a signal ends the program."""
    limits = {resource.RLIMIT_CPU: cpu_s, resource.RLIMIT_AS: memory_mb << 20}
    if is_instrumented():
        limits = {resource.RLIMIT_CPU: 30 * cpu_s}

    def apply():
        for kind, limit in limits.items():
            resource.setrlimit(kind, (limit, limit))

    return {"preexec_fn": apply}


class CappedTest(ProgramTest):
    def refused_quickly(self, args, *causes, program="tokpace", **limits):
        """Asserts that the command exits with 2 within the caps, with each of `causes` in its message."""
        message = self.call(program, *args, status=2, **caps(**limits)).stderr
        for cause in causes:
            self.assertIn(cause, message)
