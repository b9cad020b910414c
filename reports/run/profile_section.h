/* What every report says about a paired profile. */
#pragma once

#include "reports/render/page.h"
#include "results/record/paired_profile.h"

enum { MOST_FUNCTIONS_SHOWN = 5 };

/* Adds a table of the functions that surely grew, and then sentences on the changed lines, on the time that
 * is not work, and on the method. It shows at most `most` of each kind, and nothing if there was no profile.
 */
void section_profile(Page *page, const PairedProfile *profile, size_t most);
/* One sentence on a function that grew, which can stand alone. The caller frees it. */
char *function_growth_text(const Growth *growth);
/* A sentence or two on what grew most, with its changed line, or NULL if nothing surely grew. The names in it
 * are marked as code in the page's last block. The caller frees it. */
char *profile_where_text(const PairedProfile *profile, Page *page);
