"""Makes a repository of many commits, and llama-bench's results for each in any of its formats."""

import csv
import json
import sqlite3
import subprocess
import time
from contextlib import closing

from support.pastes import text_of
from support.repository import git

TEST = json.loads(text_of("bench.json"))[0]
COLUMNS = [name for name in TEST if not name.startswith("samples_")]
SERIES = 40


def make_commits(folder, count):
    """Makes `folder` a repository, and returns its commits, oldest first."""
    git(folder, "init", "-q", "-b", "main")
    stream = "".join(
        "commit refs/heads/main\n"
        f"committer Test <test@example.com> {1_700_000_000 + number} +0000\ndata 0\n\n"
        for number in range(count)
    )
    subprocess.run(["git", "fast-import", "--quiet"], cwd=folder, input=stream, text=True, check=True)
    return git(folder, "rev-list", "--reverse", "main").split()


def tests_of(commits):
    """Four models, five thread counts and two phases for each commit. No two rates are equal."""
    for number, commit in enumerate(commits):
        date = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(1_700_000_000 + 3600 * number))
        for series in range(SERIES):
            model, is_prompt = series // 10, series % 2 == 0
            yield TEST | {
                "build_commit": commit[:12],
                "build_number": number + 1,
                "model_filename": f"models/demo-{model}.gguf",
                "model_type": f"demo {model + 1}B Q4_0",
                "n_threads": 2 ** (series // 2 % 5),
                "n_prompt": 512 if is_prompt else 0,
                "n_gen": 0 if is_prompt else 128,
                "test_time": date,
                "avg_ts": round(10 + (number * SERIES + series) / 100, 2),
            }


def write_jsonl(file, tests):
    file.writelines(json.dumps(test) + "\n" for test in tests)


def write_json(file, tests, indent=2):
    for number, test in enumerate(tests):
        file.write(("," if number else "[") + ("\n" if indent else "") + json.dumps(test, indent=indent))
    file.write("]")


def write_csv(file, tests):
    file.write(",".join(COLUMNS) + "\n")
    rows = (
        [int(test[name]) if isinstance(test[name], bool) else test[name] for name in COLUMNS]
        for test in tests
    )
    csv.writer(file, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows(rows)


def statement_of(test):
    values = (int(test[name]) if isinstance(test[name], bool) else test[name] for name in COLUMNS)
    quoted = ", ".join(f"'{value}'" for value in values)
    return f"INSERT INTO llama_bench ({', '.join(COLUMNS)}) VALUES ({quoted});\n"


def write_markdown(file, tests):
    for number, test in enumerate(tests):
        if number % SERIES == 0:
            file.write("| model | size | params | backend | threads | test | t/s |\n|-|-|-|-|-|-|-|\n")
        name = "pp512" if test["n_prompt"] else "tg128"
        file.write(
            f"| {test['model_type']} | 1.87 GiB | 3.21 B | CPU | {test['n_threads']} | {name} "
            f"| {test['avg_ts']:.2f} ± 0.10 |\n"
        )
        if number % SERIES == SERIES - 1:
            file.write(f"\nbuild: {test['build_commit']} ({test['build_number']})\n")


WRITERS = {
    "JSONL": write_jsonl,
    "JSON": write_json,
    "JSON on one line": lambda file, tests: write_json(file, tests, None),
    "CSV": write_csv,
    "SQL": lambda file, tests: file.writelines(map(statement_of, tests)),
    "Markdown": write_markdown,
}


def add_to_database(db, tests):
    db.execute(f"CREATE TABLE IF NOT EXISTS llama_bench ({', '.join(COLUMNS)})")
    with db:
        rows = ([test[name] for name in COLUMNS] for test in tests)
        db.executemany(f"INSERT INTO llama_bench VALUES ({', '.join('?' * len(COLUMNS))})", rows)


def write_history(path, form, commits, encoding="utf-8"):
    """`form` is "SQLite", or one of WRITERS."""
    path.unlink(missing_ok=True)
    if form == "SQLite":
        with closing(sqlite3.connect(path)) as db:
            add_to_database(db, tests_of(commits))
    else:
        with path.open("w", encoding=encoding) as file:
            WRITERS[form](file, tests_of(commits))
    return path
