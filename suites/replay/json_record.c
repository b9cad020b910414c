#include "suites/replay/json_record.h"

#include <math.h>
#include <string.h>

#include "common/sampling/sampling.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "common/util/utf8.h"
#include "results/record/case.h"
#include "results/text/dates.h"

/* A prompt of CASE_MOST_TOKENS in blocks of 16 tokens has half as many. */
enum { MOST_VALUES = 1 << 18 };

/* The members of a request that change a server's work. Logs hold many others, which a strict server would
 * refuse. */
static const char *const WORK_MEMBERS[] = {"messages",
                                           "prompt",
                                           "temperature",
                                           "top_p",
                                           "top_k",
                                           "min_p",
                                           "repeat_penalty",
                                           "repetition_penalty",
                                           "presence_penalty",
                                           "frequency_penalty",
                                           "logit_bias",
                                           "seed",
                                           "stop",
                                           "tools",
                                           "tool_choice",
                                           "parallel_tool_calls",
                                           "response_format",
                                           "json_schema",
                                           "grammar",
                                           "structured_outputs",
                                           "reasoning_effort",
                                           "chat_template_kwargs",
                                           "ignore_eos"};

/* Spreadsheets and some loggers write every number as a string. */
static double number_of(const cJSON *item) {
    double value = cJSON_GetNumberValue(item);
    return !cJSON_IsString(item) || text_to_real(item->valuestring, &value) ? value : NAN;
}

/* A missing member leaves `*count` as it is. */
static bool read_count(const cJSON *object, const char *key, size_t *count, Error *err) {
    if (!json_get(object, key))
        return true;
    double value = number_of(json_get(object, key));
    if (!(value >= 0 && value <= CASE_MOST_TOKENS && value == floor(value)))
        return FAIL(err, "\"%s\" must be a whole number from 0 to %d", key, CASE_MOST_TOKENS);
    *count = (size_t)value;
    return true;
}

/* Traces count milliseconds. A log of requests may instead have seconds since 1970, and no log that counts
 * milliseconds from its start runs for the weeks that would take. */
static bool read_time(const cJSON *line, Record *record, Error *err) {
    const cJSON *item = json_get(line, "timestamp");
    if (!item)
        return !json_get(line, "delay") ||
               FAIL(err, "it has a \"delay\" after another reply, and only a \"timestamp\" can be replayed");
    double value = number_of(item);
    if (isnan(value) && cJSON_IsString(item))
        return date_read_seconds(item->valuestring, &record->time_s, err) || FAIL_IN(err, "\"timestamp\"");
    if (!(value >= 0 && value < 1e14))
        return FAIL(err, "\"timestamp\" must be a number of milliseconds, or a date such as " DATE_EXAMPLE);
    bool counts_seconds = record->kind != RECORD_LENGTHS && value >= 1.5e9 && value < 4e9;
    record->time_s = counts_seconds ? value : value / 1000;
    return true;
}

static bool check_message(const cJSON *message, Error *err) {
    const cJSON *content = json_get(message, "content"), *part = NULL;
    if (!cJSON_IsObject(message) || !message_role(message))
        return FAIL(err, "its role must be system, user, assistant or tool");
    if (cJSON_IsString(content) || (!content && text_equal(message_role(message), "assistant")))
        return true;
    bool has_parts = cJSON_IsArray(content);
    cJSON_ArrayForEach(part, content) {
        has_parts &= cJSON_IsObject(part) && json_text(part, "type");
    }
    return has_parts || FAIL(err, "its content must be a string, or an array of parts that each have a type");
}

static bool check_messages(const cJSON *messages, Error *err) {
    if (!cJSON_IsArray(messages) || !messages->child)
        return FAIL(err, "\"messages\" must be an array of at least one message");
    size_t number = 1;
    for (const cJSON *message = messages->child; message; message = message->next, number++)
        if (!check_message(message, err))
            return FAIL_IN(err, "message %zu", number);
    return true;
}

