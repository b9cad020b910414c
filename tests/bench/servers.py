"""How much speed the engine loses over HTTP and RPC, and whether our rates agree with servers' own."""

import contextlib
import json
import shutil
import sqlite3
import statistics
import subprocess

from support.programs import BIN

TOKENS = 64


def ways(runner):
    # With so small a threshold, the comparison goes on until it knows the size.
    (runner.folder / "ways.ini").write_text("[case tg32]\ngate = gen_tps\nthreshold = 0.3\n")
    for way in ("via=http", "via=rpc", "via=rpc,workers=2"):
        report = runner.tokpace(
            "compare",
            "engine",
            f"engine,{way}",
            "--suite",
            "ways.ini",
            "--pairing",
            "alternating",
            "--budget",
            90,
        )
        row = next(row for row in report["rows"] if row["metric"] == "gen_tps")
        kept, high, low = (100 / (1 + row[key] / 100) for key in ("slowdown_pct", "low", "high"))
        goal = "" if "workers" in way else "95% or more"
        runner.add(
            f"{way} against direct ({row['base']:.0f} tok/s)",
            f"{kept:.1f}% ({low:.1f} to {high:.1f})",
            goal,
            kept >= 95 or not goal,
        )


def agreement(runner):
    """Both servers time the steps between the first token and the last, and divide all tokens by that."""
    for preset, program in (("llama.cpp", "llama-server"), ("ollama", "ollama")):
        if not shutil.which(program):
            runner.add(program, "not on PATH", "", True)
            continue
        subprocess.run(
            [BIN / "tokpace", "init", preset, "--force"], cwd=runner.folder, check=True, capture_output=True
        )
        runner.tokpace("run", "--case", f"pp256+tg{TOKENS}", "--samples", 15, "--db", f"{preset}.db")
        (runner.folder / "tokpace.ini").unlink()
        with contextlib.closing(sqlite3.connect(runner.folder / f"{preset}.db")) as store:
            rows = store.execute(
                "SELECT arrivals, tokens, engine_phases_ns, prompt_tokens FROM samples WHERE NOT warmup"
            ).fetchall()
        differences = []
        for arrivals, tokens, phases, _ in rows:
            (first_ns, first_count), *_, (last_ns, _) = json.loads(arrivals)
            ours, own = (
                (tokens - first_count) / (last_ns - first_ns),
                (tokens - 1) / json.loads(phases)["decode"],
            )
            differences.append(100 * (ours / own - 1))
        median = statistics.median(differences)
        measured = f"{median:+.2f}% ({min(differences):+.2f} to {max(differences):+.2f})"
        runner.add(f"gen_tps against {program}'s own", measured, "within 3%", abs(median) < 3)
        off = max(abs(row[3] - 256) for row in rows)
        runner.add(f"pp256 on {program}", f"off by {off} tokens at most", "within 2%", off <= 5)
