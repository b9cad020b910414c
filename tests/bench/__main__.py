"""Measures tokpace's own accuracy, cost and speed, and exits with 1 if a figure misses its goal.

Run it on an idle machine: ./dev bench [NAME...]"""

import sys
import tempfile
from pathlib import Path

from bench import (
    accuracy,
    bisection,
    causes,
    changes,
    cost,
    decoding,
    false_steps,
    gate,
    growth,
    history,
    imports,
    live,
    peers,
    profiles,
    recorded,
    replays,
    servers,
    speed,
    streams,
    tuning,
)
from bench.runner import Runner

BENCHMARKS = {
    "accuracy": accuracy.known_delays,
    "harness": cost.harness,
    "sampling": cost.sampling,
    "memory": cost.engine_memory,
    "vector": speed.vector_against_portable,
    "quick": speed.quick_suite,
    "schema": decoding.schemas,
    "speculation": decoding.speculation,
    "ways": servers.ways,
    "agreement": servers.agreement,
    "streams": streams.load_client,
    "replay": recorded.replay,
    "endurance": recorded.replay_endurance,
    "bisect": bisection.replay,
    "tune": tuning.replay,
    "changes": changes.detector,
    "false-steps": false_steps.simulation,
    "growth": growth.tenfold,
}
# These take long, and run only when named.
LONG = {
    "explain": causes.real_cases,
    "healthy": causes.healthy_runs,
    "profile": profiles.plants,
    "profile-unchanged": profiles.unchanged,
    "gate": gate.unchanged_engine,
    "gate-planted": gate.planted_faults,
    "gate-workloads": gate.workload_faults,
    "gate-llama": gate.unchanged_llama_server,
    "five-percent": gate.five_percent,
    "scale": history.scale,
    "import": imports.long_history,
    "replay-file": replays.million_lines,
    "aiperf": replays.against_aiperf,
    "record": recorded.record,
    "live": live.verdicts,
    "neighbour": live.beside_a_neighbour,
}

names = sys.argv[1:] or list(BENCHMARKS)
BENCHMARKS |= LONG | {"peers": lambda runner: peers.run(runner, sys.argv[2:])}
names = names[:1] if names[0] == "peers" else names
if not set(names) <= set(BENCHMARKS):
    sys.exit(f"choose from {', '.join(BENCHMARKS)}")
with tempfile.TemporaryDirectory() as folder:
    runner = Runner(Path(folder))
    for name in names:
        BENCHMARKS[name](runner)
sys.exit(runner.missed > 0)
