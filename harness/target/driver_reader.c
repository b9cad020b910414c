#include "harness/target/driver_reader.h"

#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/http/logprobs.h"
#include "harness/http/reply.h"
#include "harness/http/tool_calls.h"

enum { PROTOCOL = 1, LONGEST_LINE = 4 << 20 };
/* A vector may take as many bytes as this many tokens may. */
enum { TOKENS_FOR_VECTOR = 4 };

void driver_reader_expect(DriverReader *reader, size_t max_tokens, bool has_context) {
    reader->stage = has_context ? DRIVER_FILLING : DRIVER_GENERATING;
    reader->received = reader->tokens = 0;
    reader->max_tokens = max_tokens;
    cJSON_Delete(reader->logprobs);
    reader->logprobs = NULL;
}

void driver_reader_expect_vectors(DriverReader *reader, size_t inputs) {
    driver_reader_expect(reader, inputs, false);
    reader->stage = DRIVER_EMBEDDING;
    reader->vectors = (Vectors){0};
}

void driver_reader_expect_overlapping(DriverReader *reader, size_t id, size_t max_tokens) {
    driver_reader_expect(reader, max_tokens, false);
    *PUSH(reader->overlapping, reader->overlapping_count) = (OpenRequest){id, 0, max_tokens};
}

bool driver_reader_feed(DriverReader *reader, const char *bytes, size_t size, Error *err) {
    buf_drop(&reader->incoming, reader->parsed);
    reader->parsed = 0;
    buf_add(&reader->incoming, bytes, size);
    reader->received += size;
    size_t expected = reader->max_tokens * (reader->stage == DRIVER_EMBEDDING ? TOKENS_FOR_VECTOR : 1);
    return reply_check_size(reader->received, expected * MAX(reader->overlapping_count, 1), err);
}

static bool check_kept(const DriverReader *reader, const char *const *keys, Error *err) {
    for (; *keys; keys++)
        if (!json_check_kept(reader->message, *keys, err))
            return FAIL_IN(err, "the driver's line");
    return true;
}

static bool read_greeting(DriverReader *reader, Event *event, Error *err) {
    if (!json_get(reader->message, "protocol"))
        return FAIL(err, "the driver's first line has no \"protocol\"; it must be like "
                         "{\"protocol\":1,\"engine\":\"mine\"}");
    if (json_number(reader->message, "protocol", 0) != PROTOCOL)
        return FAIL(err, "the driver speaks another protocol; this tokpace speaks protocol %d", PROTOCOL);
    if (!check_kept(reader, (const char *const[]){"engine", "version", "settings", "model", "source", NULL},
                    err))
        return false;
    reader->stage = DRIVER_IDLE;
    event->kind = EVENT_READY;
    event->details = reader->message;
    return true;
}

static bool read_tokens(DriverReader *reader, Event *event, Error *err) {
    event->kind = EVENT_TOKENS;
    event->text = json_text(reader->message, "token");
    event->tokens = 1;
    if (!event->text || !json_size(reader->message, "n", &event->tokens, err) || !event->tokens)
        return FAIL(err,
                    "the driver sent a \"token\" that is not a string, or an \"n\" that is not 1 or more");
    reader->tokens += event->tokens;
    logprobs_add_entry(&reader->logprobs, reader->message);
    /* Some engines overrun a little, to finish a character or a speculated batch. */
    return reader->tokens <= 2 * reader->max_tokens + 16 ||
           FAIL(err, "the driver ignores max_tokens: it sent %zu tokens for %zu", reader->tokens,
                reader->max_tokens);
}

static bool read_done(DriverReader *reader, Event *event, Error *err) {
    size_t tokens = reader->tokens;
    if (!json_size(reader->message, "tokens", &tokens, err) ||
        !json_size(reader->message, "prompt_tokens", &event->prompt_tokens, err) ||
        !json_size(reader->message, "cached_tokens", &event->cached_tokens, err) ||
        !json_size(reader->message, "drafted_tokens", &event->drafts.proposed, err) ||
        !json_size(reader->message, "accepted_tokens", &event->drafts.accepted, err))
        return FAIL_IN(err, "the driver's \"done\" line");
    if (!check_kept(reader, (const char *const[]){"phases_ns", "counters", NULL}, err))
        return false;
    if (tokens != reader->tokens)
        return FAIL(err, "the driver's \"done\" line counts %zu tokens, but it sent %zu%s", tokens,
                    reader->tokens,
                    json_get(reader->message, "token") ? "; the last token needs a line of its own" : "");
    reader->stage = DRIVER_IDLE;
    if (!tokens) {
        event->kind = EVENT_FAILED;
        event->flags = SAMPLE_NO_TOKENS;
        event->text = "the driver finished a request without sending a token";
        return true;
    }
    const cJSON *phases = json_get(reader->message, "phases_ns"),
                *counters = json_get(reader->message, "counters");
    event->kind = EVENT_DONE;
    event->reports_cache = json_get(reader->message, "cached_tokens") != NULL;
    event->drafts.accepted = MIN(event->drafts.accepted, event->drafts.proposed);
    event->logprobs = reader->logprobs;
    cJSON_Delete(reader->calls);
    reader->calls = NULL;
    Buf unused = {0};
    tool_calls_add(&reader->calls, json_get(reader->message, "tool_calls"), &unused);
    buf_release(&unused);
    event->calls = reader->calls;
    event->details = cJSON_IsObject(phases) ? phases : NULL;
    event->counters = cJSON_IsObject(counters) ? counters : NULL;
    return true;
}