static void move_member(cJSON *from, const char *key, cJSON *to, const char *new_key) {
    if (json_get(from, key))
        cJSON_AddItemToObject(to, new_key, cJSON_DetachItemFromObjectCaseSensitive(from, key));
}

static bool read_limit(const cJSON *body, Record *record, Error *err) {
    /* To llama-server, -1 means no limit. */
    return (json_number(body, "max_tokens", 0) == -1 ||
            read_count(body, "max_tokens", &record->max_tokens, err)) &&
           read_count(body, "max_completion_tokens", &record->max_tokens, err);
}

/* The sampler's ranges are those of a suite, apart from the two ways to switch top-k off. */
static bool check_sampler(cJSON *body, Error *err) {
    if (json_number(body, "top_k", 0) == -1)
        cJSON_DeleteItemFromObjectCaseSensitive(body, "top_k");
    if (!json_get(body, "repeat_penalty"))
        move_member(body, "repetition_penalty", body, "repeat_penalty");
    Sampling sampling;
    return sampling_from_json(&sampling, body, err);
}

/* A file for fine-tuning has the reply as its last message, which then gives only the reply's length. */
static bool ends_with_reply(const cJSON *messages) {
    const cJSON *last = messages->child->prev;
    return last != messages->child && text_equal(message_role(last), "assistant");
}

static bool read_request(cJSON *body, Record *record, Error *err) {
    record->body = cJSON_CreateObject();
    for (size_t i = 0; i < COUNT_OF(WORK_MEMBERS); i++)
        move_member(body, WORK_MEMBERS[i], record->body, WORK_MEMBERS[i]);
    if (!read_limit(body, record, err) || !check_sampler(record->body, err))
        return false;
    cJSON *messages = cJSON_GetObjectItemCaseSensitive(record->body, "messages");
    record->kind = messages ? RECORD_MESSAGES : RECORD_PROMPT;
    if (!messages)
        return json_text(record->body, "prompt") ||
               FAIL(err, "a request needs \"messages\", or a \"prompt\" that is one string");
    cJSON_DeleteItemFromObjectCaseSensitive(record->body, "prompt");
    if (!check_messages(messages, err))
        return false;
    if (ends_with_reply(messages)) {
        cJSON *reply = cJSON_DetachItemViaPointer(messages, messages->child->prev);
        record->output_tokens = message_tokens(reply);
        cJSON_Delete(reply);
    }
    return true;
}

static bool read_batch_line(cJSON *line, cJSON *body, Record *record, Error *err) {
    const char *url = json_text(line, "url");
    if (url && !strstr(url, "completions"))
        return FAIL(err, "its \"url\" is neither /v1/chat/completions nor /v1/completions");
    return cJSON_IsObject(body) ? read_request(body, record, err)
                                : FAIL(err, "\"%s\" must be an object", body->string);
}

/* ShareGPT's long conversations were split, so some begin with a reply. Chat templates refuse that. */
static bool read_conversation(cJSON *turns, Record *record, Error *err) {
    if (!cJSON_IsArray(turns))
        return FAIL(err, "\"%s\" must be an array", turns->string);
    record->body = cJSON_CreateObject();
    cJSON *messages = cJSON_AddArrayToObject(record->body, "messages");
    size_t number = 1;
    for (cJSON *turn = turns->child; turn; turn = turn->next, number++) {
        cJSON *message = json_push_object(messages);
        move_member(turn, json_get(turn, "from") ? "from" : "role", message, "role");
        move_member(turn, json_get(turn, "value") ? "value" : "content", message, "content");
        if (!message_role(message) || !json_text(message, "content"))
            return FAIL(err,
                        "message %zu needs \"from\", which is human, gpt or system, and a text as \"value\"",
                        number);
        if (text_equal(message_role(message), "tool"))
            cJSON_ReplaceItemInObjectCaseSensitive(message, "role", cJSON_CreateString("user"));
        if (text_equal(message_role(message), "user"))
            record->kind = RECORD_CONVERSATION;
        else if (record->kind == RECORD_NONE && text_equal(message_role(message), "assistant"))
            cJSON_Delete(cJSON_DetachItemViaPointer(messages, message));
    }
    return true;
}

