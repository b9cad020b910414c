"""Every link, anchor and source path in the Markdown files resolves, and the index lists every page."""

import os
import re
import tempfile
import unittest
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

from support.programs import ROOT

INDEX = ROOT / "docs/README.md"


def pages():
    """Yields every Markdown file outside the build folders, which hold other projects' files.

    It walks the tree and does not ask git, since a tarball of the sources has no repository.
    """
    for folder, folders, files in os.walk(ROOT):
        if "CMakeCache.txt" in files and Path(folder) != ROOT:
            folders.clear()
            continue
        folders[:] = [name for name in folders if not re.match(r"\.(?!github$)|build|shared$", name)]
        yield from (Path(folder, name) for name in files if name.endswith(".md"))


def prose(page):
    return re.sub(r"^ *```.*?^ *```$", "", page.read_text(errors="replace"), flags=re.M | re.S)


def anchors(page):
    """Returns the anchors that GitHub and GitLab make from the page's headings."""
    seen, found = Counter(), set()
    for heading in re.findall(r"^#+ +(.*)", prose(page), re.M):
        text = re.sub(r"\]\([^)]*\)", "", heading).strip().lower()
        name = re.sub(r"[^\w -]", "", text).replace(" ", "-")
        found.add(f"{name}-{seen[name]}" if seen[name] else name)
        seen[name] += 1
    return found


def links(page):
    """Yields each relative link in the page, with the file and the anchor that it points to."""
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    for link in re.findall(r"\]\(([^)\s]+)", text) + re.findall(r"^\[[^\]]+\]: +(\S+)", text, re.M):
        url = urlsplit(link)
        if not url.scheme and not url.netloc:
            yield link, (page.parent / unquote(url.path) if url.path else page).resolve(), url.fragment


def linked_files(page):
    return {file for _, file, _ in links(page)}


def broken(page):
    return [
        link
        for link, file, anchor in links(page)
        if not file.exists() or (anchor and file.suffix == ".md" and anchor not in anchors(file))
    ]


def source_paths(page):
    tops = "common|engine|suites|results|reports|ci|harness|tests|examples|cmake|tools|completions"
    return [path for path in re.findall(rf"`((?:{tops})/[\w./-]+)[` ]", prose(page)) if "NAME" not in path]


class Links(unittest.TestCase):
    maxDiff = None

    def test_all_resolve(self):
        found = {str(page.relative_to(ROOT)): broken(page) for page in pages()}
        self.assertIn("docs/guides/gate.md", found)
        self.assertEqual({page: bad for page, bad in found.items() if bad}, {})

    def test_the_readme_leads_to_the_index(self):
        self.assertIn(INDEX, linked_files(ROOT / "README.md"))

    def test_the_index_lists_every_page(self):
        self.assertEqual(set((ROOT / "docs").rglob("*.md")) - linked_files(INDEX), {INDEX})

    def test_the_source_paths_that_pages_name_exist(self):
        named = {(page.name, path) for page in pages() for path in source_paths(page)}
        self.assertIn(("CONTRIBUTING.md", "common/util"), named)
        self.assertEqual({(page, path) for page, path in named if not (ROOT / path).exists()}, set())

    def test_a_missing_file_or_heading_is_found(self):
        with tempfile.TemporaryDirectory() as folder:
            page = Path(folder, "a.md")
            page.write_text(
                "# `[gate]` and a.ini\n## Two\n## Two\n```\n# code\n[no](link)\n```\n"
                "[a](#gate-and-aini) [`b`](a.md#two-1) [c](https://example.com/#x) `[no](link)`\n"
                "[d](#code) ![e](b.svg) [f](a.md#two-2)\n\n[g]: c.md\n"
            )
            self.assertEqual(broken(page), ["#code", "b.svg", "a.md#two-2", "c.md"])


if __name__ == "__main__":
    unittest.main()
