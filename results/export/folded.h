/* Writes stored profiles as folded stacks, the text that speedscope, FlameGraph and inferno read. A count is
 * in nanoseconds for a token. */
#pragma once

#include "common/util/buf.h"
#include "results/store/sql_row.h"

typedef struct {
    /* A line has base's count and then head's, for a differential flame graph. Otherwise it has one count,
     * and its outermost frame is the side. */
    bool is_differential;
    const Strings *cases;   /* empty for all */
    const Strings *targets; /* "base", "head" or labels; empty for both */
} FoldedExport;

/* Whether `format` names one of the two forms, which it then sets in `export`. `format` may be NULL. */
bool folded_export_choose(FoldedExport *export, const char *format);
/* `rows` come from stored_profile_stacks. The case and the phase become a frame of their own. */
void folded_export_write(const FoldedExport *export, const SqlRows *rows, Buf *out);