static bool read_blocks(const cJSON *ids, size_t block_tokens, Record *record, Error *err) {
    if (!cJSON_IsArray(ids))
        return FAIL(err, "\"hash_ids\" must be an array");
    size_t count = (size_t)cJSON_GetArraySize(ids), tokens = record->input_tokens;
    /* Some traces leave out a last block that is not full. */
    if (count && count != divide_up(tokens, block_tokens) && count != tokens / block_tokens)
        return FAIL(
            err,
            "its %zu \"hash_ids\" do not fit %zu tokens in blocks of %zu; give the trace's length of a "
            "block with --replay-block-tokens",
            count, tokens, block_tokens);
    record->blocks = xcalloc(count, sizeof *record->blocks);
    for (const cJSON *id = ids->child; id; id = id->next) {
        /* An id may be a hash of 64 bits. A double keeps enough of those to tell them apart. */
        double value = number_of(id);
        if (isnan(value))
            return FAIL(err, "\"hash_ids\" must hold numbers");
        memcpy(&record->blocks[record->block_count++], &value, sizeof value);
    }
    return true;
}

static bool read_trace_line(const cJSON *line, size_t block_tokens, Record *record, Error *err) {
    record->kind = RECORD_LENGTHS;
    if (!json_get(line, "output_length"))
        return FAIL(err, "it has \"input_length\", and no \"output_length\"");
    return read_count(line, "input_length", &record->input_tokens, err) &&
           (!json_get(line, "hash_ids") ||
            read_blocks(json_get(line, "hash_ids"), block_tokens, record, err));
}

static cJSON *either_member(cJSON *object, const char *key, const char *other) {
    const char *found = json_get(object, key) ? key : other;
    return json_get(object, found) ? cJSON_GetObjectItemCaseSensitive(object, found) : NULL;
}

static bool read_by_form(cJSON *line, size_t block_tokens, Record *record, Error *err) {
    /* "payload" and "text_input" are AIPerf's additions to Mooncake's format. */
    cJSON *body = either_member(line, "body", "payload"),
          *turns = either_member(line, "conversations", "conversation");
    if (!json_get(line, "prompt"))
        move_member(line, "text_input", line, "prompt");
    record->format = "OpenAI";
    if (either_member(line, "messages", "prompt"))
        return read_request(line, record, err);
    if (body)
        return read_batch_line(line, body, record, err);
    record->format = turns ? "ShareGPT" : "Mooncake";
    if (turns)
        return read_conversation(turns, record, err);
    if (json_get(line, "input_length"))
        return read_trace_line(line, block_tokens, record, err);
    return FAIL(err,
                "it has none of \"messages\", \"prompt\", \"body\", \"conversations\" and \"input_length\"");
}

static bool read_line(cJSON *line, size_t block_tokens, Record *record, Error *err) {
    if (!cJSON_IsObject(line))
        return FAIL(err, "it is not a valid JSON object");
    if (!read_by_form(line, block_tokens, record, err))
        return false;
    /* A conversation's time says nothing about when its turns came. */
    if (record->kind == RECORD_NONE || record->kind == RECORD_CONVERSATION)
        return true;
    if (!read_count(line, "output_length", &record->output_tokens, err) || !read_time(line, record, err))
        return false;
    if (record->kind == RECORD_LENGTHS && !(record->input_tokens && record->output_tokens))
        record->kind = RECORD_NONE;
    return true;
}

bool json_record_read(const char *text, size_t length, size_t block_tokens, Record *record, Error *err) {
    *record = (Record){.time_s = NAN};
    if (utf8_valid_length(text, length) != length)
        return FAIL(err, "it is not UTF-8; save the file in that encoding");
    cJSON *line = NULL;
    bool ok = json_parse_within(text, length, MOST_VALUES, &line, err) &&
              read_line(line, block_tokens, record, err);
    cJSON_Delete(line);
    return ok;
}
