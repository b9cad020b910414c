/* Reads INI files. A comment is a whole line that starts with '#' or ';'. A value runs to the end of its
 * line, whatever it holds and however long it is. Errors start with "FILE:LINE". */
#pragma once

#include "common/options/options.h"

typedef struct {
    const char *key;
    const char *value;
    size_t line;
} IniEntry;

/* "[case pp512]" has the kind "case" and the name "pp512"; "[suite]" has the name "". */
typedef struct {
    const char *kind;
    const char *name;
    size_t line;
    IniEntry *entries;
    size_t entry_count;
} IniSection;

/* A parsed file. It owns every string that its sections point to. */
typedef struct {
    char *origin; /* the file's name, for messages */
    char *text;   /* the whole text */
    char *pieces; /* a copy of the text, cut into the strings of the sections */
    IniSection *sections;
    size_t section_count;
} Ini;

/* Release `ini` afterwards, even on failure. */
bool ini_read(Ini *ini, const char *path, Error *err);
/* Reads the file as it is in `commit`. If `commit` is NULL or has no such file, this succeeds and leaves
 * `ini` zeroed. */
bool ini_read_at(Ini *ini, const char *path, const char *commit, Error *err);
bool ini_parse(Ini *ini, const char *origin, const char *text, Error *err);
/* Sets the section's keys in `values`. An unknown or repeated key is an error. */
bool ini_apply(const Ini *ini, const IniSection *section, const OptionGroup *groups, void *values,
               Error *err);
/* The line of `key` in the section, or else of the section's heading. */
size_t ini_line_of(const IniSection *section, const char *key);
/* Fails with "unknown section", and suggests the nearest of the allowed `headings`, which are written as in
 * "suite|case NAME". */
bool ini_refuse_section(const Ini *ini, const IniSection *section, const char *headings, Error *err);
void ini_release(Ini *ini);

/* Puts "FILE:LINE" before the message. Its value is false, for `return FAIL_AT_LINE(...)`. */
#define FAIL_AT_LINE(err, ini, line) FAIL_IN(err, "%s:%zu", (ini)->origin, (size_t)(line))
