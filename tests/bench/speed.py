"""The bundled engine's speed, on the default model."""

import time

from support.programs import REAL


def vector_against_portable(sheet):
    for kind in ("q8_0", "q4_0"):
        args = "engine", "engine,isa=portable", "--model", f"{REAL}:{kind}", "--case", "pp512"
        report = sheet.tokpace("compare", *args)
        row = next(row for row in report["rows"] if row["metric"] == "prompt_tps")
        ratio, low, high = (1 + row[key] / 100 for key in ("slowdown_pct", "low", "high"))
        what = f"pp512 {kind}, {report['targets'][0]['settings']['isa']} against portable"
        sheet.add(
            f"{what} ({row['base']:.0f}, {row['head']:.0f})",
            f"{ratio:.1f}x ({low:.1f} to {high:.1f})",
            "4x or more",
            ratio >= 4,
        )


def quick_suite(sheet):
    sheet.tokpace("run", "--case", "pp1", "--samples", 1)  # fetches the model
    began = time.monotonic()
    sheet.tokpace("run")
    elapsed_s = time.monotonic() - began
    sheet.add("the quick suite", f"{elapsed_s:.1f} s", "under 30 s", elapsed_s < 30)
