#include "results/record/tuning.h"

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
