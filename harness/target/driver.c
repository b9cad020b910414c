/* The driver protocol: one JSON object a line over a child's standard input and output. See
 * docs/targets.md. Anything that breaks the protocol is a failure, and never a sample. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "harness/target/target.h"

enum { PROTOCOL = 1, LONGEST_LINE = 4 << 20 };
#define EXIT_PATIENCE_NS (2 * NS_PER_S)

typedef enum { LOADING, IDLE, FILLING, GENERATING } Stage;

typedef struct {
    Stage stage;
    Buf outgoing, incoming;
    size_t sent, parsed; /* bytes of each that are dealt with */
    int64_t read_ns;
    bool closed;
    cJSON *message;
    size_t tokens, max_tokens;
} Driver;

static bool driver_start(Target *target, Error *err) {
    if (!target_start_child(target, &target->child, target->command, true, err))
        return false;
    target->state = xcalloc(1, sizeof(Driver));
    return true;
}

/* A driver that has stopped reading is noticed by what it writes, or by its end. */
static void send_some(const Target *target) {
    Driver *driver = target->state;
    if (driver->sent == driver->outgoing.length)
        return;
    ssize_t size = write(target->child.input_fd, driver->outgoing.data + driver->sent,
                         driver->outgoing.length - driver->sent);
    if (size >= 0)
        driver->sent += (size_t)size;
    else if (errno != EAGAIN && errno != EINTR)
        driver->sent = driver->outgoing.length;
}

static bool driver_submit(Target *target, const Request *request, int64_t *sent_ns, Error *err) {
    Driver *driver = target->state;
    /* Lines that came after the last "done" would be taken for this request's, and timed as instant. */
    Event stray;
    if (!target->kind->transfer(target, err) || !target->kind->next_event(target, &stray, err))
        return false;
    cJSON *json = cJSON_CreateObject();
    json_add_text(json, "prompt", request->prompt);
    json_add_size(json, "prompt_tokens", request->prompt_tokens);
    json_add_size(json, "max_tokens", request->max_tokens);
    json_add_size(json, "seed", request->seed);
    cJSON_AddItemToObject(json, "sampler", sampling_to_json(&request->sampling));
    if (request->context) {
        json_add_text(json, "context", request->context);
        json_add_size(json, "context_tokens", request->context_tokens);
    }
    buf_clear(&driver->outgoing);
    json_emit(&driver->outgoing, json);
    driver->stage = request->context ? FILLING : GENERATING;
    driver->sent = driver->tokens = 0;
    driver->max_tokens = request->max_tokens;
    *sent_ns = target->clock->now_ns(target->clock);
    send_some(target);
    return true;
}

static size_t driver_descriptors(const Target *target, struct pollfd fds[TARGET_MOST_FDS]) {
    const Driver *driver = target->state;
    fds[0] = (struct pollfd){target->child.output_fd, POLLIN, 0};
    fds[1] = (struct pollfd){target->child.input_fd, POLLOUT, 0};
    return driver->sent < driver->outgoing.length ? 2 : 1;
}

static bool driver_transfer(Target *target, Error *err) {
    Driver *driver = target->state;
    char piece[1 << 16];
    ssize_t size = read(target->child.output_fd, piece, sizeof piece);
    /* The pipe stays open after the driver's death if it left a child behind. What it wrote just before
     * dying is read first. */
    if (size < 0 && child_ended(&target->child, 0, NULL))
        size = MAX(read(target->child.output_fd, piece, sizeof piece), 0);
    driver->read_ns = target->clock->now_ns(target->clock);
    driver->closed = size == 0;
    buf_drop(&driver->incoming, driver->parsed);
    driver->parsed = 0;
    buf_add(&driver->incoming, piece, size > 0 ? (size_t)size : 0);
    send_some(target);
    return driver->incoming.length <= LONGEST_LINE ||
           FAIL(err, "the driver printed junk: over %d MiB with no line end", LONGEST_LINE >> 20);
}

static bool read_greeting(Driver *driver, Event *event, Error *err) {
    if (!json_get(driver->message, "protocol"))
        return FAIL(err, "the driver's first line has no \"protocol\"; it must be like "
                         "{\"protocol\":1,\"engine\":\"mine\"}");
    if (json_number(driver->message, "protocol", 0) != PROTOCOL)
        return FAIL(err, "the driver speaks another protocol; this tokpace speaks protocol %d", PROTOCOL);
    driver->stage = IDLE;
    event->kind = EVENT_READY;
    event->details = driver->message;
    return true;
}

static bool read_tokens(Driver *driver, Event *event, Error *err) {
    event->kind = EVENT_TOKENS;
    event->text = json_text(driver->message, "token");
    event->tokens = 1;
    if (!event->text || !json_size(driver->message, "n", &event->tokens, err) || !event->tokens)
        return FAIL(err,
                    "the driver sent a \"token\" that is not a string, or an \"n\" that is not 1 or more");
    driver->tokens += event->tokens;
    /* Some engines overrun a little, to finish a character or a speculated batch. */
    return driver->tokens <= 2 * driver->max_tokens + 16 ||
           FAIL(err, "the driver ignores max_tokens: it sent %zu tokens for %zu", driver->tokens,
                driver->max_tokens);
}

