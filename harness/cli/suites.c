#include "common/base/utf8.h"
#include "harness/cli/commands.h"
#include "suites/project.h"
#include "suites/suite.h"

static void add_summary(const Suite *suite, Buf *out) {
    Buf text = {0};
    buf_printf(&text, "%-10s %s\n%10s", suite->name, suite->description, "");
    for (size_t i = 0; i < suite->case_count; i++)
        buf_printf(&text, " %s", suite->cases[i].name);
    utf8_add_printable(out, text.data, "\n");
    buf_putc(out, '\n');
    buf_release(&text);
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
    .operands = "[NAME|FILE]",
    .max_operands = 1,
    .description = "Lists the suites with their cases. Given one, checks it and prints its text.",
    .example = "  tokpace suites gate > my-gate.ini",
    .run = run,
};
