"""The example pastes with their right values, and the ways in which a paste gets damaged."""

import csv
import json
import re
import textwrap

from support.programs import ROOT, ProgramTest

PASTED = ROOT / "tests/results/import/pasted"
# Printed by llama.cpp 9222, Ollama 0.24.0 and GuideLLM 0.8.1 (abridged) for a model with random weights.
RECORDED = ROOT / "tests/results/import/recorded"


def expected():
    """Each file's (case, prompt rate, generation rate), with None for no value."""
    files: dict[str, list] = {}
    for row in csv.DictReader((PASTED / "expected.tsv").read_text().splitlines(), delimiter="\t"):
        rates = [None if row[key] == "-" else float(row[key]) for key in ("prompt_tps", "gen_tps")]
        files.setdefault(row["file"], []).extend([] if row["case"] == "none" else [(row["case"], *rates)])
    return files


def text_of(name):
    return (PASTED / name).read_text(encoding="utf-8")


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


def prefixed(prefix):
    return each_line(lambda line: prefix + line)


def recoded(code_page):
    return lambda text: text.encode().decode(code_page, "replace")


def coloured(escape):
    return lambda text: re.sub(r"\b\d+(\.\d+)?\b", lambda m: f"{escape}[1;32m{m[0]}{escape}[0m", text)


def grouped(group, mark):
    def number(match):
        return f"{int(match[1]):,}".replace(",", group) + mark + match[2]

    return lambda text: re.sub(r"(?<![\w.])(\d+)\.(\d+)(?!\.\d)", number, text)


def wrapped(width):
    return each_line(lambda line: "\n".join(line[i : i + width] for i in range(0, len(line), width)))


def mailed(text):
    lines = (
        textwrap.wrap(line, 72, break_long_words=False, break_on_hyphens=False) for line in text.split("\n")
    )
    return "".join(f"> {piece}\n" for pieces in lines for piece in pieces)


DAMAGE = {
    "none": lambda text: text,
    "no last newline": str.rstrip,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "blank lines": lambda text: text.replace("\n", "\n\n"),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "powershell": lambda text: recoded("cp437")(text).encode("utf-16"),
    "appended by powershell": lambda text: b"run 1:\r\n" + text.encode("utf-16-le"),
    "latin-1": lambda text: text.encode("latin-1"),
    "question marks": lambda text: text.encode("ascii", "replace"),
    **{
        page: recoded(page)
        for page in ("cp1252", "cp437", "cp1251", "mac_roman", "gbk", "shift_jis", "ascii")
    },
    "plus minus": lambda text: text.replace("±", "+/-"),
    "quoted": prefixed("> > "),
    "indented": prefixed("\t"),
    "fenced": lambda text: f"It's {{slow}}, see \"this:\n```text\n{text}```\nAny idea?\n",
    "inline code": each_line(lambda line: f"`{line}`"),
    "bold": lambda text: re.sub(r"\d+\.\d+", r"**\g<0>**", text),
    "journald": prefixed("Mar  4 09:15:22 host1 ollama[1234]: "),
    "german journald": prefixed("Mär 04 09:15:22 host1 llama[7]: "),
    "actions": prefixed("2026-02-01T10:00:00.1234567Z "),
    "compose": prefixed("llama-server-1  | "),
    "kubernetes": prefixed("[pod/llm-0/server] 2026-02-01T10:00:00.5+01:00 stderr F "),
    "docker json": each_line(lambda line: json.dumps({"log": line + "\n", "stream": "stderr"})),
    **{f"colour {escape!r}": coloured(escape) for escape in ("\x1b", "^[", "#033", "←", "")},
    "single spaces": lambda text: re.sub(" +", " ", text),
    "no-break spaces": lambda text: text.replace(" ", "\xa0"),
    "decimal comma": grouped("", ","),
}
# These apply only to what is printed for people, and not to CSV or JSON.
PROSE_DAMAGE = {
    "python logging": prefixed("2026-02-01 10:00:00,123 - bench - INFO - "),
    "unknown prefix": prefixed("(worker pid=77) [3] web | "),
    "diff": prefixed("+ "),
    "comment": prefixed("# "),
    "logfmt": each_line(lambda line: f"level=info msg={json.dumps(line, ensure_ascii=False)}"),
    "one line": lambda text: " ".join(text.split()),
    "joined": lambda text: text.replace("\n", ""),
    "mailed": mailed,
    "german": grouped(".", ","),
    "english": grouped(",", "."),
    "french": grouped("\u202f", ","),
    "swiss": grouped("’", "."),
}
TABLE_DAMAGE = {
    "rendered": each_line(lambda line: "\t".join(cell.strip() for cell in line.strip("|").split("|"))),
    "no borders": each_line(lambda line: line.strip("| ")),
    "no header": lambda text: text.split("\n", 2)[2],
    "annotated": each_line(lambda line: line + " <-- was 12.34"),
}


def damage_for(text):
    """The kinds of damage through which this text must be read."""
    is_csv_or_json = '",' in text or '":' in text
    return DAMAGE | ({} if is_csv_or_json else PROSE_DAMAGE) | (TABLE_DAMAGE if text[0] == "|" else {})


def rates(result):
    metrics = result["metrics"]
    return (result["case"], *(metrics.get(key, {}).get("value") for key in ("prompt_tps", "gen_tps")))


def is_close(got, wanted):
    return got == wanted if None in (got, wanted) else abs(got - wanted) <= max(0.01, 0.005 * wanted)


class PasteTest(ProgramTest):
    def paste(self, content, name="paste"):
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    def read(self, content):
        report = self.json("import", "--dry-run", self.paste(content), status=None)
        if "results" not in report:
            self.assertRegex(report["error"], "no results in paste|the date .* cannot be read")
        return report.get("results", [])

    def assert_rates(self, results, wanted):
        got = [rates(result) for result in results]
        self.assertEqual([row[0] for row in got], [row[0] for row in wanted])
        for row, right in zip(got, wanted, strict=True):
            self.assertTrue(all(map(is_close, row[1:], right[1:])), (row, right))
