"""A repository with a tracked tokpace.ini and a branch to gate, and made-up GitHub and GitLab jobs for it."""

import json

from support.forge import PULL, TOKEN, GitHub, GitLab
from support.programs import BIN, ProgramTest, driver_command
from support.repository import Repository

SLOW = 100


def project(defaults="threshold = 100", gate="", options="speed"):
    return (
        f"[defaults]\nsuite = suite.ini\nbudget = 10s\npairing = alternating\n{defaults}\n[gate]\n{gate}\n"
        f"[target mine]\nbuild = sh check.sh && mkdir -p out && cp {options} out/options\nartifacts = out\n"
        f"start = exec {driver_command()} $(cat out/options)\n"
    )


class PullTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.repo = Repository(self.folder / "a repo")
        self.cwd = self.repo.folder
        files = {
            "check_sh": "true",
            "tokpace_ini": project(),
            "suite_ini": "[suite]\ngate = ttft_ms\nendurance = no\n[case pp4]\n",
        }
        self.base = self.repo.commit("Begin", ms=10, **files)
        self.repo.git("switch", "-qc", "topic")

    def on_main(self, **changes):
        """Moves main, and starts the branch again from there."""
        self.repo.git("switch", "-q", "main")
        self.base = self.repo.commit("Set up", **changes)
        self.repo.git("switch", "-qC", "topic")

    def gate(self, *args, status=0):
        return self.json("gate", *args, status=status)

    def stand_in_source(self, folder=None):
        """A repository whose `./dev build` gives the tokpace under test."""
        source = Repository((folder or self.folder) / 'tokpace "source"')
        script = f'#!/bin/sh\ncd "$(dirname "$0")" && mkdir build && ln -s "{BIN}" build/bin\n'
        self.write(source.folder / "dev", script).chmod(0o755)
        source.commit()
        self.env |= {"PATH": "/usr/bin:/bin", "RUNNER_TEMP": str(self.folder), "TMPDIR": str(self.folder)}
        return str(source.folder)

    def check_out(self, ref, depth=1):
        """Clones as a CI runner does: with a shallow history and a detached HEAD."""
        job = Repository(self.folder / f"job {len(list(self.folder.glob('job *')))}")
        job.git("remote", "add", "origin", self.repo.folder.as_uri())
        job.git("fetch", "-q", f"--depth={depth}", "origin", ref)
        job.git("checkout", "-q", "--detach", "FETCH_HEAD")
        self.cwd = job.folder
        return job

    def merge_commit(self):
        self.repo.git("switch", "-q", "--detach", "main")
        self.repo.git("merge", "-q", "--no-ff", "-m", "Merge", "topic")
        self.repo.git("update-ref", f"refs/pull/{PULL}/merge", "HEAD")
        self.repo.git("switch", "-q", "topic")
        return self.repo.git("rev-parse", f"refs/pull/{PULL}/merge")

    def serve(self, kind):
        if not hasattr(self, "forge"):
            self.forge = kind()
            self.addCleanup(self.forge.close)
        self.forge.head = self.repo.git("rev-parse", "topic")
        return self.forge.origin

    def github_job(self, name, commit, **event):
        self.env |= {
            "GITHUB_ACTIONS": "true",
            "GITHUB_API_URL": self.serve(GitHub) + "/api/v3",
            "GITHUB_REPOSITORY": "o/r",
            "GITHUB_TOKEN": TOKEN,
            "GITHUB_SHA": commit,
            "GITHUB_EVENT_NAME": name,
            "GITHUB_EVENT_PATH": str(self.write("event.json", json.dumps(event))),
            "GITHUB_STEP_SUMMARY": str(self.write("summary.md", "")),
            "GITHUB_OUTPUT": str(self.write("outputs", "")),
        }

    def pull_request(self, checks_out=None, depth=1, **members):
        merge, head = self.merge_commit(), self.repo.git("rev-parse", "topic")
        pull = {"number": PULL, "head": {"sha": head}, "base": {"sha": self.base, "ref": "main"}} | members
        self.github_job("pull_request", merge, pull_request=pull)
        return self.check_out(checks_out or f"refs/pull/{PULL}/merge", depth)

    def merge_request(self, **variables):
        self.env |= {
            "GITLAB_CI": "true",
            "CI_API_V4_URL": self.serve(GitLab) + "/api/v4",
            "CI_PROJECT_ID": "5",
            "GITLAB_TOKEN": TOKEN,
            "CI_COMMIT_SHA": self.forge.head,
            "CI_MERGE_REQUEST_IID": str(PULL),
            "CI_MERGE_REQUEST_DIFF_BASE_SHA": self.base,
        } | variables
        return self.check_out(self.env["CI_COMMIT_SHA"])
