#include "engine/serve/logprobs_json.h"

#include <math.h>
#include <string.h>

#include "common/util/utf8.h"

/* JSON has no infinity, so OpenAI gives this to a token that has no chance. */
#define LOWEST_LOGPROB (-9999.0)

static void add_value(Buf *out, double logprob) {
    buf_printf(out, "%.9g", fmin(fmax(logprob, LOWEST_LOGPROB), 0));
}

static Buf *next_item(Buf *list) {
    buf_puts(list, list->length ? "," : "");
    return list;
}

/* Appends the token as a JSON string, and leaves its bytes in the writer. */
static void add_token(LogprobsWriter *writer, const Generation *generation, int32_t token, Buf *out) {
    buf_clear(&writer->bytes);
    buf_clear(&writer->text);
    generation_decode(generation, token, &writer->bytes);
    utf8_add_valid(&writer->text, buf_text(&writer->bytes), writer->bytes.length, false);
    json_quote(out, buf_text(&writer->text), writer->text.length);
}

static void add_bytes(const LogprobsWriter *writer, Buf *out) {
    buf_puts(out, ",\"bytes\":[");
    for (size_t i = 0; i < writer->bytes.length; i++)
        buf_printf(out, "%s%d", i ? "," : "", (uint8_t)writer->bytes.data[i]);
    buf_putc(out, ']');
}

void logprobs_write_members(LogprobsWriter *writer, const Generation *generation, bool with_bytes, Buf *out) {
    const Logprobs *top = &generation->top_logprobs;
    buf_puts(out, ",\"logprob\":");
    add_value(out, generation->logprob);
    buf_puts(out, ",\"top_logprobs\":[");
    for (size_t i = 0; i < top->count; i++) {
        buf_puts(out, i ? ",{\"token\":" : "{\"token\":");
        add_token(writer, generation, top->ids[i], out);
        if (with_bytes)
            add_bytes(writer, out);
        buf_puts(out, ",\"logprob\":");
        add_value(out, top->values[i]);
        buf_putc(out, '}');
    }
    buf_putc(out, ']');
}

/* Of the tokens with the same text, the object that starts at `start` keeps the first. A space comes before
 * each key, so that a key is never found within another. */
static void add_likely(LogprobsWriter *writer, const Generation *generation, int32_t token, double logprob,
                       size_t start) {
    Buf *out = &writer->likeliest;
    buf_clear(&writer->key);
    buf_putc(&writer->key, ' ');
    add_token(writer, generation, token, &writer->key);
    buf_putc(&writer->key, ':');
    if (strstr(out->data + start, writer->key.data))
        return;
    buf_printf(out, "%s%s", out->length > start ? "," : "", writer->key.data);
    add_value(out, logprob);
}

/* The completions API lists the chosen token among the likeliest, whatever its rank. */
static void add_to_lists(LogprobsWriter *writer, const Generation *generation) {
    const Logprobs *top = &generation->top_logprobs;
    add_token(writer, generation, generation->token, next_item(&writer->tokens));
    add_value(next_item(&writer->values), generation->logprob);
    buf_printf(next_item(&writer->offsets), "%zu", writer->offset);
    writer->offset += utf8_count(buf_text(&generation->text));
    buf_putc(next_item(&writer->likeliest), '{');
    size_t start = writer->likeliest.length;
    for (size_t i = 0; i < top->count; i++)
        add_likely(writer, generation, top->ids[i], top->values[i], start);
    add_likely(writer, generation, generation->token, generation->logprob, start);
    buf_putc(&writer->likeliest, '}');
}

void logprobs_add_token(LogprobsWriter *writer, const Generation *generation, bool chat) {
    /* The token that ends a reply is no part of its text. */
    if (generation->ended && special_tokens_end(&generation->special, generation->token))
        return;
    if (!chat) {
        add_to_lists(writer, generation);
        return;
    }
    Buf *out = next_item(&writer->entries);
    buf_puts(out, "{\"token\":");
    add_token(writer, generation, generation->token, out);
    add_bytes(writer, out);
    logprobs_write_members(writer, generation, true, out);
    buf_putc(out, '}');
}

static void take_list(Buf *list, const char *before, Buf *out) {
    buf_printf(out, "%s[%s]", before, buf_text(list));
    buf_clear(list);
}

void logprobs_take(LogprobsWriter *writer, bool chat, Buf *out) {
    if (chat) {
        take_list(&writer->entries, "{\"refusal\":null,\"content\":", out);
    } else {
        take_list(&writer->tokens, "{\"tokens\":", out);
        take_list(&writer->values, ",\"token_logprobs\":", out);
        take_list(&writer->likeliest, ",\"top_logprobs\":", out);
        take_list(&writer->offsets, ",\"text_offset\":", out);
    }
    buf_putc(out, '}');
}

void logprobs_writer_release(LogprobsWriter *writer) {
    Buf *buffers[] = {&writer->entries,   &writer->tokens,  &writer->values,
                      &writer->likeliest, &writer->offsets, &writer->bytes,
                      &writer->text,      &writer->key,     NULL};
    for (Buf **each = buffers; *each; each++)
        buf_release(*each);
}
