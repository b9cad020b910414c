"""Many processes at once: writers share a store, and measurements share a machine."""

import fcntl
import os
import shlex
import subprocess
import unittest

from support import faults, stores
from support.programs import BIN, ProgramTest, driver, driver_command, wait_for
from support.repository import CASE, RepositoryTest

FEW = *CASE, "--samples", 1
WAITING = "Waiting for another tokpace"


class Writers(ProgramTest):
    def start_eight(self, store):
        """Each has a machine of its own, so none waits for anything but the store."""
        cases = [f"pp{tokens}" for tokens in range(4, 10)]
        table, writers = (stores.FIXTURES / "bench.txt").read_text(), []
        sources = [stores.multiply(stores.restore(self.folder / f"{tag}.db"), [tag]) for tag in "ab"]
        commands = [("run", driver(), "--case", ",".join(cases), "--samples", 1)] * 4
        commands += [("import", self.write(f"{n}.txt", table), "--target", f"writer-{n}") for n in range(2)]
        commands += [("merge", path) for path in sources]
        for number, command in enumerate(commands):
            self.env |= {name: f"{self.folder}/{name}-{number}" for name in ("TOKPACE_LOCK", "TOKPACE_CACHE")}
            writers.append(self.start("tokpace", *command, "--db", store))
        for writer in writers:
            errors = writer.communicate()[1]
            self.assertEqual((writer.returncode, WAITING in errors), (0, False), errors)
        rows = stores.contents(store)
        finished = [stores.finished_cases(rows, run["id"]) for run in rows["runs"] if run["finished"]]
        self.assertEqual(finished.count(cases), 4)
        self.assertLessEqual({"writer-0", "writer-1"}, {target["name"] for target in rows["targets"]})
        for path in sources:
            self.assertEqual(stores.lost(stores.contents(path), rows), [])
        return rows

    def test_eight_make_one_store(self):
        self.start_eight(self.folder / "new/results.db")

    def test_eight_migrate_one_store(self):
        store = stores.restore(self.folder / "old.db", 5)
        old = {run["id"] for run in stores.contents(store)["runs"]}
        self.assertLess(old, {run["id"] for run in self.start_eight(store)["runs"]})


class Machine(RepositoryTest):
    def second_waits(self, **variables):
        first = self.start("tokpace", "run", driver("--fault", "hang", "--record", "first"))
        wait_for((self.repo.folder / "first").exists, "the first measurement")
        self.env |= {name: str(value) for name, value in variables.items()}
        second = self.start("tokpace", "run", driver("--record", "second"), *FEW, "--db", "other.db")
        self.assertIn(WAITING, second.stderr.readline())
        self.assertRaises(subprocess.TimeoutExpired, second.wait, 0.3)
        self.assertFalse((self.repo.folder / "second").exists())
        first.kill()
        self.assertEqual(second.wait(), 0)

    def test_another_home_cache_and_store_wait_all_the_same(self):
        self.second_waits(HOME=self.folder / "home", TOKPACE_CACHE=self.folder / "other", TMPDIR=self.folder)

    def test_another_lock_still_waits_for_the_same_cache(self):
        self.second_waits(TOKPACE_LOCK=self.folder / "other.lock")

    def test_the_lock_is_made_for_all_users_and_needs_no_right_to_write(self):
        lock = self.folder / "machine.lock"
        self.tokpace("run", driver(), *FEW, umask=0o077)
        self.assertEqual(lock.stat().st_mode & 0o777, 0o644)
        lock.write_text("kept")
        lock.chmod(0o444)
        with lock.open() as held:
            fcntl.flock(held, fcntl.LOCK_EX)
            waiter = self.start("tokpace", "run", driver(), *FEW, preexec_fn=faults.obey_permissions)
            self.assertIn(str(lock), waiter.stderr.readline())
        self.assertEqual((waiter.wait(), lock.read_text()), (0, "kept"))

    def test_a_lock_that_is_removed_during_the_wait_is_taken_anew(self):
        lock = self.write("machine.lock", "")
        with lock.open() as old:
            fcntl.flock(old, fcntl.LOCK_EX)
            waiter = self.start("tokpace", "run", driver(), *FEW)
            self.assertIn(WAITING, waiter.stderr.readline())
            lock.unlink()
            with self.write("machine.lock", "").open() as new:
                fcntl.flock(new, fcntl.LOCK_EX)
                old.close()
                self.assertIn(WAITING, waiter.stderr.readline())
        self.assertEqual(waiter.wait(), 0)

    def test_a_link_in_the_locks_place_is_not_followed_and_a_pipe_does_not_block(self):
        lock = self.folder / "machine.lock"
        lock.symlink_to("elsewhere")
        self.assertIn("Warning: cannot lock", self.tokpace("run", driver(), *FEW).stderr)
        self.assertFalse((self.folder / "elsewhere").exists())
        lock.unlink()
        os.mkfifo(lock)
        self.tokpace("run", driver(), *FEW)

    def test_the_caches_lock_may_be_named_as_the_machines(self):
        self.env["TOKPACE_LOCK"] = f"{self.folder}/cache/machine.lock"
        self.assertNotIn(WAITING, self.tokpace("run", "mine@main", *FEW).stderr)

    def nested(self, target, variables=""):
        inner = shlex.join(map(str, [BIN / "tokpace", "run", target, *FEW]))
        return f"driver:{variables} {inner} >&2 && exec {driver_command()}"

    def test_a_tokpace_that_a_target_starts_does_not_wait_for_its_ancestor(self):
        self.tokpace("run", self.nested(self.nested(driver())), *FEW, "--timeout", 60)
        self.assertGreaterEqual(self.stored("SELECT count(*) FROM runs WHERE status = 'complete'"), [(3,)])

    def test_it_builds_only_in_a_cache_of_its_own(self):
        self.refused(["run", self.nested("mine@main"), *FEW], "is using the cache of builds")
        self.tokpace("run", self.nested("mine@main", 'TOKPACE_CACHE="$TOKPACE_CACHE/inner"'), *FEW)


unittest.main()
