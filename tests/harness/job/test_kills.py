"""SIGKILL at seeded moments: nothing finished is lost, nothing half made is used, and no child stays.

A moment is one of the system calls by which an undisturbed run changes a file, sends a request or starts a
process, or a short while after one. TOKPACE_KILLS sets how many there are, and TOKPACE_KILL_SEED which.
"""

import json
import os
import random
import shutil
import signal
import sys
import tempfile
import unittest
from collections import Counter
from pathlib import Path

from support import faults, stores
from support.hub import MockHub
from support.llama import Llama
from support.programs import ProgramTest, driver, driver_command
from support.repository import CASE, RepositoryTest

KILLS = int(os.environ.get("TOKPACE_KILLS", 40))
SEED = os.environ.get("TOKPACE_KILL_SEED", "1")
UNFINISHED = ".partial", ".incomplete"
# It has neither the group, the parent nor the environment of the command that started it.
HIDDEN_DAEMON = "(env -i setsid sleep 600 >/dev/null 2>&1 </dev/null &)"
TALLY = Counter()


def tearDownModule():
    print("".join(f"\n{count:4} {what}" for what, count in sorted(TALLY.items())), file=sys.stderr)


class Campaign(ProgramTest):
    """A subclass's `check` judges what a kill has left and runs the command again."""

    store = property(lambda self: self.folder / ".tokpace/results.db")

    def reset(self, template):
        shutil.rmtree(self.folder)
        shutil.copytree(template, self.folder, symlinks=True)

    def leftovers(self):
        return [path for path in self.folder.rglob("*") if path.name.endswith((*UNFINISHED, "-journal"))]

    def kill(self, rng, calls, program, args):
        """Returns what it had printed on standard error, or None if it was done before the moment came."""
        name = rng.choice(sorted(calls))
        delay_us = int(10 ** rng.uniform(2, 5)) if name == "spawn" or rng.random() < 0.25 else 0
        self.moment = {"at": f"{name} {rng.randint(1, calls[name])}", "kill_us": delay_us}
        with faults.faults(self, **self.moment):
            outcome = self.call(program, *args, status=None)
        self.had_children = bool(faults.children())
        faults.wait_for_orphans()
        return outcome.stderr if outcome.returncode == -signal.SIGKILL else None

    def campaign(self, fraction, *args, program="tokpace", status=0):
        faults.adopt_orphans()
        self.addCleanup(faults.kill_children)
        rng, name = random.Random(f"{SEED} {self.id()}"), type(self).__name__.lower()
        self.again = lambda: self.call(program, *args, status=status)
        with tempfile.TemporaryDirectory() as template:
            shutil.copytree(self.folder, template, symlinks=True, dirs_exist_ok=True)
            self.before = self.state()
            _, calls = faults.count_calls(self, program, *args, status=status)
            faults.wait_for_orphans()
            self.whole = self.state()
            for _ in range(max(round(KILLS * fraction), 1)):
                for _ in range(20):
                    self.reset(template)
                    printed = self.kill(rng, calls, program, args)
                    if printed is not None and not self.is_done(self.state()):
                        break
                    TALLY["moments came after the work, and were drawn again"] += 1
                else:
                    self.fail("no moment falls inside the work")
                TALLY[f"kills inside the work of {name}"] += 1
                TALLY["  kills left processes to be ended"] += self.had_children
                TALLY["  kills left a journal or a partial file"] += bool(self.leftovers())
                with self.subTest(**self.moment):
                    self.check(self.state(), printed)
                    faults.wait_for_orphans()
                    self.assertEqual([path for path in self.leftovers() if path.stat().st_size], [])

    def state(self):
        return stores.contents(self.store)

    def is_done(self, state):
        return state == self.whole


class Run(Campaign):
    CASES = "pp4", "pp5", "pp6"

    def test_it_keeps_each_case_whose_successor_has_begun(self):
        self.tokpace("run", driver(), "--case", "pp3", "--samples", 1)
        target = f"driver:{HIDDEN_DAEMON}; exec {driver_command('--record', 'requests')}"
        self.args = "run", target, "--case", ",".join(self.CASES), "--samples", 2
        self.campaign(0.25, *self.args)

    def new_runs(self, state):
        return [run for run in state["runs"] if run not in self.before["runs"]]

    def is_done(self, state):
        return any(run["finished"] for run in self.new_runs(state))

    def check(self, state, _):
        self.assertEqual(stores.lost(self.before, state), [])
        record = self.folder / "requests"
        lines = record.read_text().split("\n")[:-1] if record.exists() else []
        begun = {f"pp{json.loads(line)['prompt_tokens']}" for line in lines}
        kept = [name for run in self.new_runs(state) for name in stores.finished_cases(state, run["id"])]
        self.assertLessEqual(set(sorted(begun & set(self.CASES))[:-1]), set(kept))
        for case in state["cases"]:
            own = [row for row in state["samples"] + state["figures"] if row["run_id"] == case["run_id"]]
            own = [row for row in own if row["case_no"] == case["case_no"]]
            self.assertTrue(
                any(row.get("warmup") == 0 for row in own) and any("metric" in row for row in own)
            )
        self.again()
        after = self.state()
        self.assertEqual(stores.lost(state, after), [])
        (run,) = (run for run in self.new_runs(after) if run["status"] == "complete")
        self.assertEqual(stores.finished_cases(after, run["id"]), list(self.CASES))


