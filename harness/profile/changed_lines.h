/* Joins the functions that grew to the lines that a change touched. It reads the text of the change, and so
 * needs no debug information. A line's function is found by indentation, which suits C, C++, CUDA, Rust, Go
 * and Python as they are usually laid out. */
#pragma once

#include "results/record/paired_profile.h"

/* Two states of a repository. All its texts are borrowed. */
typedef struct {
    const char *repository; /* NULL if the sides are not versions of one */
    const char *base;       /* a commit, or git's range A...B */
    const char *head;       /* NULL for the work tree, and after a range */
} SourceChange;

/* Sets `file`, `line` and `changed_function` of each sure function that a diff leads to. In the order of
 * preference, a changed line is in the function itself, in one that was inlined into it, or in one of its
 * callers. `text` is git's diff, with whole files as context. */
void growths_join_diff(Growths *growths, const char *text);
/* The same for a change in a repository. If git fails, nothing is set. */
void growths_join_change(Growths *growths, SourceChange change);
