/* Fuzzes the readers of files to replay, and the writing of their requests for each API. */
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/http/endpoint.h"
#include "suites/replay/record_reader.h"
#include "suites/workload/replay_case.h"
#include "tests/fuzz/fuzz.h"

enum { BLOCK_TOKENS = 4, SAMPLE = 3, MOST_WRITTEN_TOKENS = 10000 };

static bool describe(void *text, Record *record, Error *err) {
    (void)err;
    char *body = json_print(record->body);
    buf_printf(text, "%zu %d %a %zu %zu %zu %s\n", record->line, record->kind, record->time_s,
               record->input_tokens, record->output_tokens, record->block_count, body ? body : "");
    free(body);
    return true;
}

/* The records, or NULL if the file is refused. */
static char *read_in_pieces(const uint8_t *data, size_t size, size_t piece) {
    Buf text = {0};
    RecordReader reader = {.block_tokens = BLOCK_TOKENS, .take = describe, .context = &text};
    Error err;
    bool ok = true;
    buf_puts(&text, "");
    for (size_t at = 0; ok && at < size; at += piece)
        ok = record_reader_feed(&reader, data + at, MIN(piece, size - at), &err);
    if (!ok || !record_reader_end(&reader, &err))
        buf_release(&text);
    record_reader_release(&reader);
    return text.data;
}

static void check_bodies(const Request *request) {
    REQUIRE(request->message_count && request->max_tokens && request->max_tokens <= CASE_MOST_TOKENS);
    CompletionParams params = {request->messages, request->message_count, request->max_tokens,
                               .sampling = request->sampling, .recorded = request->recorded};
    static const Api APIS[] = {API_COMPLETIONS, API_CHAT, API_OLLAMA, API_OLLAMA_CHAT};
    for (size_t i = 0; i < COUNT_OF(APIS); i++) {
        char *body =
            endpoint_body(&(Endpoint){.dialect = &(Dialect){0}, .api = APIS[i], .plain = true}, &params);
        REQUIRE(body && *body == '{');
        free(body);
    }
}

static void check_requests(const Replay *replay) {
    static Prompts prompts;
    if (!prompts.openers.count)
        prompts_init(&prompts);
    REQUIRE(replay->count == MIN(replay->file_requests, SAMPLE));
    Case spec = {.sampling = SAMPLING_DEFAULTS};
    Error err;
    REQUIRE(case_set_name(&spec, "replay", &err));
    if (!replay_case_bind(&spec, replay, &err) || spec.prompt_tokens > MOST_WRITTEN_TOKENS)
        return;
    for (size_t place = 0; place < replay->count; place++) {
        Request request = case_round_request(&spec, &prompts, 1, 0, place);
        REQUIRE(request.due_ns >= 0 &&
                replay->requests[place].due_s >= replay->requests[place ? place - 1 : 0].due_s);
        REQUIRE(request.is_private || !request.recorded);
        check_bodies(&request);
        request_release(&request);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *whole = read_in_pieces(data, size, MAX(size, 1)), *in_bytes = read_in_pieces(data, size, 1);
    REQUIRE(text_equal(whole, in_bytes));
    Buf content = {0};
    buf_add(&content, data, size);
    Replay replay;
    Error err;
    if (replay_read(&replay, "requests", &content, (ReplayChoice){SAMPLE, size, BLOCK_TOKENS}, &err))
        check_requests(&replay);
    else
        REQUIRE(text_after(err.message, "requests"));
    replay_release(&replay);
    buf_release(&content);
    free(in_bytes);
    free(whole);
    return 0;
}
