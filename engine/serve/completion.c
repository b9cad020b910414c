/* Applies a completion's stop strings, and writes its reply. */
#include "engine/serve/completion.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "common/os/entropy.h"
#include "common/util/alloc.h"

static char *make_chunk_prefix(const OpenAiCompletion *completion, const char *model_name) {
    Buf chunk_prefix = {0};
    const char *object = "text_completion";
    if (completion->chat)
        object = completion->served.streams ? "chat.completion.chunk" : "chat.completion";
    buf_printf(&chunk_prefix,
               "%s{\"id\":\"%scmpl-%016" PRIx64 "\",\"object\":\"%s\",\"created\":%lld,\"model\":",
               completion->served.streams ? "data: " : "", completion->chat ? "chat" : "", entropy_bits(),
               object, (long long)time(NULL));
    json_quote(&chunk_prefix, model_name, strlen(model_name));
    return buf_take(&chunk_prefix);
}

static void write_message(ServedRequest *served) {
    Buf *out = &served->out;
    const Buf *content = &served->reader.content;
    buf_printf(out, "\"%s\":{%s\"content\":", served->streams ? "delta" : "message",
               served->streams && served->written > 1 ? "" : "\"role\":\"assistant\",");
    if (served->reader.count && !content->length)
        buf_puts(out, "null");
    else
        json_quote(out, buf_text(content), content->length);
    call_reader_take(&served->reader, out);
    buf_putc(out, '}');
}

/* Writes a chunk or a reply with all that has not been written. The JSON object is left open. */
static void write_choice(OpenAiCompletion *completion, const char *finish_reason) {
    ServedRequest *served = &completion->served;
    Buf *out = &served->out, *content = &served->reader.content;
    buf_printf(out, "%s,\"choices\":[{\"index\":0,\"logprobs\":", completion->chunk_prefix);
    if (served->request.wants_logprobs)
        logprobs_take(&completion->logprobs, completion->chat, out);
    else
        buf_puts(out, "null");
    buf_printf(out, ",\"finish_reason\":%s,", finish_reason);
    if (completion->chat) {
        write_message(served);
    } else {
        buf_puts(out, "\"text\":");
        json_quote(out, buf_text(content), content->length);
    }
    buf_puts(out, "}]");
    buf_clear(content);
}

static void write_counts(ServedRequest *served) {
    const Generation *generation = &served->generation;
    buf_printf(&served->out,
               ",\"usage\":{\"prompt_tokens\":%zu,\"completion_tokens\":%zu,\"total_tokens\":%zu,"
               "\"prompt_tokens_details\":{\"cached_tokens\":%zu}}",
               generation->prompt.count, generation->tokens, generation->prompt.count + generation->tokens,
               generation->cached_tokens);
}

/* Writes the token counts and the timings, and closes the JSON object. The drafts have llama.cpp's names. */
static void write_usage(ServedRequest *served) {
    const Generation *generation = &served->generation;
    write_counts(served);
    if (generation_speculates(generation))
        buf_printf(&served->out, ",\"timings\":{\"draft_n\":%zu,\"draft_n_accepted\":%zu}",
                   generation->drafted_tokens, generation->accepted_tokens);
    cJSON *rest = cJSON_CreateObject();
    generation_add_costs(generation, rest);
    served_end_object(served, rest);
}

/* Returns how many bytes of the pending text can be sent, because they cannot be part of a stop string. Sets
 * `*stopped` if a complete stop string follows them. */
static size_t safe_length(const OpenAiCompletion *completion, bool *stopped) {
    size_t length = completion->pending.length, stop_at = length, partial_stop_at = length;
    for (size_t i = 0; i < completion->stops.count; i++) {
        const char *stop = completion->stops.items[i];
        size_t at = find_word_or_start(&completion->pending, stop);
        if (strlen(stop) <= length - at)
            stop_at = MIN(stop_at, at);
        partial_stop_at = MIN(partial_stop_at, at);
    }
    *stopped = stop_at < length;
    return *stopped || !generation_continues(&completion->served.generation) ? stop_at : partial_stop_at;
}

static const char *finish_reason_of(const ServedRequest *served, bool stopped) {
    if (!served->finished)
        return "null";
    if (!stopped && !served->generation.ended)
        return "\"length\"";
    return served->reader.count && !stopped ? "\"tool_calls\"" : "\"stop\"";
}

static void end_chunk(OpenAiCompletion *completion) {
    ServedRequest *served = &completion->served;
    if (completion->wants_continuous_usage)
        write_counts(served);
    buf_puts(&served->out, "}\n\n");
    if (served->finished && completion->wants_usage) {
        buf_printf(&served->out, "%s,\"choices\":[]", completion->chunk_prefix);
        write_usage(served);
        buf_putc(&served->out, '\n');
    }
    if (served->finished)
        buf_puts(&served->out, "data: [DONE]\n\n");
}

static void advance(ServedRequest *served) {
    OpenAiCompletion *completion = (OpenAiCompletion *)served;
    const Generation *generation = &served->generation;
    if (!served_take_token(served))
        return;
    if (served->request.wants_logprobs)
        logprobs_add_token(&completion->logprobs, generation, completion->chat);
    buf_add(&completion->pending, buf_text(&generation->text), generation->text.length);
    bool stopped = false;
    size_t length = safe_length(completion, &stopped);
    served->finished = stopped || !generation_continues(generation);
    call_reader_feed(&served->reader, completion->pending.data, length, served->finished);
    buf_drop(&completion->pending, length);
    if (!served->streams && !served->finished)
        return;
    write_choice(completion, finish_reason_of(served, stopped));
    if (served->streams)
        end_chunk(completion);
    else
        write_usage(served);
}

static void release(ServedRequest *served) {
    OpenAiCompletion *completion = (OpenAiCompletion *)served;
    strings_release(&completion->stops);
    buf_release(&completion->pending);
    logprobs_writer_release(&completion->logprobs);
    free(completion->chunk_prefix);
}

ServedRequest *completion_open(Engine *engine, const cJSON *json, bool chat, const char *model_name,
                               Error *err) {
    OpenAiCompletion *completion = xcalloc(1, sizeof *completion);
    *completion = (OpenAiCompletion){.served = {.advance = advance, .release = release}, .chat = chat};
    ServedRequest *served = &completion->served;
    if (completion_read_request(completion, engine, json, err)) {
        completion->chunk_prefix = make_chunk_prefix(completion, model_name);
        generation_init(&served->generation, engine, &served->request);
        if (generation_read_prompt(&served->generation, err))
            return served;
    }
    served_free(served);
    return NULL;
}

void completion_write_error(Buf *out, unsigned status, const char *message) {
    cJSON *reply = cJSON_CreateObject(), *error = cJSON_AddObjectToObject(reply, "error");
    json_add_text(error, "message", message);
    json_add_text(error, "type", status < 500 ? "invalid_request_error" : "server_error");
    json_add_size(error, "code", status);
    json_emit(out, reply);
}
