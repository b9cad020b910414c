/* Tests the chat formats. The expected prompts are the forms that each model's makers document. */
#include "engine/serve/chat.h"
#include "tests/support/support.h"

#define USER "{\"role\":\"user\",\"content\":\"U\"}"
#define WHOLE_CHAT                                                                                           \
    "[{\"role\":\"system\",\"content\":\"S\"}," USER ",{\"role\":\"assistant\",\"content\":\"A\"}," USER "]"

static Buf prompt;

static bool render(const char *template, const char *messages) {
    cJSON *json = json_parse(messages, strlen(messages));
    buf_clear(&prompt);
    bool ok = chat_render(&(Vocab){.chat_template = (char *)template}, json, &prompt, &err);
    cJSON_Delete(json);
    return ok;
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

RUN_TESTS(T(each_chat_format_is_recognised), T(a_template_s_own_system_turn_is_used_unless_the_chat_has_one))
