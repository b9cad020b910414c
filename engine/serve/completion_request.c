/* Reads a request to OpenAI's completions or chat API. */
#include <string.h>

#include "common/os/entropy.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "engine/serve/completion.h"

enum { DEFAULT_COMPLETION_TOKENS = 16, MOST_STOPS = 16, LONGEST_STOP = 256 };

static bool read_prompt(ServedRequest *served, const cJSON *prompt, size_t vocab, Error *err) {
    if (cJSON_GetArraySize(prompt) == 1 && !cJSON_IsNumber(prompt->child))
        prompt = prompt->child;
    return served_set_prompt(served, prompt, vocab) ||
           FAIL(err, "\"prompt\" must be one text, or one list of token ids below %zu", vocab);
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
    static const char *const KEYS[] = {"echo",          "suffix",           "functions",
                                       "logit_bias",    "presence_penalty", "frequency_penalty",
                                       "grammar",       "json_schema",      "structured_outputs",
                                       "guided_json",   "guided_regex",     "guided_choice",
                                       "guided_grammar"};
    for (size_t i = 0; i < COUNT_OF(KEYS); i++) {
        const cJSON *item = json_get(json, KEYS[i]);
        /* An empty schema still asks for JSON, but an empty "logit_bias" asks for nothing. */
        bool is_schema = cJSON_IsObject(item) && strstr(KEYS[i], "json");
        if (item && (is_schema || cJSON_IsTrue(item) || item->child || item->valuedouble != 0 ||
                     (item->valuestring && *item->valuestring)))
            return FAIL(err, "this server does not support \"%s\"", KEYS[i]);
    }
    return (json_number(json, "n", 1) == 1 && json_number(json, "best_of", 1) == 1) ||
           FAIL(err, "this server makes one choice, so \"n\" and \"best_of\" must be 1");
}

static bool read_settings(OpenAiCompletion *completion, const cJSON *json, Error *err) {
    GenerationRequest *request = &completion->served.request;
    const char *limit = json_get(json, "max_completion_tokens") ? "max_completion_tokens" : "max_tokens";
    request->max_tokens = completion->chat ? 0 : DEFAULT_COMPLETION_TOKENS;
    request->ignore_eos = json_flag(json, "ignore_eos", false);
    const cJSON *cache_prompt = json_get(json, "cache_prompt");
    if (cache_prompt && !cJSON_IsBool(cache_prompt))
        return FAIL(err, "\"cache_prompt\" must be true or false");
    request->uses_cache = !cJSON_IsFalse(cache_prompt);
    completion->served.streams = json_flag(json, "stream", false);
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

/* A chat has a flag and a count, where a completion has only the count. */
static bool read_logprobs(OpenAiCompletion *completion, const cJSON *json, Error *err) {
    GenerationRequest *request = &completion->served.request;
    const cJSON *logprobs = json_get(json, "logprobs");
    const char *count = completion->chat ? "top_logprobs" : "logprobs";
    request->wants_logprobs = logprobs && !cJSON_IsFalse(logprobs);
    if (completion->chat && logprobs && !cJSON_IsBool(logprobs))
        return FAIL(err, "in a chat, \"logprobs\" must be true or false");
    if (json_number(json, "top_logprobs", 0) != 0 && !(completion->chat && request->wants_logprobs))
        return FAIL(err, "\"top_logprobs\" needs a chat with \"logprobs\":true");
    if (request->wants_logprobs && !json_size(json, count, &request->top_logprobs, err))
        return false;
    return request->top_logprobs <= MOST_LOGPROBS ||
           FAIL(err, "\"%s\" can be at most %d", count, MOST_LOGPROBS);
}

/* llama.cpp's clients put a schema beside the type json_object, and it is followed there too. */
static bool find_schema(const cJSON *format, const cJSON *any_object, const cJSON **schema, Error *err) {
    const char *type = format ? json_text(format, "type") : "text";
    *schema = NULL;
    if (text_equal(type, "json_object"))
        *schema = json_get(format, "schema") ? json_get(format, "schema") : any_object;
    else if (text_equal(type, "json_schema"))
        *schema = json_get(json_get(format, "json_schema"), "schema");
    return *schema || text_equal(type, "text") ||
           FAIL(err, "\"response_format\" must have the type text, json_object, or json_schema with a "
                     "\"json_schema\" that has a \"schema\"");
}

bool completion_read_request(OpenAiCompletion *completion, const Engine *engine, const cJSON *json,
                             Error *err) {
    ServedRequest *served = &completion->served;
    cJSON *any_object = cJSON_CreateObject();
    json_add_text(any_object, "type", "object");
    const cJSON *schema = NULL;
    bool ok = refuse_unsupported(json, err) && read_settings(completion, json, err) &&
              read_stops(completion, json_get(json, "stop"), err) && read_logprobs(completion, json, err) &&
              served_read_speculate(served, json, err) &&
              find_schema(json_get(json, "response_format"), any_object, &schema, err);
    if (ok && completion->chat)
        ok = served_read_chat(served, &engine->file.vocab, json, schema, err);
    else if (ok)
        ok = read_prompt(served, json_get(json, "prompt"), engine->file.shape.n_vocab, err) &&
             served_read_schema(served, json, schema, err);
    cJSON_Delete(any_object);
    return ok;
}
