"""Bisecting real repositories, with huge effects. The search's accuracy is in test_search.c."""

import os
import shlex
import signal
import subprocess
import unittest

from support.programs import BIN, EMULATED, ROOT, TINY
from support.repository import CASE, Repository, RepositoryTest


class Bisect(RepositoryTest):
    def culprits(self, *options):
        self.report = self.json("bisect", self.good, "main", *CASE, *options, status=1)
        return self.report["culprits"]

    def test_it_names_the_commit_and_its_command_reproduces_the_loss(self):
        self.repo.pad(3)
        subject = 'Say "$(touch pwned)" & `it`; it\'s | slow'
        guilty = self.repo.commit(subject, ms=80, **{"a file; $x": ""})
        self.repo.pad(4)
        (culprit,) = self.culprits()
        facts = [culprit[key] for key in ("commit", "kind", "subject", "author", "files")]
        self.assertEqual(
            facts, [guilty, "commit", subject, "Test <test@example.com>", ["a file; $x", "speed"]]
        )
        self.assertTrue(culprit["probability"] > 0.95 and culprit["slowdown_pct"] > 200, culprit)
        self.tokpace(*shlex.split(culprit["reproduce"])[1:], status=1)
        self.assertEqual(self.repo.git("status", "--porcelain"), "")
        self.assertIn("No regression", self.tokpace("bisect", guilty, "main", *CASE).stdout)

    def test_two_culprits_one_of_them_hidden_by_commits_that_fail(self):
        first = self.repo.commit(speed="--first-ms 40 --text a")
        self.repo.pad(1)
        hidden = [
            self.repo.commit(check_sh="false"),
            self.repo.commit(check_sh="true", speed="--fault crash"),
        ]
        hidden += [self.repo.commit(speed="--fault hang"), self.repo.commit(speed="--first-ms 160 --text b")]
        found = [(each["kind"], each["candidates"]) for each in self.culprits("--timeout", 3)]
        self.assertEqual(found, [("commit", [first]), ("range", hidden)])
        self.assertEqual(len(self.report["skipped"]), 3)
        changed = [each["evidence"] for each in self.report["findings"] if each["code"] == "output-changed"]
        self.assertCountEqual(
            [text.partition(":")[0] for text in changed], [f"mine@{first[:10]}", f"mine@{hidden[-1][:10]}"]
        )

    def test_it_goes_into_a_merge_and_then_into_a_submodule(self):
        library = Repository(self.folder / "a library")
        library.commit(ms=10)
        self.repo.git("submodule", "add", library.folder, "deps/the lib")
        self.good = self.repo.commit()
        self.configure("'deps/the lib/speed'")
        library.pad(2)
        guilty = library.commit("Slow down", ms=80)
        library.pad(1)
        self.repo.git("checkout", "-qb", "topic")
        self.repo.pad(1)
        self.repo.git("submodule", "update", "--remote")
        self.repo.commit("Bump")
        self.repo.git("checkout", "-q", "main")
        self.repo.git("submodule", "deinit", "-f", "--all")
        self.repo.pad(1)
        self.repo.git("merge", "--no-ff", "-m", "Merge", "topic")
        (culprit,) = self.culprits()
        facts = [culprit[key] for key in ("commit", "within", "through")]
        self.assertEqual(facts, [guilty, "deps/the lib", self.repo.git("rev-parse", "main")])
        self.tokpace(*shlex.split(culprit["reproduce"])[1:], status=1)

    def test_it_finds_a_commit_on_a_branch_that_has_merged_main(self):
        self.repo.git("checkout", "-qb", "topic")
        guilty = self.repo.commit(ms=80)
        self.repo.git("checkout", "-q", "main")
        self.repo.commit("Aside")
        for branch, other in ("topic", "main"), ("main", "topic"):
            self.repo.git("checkout", "-q", branch)
            self.repo.git("merge", "--no-ff", "-m", "Merge", other)
        self.assertEqual([each["commit"] for each in self.culprits()], [guilty])

    def test_it_goes_into_a_dependency_that_a_manifest_pins(self):
        library = Repository(self.folder / "a library")
        old, _, guilty, new = library.commit(ms=10), library.commit(), library.commit(ms=80), library.commit()
        resolve = f'git -C {shlex.quote(str(library.folder))} show "$(cut -d= -f2 lock)":speed >resolved'
        self.good = self.repo.commit(lock=f"library={old}", check_sh=resolve)
        self.repo.commit(lock=f"library={new}")
        self.configure("resolved")
        (culprit,) = self.culprits(
            "--dependency", library.folder.as_uri(), "--pin", "echo library={rev} >lock"
        )
        self.assertEqual(culprit["commit"], guilty)
        self.tokpace(*shlex.split(culprit["reproduce"])[1:], status=1)

    def test_the_files_that_a_pin_adds_stay_out_of_other_versions(self):
        seen = self.folder / "seen"
        self.repo.commit(check_sh=f"echo vendored-* >>{shlex.quote(str(seen))}")
        for version in "HEAD+=1111111", "HEAD+=2222222", "HEAD":
            self.tokpace("run", f"mine@{version}", "--pin", "touch vendored-{rev}", *CASE, "--samples", 1)
        self.assertEqual(seen.read_text().split(), ["vendored-1111111", "vendored-2222222", "vendored-*"])

    def test_a_manifest_may_name_the_dependencys_tags_without_their_v(self):
        library = Repository(self.folder / "library")
        library.git("tag", "v1.0", library.commit(ms=10))
        guilty = library.commit(ms=80)
        library.git("tag", "v1.1", library.commit())
        show = f"git -C {shlex.quote(str(library.folder))} show"
        resolve = f'at=$(cut -d= -f2 lock); {{ {show} "v$at":speed || {show} "$at":speed; }} >resolved'
        self.good = self.repo.commit(lock="library=1.0", check_sh=resolve)
        self.repo.commit(lock="library=1.1")
        self.configure("resolved")
        (culprit,) = self.culprits("--dependency", library.folder, "--pin", "echo library={rev} >lock")
        self.assertEqual(culprit["commit"], guilty)

    def test_an_interrupted_bisection_resumes(self):
        self.repo.pad(5)
        guilty = self.repo.commit(ms=80)
        self.repo.pad(6)
        for number in signal.SIGINT, signal.SIGKILL:
            process = self.start("tokpace", "bisect", self.good, "main", *CASE)
            next(line for line in process.stderr if " against " in line)
            process.send_signal(number)
            process.communicate()
        self.assertEqual(self.culprits()[0]["commit"], guilty)
        self.assertGreaterEqual(self.report["resumed_steps"], 2)
        self.assertEqual(self.stored("SELECT count(*), count(finished) FROM bisections"), [(1, 1)])

    def test_git_bisect_run_finds_it_and_never_takes_our_error_for_bad(self):
        self.repo.commit(check_sh="false")
        self.repo.commit(check_sh="true")
        guilty = self.repo.commit(ms=80)
        self.repo.git("checkout", "-q", "main~2")
        self.tokpace("bisect-step", self.good, *CASE, status=125)
        for args in (
            (self.good, "--no-such-option"),
            ("nowhere",),
            (),
            (self.good, "--db", "speed"),
            ("HEAD",),
        ):
            self.tokpace("bisect-step", *args, *CASE, status=128)
        self.repo.git("bisect", "start", "main", self.good)
        command = ["git", "bisect", "run", BIN / "tokpace", "bisect-step", self.good, *CASE]
        subprocess.run(command, cwd=self.repo.folder, env=self.env, capture_output=True, check=True)
        self.assertEqual(self.repo.git("rev-parse", "refs/bisect/bad"), guilty)

    def test_ends_that_make_no_range_get_a_clear_error(self):
        self.repo.git("checkout", "-qb", "topic")
        self.repo.commit("Aside")
        self.repo.git("checkout", "-q", "main")
        self.repo.commit(check_sh="false")
        self.refused(["bisect", "main", self.good], "give the older one first")
        self.refused(["bisect", "topic", "main"], "not an ancestor", self.good[:12])
        self.refused(["bisect", "a b; c", "main"], "unknown revision 'a b; c'")
        self.refused(["bisect", "main", "HEAD"], "the same version")
        self.refused(["bisect", self.good, "main"], "the build of mine@", "failed")

    @unittest.skipIf(
        "sanitize" in BIN.parts or EMULATED or not (ROOT / ".git").exists(),
        "the demo builds the engine from this checkout",
    )
    def test_the_demo_finds_the_string_in_the_sampler(self):
        self.env["PATH"] = f"{BIN}{os.pathsep}{self.env['PATH']}"
        command = [
            ROOT / "examples/bisect-demo",
            "--commits",
            "5",
            self.folder / "demo",
            "--model",
            TINY,
            "--threshold",
            "50",
            "--budget",
            "10s",
        ]
        done = subprocess.run(command, env=self.env, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        self.assertIn("files: engine/sampling/sampler.c", done.stdout)


unittest.main()
