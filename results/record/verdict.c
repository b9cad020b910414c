#include "results/record/verdict.h"

#include <math.h>

#include "common/cli/program.h"

static double inverse_pct(double pct) {
    return pct <= -100 ? INFINITY : 1e4 / (100 + pct) - 100;
}

Slowdown slowdown_inverse(Slowdown slowdown) {
    return (Slowdown){inverse_pct(slowdown.pct), inverse_pct(slowdown.high), inverse_pct(slowdown.low)};
}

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
