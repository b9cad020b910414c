/* Cuts a reply's body into messages, however the network has divided it. The body may be server-sent events,
 * one JSON value on each line, or a single JSON value. Its first byte says which, since content types are
 * often wrong. */
#pragma once

#include "common/util/buf.h"

/* Gets each whole message. `is_error` is true for a server-sent event, or a field of one, that is named
 * "error". Returning false stops the framing. */
typedef bool MessageTaker(void *context, const Buf *message, bool is_error, Error *err);

typedef struct {
    MessageTaker *take;
    void *context;
    enum { FORM_UNKNOWN, FORM_EVENTS, FORM_JSON } form;
    Buf line, message;
    bool after_cr, is_error;
    size_t depth; /* the number of open braces in JSON */
    bool quoted, escaped;
    Buf stray; /* the start of the first line that is no part of an event */
} Framing;

void framing_init(Framing *framing, MessageTaker *take, void *context);
bool framing_feed(Framing *framing, const char *bytes, size_t size, Error *err);
/* Call it at the end of the body, to pass on a last event that lacks its blank line. */
bool framing_end(Framing *framing, Error *err);
void framing_release(Framing *framing);
