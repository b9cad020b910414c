"""Races of 24 combinations on recorded noise. tests/support/races.h says how they are replayed."""

import json
import subprocess

from support.programs import BIN

REPLAYS = 500
RECORDINGS = "zen3-alternating.pp64+tg16.csv", "zen5.pp64+tg16.csv"
# The extra time of each value of each setting, in percent.
USUAL = "0/40/90,0/25,0/12,0/5"
SCENARIOS = {
    "usual": [f"--sweep={USUAL}"],
    "one at a time": [f"--sweep={USUAL}", "--pairing=restarting"],
    "30 s to load": [f"--sweep={USUAL}", "--load_s=30"],
    "two idle settings": ["--sweep=0/40/90,0/25,0/0,0/0"],
    "all close": ["--sweep=0/4/8,0/6,0/4,0/5"],
    "all equal": ["--sweep=0/0/0,0/0,0/0,0/0"],
}


def replay(runner):
    for recording in RECORDINGS:
        for name, options in SCENARIOS.items():
            command = [BIN / "../tests/replay", f"--recording={recording}", f"--replays={REPLAYS}"]
            got = json.loads(
                subprocess.check_output([*command, "--start_pct=2", "--pairing=alternating", *options])
            )
            what = f"{recording[:4]}, {name}"
            near, by_run, dropped, covered = (
                got[key] / REPLAYS for key in ("near", "run_near", "dropped", "covered")
            )
            share = got["seconds"] / got["full_s"]
            has_losers = not name.startswith("all")
            runner.add(
                f"{what}: time",
                f"{got['seconds']:.0f} s, {share:.0%} of {got['full_s']:.0f} s",
                "under a third" if has_losers else "",
                share < 1 / 3 or not has_losers,
            )
            runner.add(f"{what}: within 3%", f"{near:.1%}, {got['ties']:.1f} ties", "", True)
            runner.add(f"{what}: by `run`", f"{by_run:.1%}, in {got['run_s']:.0f} s", "", True)
            runner.add(f"{what}: best dropped", f"{dropped:.1%}", "at most 2.5%", dropped <= 0.025)
            runner.add(f"{what}: intervals hold", f"{covered:.1%}", "at least 95%", covered >= 0.95)
