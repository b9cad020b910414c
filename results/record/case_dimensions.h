/* The dimensions and names of stored and imported cases, such as "pp512+tg128@d1024". These need not be cases
 * that tokpace can run. */
#pragma once

#include "common/formats/json.h"

/* A case's token counts and load, as far as its source gives them. A count is 0 if the case has no such
 * phase, and NaN if the count is not known. */
typedef struct {
    double prompt_tokens, tokens, depth;
    double batch, concurrency, rate; /* at most one is above 0 */
} CaseDimensions;

/* The case's name, for the caller to free. */
char *case_dimensions_name(CaseDimensions dimensions);
/* Parses such a name. A label at its end, as in "pp4:chat", is ignored. */
CaseDimensions case_dimensions_of_name(const char *name);
/* The JSON that case_params gives for a case that was run, with null for a count that is not known. */
cJSON *case_dimensions_params(CaseDimensions dimensions);
/* Adds the case names from repeated --case options, each of which may list several. The names are put in
 * their stored form: in lower case, and without spaces. */
bool case_names_read(Strings *names, const Strings *typed, Error *err);
