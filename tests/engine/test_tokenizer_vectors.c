/* Tests the tokenizer against llama.cpp's test vectors. They are not in this repository: TOKPACE_SHARED names
 * a folder with data/tokenizers/ggml-vocab-NAME.gguf and its .inp and .out files. The test is skipped only if
 * that folder does not exist; a vector that is missing from the folder is a failure. */
#include "common/modelfile/model_file.h"
#include "common/util/text.h"
#include "engine/tokenizer/tokenizer.h"
#include "tests/support/support.h"

static char *vector_path(const char *name, const char *ending) {
    return xprintf("%s/data/tokenizers/ggml-vocab-%s.gguf%s", text_env("TOKPACE_SHARED"), name, ending);
}

static void check_text(Tokenizer *tokenizer, const char *text, const char *expected) {
    Tokens tokens = {0};
    Buf ids = {0}, decoded = {0};
    tokenizer_encode(tokenizer, text, strlen(text), 0, &tokens);
    for (size_t i = 0; i < tokens.count; i++) {
        buf_printf(&ids, " %d", tokens.ids[i]);
        tokenizer_decode(tokenizer, tokens.ids[i], &decoded);
    }
    assert_string_equal(buf_text(&ids), expected);
    assert_string_equal(buf_text(&decoded) + (*text && tokenizer->vocab->space_prefix), text);
    buf_release(&ids);
    buf_release(&decoded);
    free(tokens.ids);
}

static void matches_the_vectors(void **name) {
    static const char SEPARATOR[] = "\n__ggml_vocab_test__\n";
    char *paths[] = {vector_path(*name, ""), vector_path(*name, ".inp"), vector_path(*name, ".out")};
    Vocab vocab;
    Tokenizer tokenizer;
    Buf texts = {0}, lines = {0};
    assert_ok(model_file_open_vocab(&vocab, paths[0], &err) && tokenizer_init(&tokenizer, &vocab, &err) &&
              file_read(paths[1], 1 << 20, &texts, &err) && file_read(paths[2], 1 << 20, &lines, &err));
    size_t count = 0;
    for (char *text = texts.data, *rest = lines.data, *end; (end = strstr(text, SEPARATOR));
         text = end + strlen(SEPARATOR), count++) {
        *end = '\0';
        check_text(&tokenizer, text, strsep(&rest, "\n"));
    }
    print_message("%s: %zu texts\n", (char *)*name, count);
    assert_in_range(count, 40, 100);
    tokenizer_release(&tokenizer);
    vocab_release(&vocab);
    buf_release(&texts);
    buf_release(&lines);
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        free(paths[i]);
}

int main(void) {
    const char *shared = text_env("TOKPACE_SHARED");
    if (!shared || !file_is_folder(shared)) {
        printf("skipped: there is no shared folder at %s\n", shared ? shared : "$TOKPACE_SHARED");
        return 77;
    }
    const struct CMUnitTest tests[] = {cmocka_unit_test_prestate(matches_the_vectors, "gpt-2"),
                                       cmocka_unit_test_prestate(matches_the_vectors, "starcoder"),
                                       cmocka_unit_test_prestate(matches_the_vectors, "llama-spm")};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
