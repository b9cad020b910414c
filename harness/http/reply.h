/* Reads a server's answer to one request, in OpenAI's form or Ollama's, streamed or not. It has no clock and
 * no network, and must not be moved. A status of 200 proves nothing: only reply_end says that it succeeded.
 *
 * Order: reply_init, reply_feed while that succeeds, reply_end, and always reply_release. */
#pragma once

#include "common/formats/json.h"
#include "harness/http/framing.h"
#include "results/record/sample.h"

/* It is called for each chunk that has output. `tokens` is 1 unless the server keeps a running count. */
typedef void ReplyListener(void *context, const char *text, size_t tokens);

typedef struct {
    ReplyListener *listener; /* may be NULL */
    void *context;
    size_t max_tokens;
    Framing framing;
    size_t received; /* bytes */
    size_t messages;
    size_t told, bytes; /* the tokens and the bytes of output that the listener has been given */
    bool counts_along;  /* every chunk with output has carried a running count of tokens */
    bool finished, hit_limit;
    bool closed;    /* nothing more will follow */
    Buf text;       /* of the latest chunk */
    Buf answer;     /* the whole reply, without reasoning and tool calls */
    char *repeated; /* in Ollama's form: the latest chunk's text without the spaces around it, or NULL */
    size_t repeats; /* how many chunks in a row have had that text */
    cJSON *calls;   /* its tool calls, as reply_check takes them; or NULL */

    /* What the server says. Counts are 0 where it does not. */
    size_t prompt_tokens, cached_tokens, used_tokens;
    bool reports_cache;
    Drafts drafts;
    cJSON *phases_ns, *counters, *logprobs;

    /* From reply_end. If that fails only because there was no token, `flags` has SAMPLE_NO_TOKENS. */
    size_t tokens;
    unsigned flags;
} Reply;

void reply_init(Reply *reply, size_t max_tokens, ReplyListener *listener, void *context);
bool reply_feed(Reply *reply, const char *bytes, size_t size, Error *err);
/* The listener has been called at least once if this succeeds. */
bool reply_end(Reply *reply, Error *err);
void reply_release(Reply *reply);

/* Refuses an answer, from any kind of target, that has far more bytes than its tokens could need. */
bool reply_check_size(size_t bytes, size_t max_tokens, Error *err);
/* Appends the message in a server's error, whatever its form, as one short line. */
void reply_explain_error(const char *body, Error *err);
