/* The mistakes that benchmark tools have made with streams. */
#include "harness/http/reply.h"
#include "harness/target/target.h"
#include "results/record/sample.h"
#include "tests/support/support.h"

#define DELTA(members) "data: {\"choices\":[{\"delta\":{" members "}}]}\n\n"
#define TEXT(text) DELTA("\"content\":\"" text "\"")
#define FINISH(reason) "data: {\"choices\":[{\"delta\":{},\"finish_reason\":\"" reason "\"}]}\n\n"
#define USAGE(count)                                                                                         \
    "data: {\"choices\":[],\"usage\":{\"prompt_tokens\":10,\"completion_tokens\":" #count "}}\n\n"
#define DONE "data: [DONE]\n\n"
#define END(count) FINISH("length") USAGE(count) DONE

static Reply reply;
static Sample sample;
static Buf output;
static int64_t now_ns;

static void on_tokens(void *context, const char *text, size_t tokens) {
    (void)context;
    buf_puts(&output, text);
    event_record(&(Event){.kind = EVENT_TOKENS, .at_ns = now_ns, .tokens = tokens, .text = text}, 0, &sample);
}

static void begin(size_t max_tokens) {
    reply_release(&reply);
    sample_release(&sample);
    buf_clear(&output);
    now_ns = 0;
    reply_init(&reply, max_tokens, on_tokens, NULL);
}

static bool feed(const char *bytes, size_t size) {
    now_ns += 10 * NS_PER_MS;
    return reply_feed(&reply, bytes, size, &err);
}

static bool end(void) {
    if (!reply_end(&reply, &err))
        return false;
    event_record(&(Event){.kind = EVENT_DONE,
                          .tokens = reply.tokens,
                          .prompt_tokens = reply.prompt_tokens,
                          .flags = reply.flags},
                 0, &sample);
    return true;
}

/* The reads come 10 ms apart. */
#define READ(max_tokens, ...) read_all(max_tokens, (const char *const[]){__VA_ARGS__, NULL})
static bool read_all(size_t max_tokens, const char *const *reads) {
    begin(max_tokens);
    for (; *reads; reads++)
        if (!feed(*reads, strlen(*reads)))
            return false;
    return end();
}

static MetricValue reading(Metric metric) {
    return sample_metric(&sample, &(Case){.prompt_tokens = 10, .tokens = 8, .has_prompt = true}, metric);
}

static void assert_times(double ttft_ms, double gen_tps, double e2e_ms) {
    assert_near(reading(METRIC_TTFT_MS).value, ttft_ms, 1e-9);
    assert_near(reading(METRIC_GEN_TPS).value, gen_tps, 1e-9);
    assert_near(reading(METRIC_E2E_MS).value, e2e_ms, 1e-9);
}

TEST(a_role_or_empty_content_is_not_the_first_token) {
    assert_ok(
        READ(2, DELTA("\"role\":\"assistant\",\"content\":null"), TEXT(""), TEXT("a"), TEXT("b"), END(2)));
    assert_times(30, 100, 40);
    assert_int_equal(sample.flags, 0);
}

TEST(reasoning_and_tool_calls_are_tokens) {
    assert_ok(READ(4, DELTA("\"reasoning\":\"a\""),
                   DELTA("\"reasoning_content\":\"b\",\"reasoning\":\"b\",\"content\":\"\""),
                   DELTA("\"tool_calls\":[{\"function\":{\"arguments\":\"c\"}}]"), TEXT("d"), END(4)));
    assert_times(10, 100, 40);
    assert_string_equal(output.data, "abcd");
    assert_ok(READ(2, "{\"thinking\":\"a\",\"response\":\"\"}\n",
                   "{\"response\":\"b\",\"done\":true,\"eval_count\":2}\n"));
    assert_times(10, 100, 20);
}

TEST(the_whole_first_chunk_is_left_out_of_the_rate) {
    assert_ok(READ(9, TEXT(" one two six"), TEXT(" one two six"), TEXT(" one two six"), END(9)));
    assert_times(10, 300, 30);
    assert_ok(READ(7, TEXT(" one two six ten red"), TEXT(" one"), TEXT(" two"), END(7)));
    assert_times(10, 100, 30);
    assert_int_equal(sample.flags, SAMPLE_ESTIMATED);
}

#define COUNTED(text, count)                                                                                 \
    "data: {\"choices\":[{\"text\":\"" text "\"}],\"usage\":{\"completion_tokens\":" #count "}}\n\n"

TEST(a_running_count_is_exact_and_shows_tokens_without_text) {
    assert_ok(READ(7, COUNTED("a", 5), COUNTED("a long word", 6), COUNTED("", 7), END(7)));
    assert_times(10, 100, 30);
    assert_int_equal(sample.flags, 0);
}

TEST(chunks_finer_than_tokens_are_counted_from_usage) {
    assert_ok(READ(3, TEXT("a"), TEXT("b"), TEXT("c"), TEXT("d"), TEXT("e"), TEXT("f"), END(3)));
    assert_times(10, 40, 60);
}

