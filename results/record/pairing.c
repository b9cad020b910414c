#include "results/record/pairing.h"

#include "common/util/alloc.h"
#include "common/util/choice.h"

static const char *const NAMES[] = {"auto", "sliced", "alternating", "restarting"};

const char *pairing_name(Pairing pairing) {
    return pairing == PAIRING_NONE ? NULL : NAMES[pairing];
}

bool pairing_parse(const char *name, Pairing *pairing, Error *err) {
    size_t row = 0;
    bool found = choice_in_list("pairing", name, NAMES, COUNT_OF(NAMES), &row, err);
    *pairing = (Pairing)row;
    return found;
}
