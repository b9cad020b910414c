/* The workload of an agent. One sample is a whole task, on a new long prefix with tool definitions:
 *
 *   start     the system prompt and the task
 *   result N  one more tool call and its result, for each of `turns`
 *   switch    another conversation with another system prompt, as a helper agent has
 *   back      the first conversation again, with one more result
 *   edit      the same, after a result in the middle has been cut short, as agents do to save context
 *
 * The earlier calls are ours, so every target reads the same text, whatever it called. */
#include <inttypes.h>
#include <string.h>

#include "common/embedded/embedded.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "suites/workload/work_keys.h"

/* About what one tool's definition, and one call, take in the usual chat templates. */
enum { TOOL_TOKENS = 100, CALL_TOKENS = 40 };

static NameMatch read_name(const char *name, Case *spec, Error *err) {
    (void)spec;
    (void)err;
    return text_equal(name, "agent") ? NAME_IS_VALID : NAME_IS_NOT_OURS;
}

static bool apply_keys(Case *spec, Error *err) {
    (void)err;
    WorkKeys *work = &spec->work;
    key_default(&work->turns, 3);
    key_default(&work->tools, 6);
    key_default(&work->system_tokens, 1024);
    key_default(&work->message_tokens, 96);
    key_default(&work->reply_tokens, 64);
    spec->tokens = (size_t)work->reply_tokens;
    spec->prompt_tokens = (size_t)(work->system_tokens + work->tools * TOOL_TOKENS +
                                   (work->turns + 1) * (work->message_tokens + CALL_TOKENS));
    return true;
}

/* If more tools are wanted than the file has, they repeat with a number after their names. */
static cJSON *make_tools(int64_t count) {
    const char *text = embedded_text("suites/text/tools.json");
    cJSON *known = json_parse(text, strlen(text)), *tools = cJSON_CreateArray();
    for (int i = 0, size = cJSON_GetArraySize(known); i < count; i++) {
        cJSON *tool = json_push_object(tools),
              *function = cJSON_Duplicate(cJSON_GetArrayItem(known, i % size), true);
        char *name = xprintf("%s_%d", json_text(function, "name"), i / size + 1);
        if (i >= size)
            cJSON_ReplaceItemInObjectCaseSensitive(function, "name", cJSON_CreateString(name));
        json_add_text(tool, "type", "function");
        cJSON_AddItemToObject(tool, "function", function);
        free(name);
    }
    cJSON_Delete(known);
    return tools;
}

/* Every argument of our tools is one of a few words, so that a call has about the same length from any model.
 */
static cJSON *make_call(const Request *request, Rng *rng) {
    const cJSON *tool =
        cJSON_GetArrayItem(request->tools, (int)rng_below(rng, (size_t)cJSON_GetArraySize(request->tools)));
    cJSON *call = cJSON_CreateObject(), *arguments = cJSON_AddObjectToObject(call, "arguments");
    /* Mistral's chat templates take only ids of nine letters and digits. */
    char *id = xprintf("call%05zu", request->message_count);
    json_add_text(call, "id", id);
    json_add_text(call, "name", json_find_text(tool, "function.name"));
    const cJSON *parameter = NULL, *parameters = json_find(tool, "function.parameters.properties");
    cJSON_ArrayForEach(parameter, parameters) {
        json_add_copy(arguments, parameter->string, json_get(parameter, "enum")->child);
    }
    free(id);
    return call;
}

static void add_call_and_result(Request *request, const WorkKeys *work, Rng *rng) {
    cJSON *call = make_call(request, rng);
    request_add_message(request, "assistant", xstrdup(""))->call = cJSON_Duplicate(call, true);
    char *result = prompts_about(request->prompts, (size_t)rng_next(rng), work->message_tokens, "", rng);
    request_add_message(request, "tool", result)->call = call;
}

static void begin_conversation(Request *request, size_t opener, int64_t system_tokens, Rng *rng) {
    request_add_message(
        request, "system",
        prompts_about(request->prompts, opener, system_tokens, "Always answer by calling one tool.", rng));
    request_add_message(request, "user",
                        xstrdup("Write a summary of the notes. Use the tools, one at a time."));
}

static void write_messages(Request *request, const Case *spec, Rng *rng) {
    const WorkKeys *work = &spec->work;
    request->tools = make_tools(work->tools);
    Request other = request_copy(request);
    begin_conversation(request, request_opener(request), work->system_tokens, rng);
    request_name_step(request, "start");
    request_add_earlier(request, request);

    size_t middle_result = 0;
    for (int64_t turn = 1; turn <= work->turns; turn++) {
        add_call_and_result(request, work, rng);
        if (turn == (work->turns + 1) / 2)
            middle_result = request->message_count - 1;
        request_name_step(request, "result %" PRId64, turn);
        request_add_earlier(request, request);
    }

    size_t far_opener = request_opener(request) + request->prompts->openers.count / 2;
    begin_conversation(&other, far_opener, MAX(work->system_tokens / 4, 1), rng);
    request_name_step(&other, "switch");
    request_add_earlier(request, &other);
    request_release(&other);

    add_call_and_result(request, work, rng);
    request_name_step(request, "back");
    request_add_earlier(request, request);

    free(request->messages[middle_result].content);
    request->messages[middle_result].content = xstrdup("This result was removed to save space.");
    request_name_step(request, "edit");
}

const Workload AGENT_WORKLOAD = {
    .examples = "agent",
    .expects_cache = true,
    .feature = "tool calls",
    .may_be_refused = true,
    .driver_feature = "tools",
    .gate = METRIC_BIT(METRIC_TASK_MS),
    .metrics =
        METRIC_BIT(METRIC_CACHED_PCT) | METRIC_BIT(METRIC_TASK_MS) | METRIC_BIT(METRIC_CALLS_PARSED_PCT),
    .keys = "turns tools system_tokens message_tokens reply_tokens",
    .read_name = read_name,
    .apply_keys = apply_keys,
    .write_messages = write_messages,
};
