/* Limits on what is imported, far above what any of the programs print. They keep time and memory in
 * proportion to the text. See docs/import.md. */
#pragma once

enum {
    MOST_RESULTS = 100000, /* in one file */
    MOST_MEMBERS = 128,    /* of a JSON object, and columns of a table */
    LONGEST_NAME = 64,     /* of those, in bytes */
    LONGEST_VALUE = 4096,
};
