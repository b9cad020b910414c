"""A real Gitea on loopback, with one user, one private repository, and a registered runner.

Gitea's own runner is not packaged, so this takes jobs as a runner does, through the runners' protocol. A job
thus has the event, the context and the token that Gitea made for it.
"""

import getpass
import json
import os
import shutil
import subprocess
import time
import urllib.request

from support.loopback import free_port
from support.programs import PEERS, wait_for

GITEA = shutil.which("gitea") or shutil.which("gitea", path=PEERS / "gitea/bin")
USER, REPOSITORY = "dev", "dev/engine"
SETTINGS = """RUN_USER = {user}
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = MEMORY
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
[queue]
TYPE = channel
[log]
LEVEL = Warn
"""


class Gitea:
    def __init__(self, folder):
        """`folder` must be empty, and its name plain, since Gitea writes it into scripts."""
        port = free_port()
        self.origin, self.token, self.runner = f"http://127.0.0.1:{port}", "", {}
        (folder / "app.ini").write_text(SETTINGS.format(user=getpass.getuser(), port=port))
        self.command = [GITEA, "--work-path", folder, "--config", folder / "app.ini"]
        self.env = {"PATH": os.environ["PATH"], "HOME": str(folder), "USER": getpass.getuser()}
        self.log = folder / "log.txt"
        with self.log.open("w") as log:
            self.process = subprocess.Popen([*self.command, "web"], env=self.env, stdout=log, stderr=log)

    def close(self):
        self.process.kill()
        self.process.wait()

    def set_up(self):
        wait_for(self.is_up, "Gitea to start")
        account = "--username", USER, "--email", "dev@example.com", "--random-password"
        made = self.admin(
            "admin", "user", "create", *account, "--must-change-password=false", "--access-token"
        )
        self.token = next(word for word in made.split() if len(word) == 40)
        self.send("POST", "/api/v1/user/repos", {"name": "engine", "private": True})
        self.url = f"{self.origin}/{REPOSITORY}.git".replace("//", f"//{USER}:{self.token}@")
        token = self.api("POST", "actions/runners/registration-token")["token"]
        runner = self.as_runner("Register", {"name": "test", "token": token, "labels": ["ubuntu-latest"]})
        self.runner = {"x-runner-uuid": runner["runner"]["uuid"], "x-runner-token": runner["runner"]["token"]}

    def is_up(self):
        assert self.process.poll() is None, self.log.read_text()
        try:
            return self.send("GET", "/api/v1/version")
        except OSError:
            return None

    def admin(self, *args):
        return subprocess.check_output([*self.command, *args], env=self.env, text=True)

    def send(self, method, path, body=None, headers=None):
        if headers is None:
            headers = {"Authorization": f"token {self.token}"} if self.token else {}
        data = None if body is None else json.dumps(body).encode()
        headers = headers | {"Content-Type": "application/json"}
        request = urllib.request.Request(self.origin + path, data, headers, method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60) as reply:
            return json.loads(reply.read() or "null")

    def api(self, method, route, body=None):
        return self.send(method, f"/api/v1/repos/{REPOSITORY}/{route}", body)

    def as_runner(self, call, body):
        return self.send("POST", f"/api/actions/runner.v1.RunnerService/{call}", body, self.runner)

    def open_pull_request(self, head):
        """Gitea learns of pushed branches in the background, so this waits for that."""

        def is_known():
            return not self.send("GET", f"/api/v1/repos/{REPOSITORY}")["empty"] and {"main", head} <= {
                branch["name"] for branch in self.api("GET", "branches") or []
            }

        wait_for(is_known, "Gitea to see the branches")
        return self.api("POST", "pulls", {"base": "main", "head": head, "title": "A change"})

    def new_token(self, scopes):
        options = "--username", USER, "--token-name", scopes, "--scopes", scopes, "--raw"
        return self.admin("admin", "user", "generate-access-token", *options).split()[-1]

    def next_job(self):
        """Waits for a job, and returns its `github` context."""
        for _ in range(600):
            if task := self.as_runner("FetchTask", {}).get("task"):
                return task["context"]
            time.sleep(0.1)
        raise AssertionError("Gitea started no job\n" + self.log.read_text())
