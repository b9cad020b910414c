#include "engine/serve/served_request.h"

#include <stdlib.h>

#include "common/os/entropy.h"
#include "engine/grammar/schema.h"
#include "engine/serve/chat.h"
#include "engine/serve/chat_format.h"
#include "engine/serve/tools.h"

bool served_set_prompt(ServedRequest *served, const cJSON *prompt, size_t n_vocab) {
    buf_clear(&served->prompt);
    buf_puts(&served->prompt, cJSON_IsString(prompt) ? prompt->valuestring : "");
    served->request.prompt = buf_text(&served->prompt);
    free(served->request.prompt_ids.ids);
    served->request.prompt_ids = (Tokens){0};
    for (const cJSON *item = cJSON_IsArray(prompt) ? prompt->child : NULL; item; item = item->next) {
        size_t id = 0;
        if (!json_to_size(item, &id) || id >= n_vocab)
            return false;
        tokens_add(&served->request.prompt_ids, (int32_t)id);
    }
    return cJSON_IsString(prompt) || served->request.prompt_ids.count;
}

static bool compile(ServedRequest *served, const cJSON *schema, const ToolChoice *choice, Error *err) {
    if (!schema && !choice->tools)
        return true;
    Grammar *grammar = &served->grammar;
    grammar_init(grammar);
    served->request.grammar = grammar;
    RuleId reply = schema ? schema_rule(grammar, schema, false) : RULE_NOTHING;
    if ((!schema || grammar_check(grammar, reply, "the schema")) && choice->tools)
        reply = tools_reply_rule(grammar, choice, served->reader.style, reply);
    return grammar_finish(grammar, reply, err);
}

/* What the model has no choice in is read with the prompt, which is far quicker than generating it. */
static void open_call(ServedRequest *served) {
    size_t start = served->prompt.length;
    buf_printf(&served->prompt, "%s" CALL_OPEN, served->reader.style->calls.open);
    call_reader_feed(&served->reader, served->prompt.data + start, served->prompt.length - start, false);
}

bool served_read_chat(ServedRequest *served, const Vocab *vocab, const cJSON *json, const cJSON *schema,
                      Error *err) {
    ToolChoice choice;
    if (!tools_read_choice(&choice, json, err) ||
        !chat_render(vocab, json_get(json, "messages"), choice.tools, &served->prompt, err))
        return false;
    if (choice.tools) {
        const ToolStyle *style = tool_style_of(vocab->chat_template);
        served->reader = (CallReader){style, schema || style->calls_alone, .first_id = entropy_bits()};
        served->request.marker = style->trigger_token ? style->trigger_token : style->trigger;
        served->request.marker_text = style->trigger;
    }
    if (choice.must_call)
        open_call(served);
    served->request.prompt = buf_text(&served->prompt);
    served->request.end_of_turn = chat_end_of_turn(vocab);
    return compile(served, schema, &choice, err);
}

bool served_read_schema(ServedRequest *served, const cJSON *json, const cJSON *schema, Error *err) {
    ToolChoice choice;
    return tools_read_choice(&choice, json, err) &&
           (!choice.tools || FAIL(err, "\"tools\" need a chat's \"messages\"")) &&
           compile(served, schema, &choice, err);
}

bool served_read_speculate(ServedRequest *served, const cJSON *json, Error *err) {
    const cJSON *speculate = json_get(json, "speculate");
    served->request.speculates = cJSON_IsTrue(speculate);
    served->request.never_speculates = cJSON_IsFalse(speculate);
    return !speculate || cJSON_IsBool(speculate) || FAIL(err, "\"speculate\" must be true or false");
}

bool served_take_token(ServedRequest *served) {
    bool is_new = served->generation.tokens > served->written && !served->generation.failure;
    served->written = served->generation.tokens;
    return is_new;
}

void served_end_object(ServedRequest *served, cJSON *rest) {
    char *text = json_print(rest);
    buf_printf(&served->out, ",%s\n", text + 1);
    free(text);
    cJSON_Delete(rest);
}

void served_free(ServedRequest *served) {
    if (!served)
        return;
    if (served->release)
        served->release(served);
    generation_release(&served->generation);
    grammar_release(&served->grammar);
    call_reader_release(&served->reader);
    buf_release(&served->prompt);
    buf_release(&served->out);
    free(served->request.prompt_ids.ids);
    free(served);
}
