"""Tables as people save them give the clean file's result, or a message that says why not."""

import csv
import gzip
import io
import json
import unittest

from support.pastes import RECORDED, PasteTest, expected, text_of
from support.saved import SAVED

BENCH = list(csv.reader(text_of("bench.csv").splitlines()))
LEVELS = [1200.5] * 6 + [2401.0] * 6
SERIES = [["commit", "value"], *([f"c{row}", str(level)] for row, level in enumerate(LEVELS))]


def written(rows, separator=",", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n", **options).writerows(rows)
    return text.getvalue()


def with_marks(rows, group, mark):
    def cell(text):
        whole, point, decimals = text.partition(".")
        real = point and whole.isdigit() and decimals.isdigit()
        return f"{int(whole):,}".replace(",", group) + mark + decimals if real else text

    return [list(map(cell, row)) for row in rows]


def with_column(rows, name, value):
    at = rows[0].index(name)
    return [rows[0], *([*row[:at], value, *row[at + 1 :]] for row in rows[1:])]


def spreadsheets(rows):
    header, empty = rows[0], [""] * len(rows[0])
    total = ["Total", *empty[2:], "99"]
    return {name: save(written(rows)) for name, save in SAVED.items()} | {
        "capitals": written([[name.upper() for name in header], *rows[1:]]),
        "title case": written([[name.replace("_", " ").title() for name in header], *rows[1:]]),
        "tabs": written(rows, "\t"),
        "all in quotes": written(rows, quoting=csv.QUOTE_ALL),
        "decimal commas": written(with_marks(rows, "", ","), ";"),
        "decimal commas in quotes": written(with_marks(rows, "", ",")),
        "german": written(with_marks(rows, ".", ","), ";"),
        "french": written(with_marks(rows, "\u202f", ","), ";"),
        "english": written(with_marks(rows, ",", ".")),
        "excel's hint": "sep=;\n" + written(rows, ";"),
        "title": written([["Nightly, February", *empty[1:]], empty, *rows]),
        "empty rows": written([header, empty, rows[1], [], empty, *rows[2:], empty]),
        "totals": written([*rows, total]),
        "index": written([[str(number - 1) if number else "", *row] for number, row in enumerate(rows)]),
        "empty columns": written([[*row, "", ""] for row in rows]),
        "columns reversed": written([row[::-1] for row in rows]),
    }


class Results(PasteTest):
    def test_every_way_of_saving_gives_the_same_run(self):
        clean = self.read(text_of("bench.csv"))
        self.assert_rates(clean, expected()["bench.csv"])
        for name, content in spreadsheets(BENCH).items():
            with self.subTest(name):
                report = self.json("import", "--dry-run", self.paste(content))
                self.assertEqual((report["results"], report["findings"]), (clean, []))

    def test_a_header_that_is_the_longest_line_was_not_wrapped(self):
        header = "build_commit", "model_type", "n_threads", "n_prompt", "n_gen", "test_time", "avg_ts"
        rows = [header, ("0a1b2c3d", "llama", 8, 512, 0, "2026-02-13", 2048.5)]
        for separator in ",;":
            self.assert_rates(self.read(written(rows, separator)), [("pp512", 2048.5, None)])

    def test_spellings_of_a_date(self):
        for number, date in enumerate(
            (
                "2026-02-13T15:04:00Z",
                "2026-02-13 16:04:00+01:00",
                "2026-02-13 16:04:00 UTC+1",
                "2026-02-13 16:04:00 GMT+0100",
                "2026-02-13 15:04:00 +0000 UTC",
                "2026-02-13T07:04:00.123-0800",
                "20260213-150400",
                "2026/02/13 15:04",
                "13.02.2026 15:04",
                "13/02/2026 15:04:00",
                "2/13/26 3:04 PM",
                "13-Feb-2026 15:04",
                "Feb 13, 2026 3:04 PM",
                "2026-02-13 16:04:00 CET",
                "2/13/26 7:04 AM PST",
                "2026-02-14 00:34:00 ACST",
                "2026-02-13 23:04:00.5 +0800 CST",
                "Fri Feb 13 10:04:00 EST 2026",
                "Fri Feb 13 20:34:00 2026 +0530",
                "Fri Feb 13 2026 16:04:00 GMT+0100 (Central European Standard Time)",
            )
        ):
            db = f"{number}.db"
            self.tokpace("import", "--db", db, text=written(with_column(BENCH, "test_time", date)))
            self.assertEqual(
                self.query("SELECT started FROM runs", db), [("2026-02-13T15:04:00.000Z",)], date
            )

    def test_what_is_ambiguous_is_refused_and_nothing_is_stored(self):
        for content, causes in (
            (
                written(with_column(BENCH, "test_time", "01/02/2026")),
                ["'01/02/2026'", "day or with its month"],
            ),
            (written(with_column(BENCH, "test_time", "2026-02-13 10:00 CST")), ["several time zones"]),
            (written(with_column(BENCH, "test_time", "2026-02-13 10:00 XYZ")), ["cannot be read"]),
            (written(with_column(BENCH, "test_time", "last Monday")), ["'last Monday'", "--date"]),
            (written(with_column(BENCH, "avg_ts", "210.506.083"), ";"), ["'210.506.083'", "thousands"]),
            (gzip.compress(text_of("bench.csv").encode()), ["unpack it"]),
            (b"PK\x03\x04\x14\0", ["workbook"]),
            (b"", ["it is empty"]),
        ):
            self.refused(["import", self.paste(content)], *causes)
        self.assertFalse((self.folder / ".tokpace/results.db").exists())

    def test_what_is_left_out_is_named(self):
        report = self.json("import", "--dry-run", text=written(BENCH).replace("24.099017", "24,099017"))
        self.assertEqual([finding["code"] for finding in report["findings"]], ["bad-row"])
        self.assert_rates(report["results"], expected()["bench.csv"][:1])

    def test_a_date_that_cannot_be_read_matters_only_for_storing(self):
        name = self.paste(written(with_column(BENCH, "test_time", "last Monday")))
        self.tokpace("compare", name, name, status=3)
        self.refused(["import", name, "--date", "soon"], "--date takes", "'soon'")
        self.assertEqual(self.json("import", name, "--date", "2026-02-13 16:04 CET")["findings"], [])
        self.assertEqual(self.query("SELECT started FROM runs"), [("2026-02-13T15:04:00.000Z",)])

    def test_json_with_its_numbers_in_quotes(self):
        for name in ("bench.json", "ollama-api.json"):
            text = json.dumps(json.loads(text_of(name), parse_int=str, parse_float=str))
            figures = [(each["target"], each["case"], each["metrics"]) for each in self.read(text_of(name))]
            self.assertEqual(
                [(each["target"], each["case"], each["metrics"]) for each in self.read(text)], figures
            )

    def test_a_reply_with_its_keys_in_another_order(self):
        reply = json.loads((RECORDED / "llama-server.json").read_text())
        (result,) = self.read(json.dumps({"timings": reply["timings"]} | reply))
        self.assertEqual(result["model"], "tiny.gguf")
        self.assertEqual([result], self.read(json.dumps(reply)))


class Series(PasteTest):
    def step(self, content):
        (change,) = self.json("history", "--series", self.paste(content))["changes"]
        return change["index"], change["commit"], round(change["before"], 3), round(change["after"], 3)

    def test_every_way_of_saving_gives_the_same_step(self):
        for name, content in spreadsheets(SERIES).items():
            with self.subTest(name):
                self.assertEqual(self.step(content), (6, "c6", 1200.5, 2401))

    def test_one_value_settles_the_mark_of_the_others(self):
        for before, after, levels in (("1.200", "2.400,0", (1200, 2400)), ("1,200", "2,4", (1.2, 2.4))):
            text = "value;\n" + f"{before}\n" * 6 + f"{after}\n" * 6
            self.assertEqual(self.step(text), (6, None, *levels))

    def test_what_is_ambiguous_is_refused_with_its_line(self):
        for text, causes in (
            ("commit;value\na;1.200\nb;1.201\n", ["line 2", "'1.200'", "decimals or thousands"]),
            ('commit,value\na,980\nb,"1,201"\n', ["line 3", "'1,201'", "decimals or thousands"]),
            ("commit,value\na,12,5\n", ["line 2", "semicolons"]),
            ("value,Value\n1,2\n", ["two 'value' columns"]),
            ('value\n1\n"2\n3\n', ["line 3", "never closed"]),
            ("value\n1\n#DIV/0!\n", ["line 3", "not a number"]),
        ):
            self.refused(["history", "--series", self.paste(text)], *causes)


unittest.main()
