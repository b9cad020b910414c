#include "engine/serve/call_reader.h"

#include <inttypes.h>
#include <string.h>

#include "common/util/alloc.h"

size_t find_word_or_start(const Buf *text, const char *word) {
    size_t length = strlen(word), at = 0;
    while (at < text->length && memcmp(text->data + at, word, MIN(length, text->length - at)) != 0)
        at++;
    return at;
}

/* Moves the unread text before `word` to `before`, which may be NULL. Returns whether all of `word` is next.
 */
static bool read_until(CallReader *reader, const char *word, Buf *before) {
    size_t length = find_word_or_start(&reader->unread, word);
    if (before)
        buf_add(before, buf_text(&reader->unread), length);
    buf_drop(&reader->unread, length);
    return reader->unread.length >= strlen(word);
}

static bool read_past(CallReader *reader, const char *word, Buf *before) {
    bool found = read_until(reader, word, before);
    buf_drop(&reader->unread, found ? strlen(word) : 0);
    return found;
}

/* Writes what is new of the current call. Its id has nine letters and digits, which Mistral's models need. */
static void write_item(CallReader *reader) {
    Buf *items = &reader->items;
    if (!reader->name.length && !reader->arguments.length)
        return;
    buf_printf(items, "%s{\"index\":%zu,", items->length ? "," : "", reader->count - 1);
    if (reader->name.length)
        buf_printf(items, "\"id\":\"%09" PRIx64 "\",\"type\":\"function\",\"function\":{\"name\":\"%s\",",
                   (reader->first_id + reader->count) % (UINT64_C(1) << 36), reader->name.data);
    else
        buf_puts(items, "\"function\":{");
    buf_puts(items, "\"arguments\":");
    json_quote(items, buf_text(&reader->arguments), reader->arguments.length);
    buf_puts(items, "}}");
    buf_clear(&reader->name);
    buf_clear(&reader->arguments);
}

/* Returns whether the arguments have ended. */
static bool read_arguments(CallReader *reader) {
    size_t length = 0;
    bool ended = false;
    while (length < reader->unread.length && !ended) {
        char byte = reader->unread.data[length++];
        if (byte == '"' && !reader->is_escaped)
            reader->in_string = !reader->in_string;
        reader->is_escaped = byte == '\\' && !reader->is_escaped;
        if (!reader->in_string && byte == '{')
            reader->depth++;
        ended = !reader->in_string && byte == '}' && !--reader->depth;
    }
    buf_add(&reader->arguments, buf_text(&reader->unread), length);
    buf_drop(&reader->unread, length);
    return ended;
}

/* Returns whether it has come to another stage. */
static bool read_stage(CallReader *reader) {
    const ToolStyle *style = reader->style;
    if (reader->stage == IN_CONTENT && reader->only_at_start &&
        find_word_or_start(&reader->unread, style->trigger)) {
        reader->stage = IN_CONTENT_TO_THE_END;
    } else if (reader->stage == IN_CONTENT && read_until(reader, style->trigger, &reader->content)) {
        reader->stage = BEFORE_CALL;
    } else if (reader->stage == BEFORE_CALL && read_past(reader, CALL_OPEN, NULL)) {
        reader->stage = IN_NAME;
    } else if (reader->stage == IN_NAME && read_past(reader, style->arguments_open, &reader->name)) {
        reader->stage = IN_ARGUMENTS;
        reader->count++;
    } else if (reader->stage == IN_ARGUMENTS && read_arguments(reader)) {
        reader->stage = BEFORE_CALL;
        write_item(reader);
    } else {
        return false;
    }
    return true;
}

void call_reader_feed(CallReader *reader, const char *text, size_t length, bool is_last) {
    buf_add(&reader->unread, text, length);
    while (reader->style && read_stage(reader))
        continue;
    if (!reader->style || reader->stage == IN_CONTENT_TO_THE_END ||
        (reader->stage == IN_CONTENT && is_last)) {
        buf_add(&reader->content, reader->unread.data, reader->unread.length);
        buf_clear(&reader->unread);
    }
}

void call_reader_take(CallReader *reader, Buf *out) {
    if (reader->stage == IN_ARGUMENTS)
        write_item(reader);
    if (reader->items.length)
        buf_printf(out, ",\"tool_calls\":[%s]", reader->items.data);
    buf_clear(&reader->items);
}

void call_reader_release(CallReader *reader) {
    buf_release(&reader->unread);
    buf_release(&reader->content);
    buf_release(&reader->items);
    buf_release(&reader->name);
    buf_release(&reader->arguments);
}
