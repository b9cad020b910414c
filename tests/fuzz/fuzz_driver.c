/* Both sides of the driver protocol. The input is taken as what a driver prints, and then as requests to the
 * engine, whose answers the harness must accept. */
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "common/util/utf8.h"
#include "engine/serve/driver.h"
#include "harness/target/driver_reader.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/model.h"

enum { MAX_TOKENS = 24 };

/* Checks the reader's events, and writes them to the transcript. Two answers in three are followed by a new
 * request, so that output which nobody asked for is tried too. Every second request has a context. */
static bool take_events(DriverReader *reader, size_t *requests, Buf *transcript, Error *err) {
    for (;;) {
        Event event = {0};
        if (!driver_reader_next(reader, &event, err))
            return false;
        if (event.kind == EVENT_NONE)
            return true;
        REQUIRE((event.kind == EVENT_READY) == !*requests);
        REQUIRE(event.kind != EVENT_TOKENS || (event.text && event.tokens && event.tokens <= 3 * MAX_TOKENS));
        REQUIRE(event.kind != EVENT_DONE || reader->tokens);
        REQUIRE(!event.details || cJSON_IsObject(event.details));
        buf_printf(transcript, "%d %zu %zu %s\n", event.kind, event.tokens, event.prompt_tokens,
                   event.text ? event.text : "");
        if (event.kind != EVENT_READY && event.kind != EVENT_DONE)
            continue;
        (*requests)++;
        if (*requests % 3)
            driver_reader_expect(reader, MAX_TOKENS, *requests % 2 == 0);
    }
}

/* Feeds the reader `step` bytes at a time, and returns a transcript of its events and any failure. The caller
 * frees the transcript. */
static char *read_output(const char *bytes, size_t size, size_t step) {
    DriverReader reader = {0};
    Buf transcript = {0};
    Error err = {0};
    size_t requests = 0;
    bool ok = true;
    for (size_t at = 0; ok && at < size; at += step)
        ok = driver_reader_feed(&reader, bytes + at, MIN(step, size - at), &err) &&
             take_events(&reader, &requests, &transcript, &err);
    reader.closed = true;
    if (!ok || !take_events(&reader, &requests, &transcript, &err))
        buf_printf(&transcript, "failed: %s", err.message);
    driver_reader_release(&reader);
    return buf_take(&transcript);
}

static DriverReader listener;
static size_t answers;

/* Takes each line that the engine writes, and requires that the harness's reader accepts it. */
static bool check_answer_line(const char *line, size_t length) {
    REQUIRE(memchr(line, '\n', length) == line + length - 1 && utf8_valid_length(line, length) == length);
    /* The reader can take these lines only if it is told of their requests. */
    if (text_after(line, "{\"id\":") || text_after(line, "{\"embedding\":") ||
        (listener.stage == DRIVER_IDLE && text_after(line, "{\"done\":"))) {
        cJSON *json = json_parse(line, length);
        REQUIRE(json);
        answers += json_get(json, "done") || json_get(json, "error");
        cJSON_Delete(json);
        return true;
    }
    bool refusal = text_after(line, "{\"error\":\"");
    if (listener.stage == DRIVER_IDLE)
        driver_reader_expect(&listener, MAX_TOKENS, text_after(line, "{\"start\""));
    Event event = {0};
    Error err = {0};
    REQUIRE(driver_reader_feed(&listener, line, length, &err));
    REQUIRE(driver_reader_next(&listener, &event, &err) ? event.kind != EVENT_NONE : refusal && *err.message);
    if (refusal || event.kind == EVENT_DONE)
        answers++;
    if (refusal)
        listener.stage = DRIVER_IDLE;
    return true;
}

/* Each line that is not blank is a request. */
static size_t count_requests(const char *bytes, size_t size) {
    size_t count = 0;
    bool begun = false;
    for (const char *at = bytes; at < bytes + size; at++) {
        bool blank = *at == ' ' || *at == '\t' || *at == '\r' || *at == '\n';
        if (!begun && !blank)
            count++;
        begun = *at != '\n' && (begun || !blank);
    }
    return count;
}

static void send_requests(const char *bytes, size_t size, size_t step) {
    DriverSession driver;
    driver_init(&driver, fuzz_engine(), check_answer_line);
    listener = (DriverReader){0};
    answers = 0;
    driver_greet(&driver);
    for (size_t at = 0; at < size; at += step)
        driver_feed(&driver, bytes + at, MIN(step, size - at));
    driver_feed(&driver, "\n", 1);
    while (driver.overlapping_count)
        driver_step(&driver);
    REQUIRE(answers == count_requests(bytes, size) && listener.stage == DRIVER_IDLE);
    driver_reader_release(&listener);
    driver_release(&driver);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *bytes = (const char *)data;
    char *whole = read_output(bytes, size, size), *pieces = read_output(bytes, size, 1 + size % 29);
    REQUIRE(text_equal(whole, pieces));
    free(whole);
    free(pieces);
    send_requests(bytes, size, 1 + size % 97);
    return 0;
}
