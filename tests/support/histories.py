"""Long histories, written straight into a repository and a store."""

import json
import random
import sqlite3
import subprocess
import time
from contextlib import closing

from support.programs import BIN, driver
from support.repository import Repository

FIRST_DAY = 1767268800  # 2026-01-01, at noon
DAY = 86400


def make_commits(folder, count, tags=None, subjects=None, step_s=DAY):
    repo, script = Repository(folder), []
    (folder / ".git/info/exclude").write_text(".tokpace\n")
    for index in range(count):
        subject = (subjects or {}).get(index, f"Change {index}")
        script.append(
            f"commit refs/heads/main\nmark :{index + 1}\n"
            f"committer T <t@example.com> {FIRST_DAY + index * step_s} +0000\n"
        )
        script.append(f"data {len(subject.encode())}\n{subject}\n")
    script += [f"reset refs/tags/{name}\nfrom :{index + 1}\n" for index, name in (tags or {}).items()]
    subprocess.run(["git", "fast-import", "--quiet"], cwd=folder, input="".join(script).encode(), check=True)
    return repo, repo.git("rev-list", "--reverse", "main").split()


class Recorder:
    """Writes made-up runs into a store, in the form that `run` and `track` would give them."""

    def __init__(self, path, env=None):
        command = [BIN / "tokpace", "run", driver(), "--case", "pp1", "--samples", "1", "--db", path]
        subprocess.run(command, check=True, capture_output=True, env=env)
        self.path, self.runs, self.rng, self.rows = path, 0, random.Random(1), {}
        with closing(sqlite3.connect(path)) as store, store:
            for (table,) in store.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
                store.execute(f"DELETE FROM {table}")

    def insert(self, table, **row):
        self.rows.setdefault((table, *row), []).append(tuple(row.values()))

    def add_run(self, command, setting):
        """Returns the run's id and its time."""
        self.runs += 1
        run, machine = f"{self.rng.getrandbits(128):032x}", setting.get("machine", "A")
        started = time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime(FIRST_DAY + self.runs * 60))
        self.insert(
            "runs",
            id=run,
            command=command,
            started=started,
            status="complete",
            tokpace_version="0",
            suite="gate",
            hardware=machine,
            cpu=f"CPU {machine}",
            driver=setting.get("driver"),
        )
        return run, started

    def add_target(self, key, commit, target, params, setting):
        model = setting.get("model", "m.gguf")
        self.insert(
            "targets",
            **key,
            label=target,
            name=target,
            kind="driver",
            params=json.dumps(params or {}),
            git_commit=commit,
            git_dirty=setting.get("dirty", 0),
            model=model,
            model_hash=model,
            engine_version=setting.get("version"),
        )

    def add_comparison(self, base, head, slowdown, metric="gen_tps", case="tg64", target="mine", **setting):
        """`slowdown` is a percentage and the two ends of its interval."""
        run, _ = self.add_run(setting.get("command", "compare"), setting)
        for number, commit in enumerate((base, head)):
            self.add_target({"run_id": run, "target_no": number}, commit, target, None, setting)
        key = {"run_id": run, "case_no": 0}
        self.insert("cases", **key, name=case, params=setting.get("case_params", "{}"), complete=1)
        sizes = dict(zip(("slowdown_pct", "low", "high"), slowdown, strict=True))
        sides = {"base_target_no": 0, "head_target_no": 1}
        self.insert("comparisons", **key, **sides, **sizes, metric=metric, gated=1, verdict="unsure")

    def add(
        self, commit, levels, cases=("tg64",), target="mine", params=None, tracked=False, samples=0, **setting
    ):
        """`levels` has each metric's true value, to which 0.5% of noise is added."""
        machine, model, speed = (
            setting.get("machine", "A"),
            setting.get("model", "m.gguf"),
            setting.get("speed", 1),
        )
        run, started = self.add_run("track" if tracked else "run", setting)
        key = {"run_id": run, "target_no": int(tracked)}
        self.add_target(key, commit, target, params, setting)
        for number, case in enumerate(cases):
            series = f"{hash((target, str(params), case, model, tracked or machine)) % (1 << 64):016x}"
            self.insert("cases", run_id=run, case_no=number, name=case, params="{}", complete=1)
            for sample in range(samples):
                self.insert(
                    "samples",
                    **key,
                    case_no=number,
                    sample_no=sample,
                    warmup=0,
                    sent=started,
                    tokens=2,
                    ttft_ns=10**7,
                    e2e_ns=10**8,
                    arrivals="[[10000000,1],[100000000,1]]",
                )
            for metric, level in levels.items():
                value = level * self.rng.gauss(1, 0.005)
                bounds = {"series": series, "metric": metric, "value": value * speed}
                if not tracked:
                    self.insert(
                        "figures",
                        **key,
                        **bounds,
                        case_no=number,
                        unit="",
                        low=value * 0.99,
                        high=value * 1.01,
                    )
                    continue
                ratio = 100 / value if metric.endswith("tps") else value / 100
                self.insert(
                    "tracked",
                    **bounds,
                    version=commit,
                    case_name=case,
                    reference="r",
                    origin="r",
                    run_id=run,
                    ratio=ratio,
                    low=ratio * 0.99,
                    high=ratio * 1.01,
                )

    def save(self):
        with closing(sqlite3.connect(self.path)) as store, store:
            store.execute("PRAGMA synchronous = OFF")
            for (table, *columns), rows in self.rows.items():
                store.executemany(
                    f"INSERT INTO {table} ({','.join(columns)}) VALUES ({','.join('?' * len(columns))})", rows
                )
        self.rows = {}
