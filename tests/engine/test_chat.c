/* Tests the chat formats. The expected prompts are the forms that each model's makers document. */
#include "engine/grammar/automaton.h"
#include "engine/serve/call_reader.h"
#include "engine/serve/chat.h"
#include "engine/serve/tools.h"
#include "tests/support/support.h"

#define USER "{\"role\":\"user\",\"content\":\"U\"}"
#define WHOLE_CHAT                                                                                           \
    "[{\"role\":\"system\",\"content\":\"S\"}," USER ",{\"role\":\"assistant\",\"content\":\"A\"}," USER "]"

static Buf prompt;

static bool render_with(const char *template, const char *messages, const char *tools) {
    cJSON *json = json_parse(messages, strlen(messages)), *list = json_parse(tools, strlen(tools));
    buf_clear(&prompt);
    bool ok = chat_render(&(Vocab){.chat_template = (char *)template}, json, list, &prompt, &err);
    cJSON_Delete(json);
    cJSON_Delete(list);
    return ok;
}

static bool render(const char *template, const char *messages) {
    return render_with(template, messages, "");
}

TEST(each_chat_format_is_recognised) {
    assert_ok(render("{{ '<|start_header_id|>' + role }}", "[" USER "]"));
    assert_string_equal(prompt.data, "<|start_header_id|>user<|end_header_id|>\n\nU<|eot_id|><|start_header_"
                                     "id|>assistant<|end_header_id|>\n\n");
    assert_ok(render("{{ '<|user|>\n' + content }}{{ '<|system|>\n' + content + '</s>\n' }}", "[" USER "]"));
    assert_string_equal(prompt.data, "<|user|>\nU</s>\n<|assistant|>\n");
    assert_ok(render("{{ '[INST] ' + content + ' [/INST]' }}", WHOLE_CHAT));
    assert_string_equal(prompt.data, "[INST] S\n\nU [/INST] A</s>[INST] U [/INST]");
    assert_ok(render("{{ '<<SYS>>' + '[INST] ' }}", WHOLE_CHAT));
    assert_string_equal(prompt.data, "[INST] <<SYS>>\nS\n<</SYS>>\n\nU [/INST] A </s><s>[INST] U [/INST]");
    assert_ok(render("{{ '<|user|>\n' + content + '<|end|>\n' }}", WHOLE_CHAT));
    assert_string_equal(prompt.data, "<|system|>\nS<|end|>\n<|user|>\nU<|end|>\n<|assistant|>\nA<|end|>\n<|"
                                     "user|>\nU<|end|>\n<|assistant|>\n");
    assert_ok(render("{{ '[INST] ' + content + '[/INST]' }}", WHOLE_CHAT));
    assert_string_equal(prompt.data, "[INST] S\n\nU[/INST] A</s>[INST] U[/INST]");
    assert_ok(render("{{ '[INST]' + content + '[/INST]' }}", WHOLE_CHAT));
    assert_string_equal(prompt.data, "[INST]S\n\nU[/INST]A</s>[INST]U[/INST]");
    assert_ok(render("{{ '[INST] ' + '[SYSTEM_PROMPT] ' }}", WHOLE_CHAT));
    assert_string_equal(prompt.data, "[SYSTEM_PROMPT] S[/SYSTEM_PROMPT][INST] U[/INST] A</s>[INST] U[/INST]");
    assert_ok(render("{{ \"<|im_start|>system<|im_sep|>\" + content + \"<|im_end|>\" }}", "[" USER "]"));
    assert_string_equal(prompt.data, "<|im_start|>user<|im_sep|>U<|im_end|><|im_start|>assistant<|im_sep|>");
    assert_ok(render("{{ '<|start_of_role|>' + role }}", "[" USER "]"));
    assert_string_equal(prompt.data, "<|start_of_role|>user<|end_of_role|>U<|end_of_text|>\n"
                                     "<|start_of_role|>assistant<|end_of_role|>");
    assert_ok(render("{{ '<start_of_turn>' + role }}", WHOLE_CHAT));
    assert_string_equal(prompt.data,
                        "<start_of_turn>user\nS\n\nU<end_of_turn>\n<start_of_turn>model\nA<end_of_turn>\n"
                        "<start_of_turn>user\nU<end_of_turn>\n<start_of_turn>model\n");
    assert_refused(render("{{ content }}", WHOLE_CHAT), "/v1/completions");
    assert_refused(render(NULL, WHOLE_CHAT), "/v1/completions");
}

