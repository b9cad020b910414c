/* Parses OpenAI-style requests, applies their stop strings, and writes their replies. */
#include "engine/serve/completion.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "common/os/entropy.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "engine/serve/chat.h"

enum { DEFAULT_COMPLETION_TOKENS = 16, MOST_STOPS = 16, LONGEST_STOP = 256 };

static bool read_prompt(OpenAiCompletion *completion, const cJSON *prompt, size_t vocab, Error *err) {
    if (cJSON_GetArraySize(prompt) == 1 && !cJSON_IsNumber(prompt->child))
        prompt = prompt->child;
    if (cJSON_IsString(prompt)) {
        buf_puts(&completion->prompt, prompt->valuestring);
        return true;
    }
    const cJSON *item = NULL, *items = cJSON_IsArray(prompt) ? prompt : NULL;
    bool ok = items && items->child;
    cJSON_ArrayForEach(item, items) {
        size_t id = 0;
        ok = ok && json_to_size(item, &id) && id < vocab;
        tokens_add(&completion->request.prompt_ids, (int32_t)id);
    }
    return ok || FAIL(err, "\"prompt\" must be one text, or one list of token ids below %zu", vocab);
}

static bool read_stops(OpenAiCompletion *completion, const cJSON *stops, Error *err) {
    bool list = cJSON_IsArray(stops);
    for (const cJSON *stop = list ? stops->child : stops; stop; stop = list ? stop->next : NULL) {
        if (!cJSON_IsString(stop) || strlen(stop->valuestring) > LONGEST_STOP ||
            completion->stops.count == MOST_STOPS)
            return FAIL(err, "\"stop\" must be up to %d texts of up to %d bytes", MOST_STOPS, LONGEST_STOP);
        if (*stop->valuestring)
            strings_add(&completion->stops, stop->valuestring);
    }
    return true;
}

/* Refuses the options that this server lacks, under OpenAI's, llama.cpp's and vLLM's names. Ignoring them
 * would give a different answer than the client asked for. */
static bool refuse_unsupported(const cJSON *json, Error *err) {
    static const char *const KEYS[] = {"logprobs",
                                       "top_logprobs",
                                       "echo",
                                       "suffix",
                                       "tools",
                                       "functions",
                                       "logit_bias",
                                       "presence_penalty",
                                       "frequency_penalty",
                                       "grammar",
                                       "json_schema",
                                       "structured_outputs",
                                       "guided_json",
                                       "guided_regex",
                                       "guided_choice",
                                       "guided_grammar"};
    for (size_t i = 0; i < COUNT_OF(KEYS); i++) {
        const cJSON *item = json_get(json, KEYS[i]);
        /* An empty schema still asks for JSON, but an empty "logit_bias" asks for nothing. */
        bool is_schema = cJSON_IsObject(item) && strstr(KEYS[i], "json");
        if (item && (is_schema || cJSON_IsTrue(item) || item->child || item->valuedouble != 0 ||
                     (item->valuestring && *item->valuestring)))
            return FAIL(err, "this server does not support \"%s\"", KEYS[i]);
    }
    const char *tool_choice = json_text(json, "tool_choice");
    if (json_get(json, "tool_choice") && !text_equal(tool_choice, "none") && !text_equal(tool_choice, "auto"))
        return FAIL(err, "this server does not support tools, so \"tool_choice\" cannot ask for one");
    const cJSON *format = json_get(json, "response_format");
    if (format && !text_equal(json_text(format, "type"), "text"))
        return FAIL(
            err,
            "this server does not support JSON or a schema in \"response_format\", only the type \"text\"");
    return (json_number(json, "n", 1) == 1 && json_number(json, "best_of", 1) == 1) ||
           FAIL(err, "this server makes one choice, so \"n\" and \"best_of\" must be 1");
}

