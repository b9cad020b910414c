/* Writes the manual as Markdown, for docs/reference.md. */
#include <string.h>

#include "common/cli/help.h"
#include "common/cli/manual_formats.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

/* Escapes `text` for Markdown, and turns a mention of docs/NAME.md into a link. */
static void add_escaped(Buf *out, const char *text) {
    while (*text) {
        const char *page = text_after(text, "docs/"), *end = page ? strstr(page, ".md") : NULL;
        if (end && (size_t)(end - page) < strcspn(page, " ")) {
            int length = (int)(end - page);
            buf_printf(out, "[%.*s.md](%.*s.md)", length, page, length, page);
            text = end + strlen(".md");
            continue;
        }
        if (strchr("\\`*<|$~", *text))
            buf_putc(out, '\\');
        buf_putc(out, *text++);
    }
}

static void write_heading(const char *title, Buf *out) {
    buf_printf(out, "\n### %s\n", title);
}

static void write_usage(const char *line, Buf *out) {
    buf_printf(out, "\n`%s`\n", line);
}

static void write_paragraph(const char *text, Buf *out) {
    buf_putc(out, '\n');
    add_escaped(out, text);
    buf_putc(out, '\n');
}

static void write_list(const Strings *rows, Buf *out) {
    buf_putc(out, '\n');
    for (size_t i = 0; i < rows->count; i += 2) {
        buf_printf(out, "- `%s`: ", rows->items[i]);
        add_escaped(out, rows->items[i + 1]);
        buf_putc(out, '\n');
    }
}

static void write_example(const char *text, Buf *out) {
    Strings lines = {0};
    strings_split(&lines, text, "\n");
    buf_puts(out, "\n```\n");
    for (size_t i = 0; i < lines.count; i++)
        buf_printf(out, "%s\n", text_trim(lines.items[i]));
    buf_puts(out, "```\n");
    strings_release(&lines);
}

static const HelpStyle STYLE = {write_heading, write_usage, write_paragraph, write_list, write_example};

static const Command *first_to_have(const Program *program, const Option *table) {
    for (const Command *const *command = program->commands; *command; command++)
        for (const OptionGroup *group = command_options(*command); group->table; group++)
            if (group->table == table)
                return *command;
    return NULL;
}

static void add_link(const Program *program, const Command *command, Buf *out) {
    buf_printf(out, "[%s](#%s-%s)", command->name, program->name, command->name);
}

/* An option that several commands have is explained under the first of them. This names the options that
 * `command` has in common with the earlier command `first`. */
static void add_shared_options(const Program *program, const Command *command, const Command *first,
                               Buf *out) {
    bool any = false;
    for (const OptionGroup *group = command_options(command); group->table; group++)
        for (const Option *option = group->table;
             option->name && first_to_have(program, group->table) == first; option++) {
            if (!any) {
                buf_puts(out, "\nAs for ");
                add_link(program, first, out);
            }
            char *spelling = option_spelling(option);
            buf_printf(out, "%s `%s`", any ? "," : ":", spelling);
            free(spelling);
            any = true;
        }
    buf_puts(out, any ? ".\n" : "");
}

static void add_command(const Program *program, const Command *command, Buf *out) {
    buf_printf(out, "\n### %s %s\n", program->name, command->name);
    help_command_usage(&STYLE, program, command, out);
    help_command_description(&STYLE, command, out);
    Strings rows = {0};
    for (const OptionGroup *group = command_options(command); group->table; group++)
        if (first_to_have(program, group->table) == command)
            help_add_options(group->table, &rows);
    if (rows.count)
        write_list(&rows, out);
    strings_release(&rows);
    for (const Command *const *first = program->commands; *first && *first != command; first++)
        add_shared_options(program, command, *first, out);
    write_example(command->example, out);
}

void manual_add_markdown(const Program *program, Buf *out) {
    buf_printf(out, "## %s\n", program->name);
    help_program_usage(&STYLE, program, out);
    buf_puts(out, "\n| Command | Job |\n|---|---|\n");
    for (const Command *const *command = program->commands; *command; command++)
        if (!(*command)->unlisted) {
            buf_puts(out, "| ");
            add_link(program, *command, out);
            buf_puts(out, " | ");
            add_escaped(out, (*command)->summary);
            buf_puts(out, " |\n");
        }
    help_topics(&STYLE, program, out);
    for (const Command *const *command = program->commands; *command; command++)
        if (!(*command)->unlisted)
            add_command(program, *command, out);
}
