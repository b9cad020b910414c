#include "harness/target/streams.h"

#include "common/util/alloc.h"
#include "common/util/secrets.h"
#include "results/record/sample.h"

/* A connection is worth keeping, so the end of its reply is awaited for this long after the last event. */
#define LINGER_NS (NS_PER_S / 4)
/* A first token this many times sooner than a new prompt's, and by this much, came from a cache. */
#define CACHE_SPEED_UP 4
#define CACHE_SAVING_NS (30 * NS_PER_MS)
/* Beyond the preamble, prompts may share their first word and its hyphen. */
enum { SHARED_TOKENS = 4 };

/* At depth, a request for one token first puts the context into the server's cache. */
struct Stream {
    Streams *streams;
    Stream *next;
    Request request; /* without its texts */
    SizedPrompt fitted;
    char *body, *filling_body;
    Transfer *transfer;
    Reply reply;
    int64_t sent_ns, first_ns, closed_ns;
};

static int64_t now_ns(const Streams *streams) {
    return streams->link.clock->now_ns(streams->link.clock);
}

static void emit(Stream *stream, Event event) {
    event.at_ns = event.at_ns ? event.at_ns : stream->streams->link.read_ns;
    event.request = stream->request.number;
    event_queue_add(&stream->streams->events, event);
}

static void on_tokens(void *context, const char *text, size_t tokens) {
    Stream *stream = context;
    stream->first_ns = stream->first_ns ? stream->first_ns : stream->streams->link.read_ns;
    emit(stream, (Event){.kind = EVENT_TOKENS, .tokens = tokens, .text = text});
}

static bool on_bytes(void *context, const HttpReply *http, const void *bytes, size_t size, Error *err) {
    (void)http;
    Stream *stream = context;
    Streams *streams = stream->streams;
    bool ok = reply_feed(&stream->reply, bytes, size, err);
    if (stream->reply.closed && !stream->closed_ns) {
        stream->closed_ns = streams->link.read_ns;
        streams->lingering_ns = streams->lingering_ns ? streams->lingering_ns : stream->closed_ns + LINGER_NS;
    }
    return ok;
}

static void discard(Stream *stream) {
    if (stream->transfer)
        transfer_cancel(stream->transfer);
    reply_release(&stream->reply);
    free(stream->body);
    free(stream->filling_body);
    free(stream);
}

static void judge_prompt(const Stream *stream, Event *done) {
    const Request *request = &stream->request;
    const SizedPrompt *fitted = &stream->fitted;
    size_t cached = stream->reply.cached_tokens;
    int64_t first_ns = stream->first_ns - stream->sent_ns;
    done->prompt_tokens = stream->reply.prompt_tokens ? stream->reply.prompt_tokens : fitted->tokens;
    done->flags |= stream->reply.prompt_tokens ? 0 : SAMPLE_ESTIMATED;
    if (request->context_tokens) {
        bool kept = 10 * cached >= 9 * request->context_tokens && cached < done->prompt_tokens;
        done->prompt_tokens = kept ? done->prompt_tokens - cached : 0;
        done->flags |= kept ? 0 : SAMPLE_CONTEXT_TIMED;
        return;
    }
    done->cached_tokens = cached;
    if (cached > fitted->preamble + SHARED_TOKENS + done->prompt_tokens / 50 ||
        (CACHE_SPEED_UP * first_ns < fitted->uncached_ns && fitted->uncached_ns - first_ns > CACHE_SAVING_NS))
        done->flags |= SAMPLE_CACHE_HIT;
}

static TransferEnd on_end;

static void post(Stream *stream) {
    Streams *streams = stream->streams;
    const Endpoint *endpoint = streams->endpoint;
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
    stream->transfer = transfer_pool_post(&streams->link, &request, on_end);
    stream->closed_ns = 0;
    stream->sent_ns = now_ns(streams);
    free(url);
}

static void conclude(Stream *stream, bool ok, Error *err) {
    Reply *reply = &stream->reply;
    ok = ok && reply_end(reply, err);
    if (ok && stream->filling_body) {
        free(stream->filling_body);
        stream->filling_body = NULL;
        post(stream);
        emit(stream, (Event){.kind = EVENT_START, .at_ns = stream->sent_ns});
        return;
    }
    char *failure = ok ? NULL : secrets_redact(err->message);
    Event event = {.kind = ok ? EVENT_DONE : EVENT_FAILED,
                   .tokens = reply->tokens,
                   .text = failure,
                   .flags = reply->flags,
                   .counters = reply->counters,
                   .logprobs = reply->logprobs,
                   .details = reply->phases_ns};
    judge_prompt(stream, &event);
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
    const Endpoint *endpoint = stream->streams->endpoint;
    stream->transfer = NULL;
    Error err;
    conclude(
        stream,
        (!http->status || endpoint_check_status(endpoint, endpoint_generation_path(endpoint), http, &err)) &&
            (!failure || FAIL(&err, "%s", failure)),
        &err);
}

bool streams_prepare(Streams *streams, const Request *request, Error *err) {
    const Target *target = streams->target;
    SizedPrompt fitted;
    /* Log probabilities are compared for one prompt, and a cache does them no harm. */
    size_t rank = request->logprobs ? 0 : target->server.rank;
    if (!prompt_sizer_apply(&streams->fits, streams->endpoint, request, rank,
                            target_timeout_s(target, request->context_tokens + request->prompt_tokens),
                            &fitted, err))
        return false;
    Stream *stream = xcalloc(1, sizeof *stream);
    CompletionParams order = {fitted.text, request->max_tokens,    request->seed,    request->sampling,
                              true,        fitted.context != NULL, request->logprobs};
    CompletionParams filling = {fitted.context, 1, request->seed, request->sampling, true, true, 0};
    *stream = (Stream){
        .streams = streams,
        .request = *request,
        .body = endpoint_body(streams->endpoint, &order),
        .filling_body = fitted.context ? endpoint_body(streams->endpoint, &filling) : NULL,
        .fitted = {.tokens = fitted.tokens, .preamble = fitted.preamble, .uncached_ns = fitted.uncached_ns}};
    stream->request.prompt = stream->request.context = NULL;
    free(fitted.text);
    free(fitted.context);
    *(streams->prepared ? &streams->last_prepared->next : &streams->prepared) = stream;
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
    transfer_pool_run(&streams->link);
    if (!streams->lingering_ns || (streams->link.read_ns = now_ns(streams)) < streams->lingering_ns)
        return;
    streams->lingering_ns = 0;
    for (Stream *stream = streams->flying, *next; stream; stream = next) {
        next = stream->next;
        if (stream->closed_ns && streams->link.read_ns < stream->closed_ns + LINGER_NS) {
            streams->lingering_ns = stream->closed_ns + LINGER_NS;
        } else if (stream->closed_ns) {
            transfer_cancel(stream->transfer);
            stream->transfer = NULL;
            conclude(stream, true, &(Error){0});
        }
    }
}

int64_t streams_wake_ns(const Streams *streams) {
    int64_t link_ns = streams->link.wake_ns, own_ns = streams->flying ? streams->lingering_ns : 0;
    return link_ns && own_ns ? MIN(link_ns, own_ns) : link_ns + own_ns;
}

static void discard_all(Stream **list) {
    for (Stream *stream; (stream = *list);) {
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
    transfer_pool_close(&streams->link);
    prompt_sizer_release(&streams->fits);
}
