#include "harness/target/server_requests.h"

#include <string.h>

#include "common/util/alloc.h"
#include "common/util/regex.h"
#include "common/util/secrets.h"
#include "harness/http/served_models.h"
#include "harness/http/vectors.h"
#include "results/record/sample.h"

/* After a reply's last event, the end of its HTTP response is awaited this long, to keep the connection. */
#define LINGER_NS (NS_PER_S / 4)
/* A prompt came from a cache if its first token took under a quarter of a new prompt's time, and 30 ms less.
 */
#define CACHE_SPEED_UP 4
#define CACHE_SAVING_NS (30 * NS_PER_MS)
/* Beyond the preamble, prompts may share their first word and its hyphen. */
enum { SHARED_TOKENS = 4 };

/* One request. At depth it is sent in two steps: `filling_body` asks for one token, to put the context into
 * the server's cache, and then `body` is timed. */
struct Stream {
    Streams *streams;
    Stream *next;
    Endpoint endpoint; /* a shallow copy of the server's, with the API that this request uses */
    Request request;   /* a shallow copy, so only its numbers and flags may be read */
    SizedPrompt sized; /* without its texts; zeroed for messages that are sent as they are written */
    char *body, *filling_body;
    Transfer *transfer;
    Reply reply;
    Buf vectors;          /* the answer so far, in place of `reply`, for embeddings */
    unsigned model_state; /* from served_model_state */
    int64_t sent_ns, first_ns, closed_ns;
};

bool streams_open(Streams *streams, const Target *target, const Endpoint *endpoint, Error *err) {
    *streams = (Streams){.target = target, .endpoint = endpoint};
    return transfer_pool_open(&streams->pool, target->clock, err);
}

static int64_t now_ns(const Streams *streams) {
    return streams->pool.clock->now_ns(streams->pool.clock);
}

static void emit(Stream *stream, Event event) {
    event.at_ns = event.at_ns ? event.at_ns : stream->streams->pool.read_ns;
    event.request = stream->request.number;
    event_queue_add(&stream->streams->events, event);
}

static void on_tokens(void *context, const char *text, size_t tokens) {
    Stream *stream = context;
    stream->first_ns = stream->first_ns ? stream->first_ns : stream->streams->pool.read_ns;
    emit(stream, (Event){.kind = EVENT_TOKENS, .tokens = tokens, .text = text});
}

static bool on_bytes(void *context, const HttpReply *http, const void *bytes, size_t size, Error *err) {
    (void)http;
    Stream *stream = context;
    Streams *streams = stream->streams;
    if (stream->request.embeds) {
        stream->first_ns = streams->pool.read_ns;
        return vectors_collect(&stream->vectors, bytes, size, err);
    }
    bool ok = reply_feed(&stream->reply, bytes, size, err);
    if (stream->reply.closed && !stream->closed_ns) {
        stream->closed_ns = streams->pool.read_ns;
        streams->lingering_ns = streams->lingering_ns ? streams->lingering_ns : stream->closed_ns + LINGER_NS;
    }
    return ok;
}

static void discard(Stream *stream) {
    if (stream->transfer)
        transfer_cancel(stream->transfer);
    reply_release(&stream->reply);
    buf_release(&stream->vectors);
    free(stream->body);
    free(stream->filling_body);
    free(stream);
}

/* Sets how many tokens of the prompt the server read, and flags a prompt that was not timed as intended. */
static void describe_prompt(const Stream *stream, Event *done) {
    const Request *request = &stream->request;
    const SizedPrompt *sized = &stream->sized;
    size_t cached = stream->reply.cached_tokens;
    int64_t first_ns = stream->first_ns - stream->sent_ns;
    done->prompt_tokens = stream->reply.prompt_tokens ? stream->reply.prompt_tokens : sized->tokens;
    done->flags |= stream->reply.prompt_tokens || request->embeds ? 0 : SAMPLE_ESTIMATED;
    if (request->context_tokens && !request->expects_cache) {
        bool kept = 10 * cached >= 9 * request->context_tokens && cached < done->prompt_tokens;
        done->prompt_tokens = kept ? done->prompt_tokens - cached : 0;
        done->flags |= kept ? 0 : SAMPLE_CONTEXT_TIMED;
        return;
    }
    done->reports_cache = stream->reply.reports_cache;
    done->cached_tokens = done->reports_cache ? cached : MIN(sized->cached_opening, done->prompt_tokens);
    /* Without the server's word, it is not known how much of a shared context it read again. */
    if (request->context_tokens && !done->reports_cache)
        done->prompt_tokens = 0;
    bool says_hit = cached > sized->preamble + SHARED_TOKENS + done->prompt_tokens / 50;
    bool was_too_quick =
        CACHE_SPEED_UP * first_ns < sized->uncached_ns && sized->uncached_ns - first_ns > CACHE_SAVING_NS;
    if (request->exact_lengths && !request->expects_cache && (says_hit || was_too_quick))
        done->flags |= SAMPLE_CACHE_HIT;
}

