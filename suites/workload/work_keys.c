#include "suites/workload/work_keys.h"

#include "common/util/text.h"
#include "suites/workload/replay_case.h"

const Option WORK_KEYS[] = {
    {"turns", "N", OPTION_INTEGER, offsetof(WorkKeys, turns), "in each conversation", 2, 200},
    {"conversations", "N", OPTION_INTEGER, offsetof(WorkKeys, conversations), "on one system prompt", 1, 64},
    {"tools", "N", OPTION_INTEGER, offsetof(WorkKeys, tools), "that an agent may call", 1, 500},
    {"system_tokens", "N", OPTION_INTEGER, offsetof(WorkKeys, system_tokens), "in the system prompt", 1,
     CASE_MOST_TOKENS},
    {"message_tokens", "N", OPTION_INTEGER, offsetof(WorkKeys, message_tokens), "in each new message", 1,
     CASE_MOST_TOKENS},
    {"reply_tokens", "N", OPTION_INTEGER, offsetof(WorkKeys, reply_tokens), "in each reply", 1,
     CASE_MOST_TOKENS},
    {"max_depth", "N", OPTION_INTEGER, offsetof(WorkKeys, max_depth), "the deepest context to try", 1024,
     CASE_MOST_TOKENS},
    {"schema", "JSON", OPTION_TEXT, offsetof(WorkKeys, schema), "the JSON Schema that replies must follow", 0,
     0},
    {"inputs", "N", OPTION_INTEGER, offsetof(WorkKeys, inputs), "in each batch to embed", 1, 512},
    {"shortest_tokens", "N", OPTION_INTEGER, offsetof(WorkKeys, shortest_tokens),
     "in the shortest input of a batch", 1, CASE_MOST_TOKENS},
    {"images", "N", OPTION_INTEGER, offsetof(WorkKeys, images), "in each prompt", 1, 64},
    {"image_size", "PIXELS", OPTION_INTEGER, offsetof(WorkKeys, image_size), "an image's width and height",
     128, 4096},
    {"other_model", "NAME", OPTION_TEXT, offsetof(WorkKeys, other_model),
     "the model that takes turns with the target's", 0, 0},
    {"pause", "TIME", OPTION_SECONDS, offsetof(WorkKeys, pause_s), "how long the target is left idle", 1e-3,
     1e5},
    REPLAY_OPTIONS(offsetof(WorkKeys, replay)),
    {0},
};

void key_default(int64_t *key, int64_t value) {
    if (!*key)
        *key = value;
}

bool case_takes_key(const Case *spec, const char *key) {
    Strings keys = {0};
    strings_split(&keys, spec->workload->keys ? spec->workload->keys : "", " ");
    bool takes = strings_contain(&keys, key);
    strings_release(&keys);
    return takes;
}

void work_keys_add_params(const Case *spec, cJSON *params) {
    for (const Option *key = WORK_KEYS; key->name; key++) {
        const void *field = (const char *)&spec->work + key->offset;
        /* The limit on depth says which cases there are, and changes none of them. */
        if (!case_takes_key(spec, key->name) || text_equal(key->name, "max_depth"))
            continue;
        /* A replay is known by its file's content, and not by its path. */
        if (text_after(key->name, "replay"))
            continue;
        if (key->kind == OPTION_TEXT)
            json_add_text(params, key->name, *(const char *const *)field);
        else if (key->kind == OPTION_INTEGER)
            cJSON_AddNumberToObject(params, key->name, (double)*(const int64_t *)field);
        else
            cJSON_AddNumberToObject(params, key->name, *(const double *)field);
    }
}
