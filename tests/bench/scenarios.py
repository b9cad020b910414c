"""The differences that verdicts are tried on, and what each must reach, for replays and live runs alike."""

from collections.abc import Callable
from dataclasses import dataclass

CASE = "pp64+tg16"


@dataclass
class Scenario:
    name: str
    planted: dict  # the options of the replay program
    target: str
    met: Callable  # from the shares of each verdict and of `sized`, and the times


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


def report(sheet, where, scenario, tally, count):
    shares = {key: tally[key] / count for key in ("slower", "same", "unsure", "faster", "sliced", "sized")}
    text = " ".join(f"{share:.1%} {key}," for key, share in shares.items() if share or key == "slower")
    text += f" median {tally['median_s']:.0f} s, most {tally['longest_s']:.0f} s"
    sheet.add(f"{where}: {scenario.name}", text, scenario.target, scenario.met(tally | shares))
