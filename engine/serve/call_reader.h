/* Splits a reply, as it comes, into its content and its tool calls. The calls must have been generated under
 * the rule of tools.h. A zeroed reader takes all text as content. */
#pragma once

#include "engine/serve/tool_style.h"

typedef struct {
    const ToolStyle *style;
    bool only_at_start; /* a reply that does not start with a call has none */
    uint64_t first_id;

    enum { IN_CONTENT, IN_CONTENT_TO_THE_END, BEFORE_CALL, IN_NAME, IN_ARGUMENTS } stage;
    Buf unread;
    Buf content;  /* the caller removes what it has sent */
    size_t count; /* of the calls that have a whole name */
    Buf items;    /* JSON for what has not been taken, apart from `name` and `arguments` */
    Buf name, arguments;
    size_t depth;
    bool in_string, is_escaped;
} CallReader;

void call_reader_feed(CallReader *reader, const char *text, size_t length, bool is_last);
/* Appends the member "tool_calls", with a comma before it, if there is anything new. A call that has been
 * taken in part goes on under its "index", as in OpenAI's streams. */
void call_reader_take(CallReader *reader, Buf *out);
void call_reader_release(CallReader *reader);

/* The first offset at which `text` has `word`, or ends with a start of it; otherwise the
 * length of `text`. */
size_t find_word_or_start(const Buf *text, const char *word);
