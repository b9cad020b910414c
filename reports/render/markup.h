/* How a page's blocks are grouped, decorated and filtered in HTML. The terminal and Markdown ignore all of
 * it, so a page must read well without. Each function applies to the page's last block or last cell. */
#pragma once

#include "results/record/metric.h"

struct Page;

/* What a text means for the reader. HTML gives each tone a colour, and a badge a sign as well. */
typedef enum { TONE_PLAIN, TONE_GOOD, TONE_DOUBT, TONE_BAD } Tone;

typedef enum {
    GROUP_NONE,
    GROUP_CARD,
    GROUP_TILE, /* a small card; tiles that follow each other stand side by side */
    GROUP_FOLD, /* only its title shows until the reader opens it */
} Group;

typedef enum {
    CELL_TEXT,
    CELL_BADGE,
    CELL_FACT,    /* a line "KEY: VALUE" */
    CELL_DRAWING, /* its drawing is shown in place of its text */
} CellForm;

typedef struct {
    CellForm form;
    Tone tone;
    char *drawing; /* a safe SVG element that goes before the text, or NULL */
    char *anchor;  /* that of the block to which the cell leads, or NULL */
} CellMarkup;

/* What a block or a row is about. The page's filters hide it unless one of its topics passes them. A NULL
 * name and METRIC_COUNT pass every filter. */
typedef struct {
    const char *target, *case_name;
    Metric metric;
} PageTopic;

typedef struct {
    PageTopic topic; /* with its own copies of the names */
    size_t row;      /* of a table, or 0 for the whole block and the group that it opens */
} PlacedTopic;

/* A zeroed value is no markup. It owns its texts. */
typedef struct {
    Group opens;   /* only a title opens a group, or a picture that is a fold of its own */
    size_t closes; /* the number of groups that end after this block */
    char *anchor;
    CellMarkup *cells; /* may be fewer than the block's */
    size_t cell_count;
    PlacedTopic *topics; /* in the order of their rows */
    size_t topic_count;
} Markup;

/* Adds a title that opens a group, and takes the text. Returns the title's lines. */
Strings *page_open_group(struct Page *page, Group group, char *title);
void page_close_group(struct Page *page);
/* Takes `anchor`, a name of letters, digits and dashes by which cells can lead to the block. */
void page_set_anchor(struct Page *page, char *anchor);
/* The markup of the last cell, for the caller to fill in. It is valid until the next call. */
CellMarkup *page_mark_cell(struct Page *page);
/* Each of these adds a cell. page_add_fact takes `value`. */
void page_add_badge(struct Page *page, const char *text, Tone tone);
void page_add_fact(struct Page *page, const char *key, char *value);
/* In a table, it applies to the row of the last cell. */
void page_add_topic(struct Page *page, PageTopic topic);

CellMarkup markup_of_cell(const Markup *markup, size_t cell);
void markup_release(Markup *markup);
