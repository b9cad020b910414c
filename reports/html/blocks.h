/* What the files of this folder have in common. */
#pragma once

#include "common/util/string_table.h"
#include "reports/render/page.h"

enum { FILTER_TARGET, FILTER_CASE, FILTER_METRIC, FILTER_COUNT };

/* A page that is being written. A zeroed value is empty. */
typedef struct {
    Buf body;
    StringTable choices[FILTER_COUNT]; /* the names that the topics so far have given each filter */
    StringTable labels;                /* of the charts' points */
} Html;

/* Writes the attributes by which a block is found and filtered, each after a space. */
void html_write_block_attributes(Html *html, const Block *block);
/* Writes the block alone, without the group that it opens. `heading` is the element for a title. */
void html_write_block(Html *html, const Block *block, const char *heading);
