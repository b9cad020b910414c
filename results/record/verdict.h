/* The answer to "did it get slower?". */
#pragma once

#include <stdbool.h>

/* In rising precedence: the verdict over several rows is the greatest. "Broken" means that head's replies are
 * unusable, or lack a gated figure, where base's are sound. */
typedef enum { VERDICT_SAME, VERDICT_FASTER, VERDICT_UNSURE, VERDICT_SLOWER, VERDICT_BROKEN } Verdict;

/* A comparison goes on past its budget while it cannot rule out a slowdown of this size. */
#define LARGE_SLOWDOWN_PCT 15.0

static inline bool verdict_is_regression(Verdict verdict) {
    return verdict >= VERDICT_SLOWER;
}

/* A growth in cost in percent, and its interval. A bound that is not known yet is infinite. */
typedef struct {
    double pct, low, high;
} Slowdown;

/* The same change seen from the other side: +100% becomes -50%. */
Slowdown slowdown_inverse(Slowdown slowdown);
const char *verdict_name(Verdict verdict);
Verdict verdict_of(Slowdown slowdown, double threshold_pct);
/* The exit status of a command that ends with this verdict. */
int verdict_status(Verdict verdict);
