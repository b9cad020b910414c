/* The ways of comparing two targets, the closest first. See docs/method.md. */
#pragma once

#include "common/util/error.h"

typedef enum { PAIRING_NONE, PAIRING_SLICED, PAIRING_ALTERNATING, PAIRING_RESTARTING } Pairing;

/* NULL for PAIRING_NONE. */
const char *pairing_name(Pairing pairing);
/* NULL and "auto" give PAIRING_NONE. */
bool pairing_parse(const char *name, Pairing *pairing, Error *err);
