#include "common/options/ini.h"

#include <ctype.h>
#include <string.h>

#include "common/formats/text_file.h"
#include "common/git/git.h"
#include "common/os/file.h"
#include "common/util/alloc.h"
#include "common/util/string_table.h"
#include "common/util/text.h"
#include "common/util/utf8.h"

enum { LARGEST_FILE = 1 << 20, MOST_SECTIONS = 2000 };

/* Text pasted from a web page often has no-break spaces around its words. */
static char *trim(char *text) {
    static const char NO_BREAK[] = "\xC2\xA0";
    while (isspace((unsigned char)*text) || text_after(text, NO_BREAK))
        text += isspace((unsigned char)*text) ? 1 : 2;
    for (char *end = text + strlen(text); end > text; *end = '\0')
        if (isspace((unsigned char)end[-1]))
            end--;
        else if (end - text >= 2 && text_after(end - 2, NO_BREAK))
            end -= 2;
        else
            break;
    return text;
}

/* The index of the first section with this heading. Letter case is ignored, and '_' equals '-'. */
static size_t first_section_with(StringTable *headings, const char *kind, const char *name) {
    char *heading = xprintf("%s %s", kind, name);
    text_lower(heading);
    for (char *at = heading; *at; at++)
        if (*at == '_')
            *at = '-';
    size_t number = string_table_add(headings, heading);
    free(heading);
    return number;
}

static bool add_section(Ini *ini, StringTable *headings, char *heading, size_t line, Error *err) {
    char *close = strchr(heading, ']');
    if (!close)
        return FAIL(err, "the heading lacks its closing ']'");
    if (close[1])
        return FAIL(err, "text follows the heading (a comment needs a line of its own)");
    *close = '\0';
    char *kind = trim(heading + 1), *name = kind + strcspn(kind, " \t");
    if (*name)
        *name++ = '\0';
    name = trim(name);
    size_t number = first_section_with(headings, kind, name);
    if (number < ini->section_count)
        return FAIL(err, "this section is already on line %zu", ini->sections[number].line);
    if (ini->section_count == MOST_SECTIONS)
        return FAIL(err, "more than %d sections", MOST_SECTIONS);
    *PUSH(ini->sections, ini->section_count) = (IniSection){.kind = kind, .name = name, .line = line};
    return true;
}

static bool add_line(Ini *ini, StringTable *headings, char *text, size_t line, Error *err) {
    if (!*text || *text == '#' || *text == ';')
        return true;
    if (utf8_valid_length(text, strlen(text)) != strlen(text))
        return FAIL(err, "the line is not valid UTF-8; save the file as UTF-8");
    if (*text == '[')
        return add_section(ini, headings, text, line, err);
    char *equals = strchr(text, '=');
    if (!equals || equals == text)
        return FAIL(err, "expected 'key = value' or '[section]', not '%.60s'%s", text,
                    ini->section_count ? "" : " (a title needs a '#' before it)");
    *equals = '\0';
    if (!ini->section_count)
        return FAIL(err, "the key '%.60s' comes before any [section]", trim(text));
    IniSection *section = &ini->sections[ini->section_count - 1];
    *PUSH(section->entries, section->entry_count) = (IniEntry){trim(text), trim(equals + 1), line};
    return true;
}

bool ini_parse(Ini *ini, const char *origin, const char *text, Error *err) {
    *ini = (Ini){.origin = xstrdup(origin), .text = xstrdup(text), .pieces = xstrdup(text)};
    StringTable headings = {0};
    char *rest = ini->pieces;
    bool ok = true;
    for (size_t line = 1; ok && rest; line++)
        ok = add_line(ini, &headings, trim(strsep(&rest, "\n")), line, err) || FAIL_AT_LINE(err, ini, line);
    string_table_release(&headings);
    return ok;
}

bool ini_read(Ini *ini, const char *path, Error *err) {
    *ini = (Ini){0};
    Buf text = {0};
    bool ok = file_read_text(path, LARGEST_FILE, &text, err) && ini_parse(ini, path, text.data, err);
    buf_release(&text);
    return ok;
}

bool ini_read_at(Ini *ini, const char *path, const char *commit, Error *err) {
    *ini = (Ini){0};
    Buf text = {0};
    bool ok = true;
    if (commit && git_read_file(path, commit, &text))
        ok = file_check_size(path, text.length, LARGEST_FILE, err) && file_decode_text(path, &text, err) &&
             ini_parse(ini, path, text.data, err);
    buf_release(&text);
    return ok;
}

size_t ini_line_of(const IniSection *section, const char *key) {
    for (size_t i = 0; i < section->entry_count; i++)
        if (text_same_name(section->entries[i].key, key))
            return section->entries[i].line;
    return section->line;
}

static bool apply_entry(const IniSection *section, const IniEntry *entry, const OptionGroup *groups,
                        void *values, Error *err) {
    void *field = NULL;
    const Option *option = options_find(groups, values, "key", entry->key, &field, err);
    if (!option)
        return false;
    if (option->kind != OPTION_LIST && ini_line_of(section, entry->key) != entry->line)
        return FAIL(err, "%s is already set on line %zu", entry->key, ini_line_of(section, entry->key));
    return option_set(option, field, entry->value, err) || FAIL_IN(err, "%s", entry->key);
}

bool ini_apply(const Ini *ini, const IniSection *section, const OptionGroup *groups, void *values,
               Error *err) {
    for (size_t i = 0; i < section->entry_count; i++)
        if (!apply_entry(section, &section->entries[i], groups, values, err))
            return FAIL_AT_LINE(err, ini, section->entries[i].line);
    return true;
}

bool ini_refuse_section(const Ini *ini, const IniSection *section, const char *headings, Error *err) {
    Strings known = {0}, kinds = {0};
    strings_split(&known, headings, "|");
    for (size_t i = 0; i < known.count; i++)
        strings_adopt(&kinds, xstrndup(known.items[i], strcspn(known.items[i], " ")));
    const char *nearest = text_nearest(section->kind, &kinds);
    char *all = strings_join(&known, "], [");
    error_set(err, "unknown section [%.60s%s%.60s]; ", section->kind, *section->name ? " " : "",
              section->name);
    for (size_t i = 0; i < known.count; i++)
        if (kinds.items[i] == nearest && strchr(known.items[i], ' ') && *section->name)
            error_append(err, "did you mean [%s %.60s]?", nearest, section->name);
        else if (kinds.items[i] == nearest)
            error_append(err, "did you mean [%s]?", known.items[i]);
    if (!nearest)
        error_append(err, "choose from [%s]", all);
    free(all);
    strings_release(&kinds);
    strings_release(&known);
    return FAIL_AT_LINE(err, ini, section->line);
}

void ini_release(Ini *ini) {
    for (size_t i = 0; i < ini->section_count; i++)
        free(ini->sections[i].entries);
    free(ini->sections);
    free(ini->origin);
    free(ini->text);
    free(ini->pieces);
    *ini = (Ini){0};
}