static TransferEnd on_end;

static void post(Stream *stream) {
    Streams *streams = stream->streams;
    const Endpoint *endpoint = &stream->endpoint;
    char *url = endpoint_url(endpoint, endpoint_generation_path(endpoint));
    reply_release(&stream->reply);
    reply_init(&stream->reply, stream->request.max_tokens, stream->filling_body ? NULL : on_tokens, stream);
    HttpRequest request = {.url = url,
                           .bearer_token = endpoint->key,
                           .json = stream->filling_body ? stream->filling_body : stream->body,
                           .timeout_s = target_timeout_s(streams->target, 0),
                           .reconnects = stream->request.reconnects,
                           .take = on_bytes,
                           .context = stream};
    stream->transfer = transfer_pool_post(&streams->pool, &request, on_end);
    stream->closed_ns = 0;
    stream->sent_ns = now_ns(streams);
    free(url);
}

/* All the vectors make one arrival, at the time of the answer's last byte. */
static bool end_vectors(Stream *stream, Validity *validity, Error *err) {
    Vectors vectors;
    size_t inputs = stream->request.message_count;
    if (!vectors_read(&stream->vectors, inputs, &vectors, err))
        return false;
    emit(stream,
         (Event){.kind = EVENT_TOKENS, .at_ns = stream->first_ns, .tokens = inputs, .text = vectors.summary});
    stream->reply.prompt_tokens = vectors.tokens;
    *validity = vectors.validity;
    return true;
}

/* A server's own words follow the first colon, and may quote the request. The usual cause is still named. */
static void withhold_server_words(Error *err) {
    static Regex too_long = {.pattern =
                                 "(?i)context[ _](?:size|length|window)|exceeds? the context|too long"};
    char *words = strstr(err->message, ": ");
    if (!words)
        return;
    bool is_too_long = regex_search(&too_long, words, NULL);
    *words = '\0';
    error_append(err,
                 is_too_long ? " (the request seems too long for its context)" : " (" WORDS_WITHHELD ")");
}

static void conclude(Stream *stream, bool ok, Error *err) {
    Reply *reply = &stream->reply;
    Validity validity = REPLY_UNCHECKED;
    ok = ok && (stream->request.embeds ? end_vectors(stream, &validity, err) : reply_end(reply, err));
    if (ok && stream->filling_body) {
        free(stream->filling_body);
        stream->filling_body = NULL;
        post(stream);
        emit(stream, (Event){.kind = EVENT_START, .at_ns = stream->sent_ns});
        return;
    }
    if (!ok && stream->request.is_private)
        withhold_server_words(err);
    if (!ok && stream->request.line)
        error_wrap(err, "line %zu of the file", stream->request.line);
    char *failure = ok ? NULL : secrets_redact(err->message);
    Event event = {.kind = ok ? EVENT_DONE : EVENT_FAILED,
                   .tokens = reply->tokens,
                   .text = failure,
                   .refused = !ok && err->kind == ERROR_REFUSED,
                   .answer = buf_text(&reply->answer),
                   .calls = reply->calls,
                   .drafts = reply->drafts,
                   .validity = validity,
                   .flags = reply->flags | stream->model_state,
                   .counters = reply->counters,
                   .logprobs = reply->logprobs,
                   .details = reply->phases_ns};
    describe_prompt(stream, &event);
    emit(stream, event);
    free(failure);
    Stream **link = &stream->streams->flying;
    while (*link != stream)
        link = &(*link)->next;
    *link = stream->next;
    discard(stream);
}

static void on_end(void *context, const HttpReply *http, const char *failure) {
    Stream *stream = context;
    const Endpoint *endpoint = &stream->endpoint;
    stream->transfer = NULL;
    Error err;
    bool ok =
        !http->status || endpoint_check_status(endpoint, endpoint_generation_path(endpoint), http, &err);
    if (ok && failure)
        ok = FAIL(&err, "%s", failure);
    conclude(stream, ok, &err);
}

static CompletionParams params_of(const Request *request, const Message *messages, size_t count) {
    return (CompletionParams){.messages = messages,
                              .message_count = count,
                              .max_tokens = request->max_tokens,
                              .seed = request->seed,
                              .sampling = request->sampling,
                              .streams = true,
                              .keeps_cache = request->expects_cache || request->context,
                              .logprobs = request->logprobs,
                              .schema = request->schema,
                              .tools = request->tools,
                              .recorded = request->recorded,
                              .may_end_early = request->may_end_early,
                              .asks_drafts = request->asks_drafts};
}

