#include "common/util/choice.h"

#include <stdlib.h>

#include "common/util/alloc.h"
#include "common/util/text.h"

bool choice_in_list(const char *what, const char *name, const char *const *names, size_t count, size_t *row,
                    Error *err) {
    for (size_t i = 0; i < count; i++)
        if (!name || text_same_name(name, names[i])) {
            *row = i;
            return true;
        }
    Strings known = {0};
    for (size_t i = 0; i < count; i++)
        strings_add(&known, names[i]);
    text_unknown(err, what, name, &known);
    return false;
}

bool choice_find(const char *what, const char *name, const char *(*name_at)(size_t row), size_t count,
                 size_t *row, Error *err) {
    const char **names = xcalloc(count, sizeof *names);
    for (size_t i = 0; i < count; i++)
        names[i] = name_at(i);
    bool found = choice_in_list(what, name, names, count, row, err);
    free(names);
    return found;
}
