#include "results/record/tuning.h"

#include <math.h>
#include <stdlib.h>

const char *standing_name(Standing standing) {
    static const char *const NAMES[] = {"best", "tie", "slower", "broken", "failed"};
    return NAMES[standing];
}

const RankedTarget *tuning_best(const Tuning *tuning) {
    return tuning->ranked_count && tuning->ranking->standing == STANDING_BEST ? tuning->ranking : NULL;
}

Measurement *tuning_measurements(const Tuning *tuning, const Run *run, size_t target_index) {
    return run->measurements + target_index * tuning->case_count;
}

double tuning_level(const Tuning *tuning, const Run *run, const RankedTarget *ranked) {
    const Measurement *best = tuning_measurements(tuning, run, tuning->ranking->target_index);
    Metric metric = tuning->metrics[0];
    double factor = pow(1 + ranked->slowdown.pct / 100, (int)METRICS[metric].direction);
    return tuning->case_count == 1 && best->complete ? best->results->figures[metric].value * factor : NAN;
}

void tuning_release(Tuning *tuning) {
    for (size_t i = 0; i < tuning->ranked_count; i++) {
        free(tuning->ranking[i].reason);
        free(tuning->ranking[i].model);
    }
    free(tuning->ranking);
    free(tuning->metrics);
    free(tuning->why_alone);
    *tuning = (Tuning){0};
}
