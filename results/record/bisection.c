#include "results/record/bisection.h"

#include "common/util/alloc.h"

const char *culprit_kind_name(CulpritKind kind) {
    static const char *const NAMES[] = {"commit", "range", "drift", "unsettled"};
    return NAMES[kind];
}

void bisection_release(Bisection *bisection) {
    for (size_t i = 0; i < bisection->culprit_count; i++) {
        Culprit *culprit = &bisection->culprits[i];
        char *texts[] = {culprit->commit,  culprit->good,   culprit->within,   culprit->through,
                         culprit->subject, culprit->author, culprit->reproduce};
        for (size_t j = 0; j < COUNT_OF(texts); j++)
            free(texts[j]);
        strings_release(&culprit->candidates);
        strings_release(&culprit->files);
    }
    free(bisection->culprits);
    free(bisection->good);
    free(bisection->bad);
    strings_release(&bisection->skipped);
    findings_release(&bisection->findings);
    *bisection = (Bisection){0};
}
