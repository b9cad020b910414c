/* Replays one scenario, given as options, and prints its tally as JSON. */
#include <stdio.h>

#include "tests/support/history.h"
#include "tests/support/races.h"

typedef struct {
    Scenario scenario;
    const char *pairing, *sweep;
    bool bisect;
    History history;
} Options;

#define FIELD(name, kind)                                                                                    \
    { #name, "X", kind, offsetof(Options, scenario.name), "", 0, 1e9 }

static void print_races(RaceTally tally) {
    printf("{\"exact\":%zu,\"near\":%zu,\"dropped\":%zu,\"covered\":%zu,\"settled\":%zu,\"run_near\":%zu,",
           tally.exact, tally.near, tally.dropped, tally.covered, tally.settled, tally.run_near);
    printf("\"ties\":%g,\"seconds\":%g,\"full_s\":%g,\"run_s\":%g}\n", tally.ties, tally.seconds,
           tally.full_s, tally.run_s);
}

int main(int argc, char **argv) {
    static const Option TABLE[] = {
        FIELD(recording, OPTION_TEXT),
        FIELD(fallback, OPTION_TEXT),
        FIELD(extra_pct, OPTION_REAL),
        FIELD(start_pct, OPTION_REAL),
        FIELD(first_wait_ms, OPTION_REAL),
        FIELD(token_wait_ms, OPTION_REAL),
        FIELD(spinner, OPTION_FLAG),
        FIELD(as_recorded, OPTION_FLAG),
        FIELD(threshold_pct, OPTION_REAL),
        FIELD(budget_s, OPTION_REAL),
        FIELD(load_s, OPTION_REAL),
        FIELD(endurance, OPTION_FLAG),
        FIELD(stall_pct, OPTION_REAL),
        FIELD(pause_pct, OPTION_REAL),
        FIELD(stall_ms, OPTION_REAL),
        FIELD(ageing_pct, OPTION_REAL),
        FIELD(replays, OPTION_INTEGER),
        FIELD(seed, OPTION_INTEGER),
        {"bisect", "X", OPTION_FLAG, offsetof(Options, bisect)},
        {"culprits", "X", OPTION_INTEGER, offsetof(Options, history.culprits), "", 0, 85},
        {"broken_share", "X", OPTION_REAL, offsetof(Options, history.broken_share), "", 0, 1},
        {"drifts", "X", OPTION_FLAG, offsetof(Options, history.drifts)},
        {"sweep", "X", OPTION_TEXT, offsetof(Options, sweep)},
        {"pairing", "X", OPTION_TEXT, offsetof(Options, pairing)},
        {0}};
    Options options = {.scenario = {.recording = "", .replays = 2000}};
    Strings operands = {0};
    Error error;
    if (!options_parse((const OptionGroup[]){{TABLE, 0}, {0}}, &options, argc - 1, argv + 1, &operands,
                       &error) ||
        !pairing_parse(options.pairing, &options.scenario.pairing, &error)) {
        fprintf(stderr, "%s\n", error.message);
        return 2;
    }
    if (options.sweep) {
        print_races(replay_races(&options.scenario, options.sweep));
        return 0;
    }
    if (options.bisect) {
        Outcomes got = replay_bisections(&options.scenario, &options.history);
        printf("{\"exact\":%zu,\"covered\":%zu,\"blamed\":%zu,\"drifts\":%zu,\"builds\":%g,\"seconds\":%g}\n",
               got.exact, got.covered, got.blamed, got.drifts, got.mean_builds, got.mean_s);
        return 0;
    }
    ReplayTally tally = replay(&options.scenario);
    printf("{");
    for (Verdict verdict = 0; verdict <= VERDICT_BROKEN; verdict++)
        printf("\"%s\":%zu,", verdict_name(verdict), tally.verdicts[verdict]);
    printf("\"held_up\":%zu,", tally.held_up);
    printf("\"sliced\":%zu,\"sized\":%zu,\"most_starts\":%zu,\"median_s\":%g,\"longest_s\":%g}\n",
           tally.sliced, tally.sized, tally.most_starts, tally.median_s, tally.longest_s);
    return 0;
}
