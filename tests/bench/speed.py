"""The bundled engine's speed, on the default model."""

import time

from support.programs import REAL


def vector_against_portable(runner):
    for kind in ("q8_0", "q4_0"):
        args = "engine", "engine,isa=portable", "--model", f"{REAL}:{kind}", "--case", "pp512"
        report = runner.tokpace("compare", *args)
        row = next(row for row in report["rows"] if row["metric"] == "prompt_tps")
        ratio, low, high = (1 + row[key] / 100 for key in ("slowdown_pct", "low", "high"))
        what = f"pp512 {kind}, {report['targets'][0]['settings']['isa']} against portable"
        runner.add(
            f"{what} ({row['base']:.0f}, {row['head']:.0f})",
            f"{ratio:.1f}x ({low:.1f} to {high:.1f})",
            "4x or more",
            ratio >= 4,
        )


def quick_suite(runner):
    runner.tokpace("run", "--case", "pp1", "--samples", 1)  # fetches the model
    began = time.monotonic()
    runner.tokpace("run")
    elapsed_s = time.monotonic() - began
    runner.add("the quick suite", f"{elapsed_s:.1f} s", "under 30 s", elapsed_s < 30)