static bool read_settings(OpenAiCompletion *completion, const cJSON *json, Error *err) {
    GenerationRequest *request = &completion->request;
    const char *limit = json_get(json, "max_completion_tokens") ? "max_completion_tokens" : "max_tokens";
    request->max_tokens = completion->chat ? 0 : DEFAULT_COMPLETION_TOKENS;
    request->ignore_eos = json_flag(json, "ignore_eos", false);
    const cJSON *cache_prompt = json_get(json, "cache_prompt");
    if (cache_prompt && !cJSON_IsBool(cache_prompt))
        return FAIL(err, "\"cache_prompt\" must be true or false");
    request->uses_cache = !cJSON_IsFalse(cache_prompt);
    completion->streams = json_flag(json, "stream", false);
    completion->wants_usage = json_flag(json_get(json, "stream_options"), "include_usage", false);
    completion->wants_continuous_usage =
        json_flag(json_get(json, "stream_options"), "continuous_usage_stats", false);
    size_t seed = 0;
    request->seed = json_to_size(json_get(json, "seed"), &seed) ? seed : entropy_bits();
    if (!json_size(json, limit, &request->max_tokens, err) ||
        !sampling_from_json(&request->sampling, json, err))
        return false;
    if (!json_get(json, "temperature"))
        request->sampling.temperature = 1;
    return request->max_tokens || !json_get(json, limit) || FAIL(err, "\"%s\" must be 1 or more", limit);
}

static char *make_chunk_prefix(const OpenAiCompletion *completion, const char *model_name) {
    Buf chunk_prefix = {0};
    const char *object = "text_completion";
    if (completion->chat)
        object = completion->streams ? "chat.completion.chunk" : "chat.completion";
    buf_printf(&chunk_prefix,
               "%s{\"id\":\"%scmpl-%016" PRIx64 "\",\"object\":\"%s\",\"created\":%lld,\"model\":",
               completion->streams ? "data: " : "", completion->chat ? "chat" : "", entropy_bits(), object,
               (long long)time(NULL));
    json_quote(&chunk_prefix, model_name, strlen(model_name));
    return buf_take(&chunk_prefix);
}

bool completion_open(OpenAiCompletion *completion, Engine *engine, const cJSON *json, bool chat,
                     const char *model_name, Error *err) {
    *completion = (OpenAiCompletion){.chat = chat};
    if (!refuse_unsupported(json, err) || !read_settings(completion, json, err) ||
        !read_stops(completion, json_get(json, "stop"), err))
        return false;
    bool has_prompt =
        chat ? chat_render(&engine->file.vocab, json_get(json, "messages"), &completion->prompt, err)
             : read_prompt(completion, json_get(json, "prompt"), engine->file.shape.n_vocab, err);
    if (!has_prompt)
        return false;
    const char *end_of_turn = chat ? chat_end_of_turn(&engine->file.vocab) : "";
    tokenizer_encode(&engine->tokenizer, end_of_turn, strcspn(end_of_turn, "\n"), ENCODE_CONTROL,
                     &completion->request.end_of_turn);
    completion->request.prompt = buf_text(&completion->prompt);
    completion->chunk_prefix = make_chunk_prefix(completion, model_name);
    generation_init(&completion->generation, engine, &completion->request);
    return generation_read_prompt(&completion->generation, err);
}

/* Writes a chunk or a reply with the first `length` bytes of the pending text. The JSON object is left
 * open. */
static void write_choice(OpenAiCompletion *completion, size_t length, const char *finish_reason) {
    Buf *out = &completion->out;
    buf_printf(out, "%s,\"choices\":[{\"index\":0,\"logprobs\":null,\"finish_reason\":%s,",
               completion->chunk_prefix, finish_reason);
    if (completion->chat)
        buf_printf(out, "\"%s\":{%s", completion->streams ? "delta" : "message",
                   completion->streams && completion->written > 1 ? "" : "\"role\":\"assistant\",");
    buf_puts(out, completion->chat ? "\"content\":" : "\"text\":");
    json_quote(out, buf_text(&completion->pending), length);
    buf_puts(out, completion->chat ? "}}]" : "}]");
    buf_drop(&completion->pending, length);
}

