#include "results/record/verdict.h"

#include "common/cli/program.h"

const char *verdict_name(Verdict verdict) {
    static const char *const NAMES[] = {"same", "faster", "unsure", "slower", "broken"};
    return NAMES[verdict];
}

Verdict verdict_of(Slowdown slowdown, double threshold_pct) {
    if (slowdown.low > 0 && slowdown.pct > threshold_pct)
        return VERDICT_SLOWER;
    if (slowdown.high < 0 && slowdown.pct < -threshold_pct)
        return VERDICT_FASTER;
    return slowdown.high < threshold_pct ? VERDICT_SAME : VERDICT_UNSURE;
}

int verdict_status(Verdict verdict) {
    if (verdict_is_regression(verdict))
        return STATUS_REGRESSION;
    return verdict == VERDICT_UNSURE ? STATUS_UNSURE : STATUS_OK;
}