/* As from a server, all the vectors are one arrival, which comes with the last of them. */
static bool read_vectors(DriverReader *reader, bool done, Event *event, Error *err) {
    Vectors *vectors = &reader->vectors;
    const cJSON *vector = json_get(reader->message, "embedding");
    if (vector)
        vectors_add(vectors, vector);
    if (vectors->count > reader->max_tokens || (done && (vector || vectors->count < reader->max_tokens)))
        return FAIL(
            err, "the driver must send an \"embedding\" line for each of the %zu inputs, and then \"done\"",
            reader->max_tokens);
    if (vector && vectors->count == reader->max_tokens) {
        event->kind = EVENT_TOKENS;
        event->text = vectors->summary;
        event->tokens = reader->tokens = vectors->count;
    }
    event->validity = vectors->validity;
    return !done || read_done(reader, event, err);
}

/* The reader takes on the counts of the line's request while it reads that line. */
static bool read_overlapping(DriverReader *reader, bool done, Event *event, Error *err) {
    OpenRequest *open = reader->overlapping, *end = open + reader->overlapping_count;
    bool has_id = json_to_size(json_get(reader->message, "id"), &event->request);
    while (open < end && open->id != event->request)
        open++;
    if (!has_id || open == end)
        return FAIL(err, "the driver sent output without the \"id\" of an open request");
    reader->tokens = open->tokens;
    reader->max_tokens = open->max_tokens;
    bool ok = done ? read_done(reader, event, err) : read_tokens(reader, event, err);
    open->tokens = reader->tokens;
    if (done)
        *open = reader->overlapping[--reader->overlapping_count];
    reader->stage = reader->overlapping_count ? DRIVER_GENERATING : DRIVER_IDLE;
    return ok;
}

/* An object with none of the known keys is ignored. */
static bool read_message(DriverReader *reader, Event *event, Error *err) {
    const cJSON *failure = json_error(reader->message);
    if (failure) {
        char *text = json_to_text(failure);
        error_set(err, "%.1000s",
                  reader->is_private ? "the driver sent an error (" WORDS_WITHHELD ")" : text);
        free(text);
        if (reader->stage != DRIVER_LOADING)
            err->kind = ERROR_REFUSED;
        return false;
    }
    if (reader->stage == DRIVER_LOADING)
        return read_greeting(reader, event, err);
    bool tokens = json_get(reader->message, "token"), done = json_flag(reader->message, "done", false);
    if (reader->stage == DRIVER_FILLING && json_flag(reader->message, "start", false)) {
        reader->stage = DRIVER_GENERATING;
        event->kind = EVENT_START;
        return true;
    }
    if ((tokens || done) && reader->stage == DRIVER_IDLE)
        return FAIL(err, "the driver sent output while no request was open");
    if ((tokens || done) && reader->stage == DRIVER_FILLING) {
        error_set(
            err,
            "the driver cannot measure at depth: it must fill \"context\" and then send {\"start\":true}");
        err->kind = ERROR_REFUSED;
        return false;
    }
    if (reader->stage == DRIVER_EMBEDDING)
        return read_vectors(reader, done, event, err);
    if ((tokens || done) && reader->overlapping_count)
        return read_overlapping(reader, done, event, err);
    if (done)
        return read_done(reader, event, err);
    return !tokens || read_tokens(reader, event, err);
}

bool driver_reader_next(DriverReader *reader, Event *event, Error *err) {
    while (event->kind == EVENT_NONE) {
        const char *line = buf_text(&reader->incoming) + reader->parsed;
        size_t left = reader->incoming.length - reader->parsed;
        const char *end = memchr(line + reader->searched, '\n', left - reader->searched);
        if (!end && !(reader->closed && left)) {
            reader->searched = left;
            return left <= LONGEST_LINE ||
                   FAIL(err, "the driver printed junk: over %d MiB with no line end", LONGEST_LINE >> 20);
        }
        size_t length = end ? (size_t)(end - line) : left;
        reader->parsed += length + (end != NULL);
        reader->searched = 0;
        if (strspn(line, " \t\r") >= length)
            continue;
        cJSON_Delete(reader->message);
        if (!json_parse_within(line, length, JSON_MESSAGE_VALUES, &reader->message, err))
            return FAIL_IN(err, "the driver's line");
        /* A last line that was cut short is ignored, since the way the driver ended explains more. */
        if (!cJSON_IsObject(reader->message))
            return !end ||
                   FAIL(err,
                        "the driver printed junk, a line that is not a JSON object: '%.*s'. Its own messages "
                        "belong on standard error",
                        reader->is_private ? 3 : (int)MIN(length, 200), reader->is_private ? "..." : line);
        if (!read_message(reader, event, err))
            return false;
    }
    return true;
}

void driver_reader_release(DriverReader *reader) {
    buf_release(&reader->incoming);
    cJSON_Delete(reader->message);
    cJSON_Delete(reader->logprobs);
    cJSON_Delete(reader->calls);
    free(reader->overlapping);
}
