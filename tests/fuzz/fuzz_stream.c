/* A server's reply, as events, lines of JSON or one JSON value. It is read whole and again in small pieces,
 * which must give the same. */
#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/http/reply.h"
#include "harness/target/target.h"
#include "tests/fuzz/fuzz.h"

typedef struct {
    Reply reply;
    Sample sample;
    Buf output;
    int64_t now_ns;
    bool ok;
    Error err;
} Reader;

static void on_tokens(void *context, const char *text, size_t tokens) {
    Reader *reader = context;
    REQUIRE(tokens);
    buf_printf(&reader->output, "%zu:%s\n", tokens, text);
    event_record(&(Event){.kind = EVENT_TOKENS, .at_ns = reader->now_ns, .tokens = tokens, .text = text}, 0,
                 &reader->sample);
}

static void check_sample(Reader *reader) {
    const Reply *reply = &reader->reply;
    Sample *sample = &reader->sample;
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
        MetricValue reading = sample_metric(sample, &spec, metrics[i]);
        REQUIRE(reading.absent || (isfinite(reading.value) && reading.value > 0));
    }
}

static void read_reply(Reader *reader, const uint8_t *data, size_t size, size_t step) {
    reply_init(&reader->reply, size % 3 ? 8 : 1, on_tokens, reader);
    reader->ok = true;
    for (size_t at = 0; reader->ok && at < size; at += step) {
        reader->now_ns += NS_PER_MS;
        reader->ok = reply_feed(&reader->reply, (const char *)data + at, MIN(step, size - at), &reader->err);
    }
    reader->now_ns += NS_PER_MS;
    reader->ok = reader->ok && reply_end(&reader->reply, &reader->err);
    if (reader->ok)
        check_sample(reader);
    else
        REQUIRE(*reader->err.message);
}

static void release(Reader *reader) {
    reply_release(&reader->reply);
    sample_release(&reader->sample);
    buf_release(&reader->output);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Reader whole = {0}, pieces = {0};
    read_reply(&whole, data, size, size);
    read_reply(&pieces, data, size, 1 + size % 41);
    REQUIRE(whole.ok == pieces.ok && text_equal(whole.err.message, pieces.err.message));
    REQUIRE(text_equal(whole.output.data, pieces.output.data));
    REQUIRE(whole.reply.tokens == pieces.reply.tokens && whole.reply.flags == pieces.reply.flags);
    release(&whole);
    release(&pieces);
    return 0;
}
