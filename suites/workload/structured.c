/* The workload of JSON under a schema. One sample is three requests of the same length: a free one, one with
 * a schema that the target has never seen, and one with that schema again. */
#include <string.h>

#include "common/embedded/embedded.h"
#include "common/formats/json_schema.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "suites/workload/work_keys.h"

/* A reply under a schema ends by itself, and is invalid if it is cut off. So it may be this many times as
 * long as `reply_tokens`. Our own schema then fits even at one token for each character. */
enum { ROOM_FOR_SCHEMA = 6 };

static NameMatch read_name(const char *name, Case *spec, Error *err) {
    (void)spec;
    (void)err;
    return text_equal(name, "structured") ? NAME_IS_VALID : NAME_IS_NOT_OURS;
}

static cJSON *parse_schema(const Case *spec) {
    const char *text = spec->work.schema ? spec->work.schema : embedded_text("suites/text/schema.json");
    return json_parse(text, strlen(text));
}

static bool apply_keys(Case *spec, Error *err) {
    key_default(&spec->work.message_tokens, 48);
    key_default(&spec->work.reply_tokens, 48);
    spec->prompt_tokens = (size_t)spec->work.message_tokens;
    spec->tokens = (size_t)spec->work.reply_tokens;
    cJSON *schema = parse_schema(spec);
    bool ok = cJSON_IsObject(schema) ? json_schema_check(schema, err) || FAIL_IN(err, "its schema")
                                     : FAIL(err, "its schema is not a JSON object on one line");
    cJSON_Delete(schema);
    return ok;
}

static void ask(Request *request, const Case *spec, const char *step, Rng *rng) {
    /* The three prompts open with words that are far apart in the cycle, so none finds another in the cache.
     */
    size_t opener = request_opener(request) + request->earlier_count * request->prompts->openers.count / 3;
    request_drop_messages(request, 0);
    request_add_message(request, "user",
                        prompts_about(request->prompts, opener, spec->work.message_tokens,
                                      "Describe these notes in JSON.", rng));
    request_name_step(request, "%s", step);
}

static void write_messages(Request *request, const Case *spec, Rng *rng) {
    /* A guard case must be quick, and judges only the tokens under the schema. */
    if (spec->is_guard) {
        request->schema = parse_schema(spec);
        request->max_tokens *= ROOM_FOR_SCHEMA;
        ask(request, spec, "schema", rng);
        return;
    }
    ask(request, spec, "free", rng);
    request_add_earlier(request, request);

    /* Engines keep a compiled schema under its text, so a new title makes it new without changing its
     * meaning. */
    char *title = xprintf("notes_%llx", (unsigned long long)rng_next(rng));
    request->schema = parse_schema(spec);
    cJSON_DeleteItemFromObjectCaseSensitive(request->schema, "title");
    json_add_text(request->schema, "title", title);
    free(title);
    request->max_tokens *= ROOM_FOR_SCHEMA;
    ask(request, spec, "first use", rng);
    request_add_earlier(request, request);
    ask(request, spec, "second use", rng);
}

const Workload STRUCTURED_WORKLOAD = {
    .examples = "structured",
    .feature = "JSON schemas",
    .may_be_refused = true,
    .driver_feature = "schema",
    .metrics = METRIC_BIT(METRIC_VALID_PCT) | METRIC_BIT(METRIC_SCHEMA_RATIO) |
               METRIC_BIT(METRIC_SCHEMA_FIRST_USE_MS),
    .keys = "schema message_tokens reply_tokens",
    .read_name = read_name,
    .apply_keys = apply_keys,
    .write_messages = write_messages,
};
