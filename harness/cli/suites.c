/* `tokpace suites`: lists the suites, or prints the text of one. */
#include <unistd.h>

#include "common/terminal/text_wrap.h"
#include "common/util/alloc.h"
#include "common/util/utf8.h"
#include "harness/cli/commands.h"
#include "suites/config/project.h"
#include "suites/config/suite.h"

enum { NAME_WIDTH = 12 };

static void add_line(const char *name, const char *text, Buf *out) {
    Buf lead = {0}, line = {0};
    utf8_add_printable(&lead, name, "");
    buf_printf(&lead, "%*s ", (int)(NAME_WIDTH - MIN(lead.length, NAME_WIDTH)), "");
    utf8_add_printable(&line, text, "");
    text_add_wrapped(out, lead.data, NAME_WIDTH + 1, buf_text(&line), terminal_columns(STDOUT_FILENO));
    buf_release(&line);
    buf_release(&lead);
}

static void add_summary(const Suite *suite, Buf *out) {
    Buf cases = {0};
    for (size_t i = 0; i < suite->case_count; i++)
        buf_printf(&cases, "%s%s", i ? " " : "", suite->cases[i].name);
    add_line(suite->name, suite->description, out);
    add_line("", buf_text(&cases), out);
    buf_release(&cases);
}

static int run(Call *call) {
    Project project;
    Strings all = {0};
    bool ok = project_load(&project, NULL, &call->error);
    suite_names(project.suite_folder, &all);
    const Strings *names = call->operands.count ? &call->operands : &all;
    for (size_t i = 0; ok && i < names->count; i++) {
        Suite suite;
        ok = suite_load(&suite, names->items[i], project.suite_folder, &call->error);
        if (ok && call->operands.count)
            buf_puts(&call->output, suite.ini.text);
        else if (ok)
            add_summary(&suite, &call->output);
        suite_release(&suite);
    }
    strings_release(&all);
    project_release(&project);
    return status_of(ok);
}

const Command SUITES_COMMAND = {
    .name = "suites",
    .summary = "list the suites, or print one to start your own from",
    .operands = "[SUITE|FILE]",
    .max_operands = 1,
    .description = "Lists the suites with their cases. Given one, checks it and prints its text.",
    .example = "  tokpace suites gate > my-gate.ini",
    .run = run,
};
