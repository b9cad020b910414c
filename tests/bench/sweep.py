"""Imitates `llama-bench -d DEPTH` with llama-sweep-bench, since ik_llama.cpp's llama-bench has no -d.

sweep.py PROGRAM [ITS OPTIONS] -p P -n N -r 1 -o json -d DEPTH"""

import argparse
import json
import subprocess
import sys

BATCH_TOKENS = 512

parser = argparse.ArgumentParser(allow_abbrev=False)
for name in "pnrd":
    parser.add_argument(f"-{name}", type=int, default=0)
parser.add_argument("-o")
# argparse would take options such as -rtr for -r.
args = parser.parse_args(sys.argv[sys.argv.index("-p") :])
command = sys.argv[1 : sys.argv.index("-p")]
command += [
    "-c",
    args.d + BATCH_TOKENS,
    "-ub",
    BATCH_TOKENS,
    "-n",
    max(args.n, 1),
    "--output-format",
    "jsonl",
]
output = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True)
last = json.loads([line for line in (output.stdout + output.stderr).split("\n") if '"speed_pp"' in line][-1])
assert last["n_kv"] == args.d, last
tests = [(args.p, 0, args.p / last["speed_pp"]), (0, args.n, args.n / last["speed_tg"])]
print(json.dumps([{"n_prompt": p, "n_gen": n, "avg_ns": 1e9 * seconds} for p, n, seconds in tests if p or n]))
