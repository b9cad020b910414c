#include "engine/serve/driver_request.h"

#include "common/util/alloc.h"
#include "engine/serve/logprobs_json.h"

typedef struct {
    ServedRequest served;
    char *line_start;
    LogprobsWriter logprobs;
} DriverRequest;

/* Messages are never cut. */
static bool read_prompt(ServedRequest *served, const Engine *engine, const cJSON *json, Error *err) {
    const cJSON *schema = json_get(json, "schema");
    if (json_get(json, "messages"))
        return served_read_chat(served, &engine->file.vocab, json, schema, err);
    if (!json_text(json, "prompt"))
        return FAIL(err, "the request has no \"prompt\"");
    served_set_prompt(served, json_get(json, "prompt"), 0);
    return json_size(json, "prompt_tokens", &served->request.prompt_tokens, err) &&
           served_read_schema(served, json, schema, err);
}

static bool read_request(ServedRequest *served, const Engine *engine, const cJSON *json, Error *err) {
    GenerationRequest *request = &served->request;
    *request = (GenerationRequest){.context = json_text(json, "context"),
                                   .ignore_eos = true,
                                   .uses_cache = json_flag(json, "cache", false)};
    if (!read_prompt(served, engine, json, err) || !served_read_speculate(served, json, err) ||
        !json_size(json, "context_tokens", &request->context_tokens, err) ||
        !json_size(json, "max_tokens", &request->max_tokens, err))
        return false;
    if (!request->max_tokens)
        return FAIL(err, "the request needs a \"max_tokens\" of 1 or more");
    size_t seed = 0;
    if (!json_size(json, "seed", &seed, err) || !json_size(json, "logprobs", &request->top_logprobs, err))
        return false;
    request->seed = seed;
    request->wants_logprobs = request->top_logprobs > 0;
    if (request->top_logprobs > MOST_LOGPROBS)
        return FAIL(err, "\"logprobs\" can be at most %d", MOST_LOGPROBS);
    return sampling_from_json(&request->sampling, json_get(json, "sampler"), err);
}

void driver_request_write_done(ServedRequest *served) {
    const DriverRequest *own = (DriverRequest *)served;
    buf_printf(&served->out, "%s\"done\":true", own->line_start);
    call_reader_take(&served->reader, &served->out);
    cJSON *rest = cJSON_CreateObject();
    generation_describe(&served->generation, rest);
    served_end_object(served, rest);
}

static void advance(ServedRequest *served) {
    DriverRequest *own = (DriverRequest *)served;
    const Generation *generation = &served->generation;
    if (!served_take_token(served))
        return;
    buf_printf(&served->out, "%s\"token\":", own->line_start);
    json_quote(&served->out, generation->text.data, generation->text.length);
    if (served->request.wants_logprobs)
        logprobs_write_members(&own->logprobs, generation, false, &served->out);
    buf_puts(&served->out, "}\n");
    served->finished = !generation_continues(generation);
    if (served->reader.style)
        call_reader_feed(&served->reader, generation->text.data, generation->text.length, served->finished);
}

static void release(ServedRequest *served) {
    DriverRequest *own = (DriverRequest *)served;
    logprobs_writer_release(&own->logprobs);
    free(own->line_start);
}

ServedRequest *driver_request_open(Engine *engine, const cJSON *json, const char *line_start, Error *err) {
    DriverRequest *own = xcalloc(1, sizeof *own);
    *own = (DriverRequest){.served = {.advance = advance, .release = release},
                           .line_start = xstrdup(line_start)};
    if (!read_request(&own->served, engine, json, err)) {
        served_free(&own->served);
        return NULL;
    }
    generation_init(&own->served.generation, engine, &own->served.request);
    return &own->served;
}
