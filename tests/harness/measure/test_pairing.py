"""Pairing real processes: freezing, falling back and Ctrl-Z. The differences are far above the noise."""

import os
import re
import shutil
import signal
import time
import unittest

from support.programs import ProgramTest, driver, state_of, wait_for

WORK = "--work", "--first-ms", 60, "--gap-ms", 10
CASE = "--case", "pp8+tg6", "--threshold", 50, "--budget", 60


class Pairing(ProgramTest):
    def row(self, base, head, *options, status):
        self.report = self.json("compare", driver(*base), driver(*head), *CASE, *options, status=status)
        return next(row for row in self.report["rows"] if row["metric"] == "ttft_ms")

    def codes(self):
        return [finding["code"] for finding in self.report["findings"]]

    def test_real_work_is_sliced_and_its_figures_come_from_whole_requests(self):
        # Time that a hypervisor takes looks like a short wait, and then tokpace rightly does not slice.
        for _ in range(3):
            shutil.rmtree(self.folder / ".tokpace", ignore_errors=True)
            row = self.row(WORK, (*WORK, "--first-ms", 240), status=1)
            if not re.search(r"waits: at least \d% ", row["pairing_reason"]):
                break
        self.assertEqual(row["pairing"], "sliced", row)
        self.assertTrue(150 < row["slowdown_pct"] < 600, row)
        self.assertAlmostEqual(row["head"] / row["base"], 1 + row["slowdown_pct"] / 100)
        counts = dict(
            self.query("SELECT sliced, count(*) FROM samples WHERE target_no AND NOT warmup GROUP BY 1")
        )
        self.assertEqual(counts[1], row["pairs"])
        self.assertEqual(counts[0], self.report["results"][1]["metrics"]["ttft_ms"]["samples"])

    def test_a_sleep_beside_a_spinning_thread_ends_slicing(self):
        base = *WORK, "--first-ms", 200, "--spinner"
        row = self.row(base, (*base, "--sleep-ms", 600), "--threshold", 20, status=1)
        self.assertEqual(row["pairing"], "alternating", row)
        self.assertIn("goes on while it is frozen", row["pairing_reason"])

    def test_each_pairing_can_be_forced(self):
        base, head = ("--first-ms", 30), ("--first-ms", 150)
        for pairing in ("alternating", "restarting", "sliced"):
            self.assertEqual(self.row(base, head, "--pairing", pairing, status=1)["pairing"], pairing)
            self.assertEqual("slicing-invalid" in self.codes(), pairing == "sliced")

    def test_a_target_that_freezing_breaks_is_not_frozen(self):
        row = self.row(WORK, (*WORK, "--fault", "interrupted"), status=0)
        self.assertIn("head failed after being frozen", row["pairing_reason"])
        self.assertIn("pairing-failure", self.codes())

    def test_targets_that_cannot_run_together_restart(self):
        exclusive = *WORK, "--lock", "device"
        self.assertEqual(self.row(exclusive, exclusive, status=0)["pairing"], "restarting")

    def test_ctrl_z_stops_the_targets_and_spoils_no_sample(self):
        target = driver(*WORK, "--pids", "pids", "--record", "requests")
        for command, number in (
            ("compare", signal.SIGTSTP),
            ("compare", signal.SIGSTOP),
            ("run", signal.SIGTSTP),
        ):
            record, pids = self.write("requests", ""), self.write("pids", "")
            args = (target, target, *CASE) if command == "compare" else (target, *CASE[:2], "--samples", 12)
            db = f"{command}{number}.db"
            # In a group of its own, as under a shell: the system ignores Ctrl-Z for an orphaned group.
            process = self.start("tokpace", command, *args, "--timeout", 3, "--db", db, preexec_fn=os.setpgrp)
            wait_for(lambda record=record: record.read_text().count("\n") >= 3, "a counted request")
            process.send_signal(number)
            wait_for(lambda process=process: state_of(process.pid) == "T", "tokpace to stop")
            time.sleep(4)
            if number == signal.SIGTSTP:
                self.assertLessEqual(
                    {state_of(line.split()[0]) for line in pids.read_text().splitlines()}, set("TXZ")
                )
            process.send_signal(signal.SIGCONT)
            out, errors = process.communicate()
            self.assertEqual(process.returncode, 0, out + errors)
            times = self.query(
                "SELECT min(e2e_ns), max(e2e_ns), max(load_ns) FROM samples WHERE NOT warmup", db
            )
            self.assertTrue(times[0][0] > 50e6 and max(times[0][1:]) < 3e9, times)


unittest.main()
