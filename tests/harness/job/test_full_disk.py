"""Where the store cannot be written, a measurement is refused before it starts, or reaches the user."""

import json
import resource
import shlex
import unittest

from support import faults, stores
from support.programs import ProgramTest, driver, driver_command
from support.repository import CASE, RepositoryTest

CASES = "--case", "pp4,pp5", "--samples", 2
RUN = "run", driver("--record", "requests"), *CASES, "--format", "json"


class Unwritable(ProgramTest):
    def setUp(self):
        super().setUp()
        self.store = self.folder / ".tokpace/results.db"
        self.tokpace("run", driver(), "--case", "pp3", "--samples", 1)
        self.original, self.before = self.store.read_bytes(), stores.contents(self.store)
        self.env["TMPDIR"] = str(self.write("tmp/.keep", "").parent)

    def recover(self, outcome, where):
        """Does as the message says, and returns the cases that the store has gained since the start."""
        self.assertIn("cannot use the store", outcome.stderr)
        (command,) = (shlex.split(line) for line in outcome.stderr.splitlines() if "tokpace merge" in line)
        self.assertIn(where, command[2])
        self.write(
            "FILE", "".join(f"2026-01-01T10:00:00Z {line}\r\n" for line in outcome.stderr.splitlines())
        )
        report = json.loads(outcome.stdout)
        self.assertIsNone(report.get("store"))
        self.assertEqual([self.json(*command[1:])["added_runs"] for _ in range(2)], [1, 0])
        after = stores.contents(self.store)
        self.assertEqual(stores.lost(self.before, after), [])
        (run,) = (run for run in after["runs"] if run not in self.before["runs"])
        self.assertIsNotNone(run["finished"])
        stored = [row["value"] for row in after["figures"] if row["run_id"] == run["id"]]
        for result in report["results"]:
            value = result["metrics"]["ttft_ms"]["value"]
            self.assertTrue(any(abs(value - each) < 1e-9 for each in stored if each), (value, stored))
        return stores.finished_cases(after, run["id"])

    def test_a_disk_that_fills_at_any_write(self):
        _, calls = faults.count_calls(self, "tokpace", *RUN)
        seen = set()
        for number in [*range(1, calls["pwrite"], calls["pwrite"] // 12), calls["pwrite"] - 4]:
            with self.subTest(number):
                self.store.write_bytes(self.original)
                record = self.write("requests", "")
                with faults.faults(self, at=f"pwrite {number}", full_folder="/"):
                    outcome = self.tokpace(*RUN, status=None)
                measured = sorted(
                    {f"pp{json.loads(line)['prompt_tokens']}" for line in record.read_text().splitlines()}
                )
                if not measured:
                    self.assertIn("disk is full", outcome.stderr)
                    self.assertEqual(self.store.read_bytes(), self.original)
                elif outcome.returncode:
                    self.assertEqual(self.recover(outcome, "FILE"), measured)
                seen.add((outcome.returncode, len(measured)))
        self.assertLessEqual({(2, 0), (2, 1), (2, 2)}, seen)

    def fill_at_the_first_request(self, folder, *targets):
        record = self.folder / "requests"
        record.unlink(missing_ok=True)
        with faults.faults(self, full_if=record, full_folder=folder):
            return self.tokpace(*RUN, *targets, status=2)

    def test_a_file_in_the_cache_takes_the_run_of_every_target(self):
        outcome = self.fill_at_the_first_request(self.store.parent, driver())
        self.assertEqual(self.recover(outcome, "cache/rescued"), ["pp4", "pp4"])

    def test_in_ci_the_log_has_the_run_too(self):
        self.env["GITHUB_ACTIONS"] = "true"
        outcome = self.fill_at_the_first_request(self.store.parent)
        del self.env["GITHUB_ACTIONS"]
        outcome.stderr = outcome.stderr.partition("cache/rescued")[2]
        self.assertEqual(self.recover(outcome, "FILE"), ["pp4"])

    def test_a_cut_or_changed_log_is_refused_and_its_whole_runs_are_kept(self):
        first, second = (self.fill_at_the_first_request("/").stderr.splitlines(True) for _ in range(2))
        for damaged in (
            first[:10],
            first[5:],
            first[:5] + first[6:],
            [line.replace("AAB", "AAC") for line in first],
        ):
            self.write("log", "".join(damaged + second))
            self.refused(["merge", "log"], "log", "cut short or changed")
            self.assertEqual(len(stores.contents(self.store)["runs"]), 2)

    def test_a_limit_on_the_size_of_files(self):
        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (len(self.original),) * 2)

        outcome = self.tokpace(*RUN[:2], *CASE, "--samples", 60, *RUN[-2:], status=2, preexec_fn=limit)
        self.assertIn("File too large", outcome.stderr)
        self.assertEqual(self.recover(outcome, "cache/rescued"), ["pp4"])

    def protect(self, path):
        self.addCleanup(path.chmod, 0o755)
        path.chmod(0o555)

    def test_a_read_only_folder_or_store_is_refused_before_any_request_and_can_be_read(self):
        ordinary = {"preexec_fn": faults.obey_permissions}
        for path in self.store.parent, self.store:
            self.protect(path)
            for args in RUN, ("import", stores.FIXTURES / "bench.txt"), ("merge", self.store):
                self.assertIn("is read-only", self.tokpace(*args, status=2, **ordinary).stderr)
            self.assertIn("pp3", self.tokpace("export", **ordinary).stdout)
        outcome = self.tokpace(*RUN, "--db", self.store.with_name("new.db"), status=2, **ordinary)
        self.assertIn("Permission denied", outcome.stderr)
        self.assertFalse((self.folder / "requests").exists())
        self.assertEqual(self.store.read_bytes(), self.original)

    def test_a_folder_that_turns_read_only_beside_a_read_only_cache(self):
        for path in self.folder / "cache", *self.folder.glob("cache/*"):
            self.protect(path)
        target = f"driver:chmod 555 .tokpace; exec {driver_command()}"
        outcome = self.tokpace("run", target, *RUN[2:], status=2, preexec_fn=faults.obey_permissions)
        self.store.parent.chmod(0o755)
        self.assertEqual(self.recover(outcome, "tmp/tokpace-"), ["pp4"])

    def test_an_import_a_merge_and_a_migration_change_nothing_and_work_later(self):
        other, old = stores.restore(self.folder / "other.db"), stores.restore(self.folder / "old.db", 5)
        for path, args in (
            (self.store, ["import", stores.FIXTURES / "bench.txt"]),
            (self.store, ["merge", other]),
            (old, ["merge", other]),
        ):
            before = path.read_bytes()
            with faults.faults(self, at="pwrite 8", full_folder=self.folder):
                self.refused([*args, "--db", path], str(path), "disk is full")
            self.assertTrue(path.read_bytes() == before)
            self.tokpace(*args, "--db", path)

    def test_a_model_that_does_not_fit_leaves_no_file(self):
        with faults.faults(self, at="fsync 1", full_folder=self.folder):
            self.refused(["convert", "synthetic:tiny", "m.gguf"], "No space left", program="tokpace-engine")
        self.assertEqual([*self.folder.rglob("*.gguf"), *self.folder.rglob("*.partial")], [])


class Builds(RepositoryTest):
    def test_a_full_disk_is_not_blamed_on_a_commit(self):
        self.repo.commit(check_sh='[ ! -e "$FULL" ] || { : >"$FULL.now"; exit 1; }')
        guilty = self.repo.commit(check_sh="true", ms=100)
        self.env["FULL"] = str(self.write("full", ""))
        args = "bisect", self.good, "main", *CASE
        with faults.faults(self, full_if=self.folder / "full.now"):
            self.refused(args, "is full")
        (self.folder / "full").unlink()
        report = self.json(*args, status=1)
        self.assertEqual(
            [(each["kind"], each["commit"]) for each in report["culprits"]], [("commit", guilty)]
        )


unittest.main()
