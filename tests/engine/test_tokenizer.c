/* Tests both tokenizer algorithms on small vocabularies whose expected ids can be worked out by hand. */
#include "common/modelfile/model_file.h"
#include "engine/tokenizer/tokenizer.h"
#include "tests/support/support.h"

static Vocab vocab;
static Tokenizer tokenizer;

static bool load(const char *path) {
    tokenizer_release(&tokenizer);
    vocab_release(&vocab);
    return model_file_open_vocab(&vocab, path, &err) && tokenizer_init(&tokenizer, &vocab, &err);
}

/* Single quotes stand for double ones. */
static bool load_json(const char *text) {
    char *json = xstrdup(text);
    for (char *quote = json; (quote = strchr(quote, '\''));)
        *quote = '"';
    assert_ok(file_write(scratch("tokenizer.json"), json, &err));
    free(json);
    return load(scratch("tokenizer.json"));
}

static void assert_ids(const char *text, unsigned flags, const char *expected) {
    Tokens tokens = {0};
    Buf ids = {0};
    tokenizer_encode(&tokenizer, text, strlen(text), flags, &tokens);
    for (size_t i = 0; i < tokens.count; i++)
        buf_printf(&ids, "%s%d", i ? " " : "", tokens.ids[i]);
    assert_string_equal(buf_text(&ids), expected);
    buf_release(&ids);
    free(tokens.ids);
}

TEST(bpe_merges_by_rank_within_pieces) {
    assert_ok(load_json(
        "{'pre_tokenizer':{'type':'Sequence','pretokenizers':[{'type':'Digits','individual_digits':true},"
        "{'type':'ByteLevel'}]},'added_tokens':[{'id':9,'content':'<a>','special':true},{'id':10,'content':'"
        "cc'}],"
        "'model':{'vocab':{'a':0,'b':1,'c':2,'\u0120':3,'1':4,'bc':5,'ab':6,'\u0120a':7,'11':8},"
        "'merges':['b c',['a','b'],'\u0120 a','1 1']}}"));
    assert_ids("abc ab a11", 0, "0 5 3 6 7 4 4");
    assert_ids("a<a>cc", ENCODE_CONTROL, "0 9 10");
    assert_ids("a<a>cc", 0, "0 0 10");
}

TEST(sentencepiece_prefixes_a_space_and_falls_back_to_bytes) {
    assert_ok(load_json("{'normalizer':{'type':'Sequence','normalizers':[{'type':'Prepend'},{'type':'Replace'"
                        ",'pattern':{'String':' '}}]},"
                        "'post_processor':{'single':[{'SpecialToken':{'id':'<s>'}}]},'added_tokens':[{'id':1,"
                        "'content':'<s>','special':true}],"
                        "'model':{'unk_token':'<unk>','vocab':{'<unk>':0,'<s>':1,'<0xC3>':2,'<0xA9>':3,'"
                        "\u2581':4,'a':5,'b':6,"
                        "'\u2581a':7,'ab':8},'merges':['a b','\u2581 a']}}"));
    assert_ids("ab a\u00E9z", ENCODE_BOS, "1 4 8 7 2 3 0");
    assert_ids("a<s>a", ENCODE_CONTROL, "7 1 7");
}

TEST(a_pipeline_that_we_would_get_wrong_is_refused) {
    assert_refused(load_json("{'model':{'type':'Unigram','vocab':[]}}"), "Unigram");
    assert_refused(load_json("{'normalizer':{'type':'NFKC'}}"), "NFKC");
    assert_refused(load_json("{'pre_tokenizer':{'type':'Whitespace'}}"), "Whitespace");
    assert_refused(load_json("{'model':{'vocab':{'a':1e12},'merges':[]}}"), "no valid id");
}

TEST(any_bytes_encode_to_tokens_that_spell_them) {
    assert_ok(load(tiny_model("q8_0")));
    memset(vocab.types + 3, TOKEN_NORMAL, 256);
    Rng rng = {3};
    for (int attempt = 0; attempt < 300; attempt++) {
        char text[200];
        for (size_t i = 0; i < sizeof text; i++)
            text[i] = (char)(rng_below(&rng, 3) ? "et a\n'"[rng_below(&rng, 6)] : rng_next(&rng));
        Tokens tokens = {0};
        Buf decoded = {0};
        tokenizer_encode(&tokenizer, text, sizeof text, 0, &tokens);
        for (size_t i = 0; i < tokens.count; i++)
            tokenizer_decode(&tokenizer, tokens.ids[i], &decoded);
        assert_true(decoded.length == sizeof text && tokens.count < sizeof text);
        assert_memory_equal(decoded.data, text, sizeof text);
        buf_release(&decoded);
        free(tokens.ids);
    }
}

TEST(every_synthetic_token_is_valid_text_by_itself) {
    assert_ok(load(tiny_model("q8_0")));
    Buf all = {0};
    for (size_t id = 0; id < vocab.tokens.count; id++)
        tokenizer_decode(&tokenizer, (int32_t)id, &all);
    assert_true(all.length > vocab.tokens.count);
    for (size_t i = 0; i < all.length; i++)
        assert_true(all.data[i] == '\n' || (all.data[i] >= ' ' && all.data[i] <= '~'));
    buf_release(&all);
}

RUN_TESTS(T(bpe_merges_by_rank_within_pieces), T(sentencepiece_prefixes_a_space_and_falls_back_to_bytes),
          T(a_pipeline_that_we_would_get_wrong_is_refused), T(any_bytes_encode_to_tokens_that_spell_them),
          T(every_synthetic_token_is_valid_text_by_itself))
