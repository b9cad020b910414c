/* Limits on imported text, far above what any of the programs print. They keep time and memory in proportion
 * to the size of the text. */
#pragma once

enum {
    MOST_RESULTS = 100000, /* that are held at once: those of one version, or of a text that cannot be cut */
    MOST_RESULTS_IN_PIECES = 5000000, /* in a file that is read in pieces */
    MOST_MEMBERS = 128,               /* members of a JSON object, or columns of a table */
    LONGEST_NAME = 64,                /* bytes in the name of a member or a column */
    LONGEST_VALUE = 4096,             /* bytes in its value */
};
