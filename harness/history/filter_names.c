#include "harness/history/filter_names.h"

#include <stdlib.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"

void filter_names_add(FilterNames *known, const char *label, const char *case_name) {
    char *name = label ? xstrndup(label, strcspn(label, ",@")) : NULL;
    string_table_keep(&known->targets, name);
    string_table_keep(&known->targets, label);
    string_table_keep(&known->cases, case_name);
    free(name);
}

static bool check(const char *what, const StringTable *known, const Strings *asked, Error *err) {
    for (size_t i = 0; known->texts.count && i < asked->count; i++)
        if (string_table_find(known, asked->items[i]) == NOT_IN_TABLE) {
            Strings names = {0};
            strings_add_all(&names, &known->texts);
            text_unknown(err, what, asked->items[i], &names);
            return false;
        }
    return true;
}

bool filter_names_check(const FilterNames *known, const Strings *targets, const Strings *cases, Error *err) {
    return check("target", &known->targets, targets, err) && check("case", &known->cases, cases, err);
}

void filter_names_release(FilterNames *known) {
    string_table_release(&known->targets);
    string_table_release(&known->cases);
}
