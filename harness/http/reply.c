#include "harness/http/reply.h"

#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/secrets.h"
#include "common/util/text.h"
#include "common/util/utf8.h"
#include "harness/http/logprobs.h"
#include "harness/http/tool_calls.h"

/* This holds for English text. It is used for a stream that gives no count of its tokens. */
enum { BYTES_PER_TOKEN = 4 };
/* A chunk has a few hundred bytes, and a few thousand with log-probabilities. */
enum { SPARE_BYTES = 32 << 20, MOST_BYTES_PER_TOKEN = 64 << 10, MOST_TOKENS = 1 << 30 };
/* Ollama ends a stream, with no last line, once it has sent one token this many times in a row. */
enum { OLLAMA_MOST_REPEATS = 30 };

bool reply_check_size(size_t bytes, size_t max_tokens, Error *err) {
    return bytes <= SPARE_BYTES + max_tokens * MOST_BYTES_PER_TOKEN ||
           FAIL(err, "the answer does not end: it has over %d MiB, and %d KiB for each of %zu tokens",
                SPARE_BYTES >> 20, MOST_BYTES_PER_TOKEN >> 10, max_tokens);
}

void reply_explain_error(const char *body, Error *err) {
    static const char *const PLACES[] = {"error.message", "error", "message", "detail.msg", "detail"};
    cJSON *json = NULL;
    json_parse_within(body, strlen(body), JSON_MESSAGE_VALUES, &json, &(Error){0});
    const char *message = NULL;
    for (size_t i = 0; !message && i < COUNT_OF(PLACES); i++)
        message = json_find_text(json, PLACES[i]);
    /* Secrets are removed before the message is shortened, since part of a key would not be recognised. */
    char *redacted = secrets_redact(message ? message : body);
    Buf line = {0};
    utf8_add_printable(&line, redacted, "");
    if (line.length && *text_trim(line.data))
        error_append(err, ": %.300s", text_trim(line.data));
    buf_release(&line);
    free(redacted);
    cJSON_Delete(json);
}

/* Returns whether the message has the count. A missing count, or 0, leaves `*count` as it is. */
static bool read_count(const cJSON *message, const char *path, size_t *count) {
    size_t value = 0;
    bool found = json_to_size(json_find(message, path), &value);
    *count = value ? value : *count;
    return found;
}

static void keep_object(const cJSON *message, const char *key, cJSON **kept) {
    if (!cJSON_IsObject(json_get(message, key)))
        return;
    cJSON_Delete(*kept);
    *kept = cJSON_Duplicate(json_get(message, key), true);
}

static void read_timers(Reply *reply, const cJSON *message) {
    static const struct {
        const char *path, *phase;
        double unit_ns;
    } TIMERS[] = {
        {"timings.prompt_ms", "prompt", 1e6},
        {"timings.predicted_ms", "decode", 1e6},
        {"load_duration", "load", 1},
        {"prompt_eval_duration", "prompt", 1},
        {"eval_duration", "decode", 1},
        {"metrics.queue_time_ms", "queue", 1e6},
        {"metrics.time_to_first_token_ms", "prompt", 1e6},
        {"metrics.generation_time_ms", "decode", 1e6},
        {"usage.total_prompt_time_sec", "prompt", 1e9},
        {"usage.total_completion_time_sec", "decode", 1e9},
    };
    keep_object(message, "phases_ns", &reply->phases_ns);
    keep_object(message, "counters", &reply->counters);
    for (size_t i = 0; i < COUNT_OF(TIMERS); i++) {
        double value = cJSON_GetNumberValue(json_find(message, TIMERS[i].path));
        if (!(value > 0 && isfinite(value * TIMERS[i].unit_ns)))
            continue;
        reply->phases_ns = reply->phases_ns ? reply->phases_ns : cJSON_CreateObject();
        cJSON_DeleteItemFromObjectCaseSensitive(reply->phases_ns, TIMERS[i].phase);
        cJSON_AddNumberToObject(reply->phases_ns, TIMERS[i].phase, value * TIMERS[i].unit_ns);
    }
}

static void read_drafts(Reply *reply, const cJSON *message) {
    static const char *const PLACES[][2] = {
        {"timings.draft_n", "timings.draft_n_accepted"},
        {"metrics.speculative_decoding.num_draft_tokens",
         "metrics.speculative_decoding.num_accepted_draft_tokens"},
        {"sglext.spec_tokens_details.spec_num_proposed_drafts",
         "sglext.spec_tokens_details.spec_num_correct_drafts"},
    };
    for (size_t i = 0; i < COUNT_OF(PLACES); i++) {
        read_count(message, PLACES[i][0], &reply->drafts.proposed);
        read_count(message, PLACES[i][1], &reply->drafts.accepted);
    }
    reply->drafts.accepted = MIN(reply->drafts.accepted, reply->drafts.proposed);
}