TEST(a_template_s_own_system_turn_is_used_unless_the_chat_has_one) {
    /* Like Qwen's template, this one has escaped newlines, and builds a system turn from variables before its
     * literal one. */
    const char *template = "{{ '<|im_start|>system\\n' }}{{ tools + '<|im_end|>\\n' }}{{ "
                           "'<|im_start|>system\\nBe kind<|im_end|>\\n' }}";
    assert_ok(render(template, "[" USER "]"));
    assert_string_equal(
        prompt.data,
        "<|im_start|>system\nBe kind<|im_end|>\n<|im_start|>user\nU<|im_end|>\n<|im_start|>assistant\n");
    assert_ok(render(template, WHOLE_CHAT));
    assert_null(strstr(prompt.data, "Be kind"));
}

#define TOOLS "[{\"type\":\"function\",\"function\":{\"name\":\"f\",\"parameters\":{}}}]"
#define SPACED_TOOL "{\"type\": \"function\", \"function\": {\"name\": \"f\", \"parameters\": {}}}"
#define RESULT "{\"role\":\"tool\",\"tool_call_id\":\"i\",\"content\":\"R\"}"
#define CALL(key) "{\"name\": \"f\", \"" key "\": {\"a\": [1, \"}\\\",\"]}"
#define TOOL_CHAT                                                                                            \
    "[" USER ",{\"role\":\"assistant\",\"tool_calls\":[{\"id\":\"i\",\"function\":{\"name\":\"f\","          \
    "\"arguments\":{\"a\":[1,\"}\\\",\"]}}}]}," RESULT "," RESULT "]"
#define MISTRAL "[INST] [AVAILABLE_TOOLS]["
#define GRANITE "<|start_of_role|>tools<|end_of_role|>"

TEST(indenting_a_deep_tool_takes_little_memory) {
    enum { DEPTH = 900, ITEMS = 20000 };
    Buf tools = {0};
    for (size_t i = 0; i < 2 * DEPTH + ITEMS; i++)
        buf_puts(&tools, i < DEPTH ? "[" : i < DEPTH + ITEMS - 1 ? "0," : i < DEPTH + ITEMS ? "0" : "]");
    assert_ok(render_with(GRANITE, "[" USER "]", tools.data));
    assert_in_range(prompt.length, ITEMS, 20 << 20);
    buf_release(&tools);
}

TEST(tools_calls_and_results_are_written_in_the_model_s_own_way) {
    assert_ok(render_with("<|im_start|>", TOOL_CHAT, TOOLS));
    assert_contains(prompt.data, "<|im_start|>system\n# Tools\n");
    assert_contains(prompt.data, "<tools>\n" SPACED_TOOL "\n</tools>");
    assert_contains(
        prompt.data,
        "<|im_start|>assistant\n<tool_call>\n" CALL(
            "arguments") "}\n</tool_call><|im_end|>\n"
                         "<|im_start|>user\n<tool_response>\nR\n</tool_response>\n<tool_response>\nR\n"
                         "</tool_response><|im_end|>\n<|im_start|>assistant\n");
    assert_ok(render_with("<|start_header_id|>", TOOL_CHAT, TOOLS));
    assert_contains(prompt.data, "        \"parameters\": {}\n    }\n}\n\nU<|eot_id|>");
    assert_contains(prompt.data,
                    CALL("parameters") "}<|eot_id|><|start_header_id|>ipython<|end_header_id|>\n\nR");
    assert_ok(render_with(GRANITE, TOOL_CHAT, TOOLS));
    assert_contains(prompt.data, "<|end_of_text|>\n" GRANITE "[\n    {\n        \"type\": \"function\",\n");
    assert_contains(prompt.data,
                    "<tool_call>[" CALL("arguments") "}]<|end_of_text|>\n<|start_of_role|>tool<|end");
    assert_ok(render_with("[INST][AVAILABLE_TOOLS][", TOOL_CHAT, TOOLS));
    assert_contains(prompt.data,
                    "[AVAILABLE_TOOLS][" SPACED_TOOL "][/AVAILABLE_TOOLS][INST]U[/INST][TOOL_CALLS][" CALL(
                        "arguments") ", \"id\": \"i\"}]</s>[TOOL_RESULTS]{\"content\": R, \"call_id\": "
                                     "\"i\"}[/TOOL_RESULTS]");
}

