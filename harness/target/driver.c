/* The driver protocol: one JSON object a line over a child's standard input and output. See docs/targets.md.
 */
#include <errno.h>
#include <unistd.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/http/endpoint.h"
#include "harness/target/driver_reader.h"

#define EXIT_TIMEOUT_NS (2 * NS_PER_S)

typedef struct {
    Buf outgoing;
    size_t sent;    /* the bytes of `outgoing` that have been written */
    size_t request; /* the number of the latest one */
    int64_t read_ns;
    DriverReader reader;
} Driver;

static bool driver_start(Target *target, Error *err) {
    if (!target_start_child(target, &target->child, target->command, true, err))
        return false;
    target->state = xcalloc(1, sizeof(Driver));
    return true;
}

/* A failed write is not reported here: the driver's own output, or its exit, will say more about why. */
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

static void add_messages(cJSON *json, const Request *request) {
    cJSON *messages = cJSON_AddArrayToObject(json, "messages");
    for (size_t i = 0; i < request->message_count; i++) {
        cJSON *message = json_push_object(messages);
        json_add_text(message, "role", request->messages[i].role);
        json_add_text(message, "content", request->messages[i].content);
        message_add_call(message, &request->messages[i], API_CHAT);
    }
}

static void add_inputs(cJSON *json, const Request *request) {
    cJSON *inputs = cJSON_AddArrayToObject(json, "input");
    for (size_t i = 0; i < request->message_count; i++)
        cJSON_AddItemToArray(inputs, cJSON_CreateString(request->messages[i].content));
}

static void add_generation(cJSON *json, const Request *request) {
    char *prompt = messages_as_prompt(request->messages, request->message_count);
    json_add_text(json, "prompt", prompt);
    json_add_size(json, "prompt_tokens", request_token_limit(request, prompt));
    free(prompt);
    json_add_size(json, "max_tokens", request->max_tokens);
    json_add_size(json, "seed", request->seed);
    cJSON_AddItemToObject(json, "sampler", sampling_to_json(&request->sampling));
    if (request->logprobs)
        json_add_size(json, "logprobs", request->logprobs);
    if (!request->exact_lengths)
        add_messages(json, request);
    if (request->expects_cache)
        cJSON_AddTrueToObject(json, "cache");
    if (request->schema)
        json_add_copy(json, "schema", request->schema);
    if (request->tools) {
        json_add_copy(json, "tools", request->tools);
        json_add_text(json, "tool_choice", "required");
    }
    if (request->asks_drafts)
        cJSON_AddTrueToObject(json, "speculate");
    if (request->context) {
        json_add_text(json, "context", request->context);
        json_add_size(json, "context_tokens", request->context_tokens);
    }
}

static bool driver_submit(Target *target, const Request *request, int64_t *sent_ns, Error *err) {
    Driver *driver = target->state;
    DriverReader *reader = &driver->reader;
    /* Lines that came after the last "done" would be taken for this request's, and timed as instant. */
    Event stray;
    if (!reader->overlapping_count &&
        (!target->kind->transfer(target, err) || !target->kind->next_event(target, &stray, err)))
        return false;
    cJSON *json = cJSON_CreateObject();
    (request->embeds ? add_inputs : add_generation)(json, request);
    if (request->overlaps) {
        json_add_size(json, "id", request->number);
        driver_reader_expect_overlapping(reader, request->number, request->max_tokens);
    } else if (request->embeds) {
        driver_reader_expect_vectors(reader, request->message_count);
    } else {
        driver_reader_expect(reader, request->max_tokens, request->context != NULL);
    }
    buf_drop(&driver->outgoing, driver->sent);
    json_emit(&driver->outgoing, json);
    driver->sent = 0;
    driver->request = request->number;
    reader->is_private |= request->is_private;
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
    driver->reader.closed = size == 0;
    send_some(target);
    return driver_reader_feed(&driver->reader, piece, size > 0 ? (size_t)size : 0, err);
}

static bool report_end(const Target *target, Error *err) {
    const DriverReader *reader = &((const Driver *)target->state)->reader;
    const char *when = "during a request";
    if (reader->stage == DRIVER_LOADING)
        when = "before it was ready";
    else if (reader->stage == DRIVER_IDLE)
        when = "between two requests";
    Buf how = {0};
    bool ended = child_ended(&target->child, NS_PER_S, &how);
    error_set(err, "the driver %s %s", ended ? how.data : "closed its output", when);
    if (reader->stage != DRIVER_LOADING && !reader->tokens && text_ends_with(buf_text(&how), " 0"))
        error_append(err, "; it must serve requests until its input ends");
    buf_release(&how);
    return false;
}

static void record_features(Target *target, const cJSON *greeting) {
    strings_release(&target->features);
    const cJSON *feature = NULL, *features = json_get(greeting, "features");
    cJSON_ArrayForEach(feature, features) {
        if (cJSON_IsString(feature))
            strings_add(&target->features, feature->valuestring);
    }
}

static bool driver_next_event(Target *target, Event *event, Error *err) {
    Driver *driver = target->state;
    *event = (Event){.at_ns = driver->read_ns, .request = driver->request};
    if (!driver_reader_next(&driver->reader, event, err))
        return false;
    if (event->kind == EVENT_READY)
        record_features(target, event->details);
    return event->kind != EVENT_NONE || !driver->reader.closed || report_end(target, err);
}

static void driver_stop(Target *target, bool cancel) {
    Driver *driver = target->state;
    /* Find the processes that the driver has started since the last scan, so that they end with it. */
    child_scan(&target->child);
    child_stop(&target->child, cancel ? 0 : EXIT_TIMEOUT_NS);
    buf_release(&driver->outgoing);
    driver_reader_release(&driver->reader);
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
