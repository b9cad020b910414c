/* Arguments that several commands share. */
#include "common/os/file.h"
#include "common/util/text.h"
#include "engine/cli/commands.h"

/* Tokenising a text without spaces takes up to a hundred times the text's size in memory. */
#define LARGEST_INPUT ((size_t)16 << 20)

bool parse_format(const char *name, bool *json, Error *err) {
    *json = name && text_same_name(name, "json");
    return !name || text_same_name(name, "table") || text_check_choice("format", name, FORMAT_NAMES, err);
}

bool read_input(const char *prompt, const char *file, Buf *text, Error *err) {
    if ((prompt && file) || (!prompt && !file))
        return FAIL(err, "give the text with either --prompt TEXT or --file FILE");
    if (file)
        return file_read(text_equal(file, "-") ? "/dev/stdin" : file, LARGEST_INPUT, text, err);
    buf_puts(text, prompt);
    return true;
}