static void write_counts(OpenAiCompletion *completion) {
    const Generation *generation = &completion->generation;
    buf_printf(&completion->out,
               ",\"usage\":{\"prompt_tokens\":%zu,\"completion_tokens\":%zu,\"total_tokens\":%zu,"
               "\"prompt_tokens_details\":{\"cached_tokens\":%zu}}",
               generation->prompt.count, generation->tokens, generation->prompt.count + generation->tokens,
               generation->cached_tokens);
}

/* Writes the token counts and the timings, and closes the JSON object. */
static void write_usage(OpenAiCompletion *completion) {
    write_counts(completion);
    cJSON *rest = cJSON_CreateObject();
    generation_add_costs(&completion->generation, rest);
    char *text = json_print(rest);
    buf_printf(&completion->out, ",%s\n", text + 1);
    free(text);
    cJSON_Delete(rest);
}

/* Returns how many bytes of the pending text can be sent, because they cannot be part of a stop string. Sets
 * `*stopped` if a complete stop string follows them. */
static size_t safe_length(const OpenAiCompletion *completion, bool *stopped) {
    const char *text = buf_text(&completion->pending);
    size_t length = completion->pending.length, stop_at = length, partial_stop_at = length;
    size_t from = length - MIN(length, completion->generation.text.length + LONGEST_STOP);
    for (size_t i = 0; i < completion->stops.count; i++) {
        const char *stop = completion->stops.items[i];
        for (size_t at = from, size = strlen(stop); at < length; at++)
            if (memcmp(text + at, stop, MIN(size, length - at)) == 0) {
                if (size <= length - at)
                    stop_at = MIN(stop_at, at);
                partial_stop_at = MIN(partial_stop_at, at);
            }
    }
    *stopped = stop_at < length;
    return *stopped || !generation_continues(&completion->generation) ? stop_at : partial_stop_at;
}

void completion_advance(OpenAiCompletion *completion) {
    const Generation *generation = &completion->generation;
    if (generation->tokens == completion->written)
        return;
    completion->written++;
    buf_add(&completion->pending, buf_text(&generation->text), generation->text.length);
    bool stopped = false;
    size_t length = safe_length(completion, &stopped);
    completion->finished = stopped || !generation_continues(generation);
    if (!completion->streams && !completion->finished)
        return;
    const char *finish_reason = "null";
    if (completion->finished)
        finish_reason = stopped || generation->ended ? "\"stop\"" : "\"length\"";
    write_choice(completion, length, finish_reason);
    if (!completion->streams) {
        write_usage(completion);
        return;
    }
    if (completion->wants_continuous_usage)
        write_counts(completion);
    buf_puts(&completion->out, "}\n\n");
    if (completion->finished && completion->wants_usage) {
        buf_printf(&completion->out, "%s,\"choices\":[]", completion->chunk_prefix);
        write_usage(completion);
        buf_putc(&completion->out, '\n');
    }
    if (completion->finished)
        buf_puts(&completion->out, "data: [DONE]\n\n");
}

void completion_release(OpenAiCompletion *completion) {
    generation_release(&completion->generation);
    strings_release(&completion->stops);
    buf_release(&completion->prompt);
    buf_release(&completion->pending);
    buf_release(&completion->out);
    free(completion->request.prompt_ids.ids);
    free(completion->request.end_of_turn.ids);
    free(completion->chunk_prefix);
}

void completion_write_error(Buf *out, unsigned status, const char *message) {
    cJSON *reply = cJSON_CreateObject(), *error = cJSON_AddObjectToObject(reply, "error");
    json_add_text(error, "message", message);
    json_add_text(error, "type", status < 500 ? "invalid_request_error" : "server_error");
    json_add_size(error, "code", status);
    json_emit(out, reply);
}
