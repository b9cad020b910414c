"""The completions that the programs offer, and what pressing Tab does with it in real shells."""

import os
import re
import shutil
import subprocess
import unittest

from support.programs import BIN, ROOT
from support.repository import RepositoryTest
from support.terminal import Terminal

SCRIPTS = ROOT / "completions"
# What is typed, and the words that Tab makes of it.
TYPED = {
    "tokpace calib": "tokpace calibrate",
    "tokpace run --thres": "tokpace run --threshold",
    "tokpace compare --pairing al": "tokpace compare --pairing alternating",
    "tokpace compare --pairing=sl": "tokpace compare --pairing=sliced",
    "tokpace run --case tg32@d40": "tokpace run --case tg32@d4096",
    "tokpace run engine,threads=2 --suite samp": "tokpace run engine,threads=2 --suite sampling",
    "tokpace bisect topic/": "tokpace bisect topic/faster",
    "tokpace import res": "tokpace import results of today.json",
    "tokpace run --suite res": "tokpace run --suite results of today.json",
    "tokpace run --db=res": "tokpace run --db=results of today.json",
    "tokpace run --seed res": "tokpace run --seed res",
    "tokpace-engine generate --rpc-t": "tokpace-engine generate --rpc-timeout",
}


def needs(shell):
    return unittest.skipUnless(shutil.which(shell), f"{shell} is not installed")


class Completion(RepositoryTest):
    def setUp(self):
        super().setUp()
        self.repo.git("branch", "topic/faster")
        self.write("a repo/results of today.json", "")
        self.write("a repo/bench/mine.ini", "[case tg32@d4096]\n")
        project = self.repo.folder / "tokpace.ini"
        project.write_text(project.read_text().replace("[defaults]", "[defaults]\nsuite_folder = bench"))
        self.env = {k: v for k, v in self.env.items() if not k.startswith("XDG_") and k != "ZDOTDIR"}
        self.env |= {"PATH": f"{BIN}:{os.environ['PATH']}", "HOME": str(self.folder), "TERM": "dumb"}
        self.env |= {"SCRIPTS": str(SCRIPTS)}

    def offers(self, *words, program="tokpace"):
        lines = self.call(program, "complete", "--", *words).stdout.splitlines()
        return [line.partition("\t")[0] for line in lines]

    def test_every_command_and_option_of_the_help_is_offered(self):
        for program in "tokpace", "tokpace-engine":
            commands = re.findall(r"^  ([\w-]+)  ", self.call(program, "--help").stdout, re.M)
            self.assertEqual(self.offers("", program=program), commands)
            for command in commands:
                options = re.findall(r"^  (--[\w-]+)", self.call(program, command, "--help").stdout, re.M)
                self.assertEqual(self.offers(command, "-", program=program), [*options, "--help"])

    def test_values_come_from_the_project(self):
        self.assertEqual(self.offers("compare", ""), ["mine", "engine", "main", "topic/faster"])
        self.assertEqual(self.offers("run", "--suite", "m"), ["mine", ":files"])
        self.assertEqual(self.offers("history", "--metric", "gen"), ["gen_tps"])
        self.assertEqual(self.offers("init", "ol"), ["ollama"])
        self.write("a repo/tokpace.ini", "[broken")
        self.assertEqual(self.offers("run", "--suite", "q"), ["quick", ":files"])

    def test_earlier_words_decide(self):
        self.assertEqual(self.offers("help", "hi"), ["history"])
        self.assertEqual(self.offers("slurm", "--shards", "2", "--", "track", "--ev"), ["--every"])
        self.assertEqual(self.offers("run", "--require-gpu", "mi"), ["mine"])
        self.assertEqual(self.offers("bisect", "main", "main", "")[0], "--target")
        self.assertEqual(self.offers("nonsense", ""), [])

    def test_a_name_that_a_shell_would_interpret_is_not_offered(self):
        self.repo.git("branch", "topic/$(date)")
        self.assertEqual(self.offers("bisect", "topic/"), ["topic/faster"])

    def press_tab(self, shell, setup):
        """Types each line and Tab, and then puts `echo` before the line to see what it has become."""
        with Terminal(shell, 200, env=self.env, cwd=self.repo.folder) as terminal:
            terminal.type(f"{setup}; echo ready$((1 + 1))\n")
            terminal.read("ready2")
            for typed, expected in TYPED.items():
                terminal.type(f"{typed}\t\x05 end$((1 + 1))\x01echo begin$((1 + 1)) \n")
                self.assertIn(f"begin2 {expected} end2", terminal.read("end2"))

    def test_bash(self):
        self.press_tab(["bash", "--norc", "--noprofile"], '. "$SCRIPTS/tokpace.bash"')

    @needs("zsh")
    def test_zsh(self):
        self.press_tab(["zsh", "-f"], 'bindkey -e; fpath+=("$SCRIPTS"); autoload compinit; compinit -u -D')

    @needs("fish")
    def test_fish(self):
        script = 'source "$SCRIPTS/tokpace.fish"; for line in $argv; echo (complete -C $line | cut -f1); end'
        command = ["fish", "--no-config", "-c", script, *TYPED]
        offers = subprocess.check_output(command, env=self.env, cwd=self.repo.folder, text=True).splitlines()
        for (typed, expected), offer in zip(TYPED.items(), offers, strict=True):
            self.assertEqual(f"{typed.rpartition(' ')[0]} {offer}" if offer else typed, expected)


unittest.main(verbosity=2)
