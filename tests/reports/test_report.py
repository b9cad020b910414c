"""What the report says, as HTML and as Markdown, and what `compare --html` writes."""

import re
import shutil
import unittest
from xml.etree import ElementTree

from support.pages import read_page
from support.programs import ProgramTest, driver
from support.showcase import HAS_NVML, HOSTILE, SUBJECT, Showcase

FORGE = "https://forge.example/team/engine/"


def number(text):
    return float(re.search(r"[\d.]+", text)[0])


def card_titled(page, title):
    (card,) = [each for each in page.find("article") if each.texts("h3")[0].startswith(title)]
    return card


class Report(Showcase):
    def test_every_part_is_there_and_follows_the_filters(self):
        self.measure()
        self.assertIn(".tokpace/report.html", self.tokpace("report").stdout)
        page = read_page((self.repo.folder / ".tokpace/report.html").read_text())
        parts = ["Overview", "Open regressions", "Doubtful changes", "Trends", "Other changes", "Comparisons"]
        parts += ["Bisections", "Workloads", "Tuning", *["GPU timelines"] * HAS_NVML, "Versions"]
        self.assertEqual(page.texts("h2"), parts)
        for check in self.check_history, self.check_runs, self.check_views:
            with self.subTest(check.__name__):
                check(page)
        self.check_filters()

    def check_history(self, page):
        setup = page.find("header")[0].facts()
        self.assertIn("m.gguf", setup["Models"])
        self.assertIn("CPU B", setup["Machines"])
        states = [
            (each.texts("li")[0], each.find(class_="badge")[0].text) for each in page.find(class_="tile")
        ]
        self.assertEqual(states[:2], [(HOSTILE, "regressed"), ("mine,backend=cpu", "regressed")])
        self.assertEqual({state for _, state in states[2:]}, {"too few points"})
        cards = page.section("open-regressions").find("article") + page.section("doubtful-changes").find(
            "article"
        )
        for card, planted in zip(cards, (108 / 83, 900 / 840, 1.0007**79), strict=True):
            size = card.texts("h3")[0].split(" is ")[1]
            self.assertAlmostEqual(
                number(size) if "times" in size else 1 + number(size) / 100, planted, delta=0.012
            )
        self.assertIn(f"{FORGE}commit/{self.commits[250]}", cards[0].links())
        anchors = {each.attributes.get("id") for each in page.find()}
        self.assertEqual([each for each in page.links() if each[1:] not in anchors and FORGE not in each], [])
        versions = card_titled(page.section("versions"), "Generation in tg64")
        self.assertEqual(versions.texts("th")[1:4], ["v1.0", "v1.1", "v1.2"])
        (row,) = [each for each in versions.rows() if each[0] == "mine,backend=cpu"]
        for shown, planted in zip(row[1:], (108, 108, 108, 83), strict=True):
            self.assertAlmostEqual(float(shown), planted, delta=2.5)

    def check_runs(self, page):
        comparison = page.section("comparisons")
        name, verdict, size, values, *_ = comparison.rows()[0]
        base, head = map(number, values.split("→"))
        self.assertEqual((name, verdict), ("pp4+tg4: first token", "slower"))
        self.assertTrue(base >= 15 and abs(head / base / number(size) - 1) < 0.04, (size, values))
        self.assertRegex(comparison.text, r"First token in pp4\+tg4: \d+ \w+ pairs")
        self.assertEqual(page.section("bisections").facts()["Culprit"], f"{self.guilty[:10]}: Sleep")
        ranking = page.section("tuning").rows()
        self.assertEqual([row[0].split()[-1] for row in ranking], ["5", "40"])
        self.assertTrue(ranking[0][1] == "best" and "slower" in ranking[1][2], ranking)

    def check_views(self, page):
        (turns,) = card_titled(page, "First token by turn").tips()
        self.assertTrue(len(turns) == 4 and all(number(each) >= 30 for each in turns), turns)
        times, memory = card_titled(page, "Time and memory with age").tips()
        self.assertAlmostEqual(number(memory[-1]) - number(memory[0]), 1.024 * (len(times) - 1), delta=8)
        for title, places in (
            ("Speed with depth", ["0", "64", "256"]),
            ("Throughput against latency", ["1", "2", "4"]),
            ("Speed with more threads", ["1", "2"]),
        ):
            rows = card_titled(page, title).rows()
            self.assertEqual([row[2].split()[-1] for row in rows if row[0] == rows[0][0]], places)

    def check_filters(self):
        # Among fewer series, the drift is beyond doubt.
        history = ["Overview", "Open regressions", "Trends", "Other changes", "Versions"]
        for args, parts, absent in (
            (("--target", "mine"), history, "driver:"),
            (("--case", "tg64"), history, "pp4"),
            (("--target", "slow"), ["Bisections"], "tg64"),
            (("--case", "pp2"), ["Tuning"], "tg64"),
            (("--case", "chat"), ["Overview", "Workloads"], "depth"),
            (("--target", "engine", "--case", "pp8+tg8"), ["Overview", "Workloads", "Versions"], "latency"),
            (("--target", driver("--first-ms", 60)), ["Comparisons"], "tg64"),
        ):
            with self.subTest(args):
                page = read_page(self.page(*args))
                self.assertEqual(page.texts("h2"), parts)
                self.assertNotIn(absent, page.text)

    def test_names_stay_text(self):
        self.env["TMPDIR"] = str(self.folder)
        self.tokpace(
            "run", "engine,threads=1/2", "--model", "synthetic:tiny", "--case", "tg4", "--samples", 1
        )
        self.repo.git("tag", "`>owned`'%n", "HEAD")
        page = read_page(self.page("--charts", "charts"))
        self.assertEqual((len(page.find("script")), page.find("img")), (1, []))
        self.assertEqual(
            [name for each in page.find() for name in each.attributes if name.startswith("on")], []
        )
        self.assertTrue(any(HOSTILE in each for each in page.texts("figcaption")))
        self.assertTrue(any(SUBJECT in each for each in page.texts("a")))
        titles = [
            "".join(ElementTree.parse(path).getroot().itertext())
            for path in (self.repo.folder / "charts").iterdir()
        ]
        self.assertTrue(any("touch owned" in title for title in titles))
        self.assertEqual([*self.folder.rglob("owned"), *self.folder.glob("tokpace-*")], [])
        self.assertNotRegex(self.page("--format", "md"), r"(?m)^[^t].*((?<!\\)<|@all)")

    def test_a_release_in_markdown_with_pictures(self):
        pictures = "--charts", "out/a b", "--chart-format", "png"
        self.tokpace("report", "--from", "v1.0", "--to", "v1.1", "--output", "out/notes.md", *pictures)
        text = (self.repo.folder / "out/notes.md").read_text()
        self.assertRegex(
            text,
            rf"(?s)^\*\*Inference speed from v1.0 to v1.1.* is 7\.\d% slower.*\(https.*{self.commits[100]}\)",
        )
        self.assertNotIn("Check the mask", text)
        names = re.findall(r"!\[chart\]\(a%20b/(.*)\)", text)
        # Each of the three series has a chart, and so has each of the two regressions.
        self.assertEqual(
            [(self.repo.folder / "out/a b" / name).read_bytes()[1:4] for name in names], [b"PNG"] * 5
        )
        self.assertNotIn(
            self.commits[100][:10], self.page("--since", "2026-09", "--format", "md").split("## Versions")[0]
        )

    def test_only_files_of_charts_need_gnuplot(self):
        tools = self.folder / "tools"
        tools.mkdir()
        (tools / "git").symlink_to(shutil.which("git"))
        self.env["PATH"] = str(tools)
        self.assertEqual(len(read_page(self.page()).section("trends").tips()), 3)
        self.refused(["report", "--charts", "charts"], "gnuplot-nox")


