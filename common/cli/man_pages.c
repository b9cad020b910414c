/* Writes the man pages, in the macros of man(7). */
#include <ctype.h>
#include <string.h>

#include "common/cli/help.h"
#include "common/cli/manual_formats.h"
#include "common/os/file.h"
#include "common/terminal/text_wrap.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "common/util/utf8.h"
#include "common/util/version.h"

enum { SOURCE_WIDTH = 60 };

/* Without an escape, troff would turn these characters into look-alikes that do not work when pasted into a
 * shell. */
static const char *escape_of(uint32_t code_point) {
    static const char *const ESCAPES[128] = {
        ['\\'] = "\\e",  ['-'] = "\\-",   ['\''] = "\\(aq", ['`'] = "\\(ga",
        ['~'] = "\\(ti", ['^'] = "\\(ha", ['"'] = "\\(dq"};
    return code_point < COUNT_OF(ESCAPES) ? ESCAPES[code_point] : NULL;
}

static void add_escaped(Buf *out, const char *text) {
    if (*text == '.')
        buf_puts(out, "\\&");
    while (*text) {
        uint32_t code_point;
        text += utf8_next(text, strlen(text), &code_point);
        if (escape_of(code_point))
            buf_puts(out, escape_of(code_point));
        else if (code_point >= 0x80)
            buf_printf(out, "\\[u%04X]", code_point);
        else
            buf_putc(out, (char)code_point);
    }
}

static void add_line(Buf *out, const char *before, const char *text, const char *after) {
    buf_puts(out, before);
    add_escaped(out, text);
    buf_printf(out, "%s\n", after);
}

static void add_prose(Buf *out, const char *text) {
    Strings lines = {0};
    text_wrap(text, SOURCE_WIDTH, &lines);
    for (size_t i = 0; i < lines.count; i++)
        add_line(out, "", lines.items[i], "");
    strings_release(&lines);
}

static void add_capitals(Buf *out, const char *text) {
    for (; *text; text++)
        buf_putc(out, (char)toupper((unsigned char)*text));
}

static void write_heading(const char *title, Buf *out) {
    buf_puts(out, ".SH \"");
    add_capitals(out, title);
    buf_puts(out, "\"\n");
}

static void write_usage(const char *line, Buf *out) {
    write_heading("Synopsis", out);
    add_line(out, "\\fB", line, "\\fR");
}

/* A heading starts a paragraph by itself, so no .PP follows it. Only a heading's line ends with an unescaped
 * quote. */
static void write_paragraph(const char *text, Buf *out) {
    if (!text_ends_with(out->data, "\"\n"))
        buf_puts(out, ".PP\n");
    add_prose(out, text);
}

static void write_list(const Strings *rows, Buf *out) {
    for (size_t i = 0; i < rows->count; i += 2) {
        add_line(out, ".TP\n\\fB", rows->items[i], "\\fR");
        add_prose(out, rows->items[i + 1]);
    }
}

/* `man` is left to wrap a long example, since a page cannot be wider than the terminal. */
static void write_example(const char *text, Buf *out) {
    Strings lines = {0};
    strings_split(&lines, text, "\n");
    for (size_t i = 0; i < lines.count; i++)
        add_line(out, i ? ".br\n\\fB" : "\\fB", text_trim(lines.items[i]), "\\fR");
    strings_release(&lines);
}

static const HelpStyle STYLE = {write_heading, write_usage, write_paragraph, write_list, write_example};

static void begin_page(const char *name, const char *summary, const char *date, Buf *out) {
    buf_puts(out, ".TH \"");
    add_capitals(out, name);
    buf_printf(out, "\" 1 \"%s\" \"tokpace %s\" \"tokpace manual\"\n.nh\n.ad l\n", date, BUILD_VERSION);
    write_heading("Name", out);
    char *line = xprintf("%s - %s", name, summary);
    add_prose(out, line);
    free(line);
}

/* Writes the page to its file, and releases `page`. */
static bool save_page(Buf *page, const char *folder, const char *name, Error *err) {
    char *path = xprintf("%s/%s.1", folder, name);
    bool ok = file_write(path, page->data, err);
    free(path);
    buf_release(page);
    return ok;
}

static bool write_program_page(const Program *program, const char *folder, const char *date, Error *err) {
    Buf page = {0};
    begin_page(program->name, program->summary, date, &page);
    help_program_usage(&STYLE, program, &page);
    write_heading("Commands", &page);
    char *text = xprintf("Each has a page of its own, such as %s-%s(1), and answers to --help.",
                         program->name, program->commands[0]->name);
    write_paragraph(text, &page);
    free(text);
    Strings rows = {0};
    help_add_commands(program, &rows);
    write_list(&rows, &page);
    strings_release(&rows);
    help_topics(&STYLE, program, &page);
    return save_page(&page, folder, program->name, err);
}

static bool write_command_page(const Program *program, const Command *command, const char *folder,
                               const char *date, Error *err) {
    Buf page = {0};
    char *name = xprintf("%s-%s", program->name, command->name);
    begin_page(name, command->summary, date, &page);
    help_command_usage(&STYLE, program, command, &page);
    write_heading("Description", &page);
    help_command_description(&STYLE, command, &page);
    help_command_details(&STYLE, command, &page);
    write_heading("See also", &page);
    add_line(&page, ".BR ", program->name, " (1)");
    bool ok = save_page(&page, folder, name, err);
    free(name);
    return ok;
}

bool manual_write_man_pages(const Program *program, const char *folder, const char *date, Error *err) {
    if (date[strspn(date, "0123456789-")])
        return FAIL(err, "--date takes a day such as 2026-01-31");
    bool ok = write_program_page(program, folder, date, err);
    for (const Command *const *command = program->commands; ok && *command; command++)
        ok = (*command)->unlisted || write_command_page(program, *command, folder, date, err);
    return ok;
}