static bool read_usage(Reply *reply, const cJSON *message, Error *err) {
    if (!json_check_kept(message, "phases_ns", err) || !json_check_kept(message, "counters", err))
        return FAIL_IN(err, "the reply");
    read_count(message, "timings.predicted_n", &reply->used_tokens);
    read_count(message, "usage.completion_tokens", &reply->used_tokens);
    read_count(message, "eval_count", &reply->used_tokens);
    read_count(message, "usage.prompt_tokens", &reply->prompt_tokens);
    read_count(message, "prompt_eval_count", &reply->prompt_tokens);
    reply->reports_cache |= read_count(message, "timings.cache_n", &reply->cached_tokens);
    reply->reports_cache |=
        read_count(message, "usage.prompt_tokens_details.cached_tokens", &reply->cached_tokens);
    reply->reports_cache |= read_count(message, "prompt_eval_cached_count", &reply->cached_tokens);
    read_timers(reply, message);
    read_drafts(reply, message);
    return (reply->used_tokens <= MOST_TOKENS && reply->prompt_tokens <= MOST_TOKENS &&
            reply->cached_tokens <= MOST_TOKENS) ||
           FAIL(err, "the server counts more than %d tokens in one request", MOST_TOKENS);
}

/* `part` is a choice, its delta or message, or one of Ollama's lines or its message. */
static void read_output(Reply *reply, const cJSON *part) {
    static const char *const ANSWERS[] = {"content", "text", "response"};
    /* Some servers give reasoning under both of its names. */
    const char *reasoning = json_text(part, "reasoning_content"), *thinking = json_text(part, "thinking");
    reasoning = reasoning && *reasoning ? reasoning : json_text(part, "reasoning");
    buf_puts(&reply->text, reasoning ? reasoning : "");
    for (size_t i = 0; i < COUNT_OF(ANSWERS); i++) {
        const char *piece = json_text(part, ANSWERS[i]);
        buf_puts(&reply->text, piece ? piece : "");
        buf_puts(&reply->answer, piece ? piece : "");
    }
    buf_puts(&reply->text, thinking ? thinking : "");
    tool_calls_add(&reply->calls, json_get(part, "tool_calls"), &reply->text);
}

static void tell(Reply *reply, size_t tokens) {
    reply->told += tokens;
    reply->bytes += reply->text.length;
    if (reply->listener)
        reply->listener(reply->context, buf_text(&reply->text), tokens);
}

static void count_repeats(Reply *reply) {
    char *text = xstrdup(buf_text(&reply->text));
    const char *trimmed = text_trim(text);
    reply->repeats = text_equal(trimmed, reply->repeated) ? reply->repeats + 1 : 1;
    free(reply->repeated);
    reply->repeated = xstrdup(trimmed);
    free(text);
}

static bool read_message(Reply *reply, const cJSON *message, Error *err) {
    const cJSON *choices = json_get(message, "choices"), *choice = choices ? choices->child : NULL;
    const char *reason = json_text(choice, "finish_reason");
    if (json_flag(message, "done", false)) {
        reply->closed = true;
        reason = json_text(message, "done_reason") ? json_text(message, "done_reason") : "stop";
    }
    bool finishes = reason && *reason;
    if (finishes &&
        (text_after(reason, "abort") || text_after(reason, "cancel") || text_equal(reason, "error")))
        return FAIL(err, "the server gave up on the request, with the reason '%.40s'", reason);
    /* Most chunks have no usage or timers, and looking for them all would double the cost of a chunk. */
    if ((finishes || reply->finished || json_get(message, "usage")) && !read_usage(reply, message, err))
        return false;
    logprobs_add_all(&reply->logprobs, json_get(choices ? choice : message, "logprobs"));
    buf_clear(&reply->text);
    const cJSON *part = choices ? choice : message;
    read_output(reply, part);
    if (!reply->text.length)
        read_output(reply, json_get(part, json_get(part, "delta") ? "delta" : "message"));
    /* A reply that is one finished JSON object was not streamed, except that Ollama's stream of a single
     * token looks the same. */
    if (reply->framing.form == FORM_JSON && reply->messages == 1 && finishes &&
        (choices || (reply->text.length && reply->max_tokens > 1)))
        reply->flags |= SAMPLE_UNSTREAMED;
    if (json_get(message, "done"))
        count_repeats(reply);
    if (reply->text.length) {
        reply->counts_along &= reply->used_tokens > reply->told;
        tell(reply, reply->counts_along ? reply->used_tokens - reply->told : 1);
    } else if (choice && reply->told && reply->counts_along && reply->used_tokens > reply->told) {
        /* The running count shows a token that has no text. */
        tell(reply, reply->used_tokens - reply->told);
    } else if (finishes && !reply->told) {
        /* The reply has ended without any text, and still needs one arrival. */
        tell(reply, 1);
    }
    reply->finished |= finishes;
    reply->hit_limit |= text_equal(reason, "length");
    /* The limit is generous, since a gateway may cut tokens into characters. */
    return reply->told <= 16 * reply->max_tokens + 64 ||
           FAIL(err, "the server ignores max_tokens: it sent %zu chunks for %zu", reply->told,
                reply->max_tokens);
}

