#include "harness/cli/starter.h"

#include <string.h>

#include "common/embedded/embedded.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/target/placeholders.h"

/* What replaces the example of one key. A list of these ends with a zeroed one. */
typedef struct {
    const char *key;
    const char *value; /* NULL keeps the example */
    bool commented;    /* the value is only another example */
} KeyValue;

static const KeyValue *value_for_line(const char *line, const KeyValue *values) {
    const char *example = text_after(line, "; ");
    for (; example && values->key; values++) {
        const char *rest = text_after(example, values->key);
        if (values->value && rest && text_after(rest, " = "))
            return values;
    }
    return NULL;
}

static void add_template(Buf *text, const char *template, const KeyValue *values) {
    char *copy = xstrdup(template);
    for (char *rest = copy; rest && *rest;) {
        const char *line = strsep(&rest, "\n");
        const KeyValue *given = value_for_line(line, values);
        if (given)
            buf_printf(text, "%s%s = %s\n", given->commented ? "; " : "", given->key, given->value);
        else
            buf_printf(text, "%s\n", line);
    }
    free(copy);
}

void starter_add_defaults(const char *model, Buf *text) {
    const KeyValue values[] = {{"model", model, false}, {0}};
    add_template(text, embedded_text("suites/templates/defaults.ini"), values);
}

void starter_add_target(const StarterTarget *target, Buf *text) {
    bool starts_server = placeholder_is_used(target->start, "port");
    KeyValue kind = {"kind", NULL, false};
    if (starts_server || target->url) {
        kind.value = "openai";
        kind.commented = !starts_server; /* the kind of a URL is detected */
    } else if (target->start) {
        kind.value = "driver";
    }
    const KeyValue values[] = {
        kind,
        {"build", target->build, false},
        {"start", target->start, false},
        {"url", target->url, false},
        {"served_model", target->start ? NULL : target->model, false},
        {0},
    };
    const char *template = embedded_text("suites/templates/target.ini");
    if (target->start || target->url)
        template += strlen("; "); /* uncomments the heading, which is the first line */
    add_template(text, template, values);
    if (starts_server || target->url) {
        buf_putc(text, '\n');
        add_template(text, embedded_text("suites/templates/server.ini"), values);
    }
}
