/* The `manual` command, which writes the man pages or docs/reference.md. */
#include "common/cli/manual_commands.h"
#include "common/cli/manual_formats.h"

typedef struct {
    const char *date;
} ManualOptions;

static const Option OPTIONS[] = {
    {"date", "DAY", OPTION_TEXT, offsetof(ManualOptions, date),
     "for the foot of each man page, as 2026-01-31", 0, 0},
    {0},
};

static int run(Call *call) {
    const ManualOptions *options = call->options;
    if (call->operands.count)
        return status_of(
            manual_write_man_pages(call->program, call->operands.items[0], options->date, &call->error));
    manual_add_markdown(call->program, &call->output);
    return STATUS_OK;
}

const Command MANUAL_COMMAND = {
    .name = "manual",
    .summary = "write this manual",
    .operands = "[FOLDER]",
    .max_operands = 1,
    .description =
        "Writes this program's man pages into FOLDER. With none, it prints the manual as Markdown.",
    .example = "  tokpace manual ~/.local/share/man/man1",
    .options = (const OptionGroup[]){{OPTIONS, 0}, {0}},
    .defaults = &(const ManualOptions){.date = ""},
    .options_size = sizeof(ManualOptions),
    .run = run,
    .unlisted = true,
};