class Bisect(Campaign, RepositoryTest):
    store = property(lambda self: self.repo.folder / ".tokpace/results.db")

    def test_it_goes_on_from_its_stored_steps_to_the_same_commit(self):
        # A build that was cut short would be as slow as the culprit.
        build = f"{HIDDEN_DAEMON}; cp speed kept; echo --first-ms 100 >speed; sleep 0.02; mv kept speed"
        self.good = self.repo.commit(ms=10, check_sh=build)
        self.repo.pad(1)
        self.guilty = self.repo.commit(ms=100)
        options = "--pairing", "alternating", "--format", "json"
        self.campaign(0.1, "bisect", self.good, "main", *CASE, *options, status=1)

    def is_done(self, state):
        return any(row["finished"] for row in state.get("bisections", []))

    def check(self, state, printed):
        steps = len(state.get("bisection_steps", []))
        self.assertGreaterEqual(steps, printed.count(" against "))
        report = json.loads(self.again().stdout)
        self.assertEqual([culprit["commit"] for culprit in report["culprits"]], [self.guilty])
        self.assertEqual((report["resumed_steps"], report["skipped"]), (steps, []))
        self.assertEqual(set(stores.lost(state, self.state())) - {"bisections"}, set())
        self.assertEqual(self.repo.git("status", "--porcelain"), "")
        self.assertEqual(list(self.repo.folder.glob(".git/**/*.lock")), [])


class AllOrNothing(Campaign):
    def check(self, state, _):
        self.assertIn(state, self.stages)
        self.again()
        self.assertEqual(self.state(), self.whole)


class Import(AllOrNothing):
    def test_it_adds_all_or_nothing(self):
        stores.restore(self.store)
        line = json.loads(
            (Path(__file__).parents[2] / "results/import/pasted/bench.jsonl").read_text().split("\n")[0]
        )
        self.write("many.jsonl", "".join(json.dumps(line | {"n_prompt": n}) + "\n" for n in range(1, 200)))
        self.stages = [self.state()]
        self.campaign(0.175, "import", "many.jsonl")

    def state(self):
        """Without the time of the import."""
        state = super().state()
        return state | {"runs": [run | {"finished": None} for run in state["runs"]]}


class Merge(AllOrNothing):
    def test_it_adds_each_store_whole_or_not_at_all(self):
        sources = [stores.multiply(stores.restore(self.folder / f"{tag}.db"), [tag]) for tag in "ab"]
        stores.restore(self.store)
        halfway = stores.restore(self.folder / "halfway.db")
        self.tokpace("merge", sources[0], "--db", halfway)
        self.stages = [self.state(), stores.contents(halfway)]
        self.sources = {path: path.read_bytes() for path in sources}
        self.campaign(0.175, "merge", *sources)

    def check(self, state, printed):
        super().check(state, printed)
        self.assertEqual({path: path.read_bytes() for path in self.sources}, self.sources)


class Migration(AllOrNothing):
    def test_the_store_stays_in_its_old_format_or_is_all_in_the_new(self):
        stores.multiply(stores.restore(self.store, 5), "ab")
        self.stages = [self.state()]
        self.campaign(0.15, "export")
        self.assertNotEqual(self.whole, self.before)


class Download(Campaign):
    def test_a_file_has_its_name_only_when_it_is_whole(self):
        hub = MockHub()
        self.addCleanup(hub.close)
        hub.repos["me/small"] = Llama().files(shards=2)
        for server in hub.servers:
            server.handle_error = lambda *_: None
        self.env |= {"HF_ENDPOINT": hub.url(), "HF_HUB_OFFLINE": "0"}
        self.campaign(0.15, "convert", "hf:me/small:q8_0", "model.gguf", program="tokpace-engine")

    def state(self):
        files = (path for path in self.folder.rglob("*") if path.is_symlink() or path.is_file())
        return {path: path.read_bytes() for path in files if not path.name.endswith(UNFINISHED)}

    def check(self, state, _):
        self.assertEqual([path for path in state if state[path] != self.whole[path]], [])
        self.again()
        self.assertTrue(self.state() == self.whole)


unittest.main()
