"""Comments, statuses and job pages, against the mock forges."""

import json
import re
import time
import unittest

from support.forge import PULL, TOKEN, GitHub
from support.programs import EMULATED
from support.pulls import SLOW, PullTest

MARKER = "<!-- tokpace -->\n"
HOSTILE = "@everyone <img src=x> [a](http://b) #1 ##[error]c `d` \U0001f600"


class Measured(PullTest):
    def push_slow_then_mended(self, open_job, failure):
        self.repo.commit()
        open_job()
        self.gate()
        self.assertEqual(self.forge.comments, [])
        self.forge.add("stranger", MARKER)
        for crowd, ms, status, opening in (
            (230, SLOW, 1, r"\*\*Regression: first token in pp4 is [\d.]+ times slower.*`accept-slowdown`"),
            (130, 10, 0, "<details><summary>No regression"),
        ):
            for _ in range(crowd):
                self.forge.add("stranger", "hello")
            self.repo.commit(ms=ms)
            open_job()
            self.gate(status=status)
            (comment,) = self.forge.ours()
            self.assertRegex(comment, rf"(?s)^{MARKER}{opening}.*\| pp4 \| first token.*tokpace gate --base")
            self.assertEqual(
                self.forge.statuses[-1], (self.forge.head, "tokpace", failure if status else "success")
            )

    def test_github_has_one_comment_that_is_updated(self):
        self.push_slow_then_mended(self.pull_request, "failure")
        self.assertIn("<summary>No regression", (self.folder / "summary.md").read_text())
        self.assertEqual((self.folder / "outputs").read_text(), "outcome=passed\nverdict=same\n")

    def test_gitlab_has_one_note_that_is_updated(self):
        self.push_slow_then_mended(self.merge_request, "failed")

    def test_labels_accept_a_slowdown(self):
        self.repo.commit(ms=SLOW)
        label = {"name": "Accept-Slowdown", "description": "known"}
        self.pull_request(labels=[{"name": "bug"}, label], body="Text\r\nAccept-Slowdown: worth it\r\n")
        self.assertEqual(self.gate()["gate"]["accepted"]["reason"], "worth it")
        self.assertEqual(self.forge.statuses[-1][2], "success")
        queue = {
            "base_sha": self.base,
            "head_ref": f"refs/heads/gh-readonly-queue/main/pr-{PULL}-{self.base}",
        }
        self.github_job("merge_group", self.env["GITHUB_SHA"], merge_group=queue)
        self.gate(status=1)
        self.forge.labels.append(label)
        self.assertEqual((self.gate()["gate"]["accepted"]["reason"], self.forge.comments), ("known", []))

    def test_an_outage_changes_no_verdict(self):
        for ms, status in ((10, 0), (SLOW, 1)):
            self.repo.commit(ms=ms)
            self.merge_request(CI_MERGE_REQUEST_LABELS="bug,other")
            self.forge.faults.append({"at": "", "status": 502, "lasts": True})
            self.assertIn("HTTP 502", self.tokpace("gate", "--forge-timeout", "0.5", status=status).stderr)
        self.merge_request(CI_MERGE_REQUEST_LABELS="bug,accept-slowdown")
        self.gate("--forge-timeout", "0.5")

    def test_a_fork_gets_a_summary_and_a_second_workflow_posts_without_running_its_code(self):
        self.repo.commit(ms=SLOW)
        self.pull_request()
        self.forge.read_only = True
        done = self.tokpace("gate", "--result", "../result.json", status=1)
        self.assertIn("read-only", done.stderr)
        self.assertRegex(
            done.stdout, "^::error title=tokpace::Regression: first token in pp4 is .* times slower"
        )
        self.assertIn("**Regression: ", (self.folder / "summary.md").read_text())
        self.forge.read_only, self.cwd = False, self.folder
        self.github_job("workflow_run", self.base, workflow_run={"head_sha": self.base})
        self.refused(["gate", "--post", "result.json"], "not that of this job's commit")
        self.github_job("workflow_run", self.base, workflow_run={"head_sha": self.forge.head})
        self.tokpace("gate", "--post", "result.json")
        self.assertEqual(
            (len(self.forge.ours()), self.forge.statuses), (1, [(self.forge.head, "tokpace", "failure")])
        )

    @unittest.skipIf(
        EMULATED, "the environment that /proc shows is the emulator's, which tokpace cannot clear"
    )
    def test_tokens_reach_no_build_target_or_file(self):
        probe = 'env; cat "/proc/$(cat "$TOKPACE_CACHE/../pid")/environ" "$(git rev-parse --git-dir)/config"'
        self.repo.commit(
            f"Slow\n\nAccept-Slowdown: {TOKEN}",
            check_sh=f'({probe}) | od -An -v -tx1 >"$TOKPACE_CACHE/seen"',
            ms=SLOW,
        )
        job = self.pull_request(depth=9)
        job.git("remote", "set-url", "origin", f"{self.forge.origin.replace('//', f'//ci:{TOKEN}@')}/r.git")
        self.env |= {"CI_JOB_TOKEN": "job-token-4567", "CI_REPOSITORY_URL": "https://ci:job-token-4567@host"}
        process = self.start("tokpace", "gate", "--result", "../result.json", "--comment", "always")
        self.write("pid", str(process.pid))
        said = "".join(process.communicate()) + self.forge.ours()[0]
        seen = bytes.fromhex((self.folder / "cache/seen").read_text()).decode()
        self.assertTrue(seen.count("GITHUB_SHA=") == 2 and "/r.git" in seen, seen)
        files = [
            *self.folder.glob("cache/logs/*"),
            *self.folder.glob("*.*"),
            self.cwd / ".tokpace/results.db",
        ]
        for text in (said, seen, *(path.read_text("latin-1") for path in files)):
            self.assertNotRegex(text, f"{TOKEN}|job-token-4567")

    def test_a_builds_words_stay_text(self):
        log = f"::set-output name=a::b\n\u00a0::add-mask::c\n```\n/close\n{HOSTILE}\n"
        self.repo.commit(check_sh="cat log; false", log=log)
        self.pull_request()
        for form in ("table", "md", "json"):
            done = self.tokpace("gate", "--format", form, status=2)
            commands = re.findall(r"(?m)^\s*::.*|##\[", done.stdout + done.stderr)
            self.assertEqual([line[:23] for line in commands], ["::error title=tokpace::"])
        self.assertIn(HOSTILE, json.loads(done.stdout)["error"])
        (comment,) = self.forge.ours()
        self.assertNotRegex(comment, r"(?m)@everyone|^\s*/close")
        self.assertEqual(re.findall(r"(?m)^\s*```.*", comment.replace("\n\n", "\n")), ["```text", "```"] * 2)
        self.assertEqual(self.forge.statuses[-1][2], "error")


