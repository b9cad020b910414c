#include "results/store/schema.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/util/text.h"

const Schema STORE_SCHEMA = {EMBEDDED_FILES};

const char *schema_script(const Schema *schema, int64_t format) {
    char path[64] = "results/store/schema.sql";
    if (format != STORE_FIRST_FORMAT)
        snprintf(path, sizeof path, "results/store/migrations/%" PRId64 ".sql", format);
    for (const EmbeddedFile *file = schema->files; file->path; file++)
        if (text_equal(file->path, path))
            return file->text;
    return NULL;
}

int64_t schema_latest_format(const Schema *schema) {
    int64_t format = STORE_FIRST_FORMAT;
    while (schema_script(schema, format + 1))
        format++;
    return format;
}
