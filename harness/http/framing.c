#include "harness/http/framing.h"

#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"

enum { LARGEST_MESSAGE = 16 << 20, STRAY_BYTES = 120 };

void framing_init(Framing *framing, MessageTaker *take, void *context) {
    *framing = (Framing){.take = take, .context = context};
}

static bool dispatch(Framing *framing, Error *err) {
    bool ok = !framing->message.length ||
              framing->take(framing->context, &framing->message, framing->is_error, err);
    buf_clear(&framing->message);
    framing->is_error = false;
    return ok;
}

static bool end_line(Framing *framing, Error *err) {
    Buf *line = &framing->line;
    if (!line->length)
        return dispatch(framing, err);
    char *value = line->data;
    const char *name = strsep(&value, ":");
    value = value ? value + (*value == ' ') : line->data + line->length;
    /* Older llama-server writes its error under a field of that name. */
    if (text_equal(name, "data") || text_equal(name, "error")) {
        buf_puts(&framing->message, framing->message.length ? "\n" : "");
        buf_add(&framing->message, value, (size_t)(line->data + line->length - value));
    } else if (*name && !framing->stray.length && !text_equal(name, "event") && !text_equal(name, "id") &&
               !text_equal(name, "retry")) {
        buf_add(&framing->stray, name, strnlen(name, STRAY_BYTES));
    }
    framing->is_error |=
        text_equal(name, "error") || (text_equal(name, "event") && text_equal(value, "error"));
    buf_clear(line);
    return true;
}

static bool feed_events(Framing *framing, const char *at, const char *end, Error *err) {
    while (at < end) {
        if (framing->after_cr && *at == '\n')
            at++;
        const char *stop = at;
        while (stop < end && *stop != '\n' && *stop != '\r')
            stop++;
        buf_add(&framing->line, at, (size_t)(stop - at));
        framing->after_cr = stop < end && *stop == '\r';
        if (stop == end)
            break;
        if (!end_line(framing, err))
            return false;
        at = stop + 1;
    }
    return true;
}

/* A value ends where its brackets close, so it does not wait for a line end. */
static bool feed_json(Framing *framing, const char *at, const char *end, Error *err) {
    for (; at < end; at++) {
        if (!framing->message.length && strchr(" \t\r\n", *at))
            continue;
        buf_putc(&framing->message, *at);
        bool escaped = framing->escaped;
        framing->escaped = !escaped && *at == '\\';
        if (!escaped && *at == '"')
            framing->quoted = !framing->quoted;
        if (framing->quoted)
            continue;
        if (*at == '{') {
            framing->depth++;
        } else if (*at == '}' && framing->depth) {
            framing->depth--;
            if (!framing->depth && !dispatch(framing, err))
                return false;
        }
    }
    return true;
}

bool framing_feed(Framing *framing, const char *bytes, size_t size, Error *err) {
    const char *end = bytes + size;
    /* Skip leading white space and a byte order mark. */
    while (!framing->form && bytes < end && strchr(" \t\r\n\xEF\xBB\xBF", *bytes))
        bytes++;
    if (!framing->form && bytes < end)
        framing->form = *bytes == '{' ? FORM_JSON : FORM_EVENTS;
    if (framing->line.length + framing->message.length > LARGEST_MESSAGE)
        return FAIL(err, "the reply has a message of over %d MiB", LARGEST_MESSAGE >> 20);
    return framing->form == FORM_JSON ? feed_json(framing, bytes, end, err)
                                      : feed_events(framing, bytes, end, err);
}

bool framing_end(Framing *framing, Error *err) {
    return (!framing->line.length || end_line(framing, err)) && dispatch(framing, err);
}

void framing_release(Framing *framing) {
    buf_release(&framing->line);
    buf_release(&framing->message);
    buf_release(&framing->stray);
}
