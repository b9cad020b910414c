"""The planted differences that replays and live runs try the verdicts on, and the goal for each."""

from collections.abc import Callable
from dataclasses import dataclass

CASE = "pp64+tg16"


@dataclass
class Scenario:
    name: str
    planted: dict  # the options of the replay program
    goal: str
    met: Callable  # says whether the goal is met, given the times and the fraction of runs with each outcome


def few_alarms(got):
    return got["slower"] <= 0.01


def wait(name, **planted):
    return Scenario(name, planted, "size within 20%", lambda got: got["sized"] >= 0.9)


UNCHANGED = Scenario("none", {}, "1% slower, 90% same", lambda got: few_alarms(got) and got["same"] >= 0.9)
FIVE_PCT = Scenario(
    "5%", {"extra_pct": 5}, "95%, median 45 s", lambda got: got["slower"] >= 0.95 and got["median_s"] < 45
)
SLICED = [
    UNCHANGED,
    Scenario("none, 2% between starts", {"start_pct": 2}, "1% slower", few_alarms),
    FIVE_PCT,
    Scenario(
        "twice as slow",
        {"extra_pct": 100},
        "all within 30 s",
        lambda got: got["slower"] == 1 and got["longest_s"] < 30,
    ),
    wait("40 ms first", first_wait_ms=40),
    wait("40 ms first, spinner", first_wait_ms=40, spinner=1),
    wait("5 ms a token", token_wait_ms=5),
    wait("5 ms a token, spinner", token_wait_ms=5, spinner=1),
    Scenario(
        "2%, threshold 1%, 60 s",
        {"extra_pct": 2, "threshold_pct": 1, "budget_s": 60},
        "aim: 90%",
        lambda got: got["slower"] >= 0.9,
    ),
]
ALTERNATING = [
    Scenario("none", {"pairing": "alternating"}, "1% slower", few_alarms),
    Scenario("none, 2% between starts", {"pairing": "alternating", "start_pct": 2}, "1% slower", few_alarms),
    Scenario("5%", {"pairing": "alternating", "extra_pct": 5}, "", lambda got: True),
]
RESTARTING = [
    Scenario("none", {"pairing": "restarting", "load_s": 180, "start_pct": 2}, "1% slower", few_alarms),
    Scenario(
        "10%",
        {"pairing": "restarting", "load_s": 180, "extra_pct": 10},
        "90% in eight starts",
        lambda got: got["slower"] >= 0.9 and got["most_starts"] <= 8,
    ),
    Scenario(
        "10%, 2% between starts",
        {"pairing": "restarting", "load_s": 180, "extra_pct": 10, "start_pct": 2},
        "",
        lambda got: True,
    ),
]
ENDURANCE = [
    Scenario("none", {"endurance": 1, "start_pct": 2}, "1% slower", few_alarms),
    Scenario("none, as recorded", {"endurance": 1, "as_recorded": 1}, "1% slower", few_alarms),
    Scenario("none, restarting", {"endurance": 1, "pairing": "restarting"}, "1% slower", few_alarms),
    *(
        Scenario(name, {"endurance": 1} | planted, "90%", lambda got: got["slower"] >= 0.9)
        for name, planted in (
            ("3 s in 2%", {"stall_pct": 2, "stall_ms": 3000}),
            ("pause of 1 s in 3%", {"pause_pct": 3, "stall_ms": 1000}),
            ("30% from the 100th", {"ageing_pct": 30}),
        )
    ),
]


def report(runner, where, scenario, tally, count):
    keys = "slower", "same", "unsure", "held_up", "faster", "sliced", "sized"
    shares = {key: tally.get(key, 0) / count for key in keys}
    text = " ".join(f"{share:.1%} {key}," for key, share in shares.items() if share or key == "slower")
    text += f" median {tally['median_s']:.0f} s, most {tally['longest_s']:.0f} s"
    runner.add(f"{where}: {scenario.name}", text, scenario.goal, scenario.met(tally | shares))
