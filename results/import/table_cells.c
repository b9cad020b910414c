#include "results/import/table_cells.h"

#include <string.h>

#include "common/util/alloc.h"
#include "results/text/decimal.h"

typedef struct {
    TableCells cells;
    char *start, *end; /* the cell that is being written, within `cells.memory` */
    size_t at;         /* that cell's offset in the text */
} CellWriter;

static bool is_in_cell(const CellWriter *writer) {
    return writer->end > writer->start;
}

static void add_byte(CellWriter *writer, char byte, size_t at) {
    if (!is_in_cell(writer))
        writer->at = at;
    if (byte != ' ' || (is_in_cell(writer) && writer->end[-1] != ' '))
        *writer->end++ = byte;
}

static void end_cell(CellWriter *writer) {
    if (!is_in_cell(writer))
        return;
    if (writer->end[-1] == ' ')
        writer->end--;
    *writer->end++ = '\0';
    *PUSH(writer->cells.items, writer->cells.count) = (TableCell){writer->start, writer->at};
    writer->start = writer->end;
}

/* Whether the line is llama-bench's header, or a row with its "GiB" and "B", with only spaces between
 * cells. */
static bool is_spaced_row(const char *line, size_t length) {
    if (strcspn(line, "|\t\n") < length)
        return false;
    return (memmem(line, length, "iB  ", 4) && memmem(line, length, " B  ", 4)) ||
           (memmem(line, length, "model  ", 7) && memmem(line, length, "  t/s", 5));
}

static bool has_bar(const char *line) {
    return line[strcspn(line, "|\n")] == '|';
}

TableCells table_cells_split(const char *text) {
    char *memory = xcalloc(strlen(text) + 1, 1);
    CellWriter writer = {.cells.memory = memory, .start = memory, .end = memory};
    for (const char *line = text; *line;) {
        size_t length = strcspn(line, "\n");
        bool is_spaced = is_spaced_row(line, length);
        bool has_borders = is_in_cell(&writer) || line[strspn(line, " ")] == '|';
        for (const char *at = line; at < line + length; at++) {
            if (*at == '|' || *at == '\t' || (is_spaced && at[0] == ' ' && at[1] == ' '))
                end_cell(&writer);
            else
                add_byte(&writer, *at, (size_t)(at - text));
        }
        line += line[length] ? length + 1 : length;
        /* A row that opens with '|' also closes with one, so a line that ends inside a cell was wrapped. */
        if (has_borders && is_in_cell(&writer) && has_bar(line))
            add_byte(&writer, ' ', 0);
        else
            end_cell(&writer);
    }
    return writer.cells;
}

bool table_cells_read_numbers(const TableCell *cells, size_t whole_count, size_t count, double *numbers) {
    for (size_t i = 0; i < whole_count; i++)
        if (cells[i].text[strspn(cells[i].text, "0123456789")])
            return false;
    for (size_t i = 0; i < count; i++)
        if (!printed_number_read(cells[i].text, &numbers[i]))
            return false;
    return true;
}

void table_cells_release(TableCells *cells) {
    free(cells->items);
    free(cells->memory);
}
