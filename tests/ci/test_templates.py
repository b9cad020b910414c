"""The files that `init --ci` writes. Their scripts run here as a runner would run them."""

import os
import re
import shutil
import subprocess
import textwrap
import unittest
from http.server import HTTPServer

from support.loopback import QuietHandler, serve_in_background
from support.programs import PEERS, ROOT
from support.pulls import SLOW, PullTest

ACTIONLINT = shutil.which("actionlint") or shutil.which("actionlint", path=PEERS / "actionlint/bin")


def scripts(path, opening):
    """The block scalars that follow `opening`."""
    blocks = re.findall(rf"(?m)^( *){opening} \|\n((?:\1  .*\n)+)", path.read_text())
    return [textwrap.dedent(block) for _, block in blocks]


class Registry(QuietHandler):
    """GitLab's generic packages, for one file."""

    def do_GET(self):
        self.send_response(self.server.refusal or (200 if self.server.held else 404))
        self.end_headers()
        self.wfile.write(self.server.held)

    def do_PUT(self):
        self.server.held = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(201 if self.headers["JOB-TOKEN"] == "job-token" else 401)
        self.end_headers()


class Templates(PullTest):
    def shell(self, script, status=0, **variables):
        command = ["bash", "-eo", "pipefail", "-c", script]
        done = subprocess.run(command, cwd=self.cwd, env=self.env | variables, capture_output=True, text=True)
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done.stdout

    def test_nothing_of_the_users_is_replaced(self):
        before = self.write("a repo/.gitlab-ci.yml", "mine:"), (self.cwd / "tokpace.ini").read_text()
        self.assertIn("under 'include:'", self.tokpace("init", "--ci", "gitlab").stdout)
        self.refused(["init", "--ci", "gitlab"], "exists already")
        self.tokpace("init", "--ci", "gitlab", "--force", "--source", 'https://host/a "b".git')
        self.assertIn(
            r'TOKPACE_SOURCE: "https://host/a \"b\".git"', (self.cwd / ".gitlab/tokpace.yml").read_text()
        )
        self.assertEqual(
            (before[0].read_text(), (self.cwd / "tokpace.ini").read_text()), ("mine:", before[1])
        )
        self.refused(["init", "--ci", "jenkins"], "choose from github, gitlab")
        self.refused(["init", "--ci", "githbu"], "did you mean 'github'")

    def test_the_source_is_known_or_asked_for(self):
        out = self.tokpace("init", "--ci", "github").stdout
        action = self.cwd / ".github/actions/tokpace/action.yml"
        if known := re.search(r"build tokpace from (https://\S+),", out):
            self.assertIn(f'default: "{known[1]}"', action.read_text())
            return
        self.assertIn("tokpace init --ci github --source URL", out)
        ours, theirs = os.openpty()
        self.addCleanup(os.close, ours)
        self.addCleanup(os.close, theirs)
        os.write(ours, b"https://host/typed.git\n")
        self.assertEqual(
            self.start("tokpace", "init", "--ci", "github", stdin=theirs, stderr=theirs).wait(), 0
        )
        self.assertIn('default: "https://host/typed.git"', action.read_text())

    def test_a_build_knows_its_origin_but_no_password(self):
        self.repo.git("remote", "add", "origin", "none")
        for remote, origin in (
            ("https://me:secret@host.org/o/r.git", "https://host.org/o/r.git"),
            ("git@host.org:o/r.git", "https://host.org/o/r.git"),
            ("ssh://git@host.org:2222/o/r.git", ""),
            ("/home/me/tokpace", ""),
        ):
            self.repo.git("remote", "set-url", "origin", remote)
            made = self.folder / "version.c"
            script = ROOT / "cmake/version.cmake"
            subprocess.run(["cmake", f"-DSOURCE={self.cwd}", f"-DOUTPUT={made}", "-P", script], check=True)
            self.assertIn(f'BUILD_ORIGIN[] = "{origin}";', made.read_text())

    def test_a_workflow_for_forgejo_does_not_switch_off_the_others(self):
        self.write("a repo/.github/workflows/mine.yml", "")
        self.assertIn("Wrote .github/workflows/tokpace.yml", self.tokpace("init", "--ci", "forgejo").stdout)
        shutil.rmtree(self.cwd / ".github")
        self.assertIn("Wrote .forgejo/workflows/tokpace.yml", self.tokpace("init", "--ci", "forgejo").stdout)

    @unittest.skipUnless(ACTIONLINT, "actionlint is missing; './dev peers' installs it")
    def test_actionlint_passes_on_them_and_on_our_own(self):
        self.tokpace("init", "--ci", "github", "--source", "https://host/tokpace.git")
        self.assertIn(
            'default: "https://host/tokpace.git"',
            (self.cwd / ".github/actions/tokpace/action.yml").read_text(),
        )
        for folder, count in ((self.cwd, 3), (ROOT, 3)):
            workflows = list(folder.glob(".github/workflows/*.yml"))
            done = subprocess.run([ACTIONLINT, *workflows], cwd=folder, capture_output=True, text=True)
            self.assertEqual((len(workflows), done.returncode), (count, 0), done.stdout + done.stderr)

    def test_the_action_installs_tokpace_and_gates(self):
        self.tokpace("init", "--ci", "github")
        self.repo.commit(ms=SLOW)
        self.pull_request()
        action = self.cwd / ".github/actions/tokpace"
        install, run = scripts(action / "action.yml", "run:")
        source, path = self.stand_in_source(), self.write("path", "")
        job = {"GITHUB_ACTION_PATH": str(action), "GITHUB_PATH": str(path), "REF": "HEAD"}
        self.assertIn("git URL", self.shell(install, 2, SOURCE="", **job))
        self.shell(install, SOURCE=source, **job)
        arguments = re.search("arguments: (.*)", (self.cwd / ".github/workflows/tokpace.yml").read_text())[1]
        self.shell(
            run, 1, ARGUMENTS=arguments + "\n--name ci", PATH=path.read_text().strip() + ":/usr/bin:/bin"
        )
        self.assertEqual(
            (self.forge.statuses[-1][1:], len(list(self.cwd.glob("tokpace-*")))),
            (("tokpace/ci", "failure"), 2),
        )

    def test_the_gitlab_jobs_gate_and_keep_a_store(self):
        self.tokpace("init", "--ci", "gitlab")
        self.repo.commit(ms=SLOW, check_sh='[ -z "$GITLAB_TOKEN$CI_JOB_TOKEN" ]')
        self.assertNotIn(
            "\ntokpace:", (self.cwd / ".gitlab/tokpace.yml").read_text(), "the status has that name"
        )
        self.merge_request().git("fetch", "-q", "--unshallow", "origin")
        install, gate, nightly, regressions = scripts(self.cwd / ".gitlab/tokpace.yml", "-")
        self.env |= {
            "TOKPACE_SOURCE": self.stand_in_source(),
            "TOKPACE_REF": "HEAD",
            "CI_PROJECT_URL": "/gone",
        }
        self.shell(install + gate, 1)
        self.assertEqual(len(self.forge.ours()), 1)
        registry = HTTPServer(("127.0.0.1", 0), Registry)
        registry.held, registry.refusal = b"", None
        self.addCleanup(serve_in_background(registry))
        self.env |= {"CI_API_V4_URL": f"http://127.0.0.1:{registry.server_port}", "CI_JOB_TOKEN": "job-token"}
        nightly = install + nightly.replace('..HEAD"', '..HEAD" --time 0.2')
        self.shell(nightly)
        (self.cwd / "tokpace.db").unlink()
        self.assertIn("Already stored: 2", self.shell(nightly))
        self.assertNotIn("Skipped", self.shell(nightly))
        self.assertIn("<html", (self.cwd / "public/index.html").read_text())
        self.assertIn("confirmed by a paired comparison", self.shell(install + regressions, 1))
        registry.refusal = 403
        self.assertIn("HTTP 403", self.shell(nightly, 2))


unittest.main()
