#include "harness/measure/pairing_choice.h"

#include "suites/workload/workload.h"

PairingChoice pairing_first_choice(const Case *spec, Pairing requested) {
    if (spec->endurance && requested <= PAIRING_SLICED)
        return (PairingChoice){PAIRING_ALTERNATING, "a stall shows only in whole requests"};
    if (spec->is_guard && requested <= PAIRING_SLICED)
        return (PairingChoice){PAIRING_ALTERNATING, "a guard case looks only for large faults"};
    if (spec->workload->runs_whole && requested <= PAIRING_SLICED)
        return (PairingChoice){PAIRING_ALTERNATING, "loading a model cannot be sliced"};
    if (requested)
        return (PairingChoice){requested, "that was asked for"};
    if (case_is_under_load(spec))
        return (PairingChoice){PAIRING_ALTERNATING, "a round of requests runs whole"};
    if (case_gate(spec) & GPU_METRICS)
        return (PairingChoice){PAIRING_ALTERNATING, "GPU use is gated, and needs whole requests"};
    if (case_gate(spec) & WHOLE_REQUEST_METRICS)
        return (PairingChoice){PAIRING_ALTERNATING,
                               "a gated metric, like the gaps between tokens, needs whole requests"};
    return (PairingChoice){PAIRING_SLICED,
                           "both targets fit in memory, and their work stops when they are frozen"};
}

Retry pairing_choose_retry(const FailureContext *failure) {
    bool crashed = failure->process == PROCESS_FAILED || failure->process == PROCESS_FAILED_AFTER_FREEZE;
    if (!crashed || failure->interrupted || failure->is_url)
        return RETRY_NONE;
    /* Restarting is the gentlest pairing, and slicing that the user asked for is never given up. */
    if (failure->is_restarting || failure->requested == PAIRING_SLICED)
        return RETRY_NONE;
    if (failure->in_sliced_request)
        return RETRY_ALTERNATING;
    if (failure->process == PROCESS_FAILED_AFTER_FREEZE && failure->freezes_idle)
        return RETRY_WITHOUT_FREEZING;
    if (failure->while_joining && !failure->requested)
        return RETRY_RESTARTING;
    return RETRY_NONE;
}