static bool take_message(void *context, const Buf *text, bool is_error, Error *err) {
    Reply *reply = context;
    if (text_after(text->data, "[DONE]")) {
        reply->closed = true;
        return true;
    }
    cJSON *message = NULL;
    if (!json_parse_within(text->data, text->length, JSON_MESSAGE_VALUES, &message, err))
        return FAIL_IN(err, "a message of the reply");
    bool failed = is_error || text_equal(json_text(message, "object"), "error") || json_error(message);
    reply->messages++;
    bool ok = !failed && cJSON_IsObject(message);
    if (!ok) {
        error_set(err, failed ? "the server reported an error"
                              : "the reply has a message that is cut short, or is not a JSON object");
        reply_explain_error(text->data, err);
    }
    ok = ok && read_message(reply, message, err);
    cJSON_Delete(message);
    return ok;
}

void reply_init(Reply *reply, size_t max_tokens, ReplyListener *listener, void *context) {
    *reply =
        (Reply){.listener = listener, .context = context, .max_tokens = max_tokens, .counts_along = true};
    framing_init(&reply->framing, take_message, reply);
}

bool reply_feed(Reply *reply, const char *bytes, size_t size, Error *err) {
    reply->received += size;
    return reply_check_size(reply->received, reply->max_tokens, err) &&
           framing_feed(&reply->framing, bytes, size, err);
}

/* For a server that gives no count. Each chunk is taken for a token, unless the text is too long for that. A
 * reply that ended at a limit has max_tokens only if it is long enough, since the limit may be the context's.
 */
static size_t estimate_tokens(const Reply *reply) {
    size_t by_length = divide_up(reply->bytes, BYTES_PER_TOKEN);
    if (reply->hit_limit &&
        (2 * by_length >= reply->told + reply->max_tokens || 10 * reply->told >= 9 * reply->max_tokens))
        return reply->max_tokens;
    return MIN(by_length > 2 * reply->told ? by_length : reply->told, reply->max_tokens);
}

bool reply_end(Reply *reply, Error *err) {
    if (!framing_end(&reply->framing, err))
        return false;
    if (!reply->messages) {
        error_set(err, reply->framing.stray.length ? "the reply is neither events nor JSON"
                                                   : "the reply is empty");
        reply_explain_error(buf_text(&reply->framing.stray), err);
        return false;
    }
    if (!reply->finished && reply->repeats >= OLLAMA_MOST_REPEATS) {
        reply->finished = true;
        reply->used_tokens = reply->told;
        reply->flags |= SAMPLE_ESTIMATED;
    }
    if (!reply->finished)
        return FAIL(err, "the stream was cut: it ended after %zu chunks, with no finish reason", reply->told);
    if (!reply->bytes && !reply->used_tokens && !reply->hit_limit) {
        reply->flags |= SAMPLE_NO_TOKENS;
        return FAIL(err, "the server finished without generating a token");
    }
    reply->tokens = reply->used_tokens ? reply->used_tokens : estimate_tokens(reply);
    reply->flags |= reply->used_tokens ? 0 : SAMPLE_ESTIMATED;
    /* The end-of-sequence token is counted and never arrives. */
    if (!reply->hit_limit && reply->tokens == reply->told + 1 && !(reply->flags & SAMPLE_UNSTREAMED))
        reply->tokens--;
    return true;
}

void reply_release(Reply *reply) {
    framing_release(&reply->framing);
    buf_release(&reply->text);
    buf_release(&reply->answer);
    free(reply->repeated);
    cJSON_Delete(reply->calls);
    cJSON_Delete(reply->phases_ns);
    cJSON_Delete(reply->counters);
    cJSON_Delete(reply->logprobs);
}
