#include "common/record/pairing.h"

#include "common/base/alloc.h"
#include "common/base/text.h"

static const char *const NAMES[] = {"auto", "sliced", "alternating", "restarting"};

const char *pairing_name(Pairing pairing) {
    return pairing == PAIRING_NONE ? NULL : NAMES[pairing];
}

bool pairing_parse(const char *name, Pairing *pairing, Error *err) {
    for (*pairing = 0; *pairing < COUNT_OF(NAMES); ++*pairing)
        if (!name || text_same_name(name, NAMES[*pairing]))
            return true;
    Strings known = {0};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        strings_add(&known, NAMES[i]);
    text_unknown(err, "pairing", name, &known);
    return false;
}