static bool read_done(Driver *driver, Event *event, Error *err) {
    size_t tokens = driver->tokens;
    if (!json_size(driver->message, "tokens", &tokens, err) ||
        !json_size(driver->message, "prompt_tokens", &event->prompt_tokens, err))
        return FAIL_IN(err, "the driver's \"done\" line");
    if (tokens != driver->tokens)
        return FAIL(err, "the driver's \"done\" line counts %zu tokens, but it sent %zu%s", tokens,
                    driver->tokens,
                    json_get(driver->message, "token") ? "; the last token needs a line of its own" : "");
    if (!tokens)
        return FAIL(err, "the driver finished a request without sending a token");
    const cJSON *phases = json_get(driver->message, "phases_ns"),
                *counters = json_get(driver->message, "counters");
    driver->stage = IDLE;
    event->kind = EVENT_DONE;
    event->details = cJSON_IsObject(phases) ? phases : NULL;
    event->counters = cJSON_IsObject(counters) ? counters : NULL;
    return true;
}

/* An object with none of the known keys is no event. */
static bool read_message(Driver *driver, Event *event, Error *err) {
    const cJSON *failure = json_get(driver->message, "error");
    /* Languages that write every field give "" or false for no error. */
    if (failure && !cJSON_IsFalse(failure) && !text_equal(cJSON_GetStringValue(failure), "")) {
        char *text = cJSON_IsString(failure) ? xstrdup(failure->valuestring) : json_print(failure);
        error_set(err, "%.1000s", text);
        free(text);
        return false;
    }
    if (driver->stage == LOADING)
        return read_greeting(driver, event, err);
    bool tokens = json_get(driver->message, "token"), done = json_flag(driver->message, "done", false);
    if (driver->stage == FILLING && json_flag(driver->message, "start", false)) {
        driver->stage = GENERATING;
        event->kind = EVENT_START;
        return true;
    }
    if ((tokens || done) && driver->stage == IDLE)
        return FAIL(err, "the driver sent output while no request was open");
    if ((tokens || done) && driver->stage == FILLING)
        return FAIL(
            err,
            "the driver cannot measure at depth: it must fill \"context\" and then send {\"start\":true}");
    return done ? read_done(driver, event, err) : !tokens || read_tokens(driver, event, err);
}

static bool report_end(const Target *target, Error *err) {
    const Driver *driver = target->state;
    Buf how = {0};
    error_set(err, "the driver %s %s",
              child_ended(&target->child, NS_PER_S, &how) ? how.data : "closed its output",
              driver->stage == LOADING ? "before it was ready"
              : driver->stage == IDLE  ? "between two requests"
                                       : "during a request");
    if (driver->stage != LOADING && !driver->tokens && text_ends_with(buf_text(&how), " 0"))
        error_append(err, "; it must serve requests until its input ends");
    buf_release(&how);
    return false;
}

static bool driver_next_event(Target *target, Event *event, Error *err) {
    Driver *driver = target->state;
    *event = (Event){.at_ns = driver->read_ns};
    while (event->kind == EVENT_NONE) {
        const char *line = buf_text(&driver->incoming) + driver->parsed;
        size_t left = driver->incoming.length - driver->parsed;
        const char *end = memchr(line, '\n', left);
        if (!end && !(driver->closed && left))
            return !driver->closed || report_end(target, err);
        size_t length = end ? (size_t)(end - line) : left;
        driver->parsed += length + (end != NULL);
        if (strspn(line, " \t\r") >= length)
            continue;
        cJSON_Delete(driver->message);
        driver->message = json_parse(line, length);
        if (!end && !cJSON_IsObject(driver->message))
            return report_end(target, err);
        if (!cJSON_IsObject(driver->message))
            return FAIL(err,
                        "the driver printed junk, a line that is not a JSON object: '%.*s'. Its own messages "
                        "belong on standard error",
                        (int)MIN(length, 200), line);
        if (!read_message(driver, event, err))
            return false;
    }
    return true;
}

static void driver_stop(Target *target, bool cancel) {
    Driver *driver = target->state;
    /* What it has started since the last scan must end with it. */
    child_scan(&target->child);
    child_stop(&target->child, cancel ? 0 : EXIT_PATIENCE_NS);
    buf_release(&driver->outgoing);
    buf_release(&driver->incoming);
    cJSON_Delete(driver->message);
    free(driver);
    target->state = NULL;
}

const TargetKind DRIVER_KIND = {
    .name = "driver",
    .freezer = &CHILD_FREEZER,
    .start = driver_start,
    .submit = driver_submit,
    .descriptors = driver_descriptors,
    .transfer = driver_transfer,
    .next_event = driver_next_event,
    .stop = driver_stop,
};