class Posting(PullTest):
    """These tests post a stored result, so they measure nothing."""

    def setUp(self):
        super().setUp()
        self.github_job("workflow_run", self.base, workflow_run={"head_sha": self.base})

    def post(self, *args, status=0, number=PULL, **members):
        result = {"verdict": "slower", "summary": "Slower.", "gate": {"change": self.base, "number": number}}
        return self.tokpace(
            "gate", "--post", self.write("result.json", json.dumps(result | members)), *args, status=status
        )

    def test_rate_limits_are_waited_out(self):
        began = time.monotonic()
        reset = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": int(time.time()) + 4}
        self.forge.faults += [
            {"at": "statuses", "status": 429, "headers": {"Retry-After": 1}},
            {"at": "POST.*comments", "status": 403, "headers": reset},
        ]
        self.post()
        self.assertGreater(time.monotonic() - began, 3)
        self.assertEqual((len(self.forge.ours()), len(self.forge.statuses)), (1, 1))
        self.forge.faults.append({"at": "", "status": 403, "message": "secondary rate limit", "lasts": True})
        self.assertIn("outlasts", self.post("--forge-timeout", 30, status=2).stderr)

    def test_a_comment_that_was_made_despite_an_error_is_not_made_again(self):
        self.forge.faults += [
            {"at": "GET.*comments", "status": 502},
            {"at": "POST.*comments", "status": 502, "after_effect": True},
        ]
        self.post()
        self.assertEqual(len(self.forge.ours()), 1)
        self.forge.faults.append({"at": "PATCH", "status": 502, "lasts": True})
        self.assertIn("502", self.post(status=2).stderr)

    def test_a_huge_hostile_result_fits_and_stays_text(self):
        row = {"case": HOSTILE * 99, "metric": "a|b\n", "gated": True, "verdict": "slower", "slowdown_pct": 9}
        finding = {"code": 5, "evidence": "@<" * 9000}
        members = {"summary": HOSTILE * 99, "rows": [row] * 300 + [1, None], "findings": [finding] * 99}
        self.post(**members)
        (comment,) = self.forge.ours()
        self.assertIn("more rows and findings", comment)
        own = r"(?m)^</details>$|^<details><summary>[\w (),]+</summary>$|`tokpace gate`"
        self.assertNotRegex(re.sub(own, "", comment.removeprefix(MARKER)), r"@\w|(?<!\\)[<\[`]|://|(?<!&)#\d")
        self.forge.largest = 3000
        self.post(**members)
        self.assertLess(len(self.forge.ours()[0]), 3000)

    def test_a_result_reaches_only_the_pull_request_that_it_is_of(self):
        self.post(number=PULL + 1, status=2)
        self.forge.head = "1" * 40
        self.assertIn("newest commit", self.post().stderr)
        self.assertEqual(self.forge.comments, [])

    def test_a_persons_token_and_named_gates(self):
        self.forge.me = "maintainer"
        self.forge.add("other[bot]", MARKER)
        for name in ((), ("--name", "gpu")) * 2:
            self.post(*name)
        self.assertEqual((len(self.forge.ours()), self.forge.statuses[-1][1]), (2, "tokpace/gpu"))

    def test_the_token_follows_no_link_or_redirect_to_another_host(self):
        other = GitHub()
        self.addCleanup(other.close)
        self.forge.link_origin = other.origin
        for _ in range(101):
            self.forge.add("stranger", "hello")
        self.assertIn("another host", self.post(status=2).stderr)
        self.assertEqual(other.calls, [])
        self.forge.faults.append({"at": "statuses", "status": 307, "headers": {"Location": other.origin}})
        self.assertIn("Bad credentials", self.post(status=2).stderr)


unittest.main()
