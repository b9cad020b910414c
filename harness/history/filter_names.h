/* The names of the targets and cases in a store, for telling the user which name in a filter is mistyped. A
 * zeroed FilterNames is empty. */
#pragma once

#include "common/util/string_table.h"

typedef struct {
    StringTable targets, cases;
} FilterNames;

/* A target is known by its `label`, NAME[,key=value...], and by its name alone. Either text may be NULL. */
void filter_names_add(FilterNames *known, const char *label, const char *case_name);
/* Fails on the first target or case that is not known, and suggests the nearest name. It passes if no names
 * are known at all. */
bool filter_names_check(const FilterNames *known, const Strings *targets, const Strings *cases, Error *err);
void filter_names_release(FilterNames *known);
