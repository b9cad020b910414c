"""Scratch repositories whose engine is the scripted driver, with its speed in a tracked file."""

import os
import subprocess

from support.programs import ProgramTest, driver_command

# The build copies the driver's options, so a build that is wrongly reused shows as the wrong speed.
PROJECT = """[defaults]
threshold = 50
budget = 10s
[target mine]
build = sh check.sh && mkdir -p out && cat {speed} >out/options && echo . >>out/log && cp out/log out/builds
artifacts = out/options out/builds
start = exec {driver} $(cat out/options)
"""
CASE = "--case", "pp4"
IDENTITY = {
    f"GIT_{who}_{what}": text
    for who in ("AUTHOR", "COMMITTER")
    for what, text in (("NAME", "Test"), ("EMAIL", "test@example.com"))
}


def git(folder, *args):
    command = ["git", "-c", "protocol.file.allow=always", "-c", "commit.gpgSign=false", *map(str, args)]
    return subprocess.check_output(
        command, cwd=folder, env=os.environ | IDENTITY, text=True, stderr=subprocess.PIPE
    ).strip()


class Repository:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir(parents=True)
        self.git("init", "-q", "-b", "main")

    def git(self, *args):
        return git(self.folder, *args)

    def commit(self, subject="Change nothing", ms=None, **files):
        """`ms` sets the time to the first token. In the name of one of `files`, '_' stands for '.'."""
        if ms:
            files["speed"] = f"--first-ms {ms}"
        for name, text in files.items():
            (self.folder / name.replace("_", ".")).write_text(text)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", subject)
        return self.git("rev-parse", "HEAD")

    def pad(self, count):
        """Adds commits that change nothing.

        Their messages name the branch, or two branches padded within one second would get the same commits.
        """
        branch = self.git("branch", "--show-current")
        return [self.commit(f"Change nothing, part {i}\n\nOn {branch}.") for i in range(count)]


class RepositoryTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.repo = Repository(self.folder / "a repo")
        self.cwd = self.repo.folder
        self.good = self.repo.commit("Begin", ms=10, check_sh="true", _gitignore="out\ntokpace.ini\n")
        self.configure()

    def configure(self, speed="speed"):
        self.write("a repo/tokpace.ini", PROJECT.format(speed=speed, driver=driver_command()))

    def stored(self, sql):
        return self.query(sql, "a repo/.tokpace/results.db")