static bool grammar_allows(const ToolStyle *style, const char *reply) {
    cJSON *tools = json_parse(TOOLS, strlen(TOOLS));
    Grammar grammar;
    Automaton automaton;
    StateId at = DEAD_STATE;
    grammar_init(&grammar);
    assert_ok(grammar_finish(
        &grammar, tools_reply_rule(&grammar, &(ToolChoice){.tools = tools}, style, RULE_NOTHING), &err));
    assert_ok(automaton_init(&automaton, &grammar, &at, &err));
    for (; *reply; reply++)
        at = automaton_next(&automaton, at, (uint8_t)*reply);
    bool accepts = automaton_state(&automaton, at)->accepts;
    automaton_release(&automaton);
    grammar_release(&grammar);
    cJSON_Delete(tools);
    return accepts;
}

/* The reply is read in pieces of every size. */
static void assert_read(const char *template, const char *reply, const char *content, size_t calls) {
    const ToolStyle *style = tool_style_of(template);
    assert_true(grammar_allows(style, reply));
    for (size_t length = strlen(reply), step = 1; step <= length; step++) {
        CallReader reader = {.style = style, .only_at_start = style->calls_alone};
        for (size_t at = 0; at < length; at += step)
            call_reader_feed(&reader, reply + at, MIN(step, length - at), at + step >= length);
        assert_string_equal(buf_text(&reader.content), content);
        assert_int_equal(reader.count, calls);
        buf_clear(&prompt);
        call_reader_take(&reader, &prompt);
        assert_contains(prompt.data,
                        calls ? "{\"name\":\"f\",\"arguments\":\"{\\\"a\\\": [1, \\\"}\\\\\\\",\\\"]}\"}}]"
                              : "");
        call_reader_release(&reader);
    }
}

#define TAGGED_CALL "<tool_call>\n" CALL("arguments") "}\n</tool_call>"

TEST(a_reply_may_be_text_or_calls_and_is_split_into_them) {
    assert_read("", "a <tool <<tool_call", "a <tool <<tool_call", 0);
    assert_read("", "So <" TAGGED_CALL "\n" TAGGED_CALL, "So <", 2);
    assert_read(GRANITE, "<tool_call>[" CALL("arguments") "}, " CALL("arguments") "}]", "", 2);
    assert_read(MISTRAL, "[TOOL_CALLS][" CALL("arguments") "}]", "", 1);
    assert_read("<|start_header_id|>", CALL("parameters") "}", "", 1);
    assert_read("<|start_header_id|>", "{{\"name\": \"Ann\"}", "{{\"name\": \"Ann\"}", 0);
    assert_false(grammar_allows(tool_style_of(""),
                                "<<tool_call>\n{\"name\": \"g\", \"arguments\": {}}\n</tool_call>"));
    assert_false(grammar_allows(tool_style_of(""), "<tool_call> is a tag"));
}

RUN_TESTS(T(each_chat_format_is_recognised), T(indenting_a_deep_tool_takes_little_memory),
          T(a_template_s_own_system_turn_is_used_unless_the_chat_has_one),
          T(tools_calls_and_results_are_written_in_the_model_s_own_way),
          T(a_reply_may_be_text_or_calls_and_is_split_into_them))
