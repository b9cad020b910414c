"""A regression's card joins the history with bisections and comparisons, and advises what is left."""

import re
import shlex
import unittest

from support.histories import Recorder, make_commits
from support.pages import read_page
from support.programs import ProgramTest
from support.repository import CASE, RepositoryTest

UNTIL_SURE = "--budget", "5m"


class Cards(RepositoryTest):
    def record(self, every):
        """The first token goes from 10 ms to 150 at the 26th of 48 commits."""
        self.repo.git("remote", "add", "origin", "https://forge.example/engine")
        self.commits = [self.good, *self.repo.pad(24), self.repo.commit("Sleep", ms=150), *self.repo.pad(22)]
        store = Recorder(self.repo.folder / ".tokpace/results.db", self.env)
        for at in range(0, 48, every):
            store.add(self.commits[at], {"ttft_ms": 150 if at >= 25 else 10}, ["pp4"], model=None)
        store.save()

    def card(self):
        """The card's facts and commands. The terminal must say the same."""
        self.page = read_page(self.tokpace("report", "--output", "-").stdout)
        (card,) = self.page.section("open-regressions").find("article")
        text = " ".join(self.tokpace("history").stdout.split())
        for line in [f"{key}: {value}" for key, value in card.facts().items()] + card.texts("pre"):
            self.assertIn(line, text)
        self.assertEqual(text.count("tokpace "), len(card.texts("pre")))
        return card.facts(), [shlex.split(each)[1:] for each in card.texts("pre")]

    def assert_one_size(self):
        """Only the folds of single runs may have other measurements of the regression."""
        texts = [each for tag in ("h3", "dd", "a") for each in self.page.texts(tag)]
        texts = [each for each in texts + self.page.section("trends").texts("li") if "times slower" in each]
        self.assertEqual(len({re.search(r"[\d.]+ times slower", each)[0] for each in texts}), 1, texts)

    def test_a_range_is_bisected_once(self):
        self.record(every=3)
        good, guilty, bad = self.commits[24], self.commits[25], self.commits[27]
        facts, (command,) = self.card()
        self.assertIn(f"between {good[:10]} and {bad[:10]}, in one of 3 commits", facts["When"])
        self.assertIn(f"https://forge.example/engine/compare/{good}...{bad}", self.page.links())
        self.assertEqual(command[:3], ["bisect", good[:12], bad[:12]])

        self.tokpace(*command, *UNTIL_SURE, status=1)
        facts, commands = self.card()
        self.assertEqual((facts["Culprit"], commands), (f"{guilty[:10]}: Sleep", []))
        self.assertIn(f"https://forge.example/engine/commit/{guilty}", self.page.links())
        self.assert_one_size()

        self.assertEqual(self.page.section("bisections").find(class_="badge")[0].text, "found a culprit")
        self.stored("UPDATE bisections SET result = json_set(result, '$.culprits[0].kind', 'unsettled')")
        self.assertIn("noise hid which", self.card()[0]["Culprit"])
        self.assertEqual(self.page.section("bisections").find(class_="badge")[0].text, "unsettled")

        self.stored("UPDATE targets SET name = 'other' WHERE run_id IN (SELECT run_id FROM bisection_steps)")
        self.assertNotIn("Culprit", self.card()[0])

    def test_neighbours_are_compared_and_never_bisected(self):
        self.record(every=1)
        facts, (command,) = self.card()
        self.assertIn(f"at {self.commits[25][:10]}: Sleep", facts["When"])
        self.assertEqual(command, ["compare", *(f"mine@{each[:12]}" for each in self.commits[24:26]), *CASE])
        self.tokpace(*command, *UNTIL_SURE, status=1)
        self.stored(
            "INSERT INTO findings (run_id, finding_no, code, evidence, remedy, cause) "
            "SELECT id, 99, 'planted', 'it sleeps', 'Wake it.', 1 FROM runs WHERE command = 'compare'"
        )
        facts, commands = self.card()
        self.assertTrue("it sleeps" in facts["Why"].lower() and not commands, (facts, commands))
        self.assert_one_size()


class Doubts(ProgramTest):
    def test_a_doubtful_step_is_no_open_regression_until_it_is_confirmed(self):
        repo, commits = make_commits(self.folder / "repo", 16)
        self.cwd, store = repo.folder, Recorder(repo.folder / ".tokpace/results.db", self.env)
        for commit, wave in zip(commits, (0, 1, 2, 1, 0, -1, 0, 1, 4, 6, 7, 8, 7, 6, 7, 8), strict=True):
            store.add(commit, {"gen_tps": 100 - wave})

        def shown():
            store.save()
            page = read_page(self.tokpace("report", "--output", "-").stdout)
            return page, page.texts("h3")[0], page.find(class_="tile")[0].find(class_="badge")[0].text

        page, *overview = shown()
        self.assertEqual(overview, ["No open regressions, and 1 doubtful change", "doubtful"])
        self.assertNotIn("Open regressions", page.texts("h2"))
        self.assertIn("paired comparison", page.section("doubtful-changes").facts()["Next"])
        self.assertRegex(
            self.tokpace("history").stdout, r"(?s)Doubtful changes.*tokpace .*No open regressions"
        )
        store.add_comparison(commits[6], commits[11], (25, 20, 30))
        page, *overview = shown()
        self.assertEqual(overview, ["1 open regression", "regressed"])
        card = page.section("open-regressions")
        self.assertIn("is 1.25 times slower", card.texts("h3")[0])
        self.assertEqual(card.facts()["Size"], "likely 1.20 to 1.30 times; confirmed by a paired comparison")


class Releases(ProgramTest):
    def test_measured_releases_are_no_neighbours_while_their_list_is_not_known(self):
        store = Recorder(self.folder / ".tokpace/results.db", self.env)
        for minor in range(2, 40, 2):
            level = {"gen_tps": 100 if minor <= 20 else 50}
            store.add(f"0.{minor}.0", level, target="ollama", params={"source": "conda"}, tracked=True)
        store.save()
        self.assertRegex(
            self.tokpace("history").stdout,
            r"(?s)When: between 0.20.0 and 0.22.0\n.*tokpace bisect 0.20.0 0.22.0",
        )


class Names(RepositoryTest):
    def test_cases_of_one_name_are_told_apart(self):
        line = '{{"prompt": "{}", "max_tokens": 1}}\n'
        for name, prompt in ("day/one", "a"), ("day/two", "b"), ("night/two", "c"):
            path = self.write(name, line.format(prompt))
            self.tokpace("run", "mine", "--replay", path, "--samples", 1)
        titles = re.findall(r"mine (replay.*):", self.tokpace("history", "--metric", "task_ms").stdout)
        self.assertEqual(len(set(titles)), 3, titles)
        self.assertIn("replay (one)", titles)


unittest.main()
