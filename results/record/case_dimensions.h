/* The shapes and names of stored and imported cases, which need not be ones that tokpace can run. */
#pragma once

#include "common/formats/json.h"

/* A case as far as its source tells. A count is 0 if there is no such phase, and NaN if it is not known. */
typedef struct {
    double prompt_tokens, tokens, depth;
    double batch, concurrency, rate; /* at most one is above 0 */
} CaseDimensions;

/* For the caller to free. */
char *case_dimensions_name(CaseDimensions shape);
/* The reverse of that. A label is passed over. */
CaseDimensions case_dimensions_of_name(const char *name);
/* As case_params, with null for what is not known. */
cJSON *case_dimensions_params(CaseDimensions shape);
/* Adds the names in repeated --case options, each of which may list several, written as cases are stored. */
bool case_names_read(Strings *names, const Strings *typed, Error *err);
