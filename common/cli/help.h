/* Writes a program's help from its tables of commands and options. A HelpStyle lays the same content out as
 * --help, as a man page or as Markdown, so the three cannot disagree. */
#pragma once

#include "common/cli/program.h"

typedef struct {
    void (*heading)(const char *title, Buf *out);
    void (*usage)(const char *line, Buf *out);
    void (*paragraph)(const char *text, Buf *out);
    /* `rows` holds a term, its meaning, the next term, and so on. */
    void (*list)(const Strings *rows, Buf *out);
    /* Commands, each on a line that starts with two spaces. */
    void (*example)(const char *lines, Buf *out);
} HelpStyle;

/* Lays out a description or a topic. Line breaks within a paragraph do not count, and an empty line ends
 * one. A line that starts with two spaces is a row of a list: a term, two or more spaces, and its meaning. */
void help_text(const HelpStyle *style, const char *text, Buf *out);
void help_command_description(const HelpStyle *style, const Command *command, Buf *out);
void help_program_usage(const HelpStyle *style, const Program *program, Buf *out);
void help_command_usage(const HelpStyle *style, const Program *program, const Command *command, Buf *out);
/* Both add pairs of a term and its meaning, for HelpStyle's `list`. */
void help_add_commands(const Program *program, Strings *rows);
void help_add_options(const Option *table, Strings *rows);
/* The sections after a command's description: its options and its example. */
void help_command_details(const HelpStyle *style, const Command *command, Buf *out);
void help_topics(const HelpStyle *style, const Program *program, Buf *out);

/* What --help prints. */
void help_program(const Program *program, Buf *out);
void help_command(const Program *program, const Command *command, Buf *out);