TEST(an_answer_in_one_read_has_a_first_token_and_no_rate) {
    assert_ok(READ(3, ": wait\n\n", TEXT("a") TEXT("b") TEXT("c") END(3)));
    assert_near(reading(METRIC_TTFT_MS).value, 20, 0);
    assert_contains(reading(METRIC_GEN_TPS).absent, "burst");
}

TEST(without_usage_the_count_is_an_estimate) {
    assert_ok(READ(8, TEXT(" one"), TEXT(" two"), TEXT(" six"), FINISH("stop") USAGE(0) DONE));
    assert_int_equal(sample.tokens, 3);
    assert_int_equal(sample.flags, SAMPLE_ESTIMATED);
    assert_ok(READ(4, TEXT(" one two"), TEXT(" six ten"), FINISH("length")));
    assert_times(10, 200, 20);
    /* The limit that it met was the context's. */
    assert_ok(READ(64, TEXT(" one"), TEXT(" two"), FINISH("length")));
    assert_int_equal(sample.tokens, 2);
}

TEST(the_clock_stops_at_the_last_token) {
    assert_ok(READ(8, TEXT("a"), TEXT("b"), ":\n\n", FINISH("stop"), ":\n\n", USAGE(3), DONE));
    assert_times(10, 100, 20);
    assert_int_equal(sample.tokens, 2);
}

TEST(a_token_without_text_arrives_with_the_finish) {
    assert_ok(READ(1, DELTA("\"role\":\"assistant\""), FINISH("length"), USAGE(1)));
    assert_near(reading(METRIC_TTFT_MS).value, 20, 0);
}

TEST(any_framing_split_at_any_byte_gives_the_same) {
    static const char *const BODIES[] = {
        "\xEF\xBB\xBF: ping\r\n\r\nevent: message\r\nid: 1\r\ndata:{\"choices\":\r\ndata: "
        "[{\"text\":\"a\xE2\x80\xA8}\"}]}\r\n\r\n"
        "retry: 5\rdata: {\"choices\":[{\"text\":\"\\\"\"}]}\r\revent: ping\n\n" FINISH("length")
            USAGE(2) "data: [DONE]",
        "{\"response\":\"a\xE2\x80\xA8}\"}\r\n{\"response\":\"\\\"\"}\n{\"done\":true,\"prompt_eval_count\":"
        "10,\"eval_count\":2}"};
    for (size_t body = 0; body < COUNT_OF(BODIES); body++)
        for (size_t length = strlen(BODIES[body]), split = 0; split <= length; split++) {
            begin(2);
            assert_ok(feed(BODIES[body], split));
            for (size_t at = split; at < length; at += split % 2 ? 1 : length)
                assert_ok(feed(BODIES[body] + at, split % 2 ? 1 : length - at));
            assert_ok(end());
            assert_string_equal(output.data, "a\xE2\x80\xA8}\"");
            assert_int_equal(10 * sample.prompt_tokens + sample.tokens, 102);
        }
}

TEST(an_error_or_an_end_within_a_good_status_is_a_failure) {
    assert_refused(
        READ(8, TEXT("a"), "data: {\"error\":{\"message\":\"invalid UTF-8\",\"code\":500}}\n\n" END(1)),
        "invalid UTF-8");
    assert_refused(READ(8, TEXT("a"), "error: {\"code\":500,\"message\":\"older form\"}\n\n"), "older form");
    assert_refused(READ(8, "event: error\ndata: overloaded\n\n"), "overloaded");
    assert_refused(READ(8, "{\"object\":\"error\",\"message\":\"flat\"}"), "flat");
    assert_refused(READ(8, "{\"response\":\"a\"}\n{\"error\":\"runner died\"}\n"), "runner died");
    assert_refused(READ(8, TEXT("a"), FINISH("abort") DONE), "abort");
    assert_refused(READ(8, TEXT("a")), "cut");
    assert_refused(READ(8, TEXT("a"), DONE), "cut");
    assert_refused(READ(8, TEXT("a"), "data: {\"choi"), "cut");
    assert_refused(READ(8, "{\"response\":\"a\"}\n"), "cut");
    assert_refused(READ(8, FINISH("stop") DONE), "without generating");
    assert_refused(READ(8, "<html>Sign in</html>"), "<html>Sign in");
    assert_refused(READ(8, ""), "empty");
}

TEST(a_reply_without_a_stream_has_only_its_whole_time) {
    assert_ok(READ(8, "{\n \"choices\": [{\"message\": {\"content\": \"a b\"},",
                   "\n \"finish_reason\": \"length\"}],\n \"usage\": {\"completion_tokens\": 8}\n}"));
    assert_near(reading(METRIC_E2E_MS).value, 20, 0);
    assert_int_equal(sample.tokens, 8);
    assert_contains(reading(METRIC_TTFT_MS).absent, "not streamed");
}

