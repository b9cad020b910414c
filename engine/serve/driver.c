/* Splits the driver protocol's input into requests, and streams one line for each generated token. */
#include "engine/serve/driver.h"

#include <stdlib.h>
#include <string.h>

#include "engine/runner/generation.h"
#include "engine/serve/chat.h"

/* This is enough for a prompt of over two million tokens. */
enum { LONGEST_REQUEST = 16 << 20 };

void driver_init(DriverSession *driver, Engine *engine, bool (*write)(const char *line, size_t length)) {
    *driver = (DriverSession){.engine = engine, .write = write};
}

/* Writes `driver->line`, and clears it. */
static bool send_line(DriverSession *driver) {
    driver->output_closed = !driver->write(driver->line.data, driver->line.length);
    buf_clear(&driver->line);
    return !driver->output_closed;
}

static void send_object(DriverSession *driver, cJSON *object) {
    json_emit(&driver->line, object);
    send_line(driver);
}

void driver_send_error(DriverSession *driver, const Error *err) {
    cJSON *failure = cJSON_CreateObject();
    json_add_text(failure, "error", err->message);
    send_object(driver, failure);
}

void driver_greet(DriverSession *driver) {
    cJSON *greeting = engine_description(driver->engine);
    json_add_size(greeting, "protocol", 1);
    cJSON *features = cJSON_AddArrayToObject(greeting, "features");
    if (chat_is_known(&driver->engine->file.vocab))
        cJSON_AddItemToArray(features, cJSON_CreateString("messages"));
    /* With the cache off, the engine still answers with its count of cached tokens, which shows the loss. */
    cJSON_AddItemToArray(features, cJSON_CreateString("cache"));
    send_object(driver, greeting);
}

/* Messages are rendered into `driver->chat`, and are never cut. */
static bool read_prompt(DriverSession *driver, const cJSON *json, GenerationRequest *request, Error *err) {
    const cJSON *messages = json_get(json, "messages");
    if (!messages) {
        request->prompt = json_text(json, "prompt");
        if (!request->prompt)
            return FAIL(err, "the request has no \"prompt\"");
        return json_size(json, "prompt_tokens", &request->prompt_tokens, err);
    }
    buf_clear(&driver->chat);
    bool ok = chat_render(&driver->engine->file.vocab, messages, &driver->chat, err);
    request->prompt = buf_text(&driver->chat);
    return ok;
}

static bool read_request(DriverSession *driver, const cJSON *json, GenerationRequest *request, Error *err) {
    *request = (GenerationRequest){.context = json_text(json, "context"),
                                   .ignore_eos = true,
                                   .uses_cache = json_flag(json, "cache", false)};
    if (!cJSON_IsObject(json))
        return FAIL(err, "the request is not a JSON object");
    if (json_get(json, "schema"))
        return FAIL(err, "this engine does not support \"schema\"");
    if (!read_prompt(driver, json, request, err) ||
        !json_size(json, "context_tokens", &request->context_tokens, err) ||
        !json_size(json, "max_tokens", &request->max_tokens, err))
        return false;
    if (!request->max_tokens)
        return FAIL(err, "the request needs a \"max_tokens\" of 1 or more");
    size_t seed = 0;
    if (!json_size(json, "seed", &seed, err) || !json_size(json, "logprobs", &request->logprobs, err))
        return false;
    request->seed = seed;
    if (request->logprobs > MOST_LOGPROBS)
        return FAIL(err, "\"logprobs\" can be at most %d", MOST_LOGPROBS);
    return sampling_from_json(&request->sampling, json_get(json, "sampler"), err);
}

static void add_top_logprobs(Buf *line, const Generation *generation) {
    cJSON *top_logprobs = generation_top_logprobs(generation);
    char *text = json_print(top_logprobs);
    buf_printf(line, ",\"top_logprobs\":%s", text);
    free(text);
    cJSON_Delete(top_logprobs);
}

static bool answer(DriverSession *driver, const GenerationRequest *request, Error *err) {
    Buf *line = &driver->line;
    Generation generation;
    generation_init(&generation, driver->engine, request);
    bool ok = !request->context || generation_fill_context(&generation, err);
    if (ok && request->context) {
        buf_puts(line, "{\"start\":true}\n");
        send_line(driver);
    }
    ok = ok && generation_read_prompt(&generation, err);
    while (ok && generation_continues(&generation)) {
        ok = generation_next(&generation, err);
        if (!ok)
            break;
        buf_puts(line, "{\"token\":");
        json_quote(line, generation.text.data, generation.text.length);
        if (request->logprobs)
            add_top_logprobs(line, &generation);
        buf_puts(line, "}\n");
        ok = send_line(driver) || FAIL(err, "nobody is reading");
    }
    if (ok) {
        cJSON *done = cJSON_CreateObject();
        cJSON_AddTrueToObject(done, "done");
        generation_describe(&generation, done);
        send_object(driver, done);
    }
    generation_release(&generation);
    return ok;
}

static void take_request(DriverSession *driver) {
    const char *text = buf_text(&driver->request);
    size_t length = driver->request.length;
    if (strspn(text, " \t\r") == length)
        return;
    cJSON *json = NULL;
    GenerationRequest request;
    Error err;
    bool parsed =
        json_parse_within(text, length, JSON_MESSAGE_VALUES, &json, &err) || FAIL_IN(&err, "the request");
    if (!parsed || !read_request(driver, json, &request, &err) || !answer(driver, &request, &err))
        driver_send_error(driver, &err);
    cJSON_Delete(json);
}

static void append_to_request(DriverSession *driver, const char *bytes, size_t size) {
    if (driver->skipping)
        return;
    driver->skipping = driver->request.length + size > LONGEST_REQUEST;
    if (!driver->skipping) {
        buf_add(&driver->request, bytes, size);
        return;
    }
    Error err;
    error_set(&err, "the request is over %d MiB", LONGEST_REQUEST >> 20);
    driver_send_error(driver, &err);
    buf_clear(&driver->request);
}

void driver_feed(DriverSession *driver, const char *bytes, size_t size) {
    for (const char *end = bytes + size; bytes < end && !driver->output_closed;) {
        const char *stop = memchr(bytes, '\n', (size_t)(end - bytes));
        append_to_request(driver, bytes, (size_t)((stop ? stop : end) - bytes));
        if (!stop)
            return;
        take_request(driver);
        buf_clear(&driver->request);
        driver->skipping = false;
        bytes = stop + 1;
    }
}

void driver_release(DriverSession *driver) {
    buf_release(&driver->request);
    buf_release(&driver->chat);
    buf_release(&driver->line);
}
