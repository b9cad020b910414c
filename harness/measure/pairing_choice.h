/* Which pairing a comparison tries first for a case, and which it tries after a side has failed. These are
 * pure functions. See "Pairing" in docs/internals/method.md. */
#pragma once

#include "harness/measure/process_state.h"
#include "results/record/case.h"
#include "results/record/pairing.h"

typedef struct {
    Pairing pairing;
    const char *reason; /* for the user; it follows the word "since" */
} PairingChoice;

/* The closest pairing that suits the case. `requested` is the user's, or PAIRING_NONE. The choice is loosened
 * later if the targets turn out not to allow it. */
PairingChoice pairing_first_choice(const Case *spec, Pairing requested);

/* The circumstances in which a side failed. */
typedef struct {
    ProcessState process; /* how its process ended */
    bool is_url;          /* tokpace does not start it, and so cannot start it again */
    bool in_sliced_request;
    bool while_joining; /* the second side was starting or warming up beside the first */
    bool freezes_idle;  /* the comparison still freezes the side that is idle */
    bool is_restarting; /* the comparison already loads only one side at a time */
    bool interrupted;   /* the user has asked tokpace to end */
    Pairing requested;  /* the user's pairing, or PAIRING_NONE */
} FailureContext;

typedef enum {
    RETRY_NONE, /* the failure is an error */
    RETRY_ALTERNATING,
    RETRY_WITHOUT_FREEZING, /* alternating, with the idle side left running */
    RETRY_RESTARTING,
} Retry;

/* A side may have failed only because of the way in which it was measured. This chooses a gentler way, if one
 * has not been tried yet. A side that is simply broken then fails again, until no way is left. */
Retry pairing_choose_retry(const FailureContext *failure);
