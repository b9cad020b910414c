#include "results/formats/cells.h"

#include <string.h>

#include "common/base/alloc.h"

Cells cells_of(const char *text) {
    Cells cells = {.memory = xcalloc(strlen(text) + 1, 1)};
    char *start = cells.memory, *end = start;
    bool first = true, bordered = false;
    for (size_t at = 0, from = 0;; at++) {
        char byte = text[at];
        /* In a table with borders, a line that ends within a cell was wrapped. */
        if (byte == '\n' && bordered && end > start &&
            strcspn(text + at + 1, "|\n") < strcspn(text + at + 1, "\n"))
            byte = ' ';
        if (byte && !strchr("|\t\n", byte)) {
            from = end > start ? from : at;
            if (byte != ' ' || (end > start && end[-1] != ' '))
                *end++ = byte;
            continue;
        }
        bordered = first ? byte == '|' && (end == start || bordered) : bordered;
        first = byte == '\n';
        if (end > start) {
            end -= end[-1] == ' ';
            *end++ = '\0';
            *PUSH(cells.items, cells.count) = (Cell){start, from};
            start = end;
        }
        if (!byte)
            return cells;
    }
}

void cells_release(Cells *cells) {
    free(cells->items);
    free(cells->memory);
}
