"""Plants slowdowns in a copy of the bundled engine's source, and checks what the paired profile names."""

import re
import shutil
from pathlib import Path

from support.incident import SOURCES
from support.programs import ROOT
from support.repository import Repository

ISA = "avx512" if "avx512_vnni" in Path("/proc/cpuinfo").read_text() else "avx2"
# Each has the case, the file, the function that must come first, a text in the file, and what goes before it.
PLANTS = [
    (
        "tg32:sampled",
        "engine/sampling/sampler.c",
        "softmax_weights",
        "    /* This many weights are summed as floats",
        "    for (size_t i = 0; i < 5 * count; i++)\n"
        "        weights[i % count] = expf(logits[i % count] - largest);\n",
    ),
    (
        "tg16",
        "engine/cpu/plain_rows.h",
        "apply_rope",
        "    for (size_t head = 0; head < count; head++, heads += head_dim)\n",
        "    for (size_t i = 0; i < 3 * count * head_dim; i++)\n"
        "        { volatile float x = powf(1e4F, (float)i / 999); (void)x; }\n",
    ),
    (
        "tg16",
        "engine/cpu/kv_cache.c",
        "kv_cache_store",
        None,
        "    static char copy[1 << 20];\n    memset(copy, (int)layer, sizeof copy);\n"
        '    __asm__ volatile("" :: "r"(copy) : "memory");\n',
    ),
    (
        "pp64",
        f"engine/cpu/{ISA}_rows.c",
        "swiglu",
        None,
        "    for (size_t i = 0; i < count; i++) { volatile float x = 1 / (1 + expf(-gate[i])); (void)x; }\n",
    ),
    (
        "pp64",
        "engine/cpu/matrix.c",
        "matrix_multiply",
        None,
        "    for (size_t i = 0; i < 2 * products->tokens.count * input->columns; i++)\n"
        "        if (isnan(((const volatile float *)input->values)[i / 2])) abort();\n",
    ),
]


def planted(source, function, before, lines):
    """Without a text to go before, the lines go at the start of the function."""
    if before:
        text = source.replace(before, lines + before, 1)
    else:
        text = re.sub(rf"void {function}\([^{{]*\{{\n", lambda heading: heading[0] + lines, source, count=1)
    assert text != source, function
    return "#include <math.h>\n#include <stdlib.h>\n#include <string.h>\n" + text


def copy_of_engine(runner):
    repo = Repository(runner.folder / "engine")
    for name in SOURCES:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, repo.folder / name)
    repo.commit("Begin")
    return repo


def compare(runner, repo, base, head, case, *options):
    """Returns the report, and what it says of its profile."""
    sides = (f"engine,threads=1@{revision}" for revision in (base, head))
    process = runner.start("compare", *sides, "--case", case, *options, folder=repo.folder)
    report = runner.finish(process)
    return report, " ".join(report["profile_notes"])


def plants(runner, *options):
    repo = copy_of_engine(runner)
    right = 0
    for case, file, function, before, lines in PLANTS:
        repo.git("switch", "-qC", function, "main")
        path = repo.folder / file
        path.write_text(planted(path.read_text(), function, before, lines))
        report, note = compare(runner, repo, "main", repo.commit(function), case, *options)
        first = report["functions"][0] if report["functions"] else {"name": None, "file": None}
        right += (first["name"], first["file"]) == (function, file)
        runner.add(
            f"{function} in {case}", f"{report['rows'][0]['slowdown_pct']:+.1f}%: {first['name']}", "", True
        )
        print(f"  {report['verdict']}. {note}")
    runner.add(
        "right function and file first", f"{right} of {len(PLANTS)}", "all but one", right >= len(PLANTS) - 1
    )


def unchanged(runner, *options, runs=20):
    """Only a profile that had enough blocks to judge counts."""
    alarms, judged = [], 0
    for run in range(runs):
        case = ("tg16", "pp64")[run % 2]
        sides = ["engine,threads=1"] * 2
        report = runner.tokpace(
            "compare", *sides, "--case", case, "--budget", 1, "--profile", "always", *options
        )
        print(f"  {case}: {' '.join(report['profile_notes'])}")
        judged += bool(report["functions"]) or "No function surely grew" in report["profile_notes"][0]
        alarms += report["functions"] + report["waits"]
    runner.add(
        f"{judged} profiles of unchanged code",
        f"{len(alarms)} said to grow",
        "none",
        judged > 0 and not alarms,
    )
    print(*alarms, sep="\n")
