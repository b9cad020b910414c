/* Cuts a reply's body into messages, wherever its reads end. It may be server-sent events, one JSON value a
 * line, or a single JSON value; the first byte says which, since content types are often wrong.
 * Set the first two fields, and zero the rest. */
#pragma once

#include "common/util/buf.h"

typedef struct {
    /* `is_error` is for an event, or a field, named "error". Failing stops the framing. */
    bool (*take)(void *context, const Buf *message, bool is_error, Error *err);
    void *context;
    enum { FORM_UNKNOWN, FORM_EVENTS, FORM_JSON } form;
    Buf line, message;
    bool after_cr, is_error;
    size_t depth; /* of the brackets that are open in JSON */
    bool quoted, escaped;
    Buf stray; /* the start of the first line that is no part of an event */
} Framing;

bool framing_feed(Framing *framing, const char *bytes, size_t size, Error *err);
/* At the end of the body. It passes on a last event that lacks its blank line. */
bool framing_end(Framing *framing, Error *err);
void framing_release(Framing *framing);
