#include "results/import/table_cells.h"

#include <string.h>

#include "common/util/alloc.h"

static bool is_spaced_row(const char *line) {
    size_t length = strcspn(line, "|\t\n");
    if (line[length] && line[length] != '\n')
        return false;
    return (memmem(line, length, "iB  ", 4) && memmem(line, length, " B  ", 4)) ||
           (memmem(line, length, "model  ", 7) && memmem(line, length, "  t/s", 5));
}

Cells cells_of(const char *text) {
    Cells cells = {.memory = xcalloc(strlen(text) + 1, 1)};
    char *start = cells.memory, *end = start;
    bool first = true, bordered = false, spaced = false;
    for (size_t at = 0, from = 0;; at++) {
        char byte = text[at];
        if (at == 0 || text[at - 1] == '\n')
            spaced = is_spaced_row(text + at);
        if (spaced && byte == ' ' && text[at + 1] == ' ')
            byte = '\t';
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
