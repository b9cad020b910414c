"""What the report says, with gnuplot and without."""

import re
import shutil
import unittest
from html.parser import HTMLParser
from xml.etree import ElementTree

from support.showcase import HAS_NVML, HOSTILE, SUBJECT, Showcase


class Parsed(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.links, self.texts, self.attributes = set(), [], {}, set()
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        if data.strip():
            self.texts.setdefault(self.lasttag, []).append(data)


class Report(Showcase):
    def test_every_part_is_there_and_the_worst_regression_first(self):
        self.measure()
        self.assertIn(".tokpace/report.html", self.tokpace("report").stdout)
        text = (self.repo.folder / ".tokpace/report.html").read_text()
        page = Parsed(text)
        parts = [
            "Open regressions",
            "Trends",
            "Other changes",
            "Back ends and versions",
            "Comparisons",
            "Bisections",
            "Depth, threads and load",
        ]
        self.assertEqual(page.texts["h2"], parts + ["GPU timelines"] * HAS_NVML)
        sizes = [round(float(size)) for size in re.findall(r"<h3>(?:<a[^>]*>)?([\d.]+)% slower", text)]
        self.assertEqual(sizes, [30, 7, 6])
        captions = "\n".join(page.texts["figcaption"])
        for caption in (
            "ttft_ms: .* pairs",
            "each step",
            "by tokens of context",
            "by threads",
            "by requests at once",
            *["GPU use"] * HAS_NVML,
        ):
            self.assertRegex(captions, caption)
        self.assertRegex(text, f"Since {self.guilty[:12]} .*Sleep")
        link = f"https://forge.example/team/engine/commit/{self.commits[250]}"
        self.assertTrue(any(link in chart for chart in re.findall(r"(?s)<svg.*?</svg>", text)))
        self.assertTrue(
            all(each.startswith(("#", "https://forge.example/team/engine/commit/")) for each in page.links)
        )
        self.assertRegex(text, r"v1\.0.*v1\.1.*v1\.2.*\n.*\n.*backend=cpu.*>10\d<.*>10\d<.*>10\d<.*>8\d\.\d<")

    def test_names_stay_text(self):
        self.env["TMPDIR"] = str(self.folder)
        self.tokpace(
            "run", "engine,threads=1/2", "--model", "synthetic:tiny", "--case", "tg4", "--samples", 1
        )
        self.repo.git("tag", "`>owned`'%n", "HEAD")
        page = Parsed(self.page("--charts", "charts"))
        self.assertFalse(page.tags & {"script", "img"} or "onerror" in page.attributes)
        self.assertTrue(
            any(HOSTILE in each for each in page.texts["figcaption"])
            and any(SUBJECT in each for each in page.texts["a"])
        )
        titles = [
            "".join(ElementTree.parse(path).getroot().itertext())
            for path in (self.repo.folder / "charts").iterdir()
        ]
        self.assertTrue(any("touch owned" in title for title in titles))
        self.assertEqual([*self.folder.rglob("owned"), *self.folder.glob("tokpace-*")], [])
        self.assertNotRegex(self.page("--format", "md"), r"(?m)^[^t].*((?<!\\)<|@all)")

    def test_a_release_in_markdown_with_pictures(self):
        self.tokpace(
            "report",
            "--from",
            "v1.0",
            "--to",
            "v1.1",
            "--output",
            "out/notes.md",
            "--charts",
            "out/a b",
            "--chart-format",
            "png",
        )
        text = (self.repo.folder / "out/notes.md").read_text()
        self.assertRegex(
            text,
            rf"(?s)^\*\*Inference speed from v1.0 to v1.1.*\[7\.\d% slower.*\(https.*{self.commits[100]}\)",
        )
        self.assertNotIn("Check the mask", text)
        pictures = re.findall(r"!\[chart\]\(a%20b/(.*)\)", text)
        self.assertEqual(
            [(self.repo.folder / "out/a b" / name).read_bytes()[1:4] for name in pictures], [b"PNG"] * 3
        )
        self.assertNotIn(
            self.commits[100][:10], self.page("--since", "2026-09", "--format", "md").split("## Back ends")[0]
        )

    def test_without_gnuplot_the_tables_come_with_a_hint(self):
        tools = self.folder / "tools"
        tools.mkdir()
        (tools / "git").symlink_to(shutil.which("git"))
        self.env["PATH"] = str(tools)
        page = Parsed(self.page())
        self.assertTrue(
            "table" in page.tags and "svg" not in page.tags and "gnuplot-nox" in " ".join(page.texts["li"])
        )
        self.refused(["report", "--charts", "charts"], "gnuplot")


unittest.main()