class OneComparison(ProgramTest):
    def test_its_page_has_that_comparison_alone(self):
        self.tokpace("run", driver(), "--case", "chat", "--samples", 1)
        sides = driver("--first-ms", 20), driver("--first-ms", 80)
        report = self.json("compare", *sides, "--case", "pp4", "--html", "out/page.html", status=1)
        page = read_page((self.folder / "out/page.html").read_text())
        (row,) = [each for each in report["rows"] if each["metric"] == "ttft_ms"]
        size, base, head = map(float, re.findall(r"\d[\d.]*", page.texts("h3")[0].split(" is ")[1]))
        for shown, measured in (
            (size, 1 + row["slowdown_pct"] / 100),
            (base, row["base"]),
            (head, row["head"]),
        ):
            self.assertAlmostEqual(shown / measured, 1, delta=0.03)
        facts = page.section("verdict").facts()
        self.assertEqual((facts["Base"], facts["Head"]), sides)
        self.assertNotIn("by turn", page.text)

    def test_two_files_get_a_page_and_a_bad_path_is_refused_before_measuring(self):
        line = "llama_print_timings: eval time = {}.00 ms / 100 runs"
        files = [self.write(f"{ms}.txt", line.format(ms)) for ms in (1000, 8000)]
        self.tokpace("compare", *files, "--html", "page.html", status=1)
        self.assertIn("slower", read_page((self.folder / "page.html").read_text()).text)
        for path in "1000.txt/page.html", ".", "-":
            self.refused(["compare", driver(), driver(), "--html", path], path.split("/")[0])
        self.assertFalse((self.folder / ".tokpace").exists())


unittest.main()
