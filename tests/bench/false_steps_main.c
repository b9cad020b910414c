/* Simulates one kind of history, given as options, and prints its tally as JSON. */
#include <stdio.h>

#include "common/options/options.h"
#include "tests/support/false_steps.h"

#define FIELD(name, kind)                                                                                    \
    { #name, "X", kind, offsetof(MadeSeries, name), "", 0, 1e9 }

int main(int argc, char **argv) {
    static const Option TABLE[] = {
        FIELD(noise, OPTION_TEXT),         FIELD(shape, OPTION_REAL),     FIELD(spread_pct, OPTION_REAL),
        FIELD(series, OPTION_INTEGER),     FIELD(step_pct, OPTION_REAL),  FIELD(after, OPTION_INTEGER),
        FIELD(threshold_pct, OPTION_REAL), FIELD(recording, OPTION_TEXT), FIELD(nightly, OPTION_FLAG),
        FIELD(trials, OPTION_INTEGER),     FIELD(seed, OPTION_INTEGER),   {0}};
    MadeSeries made = {.noise = "walk", .spread_pct = 1, .series = 1, .threshold_pct = 3, .trials = 2000};
    Strings operands = {0};
    Error error;
    if (!options_parse((const OptionGroup[]){{TABLE, 0}, {0}}, &made, argc - 1, argv + 1, &operands,
                       &error)) {
        fprintf(stderr, "%s\n", error.message);
        return 2;
    }
    StepTally tally = false_steps_count(&made);
    printf("{\"candidates\":%zu,\"open\":%zu,\"comparisons\":%zu}\n", tally.candidates, tally.open,
           tally.comparisons);
    return 0;
}