static void read_recorded(const char *file, size_t max_tokens) {
    char *path = path_join(TOKPACE_SOURCE "/tests/harness/http/streams", file);
    Buf body = {0};
    assert_ok(file_read(path, 1 << 20, &body, &err));
    begin(max_tokens);
    for (size_t at = 0; at < body.length; at++)
        assert_ok(feed(body.data + at, 1));
    assert_ok(end());
    buf_release(&body);
    free(path);
}

TEST(recorded_replies_of_real_servers) {
    static const struct {
        const char *file;
        size_t prompt_tokens;
        unsigned flags;
        double decode_ms;
    } FILES[] = {{"llama-server-chat.sse", 34, 0, 28.344},
                 {"llama-server-chat-cached.sse", 34, 0, NAN},
                 {"ollama-chat.sse", 34, 0, 0},
                 {"ollama-generate.ndjson", 9, 0, 22.48757},
                 {"llama-cpp-python-chat.sse", 0, SAMPLE_ESTIMATED, 0}};
    for (size_t i = 0; i < COUNT_OF(FILES); i++) {
        read_recorded(FILES[i].file, 8);
        assert_int_equal(sample.arrival_count * 10 + sample.tokens, 88);
        assert_int_equal(sample.prompt_tokens, FILES[i].prompt_tokens);
        assert_int_equal(sample.flags, FILES[i].flags);
        assert_int_equal(reply.cached_tokens, isnan(FILES[i].decode_ms) ? 33 : 0);
        if (!isnan(FILES[i].decode_ms))
            assert_near(json_number(reply.phases_ns, "decode", 0) / 1e6, FILES[i].decode_ms, 1e-9);
    }
}

/* vLLM 0.31.0 gave these with SmolLM2-135M-Instruct. Some of its chunks hold several tokens. */
TEST(recorded_replies_of_vllm) {
    read_recorded("vllm-completions.sse", 8);
    assert_string_equal(output.data, " Paris. Paris is the largest city in");
    assert_int_equal(sample.arrival_count * 10 + sample.tokens, 78);
    assert_int_equal(sample.flags, 0);
    assert_int_equal(cJSON_GetArraySize(reply.logprobs), 8);
    const cJSON *third = cJSON_GetArrayItem(reply.logprobs, 2);
    assert_near(json_number(cJSON_GetArrayItem(third, 1), "\n", 0), -1.413206, 1e-6);

    read_recorded("vllm-chat-cached.sse", 8);
    assert_int_equal(sample.prompt_tokens, 179);
    assert_int_equal(reply.cached_tokens, 128);
    assert_near(json_number(reply.phases_ns, "prompt", 0) / 1e6, 1619.52188, 1e-5);
    assert_near(json_number(reply.phases_ns, "decode", 0) / 1e6, 5647.330564, 1e-5);

    read_recorded("vllm-drafts.sse", 8);
    assert_int_equal(sample.arrival_count * 10 + sample.tokens, 58);
    assert_int_equal(reply.drafts.proposed * 10 + reply.drafts.accepted, 44);

    read_recorded("vllm-chat-schema.sse", 32);
    assert_string_equal(buf_text(&reply.answer), "{\"ok\": \ntrue}");
    assert_int_equal(sample.tokens, 9);

    read_recorded("vllm-chat-tools.sse", 48);
    assert_int_equal(cJSON_GetArraySize(reply.calls), 1);
    assert_string_equal(json_text(reply.calls->child, "name"), "weather");
    assert_string_equal(json_text(reply.calls->child, "arguments"), "{\n    \"city\": \"Paris\"\n  }");
    assert_int_equal(sample.arrivals[0].tokens, 16);
    assert_int_equal(sample.tokens, 42);
}

TEST(ollama_may_end_a_stream_that_repeats_one_token) {
    static const char LINE[] = "{\"response\":\" certainly\",\"done\":false}\n";
    for (size_t count = 29; count <= 31; count += 2) {
        begin(64);
        for (size_t i = 0; i < count; i++)
            assert_true(feed(LINE, strlen(LINE)));
        assert_int_equal(end(), count == 31);
    }
    assert_int_equal(reply.tokens, 31);
    begin(64);
    for (size_t i = 0; i < 40; i++)
        assert_true(feed(TEXT("a"), strlen(TEXT("a"))));
    assert_refused(end(), "the stream was cut");
}

RUN_TESTS(T(ollama_may_end_a_stream_that_repeats_one_token),
          T(a_role_or_empty_content_is_not_the_first_token), T(reasoning_and_tool_calls_are_tokens),
          T(the_whole_first_chunk_is_left_out_of_the_rate),
          T(a_running_count_is_exact_and_shows_tokens_without_text),
          T(chunks_finer_than_tokens_are_counted_from_usage),
          T(an_answer_in_one_read_has_a_first_token_and_no_rate), T(without_usage_the_count_is_an_estimate),
          T(the_clock_stops_at_the_last_token), T(a_token_without_text_arrives_with_the_finish),
          T(any_framing_split_at_any_byte_gives_the_same),
          T(an_error_or_an_end_within_a_good_status_is_a_failure),
          T(a_reply_without_a_stream_has_only_its_whole_time), T(recorded_replies_of_real_servers),
          T(recorded_replies_of_vllm))
