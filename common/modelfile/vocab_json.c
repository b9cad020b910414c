/* Reads a Vocab from Hugging Face's tokenizer.json. A tokenizer that the engine could not reproduce is
 * refused. */
#include <string.h>

#include "common/formats/json.h"
#include "common/modelfile/token_index.h"
#include "common/modelfile/vocab.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

/* Limits the gaps between token ids. An unused id takes as much memory as a token, but no space in the
 * file. */
enum { MOST_UNUSED_IDS = 1 << 16 };

static bool is_type(const cJSON *step, const char *type) {
    return text_equal(json_text(step, "type"), type);
}

/* A stage of the tokenizer's pipeline is either one step or a Sequence of steps under the key `list`.
 * first_step and next_step iterate over both forms. */
static const cJSON *first_step(const cJSON *stage, const char *list) {
    const cJSON *steps = json_get(stage, list);
    return steps ? steps->child : stage;
}

static const cJSON *next_step(const cJSON *stage, const cJSON *step) {
    return step == stage ? NULL : step->next;
}

static bool unsupported(const char *stage, const cJSON *step, Error *err) {
    const char *type = json_text(step, "type");
    return FAIL(err, "the %s '%.40s' is not supported as configured here", stage, type ? type : "(none)");
}

static bool acts_on_spaces(const cJSON *step, const char *type) {
    return is_type(step, type) && text_equal(json_text(json_get(step, "pattern"), "String"), " ");
}

static bool read_normalizer(Vocab *vocab, const cJSON *stage, bool *replaces_spaces, Error *err) {
    for (const cJSON *step = first_step(stage, "normalizers"); step; step = next_step(stage, step)) {
        /* NFC is accepted but not applied. Nearly all text is in that form already, and llama.cpp does not
         * apply it either. */
        if (is_type(step, "NFC"))
            continue;
        if (is_type(step, "Prepend"))
            vocab->space_prefix = PREFIX_EACH_PART;
        else if (acts_on_spaces(step, "Replace"))
            *replaces_spaces = true;
        else
            return unsupported("normalizer", step, err);
    }
    return true;
}

static const PreTokenizer *find_pre_tokenizer(const char *const patterns[MOST_SPLIT_PATTERNS]) {
    for (const PreTokenizer *pre_tokenizer = PRE_TOKENIZERS; pre_tokenizer->name; pre_tokenizer++) {
        size_t same = 0;
        while (same < MOST_SPLIT_PATTERNS && text_equal(pre_tokenizer->patterns[same], patterns[same]))
            same++;
        if (same == MOST_SPLIT_PATTERNS)
            return pre_tokenizer;
    }
    return NULL;
}

static bool read_pre_tokenizer(Vocab *vocab, const cJSON *stage, bool spaces_replaced, Error *err) {
    const char *patterns[MOST_SPLIT_PATTERNS + 1] = {0};
    size_t count = 0;
    bool byte_level = false;
    for (const cJSON *step = first_step(stage, "pretokenizers"); step && count < MOST_SPLIT_PATTERNS;
         step = next_step(stage, step)) {
        /* Gemma's tokenizer splits at spaces, of which its normalizer has left none. */
        if (spaces_replaced && acts_on_spaces(step, "Split"))
            continue;
        const char *scheme = json_text(step, "prepend_scheme");
        if (is_type(step, "Metaspace")) {
            bool never = text_equal(scheme, "never") || !json_flag(step, "add_prefix_space", true);
            if (never)
                vocab->space_prefix = PREFIX_NEVER;
            else
                vocab->space_prefix = text_equal(scheme, "first") ? PREFIX_START_ONCE : PREFIX_EACH_PART;
        } else if (is_type(step, "ByteLevel") && !json_flag(step, "add_prefix_space", false)) {
            byte_level = true;
            if (json_flag(step, "use_regex", true))
                patterns[count++] = PRE_TOKENIZERS[0].patterns[0];
        } else if (is_type(step, "Digits") && json_flag(step, "individual_digits", false)) {
            patterns[count++] = "\\p{N}";
        } else if (is_type(step, "Split") && json_text(json_get(step, "pattern"), "Regex")) {
            patterns[count++] = json_text(json_get(step, "pattern"), "Regex");
        } else {
            return unsupported("pre-tokenizer", step, err);
        }
    }
    vocab->pre_tokenizer = byte_level ? find_pre_tokenizer(patterns) : NULL;
    return vocab->pre_tokenizer || (!byte_level && !count) ||
           FAIL(err, "the pre-tokenizer's pattern is not supported");
}

