/* The ways of pairing two targets' requests, starting with the one that keeps them closest in time.
 * See docs/internals/method.md. */
#pragma once

#include "common/util/error.h"

typedef enum { PAIRING_NONE, PAIRING_SLICED, PAIRING_ALTERNATING, PAIRING_RESTARTING } Pairing;

/* NULL for PAIRING_NONE. */
const char *pairing_name(Pairing pairing);
/* NULL and "auto" give PAIRING_NONE. */
bool pairing_parse(const char *name, Pairing *pairing, Error *err);
