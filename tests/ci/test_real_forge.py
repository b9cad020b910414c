"""The workflows of `init --ci` under act, on the host: against a real Gitea, and against the mock of GitHub.

Other people's actions cannot be downloaded here. act does the checkout itself, and the actions for caches
and artifacts are replaced by ones that do nothing.
"""

import json
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from support.forge import TOKEN
from support.gitea import GITEA, REPOSITORY, Gitea
from support.programs import PEERS
from support.pulls import SLOW, PullTest

ACT = shutil.which("act") or shutil.which("act", path=PEERS / "act/bin")
NOTHING = "name: nothing\nruns:\n  using: composite\n  steps:\n    - {shell: sh, run: 'true'}\n"
NO_TOKEN = '[ -z "$GITHUB_TOKEN$GITEA_TOKEN$FORGEJO_TOKEN$TOKPACE_FORGE_TOKEN$GITHUB_ENV$FORGEJO_ENV" ]'


@unittest.skipUnless(ACT and GITEA, "act or Gitea is missing; './dev peers' installs them")
class RealForge(PullTest):
    def plain_folder(self):
        """Neither act nor Gitea quotes its own paths."""
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        return Path(folder.name)

    def add_workflows(self, forge):
        self.repo.git("switch", "-q", "main")
        self.tokpace("init", "--ci", forge, "--source", self.stand_in_source(self.plain_folder()))
        del self.env["TMPDIR"]
        self.on_main(check_sh=NO_TOKEN)

    def act(self, workflow, event, token, variables, status):
        """Runs the workflow on the commit that is checked out in `self.cwd`."""
        home = self.plain_folder()
        shutil.copytree(self.cwd, home / "work")
        for name in "", "restore", "save":
            self.write(home / "nothing" / name / "action.yml", NOTHING)
        command = [ACT, "pull_request", "--workflows", workflow, "--platform", "ubuntu-latest=-self-hosted"]
        command += [
            "--eventpath",
            self.write("event.json", json.dumps(event)),
            "--secret",
            f"GITHUB_TOKEN={token}",
        ]
        command += ["--action-offline-mode", "--no-cache-server", "--container-daemon-socket", "-"]
        written = "".join(path.read_text() for path in (home / "work").glob(".git*/**/*.yml"))
        for action, version in sorted(set(re.findall(r"uses: (actions/[\w-]+)\S*@(\S+)", written))):
            if action != "actions/checkout":
                command += ["--local-repository", f"{action}@{version}={home}/nothing"]
        for name, value in variables.items():
            command += ["--env", f"{name}={value}"]
        env = {
            name: value
            for name, value in self.env.items()
            if not name.startswith(("GITHUB_", "XDG_", "RUNNER_"))
        }
        env |= {"HOME": str(home), "ACT_DISABLE_VERSION_CHECK": "1"}
        done = subprocess.run(
            command, cwd=home / "work", env=env, capture_output=True, text=True, timeout=600
        )
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done.stdout

    def test_the_github_workflow_installs_tokpace_and_stops_a_slow_change(self):
        self.add_workflows("github")
        head = self.repo.commit(ms=SLOW)
        # act copies no empty folder, and git needs the one for references.
        self.pull_request(depth=9).git("tag", "job")
        event = json.loads(Path(self.env["GITHUB_EVENT_PATH"]).read_text())
        variables = {name: self.env[name] for name in ("GITHUB_API_URL", "GITHUB_REPOSITORY")}
        log = self.act(".github/workflows/tokpace.yml", event, TOKEN, variables, status=1)
        self.assertEqual(self.forge.statuses, [(head, "tokpace", "failure")], log)
        self.assertIn("**Regression: ", self.forge.ours()[0])

    def job_variables(self, job):
        names = "api_url", "server_url", "repository", "run_number", "sha"
        return {f"GITHUB_{name.upper()}": job[name] for name in names} | {"GITHUB_RUN_ID": "4711"}

    def assert_shown(self, gitea, commit, state, *verdicts):
        statuses = {
            each["context"]: each for each in gitea.api("GET", f"commits/{commit}/status")["statuses"]
        }
        self.assertEqual(statuses["tokpace"]["status"], state)
        own_page = statuses["tokpace / gate (pull_request)"]["target_url"].removesuffix("/jobs/0")
        self.assertEqual(statuses["tokpace"]["target_url"], gitea.origin + own_page)
        comments = gitea.api("GET", "issues/1/comments")
        found = [
            (each["user"]["login"], re.search(r"(?i)(no )?regression", each["body"])[0]) for each in comments
        ]
        self.assertEqual(found, list(verdicts))

    def test_a_pull_request_on_gitea_is_stopped_and_then_passes(self):
        gitea = Gitea(self.plain_folder())
        self.addCleanup(gitea.close)
        self.add_workflows("gitea")
        slow = self.repo.commit(ms=SLOW)
        gitea.set_up()
        self.repo.git("push", "-q", gitea.url, "main", "topic")
        gitea.open_pull_request("topic")
        job = gitea.next_job()
        self.assertEqual((job["sha"], job["repository"]), (slow, REPOSITORY))
        variables = self.job_variables(job) | {"GITEA_ACTIONS": "true"}
        self.act(".gitea/workflows/tokpace.yml", job["event"], job["token"], variables, status=1)
        self.assert_shown(gitea, slow, "failure", ("gitea-actions", "Regression"))

        # The next job has the variables that Forgejo's runner sets.
        mended = self.repo.commit(ms=10)
        self.repo.git("push", "-q", gitea.url, "topic")
        job = gitea.next_job()
        self.env |= self.job_variables(job) | {
            "GITHUB_ACTIONS": "true",
            "FORGEJO_ACTIONS": "true",
            "FORGEJO_TOKEN": job["token"],
            "FORGEJO_ENV": str(self.write("env", "")),
            "GITHUB_EVENT_PATH": str(self.write("event.json", json.dumps(job["event"]))),
        }
        result = self.folder / "result.json"
        self.gate("--result", result)
        self.assert_shown(gitea, mended, "success", ("gitea-actions", "No regression"))

        # A user's token that may not ask whose it is still finds its own comment again.
        self.env["TOKPACE_FORGE_TOKEN"] = gitea.new_token("write:repository,write:issue")
        result.write_text(result.read_text().replace('"comment":"failure"', '"comment":"always"'))
        for _ in range(2):
            self.tokpace("gate", "--post", result)
        self.assert_shown(
            gitea, mended, "success", ("gitea-actions", "No regression"), ("dev", "No regression")
        )


unittest.main()
