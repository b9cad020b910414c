/* Reads the build, model and GPUs from the lines that llama.cpp's programs print when they start. */
#pragma once

#include "results/record/summary_table.h"

/* What a text has said so far. It starts zeroed, and is carried from one piece of the text to the next. */
typedef struct {
    SummaryResult known;               /* only its version, commit, model and hardware are used */
    const struct BannerLine *gpu_line; /* the kind of line that named the GPUs, or NULL */
    bool is_loading_draft;
} LlamaBanner;

/* Gives each llama.cpp result from `first` on the build, model and GPUs that were last named before it,
 * unless the result has its own. Those results must be in the order of `text`. */
void llama_banner_describe(LlamaBanner *banner, SummaryTable *summary, size_t first, const char *text);
void llama_banner_release(LlamaBanner *banner);
/* Sets the version and the commit from a build number and the hexadecimal digits that `commit` starts with.
 * It does nothing if those are no commit id, or if the result already has a version. */
void llama_banner_set_build(SummaryResult *result, double number, const char *commit);
