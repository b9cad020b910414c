#include "common/cli/help.h"

#include <string.h>
#include <unistd.h>

#include "common/terminal/text_wrap.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

enum {
    WIDEST_PAGE = 100,      /* longer lines are hard to read */
    WIDEST_TERM = 24,       /* a longer term in a list gets a line of its own */
    NARROWEST_MEANING = 30, /* with less room, every meaning goes under its term */
};

static size_t page_columns(void) {
    size_t columns = terminal_columns(STDOUT_FILENO);
    return MIN(columns, WIDEST_PAGE);
}

/* Adds an empty line, except at the top of the page and after a line that ends with a colon. */
static void separate(Buf *out) {
    if (out->length && !text_ends_with(out->data, ":\n"))
        buf_putc(out, '\n');
}

static void write_heading(const char *title, Buf *out) {
    buf_printf(out, "\n%s:\n", title);
}

static void write_usage(const char *line, Buf *out) {
    separate(out);
    text_add_wrapped(out, "Usage: ", strlen("Usage: "), line, page_columns());
}

static void write_paragraph(const char *text, Buf *out) {
    separate(out);
    text_add_wrapped(out, "", 0, text, page_columns());
}

static void write_list(const Strings *rows, Buf *out) {
    size_t columns = page_columns(), term_width = 0;
    for (size_t i = 0; i < rows->count; i += 2)
        if (strlen(rows->items[i]) <= WIDEST_TERM)
            term_width = MAX(term_width, strlen(rows->items[i]));
    if (term_width + 4 + NARROWEST_MEANING > columns)
        term_width = 0;
    for (size_t i = 0; i < rows->count; i += 2) {
        bool beside = strlen(rows->items[i]) <= term_width;
        char *lead = xprintf("  %-*s  ", (int)term_width, beside ? rows->items[i] : "");
        if (!beside)
            text_add_wrapped(out, "  ", 2, rows->items[i], columns);
        text_add_wrapped(out, lead, strlen(lead), rows->items[i + 1], columns);
        free(lead);
    }
}

/* An example is never wrapped, so that it can be copied. */
static void write_example(const char *lines, Buf *out) {
    buf_printf(out, "%s\n", lines);
}

/* The layout of --help, which fits the width of the terminal. */
static const HelpStyle HELP_STYLE = {write_heading, write_usage, write_paragraph, write_list, write_example};

static void add_row(char *line, Strings *rows) {
    char *gap = strstr(line, "  ");
    strings_adopt(rows, xstrndup(line, gap ? (size_t)(gap - line) : strlen(line)));
    strings_add(rows, gap ? text_trim(gap) : "");
}

void help_text(const HelpStyle *style, const char *text, Buf *out) {
    Buf paragraph = {0};
    Strings rows = {0};
    do {
        size_t length = strcspn(text, "\n");
        char *line = xstrndup(text, length);
        bool is_row = text_after(line, "  ");
        text += text[length] ? length + 1 : length;
        if (is_row)
            add_row(text_trim(line), &rows);
        else if (length)
            buf_printf(&paragraph, "%s%s", paragraph.length ? " " : "", line);
        free(line);
        if (rows.count && !text_after(text, "  ")) {
            style->list(&rows, out);
            strings_release(&rows);
        } else if (paragraph.length && (!length || !*text || text_after(text, "  "))) {
            style->paragraph(paragraph.data, out);
            buf_release(&paragraph);
        }
    } while (*text);
    buf_release(&paragraph);
}

void help_command_description(const HelpStyle *style, const Command *command, Buf *out) {
    Buf text = {0};
    buf_puts(&text, command->description);
    if (command->extend_description)
        command->extend_description(&text);
    help_text(style, text.data, out);
    buf_release(&text);
}

void help_program_usage(const HelpStyle *style, const Program *program, Buf *out) {
    char *line = xprintf("%s COMMAND [OPTIONS]", program->name);
    style->usage(line, out);
    free(line);
}

void help_command_usage(const HelpStyle *style, const Program *program, const Command *command, Buf *out) {
    char *line = xprintf("%s %s%s%s%s", program->name, command->name, command->options ? " [OPTIONS]" : "",
                         command->operands ? " " : "", command->operands ? command->operands : "");
    style->usage(line, out);
    free(line);
}

void help_add_commands(const Program *program, Strings *rows) {
    for (const Command *const *command = program->commands; *command; command++)
        if (!(*command)->unlisted) {
            strings_add(rows, (*command)->name);
            strings_add(rows, (*command)->summary);
        }
}

void help_add_options(const Option *table, Strings *rows) {
    for (const Option *option = table; option->name; option++) {
        char *spelling = option_spelling(option);
        strings_adopt(rows, option->value_name ? xprintf("%s %s", spelling, option->value_name)
                                               : xstrdup(spelling));
        strings_add(rows, option->help);
        free(spelling);
    }
}

void help_command_details(const HelpStyle *style, const Command *command, Buf *out) {
    Strings rows = {0};
    for (const OptionGroup *group = command_options(command); group->table; group++)
        help_add_options(group->table, &rows);
    if (rows.count) {
        style->heading("Options", out);
        style->list(&rows, out);
    }
    strings_release(&rows);
    style->heading("Example", out);
    style->example(command->example, out);
}

void help_topics(const HelpStyle *style, const Program *program, Buf *out) {
    for (const Topic *topic = program->topics; topic->title; topic++) {
        style->heading(topic->title, out);
        help_text(style, topic->text, out);
    }
}

void help_program(const Program *program, Buf *out) {
    char *title = xprintf("%s: %s", program->name, program->summary);
    write_paragraph(title, out);
    free(title);
    help_program_usage(&HELP_STYLE, program, out);
    Strings rows = {0};
    help_add_commands(program, &rows);
    write_heading("Commands", out);
    write_list(&rows, out);
    strings_release(&rows);
    char *more = xprintf("'%s COMMAND --help' explains a command, and '%s --version' names this build.",
                         program->name, program->name);
    write_paragraph(more, out);
    free(more);
    write_heading("Example", out);
    write_example(program->commands[0]->example, out);
}

void help_command(const Program *program, const Command *command, Buf *out) {
    help_command_usage(&HELP_STYLE, program, command, out);
    help_command_description(&HELP_STYLE, command, out);
    help_command_details(&HELP_STYLE, command, out);
}
