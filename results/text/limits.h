/* Limits on imported text, far above what any of the programs print. They keep time and memory in proportion
 * to the size of the text. */
#pragma once

enum {
    MOST_RESULTS = 100000, /* in one file */
    MOST_MEMBERS = 128,    /* members of a JSON object, or columns of a table */
    LONGEST_NAME = 64,     /* bytes in the name of a member or a column */
    LONGEST_VALUE = 4096,  /* bytes in its value */
};
