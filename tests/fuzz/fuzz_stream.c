/* Takes the input as a server's reply: server-sent events, lines of JSON or one JSON value. The reply is read
 * whole and again in small pieces, and both ways must give the same result. */
#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/http/reply.h"
#include "harness/http/vectors.h"
#include "harness/target/target.h"
#include "tests/fuzz/fuzz.h"

typedef struct {
    Reply reply;
    Sample sample;
    Buf output;
    int64_t now_ns;
    bool ok;
    Error err;
} ReplyOutcome;

static void on_tokens(void *context, const char *text, size_t tokens) {
    ReplyOutcome *outcome = context;
    REQUIRE(tokens);
    buf_printf(&outcome->output, "%zu:%s\n", tokens, text);
    event_record(&(Event){.kind = EVENT_TOKENS, .at_ns = outcome->now_ns, .tokens = tokens, .text = text}, 0,
                 &outcome->sample);
}

static void check_sample(ReplyOutcome *outcome) {
    const Reply *reply = &outcome->reply;
    Sample *sample = &outcome->sample;
    REQUIRE(reply->tokens && sample->arrival_count);
    event_record(&(Event){.kind = EVENT_DONE,
                          .tokens = reply->tokens,
                          .prompt_tokens = reply->prompt_tokens,
                          .flags = reply->flags,
                          .details = reply->phases_ns,
                          .counters = reply->counters},
                 0, sample);
    size_t arrived = 0;
    for (size_t i = 0; i < sample->arrival_count; i++)
        arrived += sample->arrivals[i].tokens;
    REQUIRE(arrived == reply->tokens && sample->tokens == reply->tokens);
    const Case spec = {.prompt_tokens = 10, .tokens = reply->max_tokens, .has_prompt = true};
    const Metric metrics[] = {METRIC_TTFT_MS, METRIC_PROMPT_TPS, METRIC_GEN_TPS, METRIC_E2E_MS};
    for (size_t i = 0; i < COUNT_OF(metrics); i++) {
        MetricValue metric = sample_metric(sample, &spec, metrics[i]);
        REQUIRE(metric.absent || (isfinite(metric.value) && metric.value > 0));
    }
}

static void read_reply(ReplyOutcome *outcome, const uint8_t *data, size_t size, size_t step) {
    reply_init(&outcome->reply, size % 3 ? 8 : 1, on_tokens, outcome);
    outcome->ok = true;
    for (size_t at = 0; outcome->ok && at < size; at += step) {
        outcome->now_ns += NS_PER_MS;
        outcome->ok =
            reply_feed(&outcome->reply, (const char *)data + at, MIN(step, size - at), &outcome->err);
    }
    outcome->now_ns += NS_PER_MS;
    outcome->ok = outcome->ok && reply_end(&outcome->reply, &outcome->err);
    if (outcome->ok)
        check_sample(outcome);
    else
        REQUIRE(*outcome->err.message);
}

static void release(ReplyOutcome *outcome) {
    reply_release(&outcome->reply);
    sample_release(&outcome->sample);
    buf_release(&outcome->output);
}

static void read_as_vectors(const uint8_t *data, size_t size) {
    Buf answer = {0};
    Vectors vectors;
    Error err;
    bool ok = vectors_collect(&answer, data, size, &err) && vectors_read(&answer, 2, &vectors, &err);
    REQUIRE(ok ? *vectors.summary : *err.message);
    buf_release(&answer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    read_as_vectors(data, size);
    ReplyOutcome whole = {0}, pieces = {0};
    read_reply(&whole, data, size, size);
    read_reply(&pieces, data, size, 1 + size % 41);
    REQUIRE(whole.ok == pieces.ok && text_equal(whole.err.message, pieces.err.message));
    REQUIRE(text_equal(whole.output.data, pieces.output.data));
    REQUIRE(whole.reply.tokens == pieces.reply.tokens && whole.reply.flags == pieces.reply.flags);
    release(&whole);
    release(&pieces);
    return 0;
}