static bool set_token(Vocab *vocab, const cJSON *id_item, size_t id_limit, const char *text, TokenType type,
                      Error *err) {
    size_t id = 0;
    if (!text || !json_to_size(id_item, &id) || id >= id_limit)
        return FAIL(err, "the token '%.40s' has no valid id; they must be below %zu", text ? text : "",
                    id_limit);
    vocab_pad(vocab, id + 1);
    free(vocab->tokens.items[id]);
    vocab->tokens.items[id] = xstrdup(text);
    vocab->types[id] = (uint8_t)type;
    return true;
}

static bool read_tokens(Vocab *vocab, const cJSON *root, Error *err) {
    const cJSON *model = json_get(root, "model"), *item = NULL;
    const cJSON *tokens = json_get(model, "vocab"), *added = json_get(root, "added_tokens");
    const cJSON *merges = json_get(model, "merges");
    if (!cJSON_IsObject(tokens) || !cJSON_IsArray(merges))
        return unsupported("tokenizer model", model, err);
    size_t listed = (size_t)cJSON_GetArraySize(tokens) + (size_t)cJSON_GetArraySize(added),
           id_limit = MIN(listed + MOST_UNUSED_IDS, LARGEST_VOCAB);
    cJSON_ArrayForEach(item, tokens) {
        bool byte = !vocab->pre_tokenizer && strlen(item->string) == 6 && text_after(item->string, "<0x");
        if (!set_token(vocab, item, id_limit, item->string, byte ? TOKEN_BYTE : TOKEN_NORMAL, err))
            return false;
    }
    cJSON_ArrayForEach(item, added) {
        TokenType type = json_flag(item, "special", false) ? TOKEN_CONTROL : TOKEN_USER_DEFINED;
        if (!set_token(vocab, json_get(item, "id"), id_limit, json_text(item, "content"), type, err))
            return false;
        if (json_flag(item, "rstrip", false))
            strings_add(&vocab->rstrip_tokens, json_text(item, "content"));
    }
    cJSON_ArrayForEach(item, merges) {
        const char *left = cJSON_GetStringValue(cJSON_GetArrayItem(item, 0));
        const char *right = cJSON_GetStringValue(cJSON_GetArrayItem(item, 1));
        if (!cJSON_IsString(item) && !(left && right))
            return FAIL(err, "merge number %zu is not a pair of tokens", vocab->merges.count + 1);
        strings_adopt(&vocab->merges, left ? xprintf("%s %s", left, right) : xstrdup(item->valuestring));
    }
    return vocab->tokens.count || FAIL(err, "the vocabulary is empty");
}

/* tokenizer.json has no SentencePiece scores, so they are rebuilt from the order of its merges. */
static void scores_from_merges(Vocab *vocab, const TokenIndex *index) {
    Buf scratch = {0};
    for (size_t id = 0; id < vocab->tokens.count; id++)
        vocab->scores[id] = -1e9F;
    for (size_t rank = vocab->merges.count; rank--;) {
        int32_t ids[3];
        if (token_index_merge(index, vocab->merges.items[rank], ids, &scratch))
            vocab->scores[ids[2]] = -(float)rank;
    }
    buf_release(&scratch);
    strings_release(&vocab->merges);
}

/* Returns the id of a token that is given as a string, or as an object with a "content" member. */
static int32_t named_token(const TokenIndex *index, const cJSON *item) {
    const char *text = cJSON_IsString(item) ? item->valuestring : json_text(item, "content");
    return text ? token_index_find(index, text, strlen(text)) : NO_TOKEN;
}

/* `key` holds one token id or a list of them. Returns the first valid id that is not `other`. */
static int32_t numbered_token(const Vocab *vocab, const cJSON *config, const char *key, int32_t other) {
    const cJSON *value = json_get(config, key);
    size_t id = 0;
    for (const cJSON *item = cJSON_IsArray(value) ? value->child : value; item; item = next_step(value, item))
        if (json_to_size(item, &id) && id < vocab->tokens.count && (int32_t)id != other)
            return (int32_t)id;
    return NO_TOKEN;
}

