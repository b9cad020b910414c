#include "results/store/sql_row.h"

#include <math.h>
#include <string.h>

#include "common/util/alloc.h"

const char *column_text_or_null(const SqlRow *row, const char *name) {
    /* A history reads millions of cells, and the first letter rules out most columns without a call. */
    for (size_t i = 0; i < row->column_count; i++)
        if (row->names[i][0] == name[0] && strcmp(row->names[i], name) == 0)
            return row->cells[i];
    abort();
}

const char *column_text(const SqlRow *row, const char *name) {
    const char *text = column_text_or_null(row, name);
    return text ? text : "";
}

double column_number_or(const SqlRow *row, const char *name, double if_null) {
    const char *text = column_text(row, name);
    return *text ? strtod(text, NULL) : if_null;
}

double column_number(const SqlRow *row, const char *name) {
    return column_number_or(row, name, NAN);
}

size_t column_count(const SqlRow *row, const char *name) {
    long long count = strtoll(column_text(row, name), NULL, 10);
    return count > 0 ? (size_t)count : 0;
}

bool column_flag(const SqlRow *row, const char *name) {
    return column_count(row, name) > 0;
}

static const char **copy_texts(const char **texts, size_t count) {
    const char **copies = xcalloc(count, sizeof *copies);
    for (size_t i = 0; i < count; i++)
        copies[i] = xstrdup(texts[i]);
    return copies;
}

static void free_texts(const char **texts, size_t count) {
    for (size_t i = 0; i < count; i++)
        free((char *)texts[i]);
    free(texts);
}

void sql_rows_add(SqlRows *rows, const SqlRow *row) {
    size_t count = row->column_count;
    *PUSH(rows->items, rows->count) =
        (SqlRow){copy_texts(row->names, count), copy_texts(row->cells, count), count};
}

void sql_rows_release(SqlRows *rows) {
    for (size_t i = 0; i < rows->count; i++) {
        free_texts(rows->items[i].names, rows->items[i].column_count);
        free_texts(rows->items[i].cells, rows->items[i].column_count);
    }
    free(rows->items);
    *rows = (SqlRows){0};
}