static bool write_exact_bodies(Stream *stream, const Request *request, size_t rank, Error *err) {
    Streams *streams = stream->streams;
    SizedPrompt *sized = &stream->sized;
    double timeout_s = target_timeout_s(streams->target, request->context_tokens + request->prompt_tokens);
    if (!prompt_sizer_apply(&streams->sizer, streams->endpoint, request, rank, timeout_s, sized, err))
        return false;
    Message whole = {.role = "user", .content = sized->text},
            context = {.role = "user", .content = sized->context};
    CompletionParams params = params_of(request, &whole, 1);
    stream->body = endpoint_body(streams->endpoint, &params);
    if (sized->context) {
        params.messages = &context;
        params.max_tokens = 1;
        params.logprobs = 0;
        stream->filling_body = endpoint_body(streams->endpoint, &params);
    }
    free(sized->text);
    free(sized->context);
    sized->text = sized->context = NULL;
    return true;
}

/* A target with a rank puts that number before its first message, or before each input to embed, and has
 * images of its own. So it cannot find the requests of another target in the same server's cache. */
static Request ranked_request(const Request *request, size_t rank) {
    Request ranked = request_copy(request);
    for (size_t i = 0; rank && i < (request->embeds ? request->message_count : 1); i++) {
        free(ranked.messages[i].content);
        ranked.messages[i].content = xprintf("%zu. %s", rank, request->messages[i].content);
    }
    ranked.images.seed += rank;
    return ranked;
}

static bool write_body_as_written(Stream *stream, const Request *request, size_t rank, Error *err) {
    const Endpoint *endpoint = &stream->endpoint;
    const char *other =
        request->to_other_model ? served_model_other(endpoint, request->other_model, err) : NULL;
    if (request->to_other_model && !other)
        return false;
    Request ranked = ranked_request(request, rank);
    CompletionParams params = params_of(request, ranked.messages, ranked.message_count);
    params.other_model = other;
    bool ok = images_encode(&ranked.images, &params.images, err);
    stream->body = ok ? endpoint_body(endpoint, &params) : NULL;
    strings_release(&params.images);
    request_release(&ranked);
    if (request->may_reload)
        stream->model_state = served_model_state(endpoint, other ? other : endpoint->model);
    return ok;
}

bool streams_prepare(Streams *streams, const Request *request, Error *err) {
    Stream *stream = xcalloc(1, sizeof *stream);
    *stream = (Stream){.streams = streams, .endpoint = *streams->endpoint, .request = *request};
    stream->endpoint.api = endpoint_api_for(streams->endpoint, request);
    /* Both sides' log probabilities must be for the same prompt, and a cache hit does them no harm. */
    size_t rank = request->logprobs ? 0 : streams->target->server.rank;
    if (!(request->exact_lengths ? write_exact_bodies : write_body_as_written)(stream, request, rank, err)) {
        free(stream);
        return false;
    }
    if (streams->prepared)
        streams->last_prepared->next = stream;
    else
        streams->prepared = stream;
    streams->last_prepared = stream;
    return true;
}

bool streams_submit(Streams *streams, const Request *request, int64_t *sent_ns, Error *err) {
    if (!streams->prepared && !streams_prepare(streams, request, err))
        return false;
    Stream *stream = streams->prepared;
    streams->prepared = stream->next;
    stream->next = streams->flying;
    streams->flying = stream;
    post(stream);
    *sent_ns = stream->sent_ns;
    streams_transfer(streams);
    return true;
}

void streams_transfer(Streams *streams) {
    transfer_pool_run(&streams->pool);
    if (!streams->lingering_ns)
        return;
    streams->pool.read_ns = now_ns(streams);
    if (streams->pool.read_ns < streams->lingering_ns)
        return;
    streams->lingering_ns = 0;
    for (Stream *stream = streams->flying, *next; stream; stream = next) {
        next = stream->next;
        if (stream->closed_ns && streams->pool.read_ns < stream->closed_ns + LINGER_NS) {
            streams->lingering_ns = stream->closed_ns + LINGER_NS;
        } else if (stream->closed_ns) {
            transfer_cancel(stream->transfer);
            stream->transfer = NULL;
            conclude(stream, true, &(Error){0});
        }
    }
}

int64_t streams_wake_ns(const Streams *streams) {
    int64_t pool_ns = streams->pool.wake_ns, own_ns = streams->flying ? streams->lingering_ns : 0;
    return pool_ns && own_ns ? MIN(pool_ns, own_ns) : pool_ns + own_ns;
}

static void discard_all(Stream **list) {
    while (*list) {
        Stream *stream = *list;
        *list = stream->next;
        discard(stream);
    }
}

void streams_cancel(Streams *streams) {
    discard_all(&streams->flying);
    event_queue_clear(&streams->events);
}

void streams_clear(Streams *streams) {
    streams_cancel(streams);
    discard_all(&streams->prepared);
}

void streams_release(Streams *streams) {
    streams_clear(streams);
    transfer_pool_close(&streams->pool);
    prompt_sizer_release(&streams->sizer);
}