/* Returns the token that the post-processor puts before every text, or NO_TOKEN. */
static int32_t leading_token(const TokenIndex *index, const cJSON *stage) {
    for (const cJSON *step = first_step(stage, "processors"); step; step = next_step(stage, step)) {
        const cJSON *first = json_get(cJSON_GetArrayItem(json_get(step, "single"), 0), "SpecialToken");
        if (first)
            return named_token(index, json_get(first, "id"));
    }
    return NO_TOKEN;
}

/* Reads the JSON file `name` from the folder of `path`. A missing file is no error, and leaves `*json`
 * NULL. */
static bool read_beside(const char *path, const char *name, cJSON **json, Error *err) {
    char *folder = path_parent(path), *other = path_join(folder, name);
    bool ok = true;
    if (file_exists(other)) {
        *json = json_read_file(other, err);
        ok = *json != NULL;
    }
    free(other);
    free(folder);
    return ok;
}

/* The chat template comes from chat_template.jinja if that exists. Otherwise it comes from
 * tokenizer_config.json, which holds either one template or a list with one named "default". */
static bool read_chat_template(Vocab *vocab, const cJSON *settings, const char *path, Error *err) {
    const cJSON *given = json_get(settings, "chat_template");
    const char *text = cJSON_GetStringValue(given);
    for (const cJSON *each = given && cJSON_IsArray(given) ? given->child : NULL; each; each = each->next)
        if (text_equal(json_text(each, "name"), "default"))
            text = json_text(each, "template");
    char *folder = path_parent(path), *own = path_join(folder, CHAT_TEMPLATE_FILE);
    Buf file = {0};
    bool ok = !file_exists(own) || file_read(own, LONGEST_TEMPLATE, &file, err);
    vocab->chat_template = xstrdup(file.length ? file.data : text);
    buf_release(&file);
    free(own);
    free(folder);
    return ok;
}

static bool read_special_tokens(Vocab *vocab, const TokenIndex *index, const cJSON *root, const char *path,
                                Error *err) {
    cJSON *settings = NULL, *config = NULL;
    bool ok = read_beside(path, "tokenizer_config.json", &settings, err) &&
              read_beside(path, "config.json", &config, err);
    vocab->bos = leading_token(index, json_get(root, "post_processor"));
    bool add_bos = json_flag(settings, "add_bos_token", vocab->bos != NO_TOKEN);
    if (vocab->bos == NO_TOKEN)
        vocab->bos = named_token(index, json_get(settings, "bos_token"));
    if (vocab->bos == NO_TOKEN)
        vocab->bos = numbered_token(vocab, config, "bos_token_id", NO_TOKEN);
    vocab->add_bos = add_bos && vocab->bos != NO_TOKEN;
    vocab->eos = named_token(index, json_get(settings, "eos_token"));
    if (vocab->eos == NO_TOKEN)
        vocab->eos = numbered_token(vocab, config, "eos_token_id", NO_TOKEN);
    vocab->eot = numbered_token(vocab, config, "eos_token_id", vocab->eos);
    vocab->unknown = named_token(index, json_get(json_get(root, "model"), "unk_token"));
    vocab_guess_eot(vocab);
    ok = ok && read_chat_template(vocab, settings, path, err);
    cJSON_Delete(settings);
    cJSON_Delete(config);
    return ok;
}

bool vocab_from_json(Vocab *vocab, const char *path, Error *err) {
    vocab_init(vocab);
    cJSON *root = json_read_file(path, err);
    if (!root)
        return false;
    bool replaces_spaces = false;
    bool ok = read_normalizer(vocab, json_get(root, "normalizer"), &replaces_spaces, err) &&
              read_pre_tokenizer(vocab, json_get(root, "pre_tokenizer"), replaces_spaces, err) &&
              read_tokens(vocab, root, err);
    if (!ok) {
        error_wrap(err, "%s", path);
    } else {
        TokenIndex index;
        token_index_init(&index, &vocab->tokens);
        if (!vocab->pre_tokenizer)
            scores_from_merges(vocab, &index);
        ok = read_special_tokens(vocab, &index, root, path, err) &&
             (vocab_check_lengths(vocab, err) || FAIL_IN(err, "%s", path));
        token_index_release(&index);
    }
    cJSON_Delete(root);
    return ok;
}
