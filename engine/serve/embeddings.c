#include "engine/serve/embeddings.h"

#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/base64.h"
#include "common/util/text.h"

enum { MOST_INPUTS = 2048 };

typedef struct {
    ServedRequest served;
    const char *model_name;
    bool in_base64;
    size_t dimensions;
    float *vector;
    Tokens *inputs;
    size_t count, done, tokens;
    Buf data; /* the items of OpenAI's list, which is sent whole */
} EmbeddingRequest;

/* The vector is cut to its dimensions before it is scaled, as OpenAI does. */
static void normalise(EmbeddingRequest *own) {
    const double *pooled = own->served.generation.pooled;
    double squares = 0;
    for (size_t i = 0; i < own->dimensions; i++)
        squares += pooled[i] * pooled[i];
    for (size_t i = 0; i < own->dimensions; i++)
        own->vector[i] = squares == 0 ? 0 : (float)(pooled[i] / sqrt(squares));
}

static void write_vector(const EmbeddingRequest *own, Buf *out) {
    if (own->in_base64) {
        buf_putc(out, '"');
        base64_add(out, own->vector, own->dimensions * sizeof *own->vector);
        buf_putc(out, '"');
        return;
    }
    for (size_t i = 0; i < own->dimensions; i++) {
        buf_putc(out, i ? ',' : '[');
        if (isfinite(own->vector[i]))
            buf_printf(out, "%.9g", own->vector[i]);
        else
            buf_puts(out, "null");
    }
    buf_putc(out, ']');
}

static void write_for_driver(EmbeddingRequest *own) {
    Buf *out = &own->served.out;
    buf_puts(out, "{\"embedding\":");
    write_vector(own, out);
    buf_puts(out, "}\n");
    if (own->served.finished)
        buf_printf(out, "{\"done\":true,\"prompt_tokens\":%zu}\n", own->tokens);
}

static void write_for_openai(EmbeddingRequest *own) {
    buf_printf(&own->data, "%s{\"object\":\"embedding\",\"index\":%zu,\"embedding\":", own->done ? "," : "",
               own->done);
    write_vector(own, &own->data);
    buf_putc(&own->data, '}');
    if (!own->served.finished)
        return;
    Buf *out = &own->served.out;
    buf_printf(out, "{\"object\":\"list\",\"data\":[%s],\"model\":", own->data.data);
    json_quote(out, own->model_name, strlen(own->model_name));
    buf_printf(out, ",\"usage\":{\"prompt_tokens\":%zu,\"total_tokens\":%zu}}\n", own->tokens, own->tokens);
}

static bool restart(ServedRequest *served, Engine *engine, Error *err) {
    generation_release(&served->generation);
    generation_init(&served->generation, engine, &served->request);
    return generation_read_prompt(&served->generation, err);
}

/* This cannot fail, because add_input has read the same tokens. */
static void start_next_input(EmbeddingRequest *own) {
    ServedRequest *served = &own->served;
    free(served->request.prompt_ids.ids);
    served->request.prompt_ids = own->inputs[own->done];
    own->inputs[own->done] = (Tokens){0};
    restart(served, served->generation.engine, &(Error){0});
}

static void advance(ServedRequest *served) {
    EmbeddingRequest *own = (EmbeddingRequest *)served;
    if (!served->generation.ended)
        return;
    normalise(own);
    served->finished = own->done + 1 == own->count;
    (own->model_name ? write_for_openai : write_for_driver)(own);
    if (++own->done < own->count)
        start_next_input(own);
}

static void release(ServedRequest *served) {
    EmbeddingRequest *own = (EmbeddingRequest *)served;
    for (size_t i = 0; i < own->count; i++)
        free(own->inputs[i].ids);
    free(own->inputs);
    free(own->vector);
    buf_release(&own->data);
}

/* Every input is tokenised at the start, so that a bad one is refused before any work is done. */
static bool add_input(EmbeddingRequest *own, Engine *engine, const cJSON *input, Error *err) {
    ServedRequest *served = &own->served;
    size_t n_vocab = engine->file.shape.n_vocab;
    if (!served_set_prompt(served, input, n_vocab) || (cJSON_IsString(input) && !*input->valuestring))
        return FAIL(err, "each input must be a text that is not empty, or a list of token ids below %zu",
                    n_vocab);
    if (!restart(served, engine, err))
        return FAIL_IN(err, "input %zu", own->count);
    own->tokens += served->generation.prompt.count;
    *PUSH(own->inputs, own->count) = served->generation.prompt;
    served->generation.prompt = (Tokens){0};
    return true;
}

static bool read_inputs(EmbeddingRequest *own, Engine *engine, const cJSON *json, Error *err) {
    const cJSON *input = json_get(json, "input");
    bool is_list = cJSON_IsArray(input) && !cJSON_IsNumber(input->child);
    if (!input || (is_list && (!input->child || cJSON_GetArraySize(input) > MOST_INPUTS)))
        return FAIL(err, "\"input\" must be one input, or a list of 1 to %d", MOST_INPUTS);
    for (const cJSON *each = is_list ? input->child : input; each; each = is_list ? each->next : NULL)
        if (!add_input(own, engine, each, err))
            return false;
    return true;
}

/* Sets `*is_second`, and fails unless the member is missing or one of the two words. */
static bool read_either(const cJSON *json, const char *key, const char *first, const char *second,
                        bool *is_second, Error *err) {
    *is_second = text_equal(json_text(json, key), second);
    return *is_second || !json_get(json, key) || text_equal(json_text(json, key), first) ||
           FAIL(err, "\"%s\" must be %s or %s", key, first, second);
}

static bool read_settings(EmbeddingRequest *own, size_t d_model, const cJSON *json, Error *err) {
    bool takes_last = false;
    own->dimensions = d_model;
    if (!read_either(json, "encoding_format", "float", "base64", &own->in_base64, err) ||
        !read_either(json, "pooling", "mean", "last", &takes_last, err) ||
        !json_size(json, "dimensions", &own->dimensions, err))
        return false;
    own->served.request.pooling = takes_last ? POOLING_LAST : POOLING_MEAN;
    return (own->dimensions && own->dimensions <= d_model) ||
           FAIL(err, "\"dimensions\" must be from 1 to the model's %zu", d_model);
}

ServedRequest *embeddings_open(Engine *engine, const cJSON *json, const char *model_name, Error *err) {
    size_t d_model = engine->file.shape.d_model;
    EmbeddingRequest *own = xcalloc(1, sizeof *own);
    *own = (EmbeddingRequest){.served = {.advance = advance, .release = release},
                              .model_name = model_name,
                              .vector = xcalloc(d_model, sizeof(float))};
    if (!read_settings(own, d_model, json, err) || !read_inputs(own, engine, json, err)) {
        served_free(&own->served);
        return NULL;
    }
    start_next_input(own);
    return &own->served;
}
