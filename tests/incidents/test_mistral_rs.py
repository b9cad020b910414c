"""mistral.rs: a KV cache that pages under a memory limit, and an unoptimised build."""

import os
import shlex
import shutil
import sys
import unittest
from pathlib import Path

from support.incident import Incident
from support.programs import ROOT, TINY, causes

# This driver keeps its whole KV cache in a mapped file, and reads a part of it for each token.
DRIVER = """
import json, mmap, os, sys
with open(sys.argv[1], "w+b") as file:
    for _ in range(48):
        file.write(os.urandom(1 << 20))
        os.fsync(file.fileno())
    cache = mmap.mmap(file.fileno(), 0)
cache.madvise(mmap.MADV_RANDOM)
print('{"protocol":1,"engine":"mistral.rs"}', flush=True)
for line in sys.stdin:
    for token in range(json.loads(line)["max_tokens"]):
        sum(cache[token * (6 << 20) : (token + 1) * (6 << 20) : 4096])
        print('{"token":"a"}', flush=True)
    print('{"done":true}', flush=True)
"""
# Both faults make the engine dozens of times slower, so the verdict comes long before the budget ends.
HUGE_EFFECT = "--threshold", 100, "--budget", 40


class MistralRs(Incident):
    def limited_group(self, megabytes):
        """Makes a control group with a memory limit below this process's own, in cgroups version 1 or 2."""
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers in ("memory", ""):
                group = Path("/sys/fs/cgroup", controllers, path[1:], f"tokpace-{os.getpid()}")
                limit = group / ("memory.limit_in_bytes" if controllers else "memory.max")
                if os.access(group.parent, os.W_OK) and (group.parent / limit.name).exists():
                    group.mkdir()
                    self.addCleanup(group.rmdir)
                    if limit.exists():
                        limit.write_text(f"{megabytes}M")
                        return group
        return self.skipTest("this user cannot limit a process's memory")

    def test_a_cache_that_pages(self):
        group, caches = self.limited_group(32), ROOT / "build/caches"
        # The files go in the build folder, since a temporary folder may be in memory and could not page.
        caches.mkdir(exist_ok=True)
        self.addCleanup(shutil.rmtree, caches)
        command = shlex.join([sys.executable, "-S", str(self.write("driver.py", DRIVER))])
        roomy = f"driver:exec {command} {shlex.quote(f'{caches}/roomy')}"
        tight = f"driver:echo $$ >{group}/cgroup.procs && exec {command} {shlex.quote(f'{caches}/tight')}"
        self.assertEqual(causes(self.json("run", roomy, "--case", "pp4+tg8", "--samples", 3)), {})
        options = "--case", "pp4+tg8", "--pairing", "alternating", *HUGE_EFFECT
        finding, _ = self.assert_cause("memory-pressure", "compare", roomy, tight, *options, status=1)
        self.assertIn("--pa-context-len", finding["remedy"])

    def test_an_unoptimised_build(self):
        repo = self.copy_sources()
        repo.commit()
        repo.git("switch", "-qc", "topic")
        repo.commit(tokpace_ini=(repo.folder / "tokpace.ini").read_text().replace("=Release", "=Debug"))
        self.assert_cause("debug-build", "gate", "--model", TINY, "--case", "pp64", *HUGE_EFFECT, status=1)


unittest.main()
