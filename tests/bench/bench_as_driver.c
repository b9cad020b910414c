/* A library to preload into the llama-bench of llama.cpp or of ik_llama.cpp, which turns it into a driver.
 * It takes over when llama-bench has set up its context from its own flags, and like llama-bench it feeds
 * random tokens and samples nothing. A driver stays loaded and reports each token, so it can be timed in
 * turns.
 *
 * Preload it only on x86-64, where a caller may pass more arguments, or a larger struct, than are read. */
#include <cjson/cJSON.h>
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { BATCH = 512, COMMON_TOKENS = 4000 };

/* The two projects lay llama_batch out differently, and only they look inside it. */
typedef struct {
    void *words[16];
} Batch;

#define PEER(name, type) ((type)dlsym(RTLD_NEXT, name))

static void decode(void *context, int count, int position) {
    static int32_t tokens[BATCH];
    for (int size; count > 0; count -= size, position += size) {
        size = count < BATCH ? count : BATCH;
        for (int i = 0; i < size; i++)
            tokens[i] = (int32_t)(random() % COMMON_TOKENS);
        Batch batch =
            PEER("llama_batch_get_one", Batch(*)(int32_t *, int, int, int))(tokens, size, position, 0);
        if (PEER("llama_decode", int (*)(void *, Batch))(context, batch))
            abort();
    }
    PEER("llama_synchronize", void (*)(void *))(context);
}

static void forget_from(void *context, int position) {
    typedef void (*Remove)(void *, int, int, int);
    if (PEER("llama_get_memory", void *))
        PEER("llama_memory_seq_rm", Remove)
    (PEER("llama_get_memory", void *(*)(void *))(context), 0, position, -1);
    else PEER("llama_kv_cache_seq_rm", Remove)(context, 0, position, -1);
}

static void say(const char *line) {
    dprintf(STDOUT_FILENO, "%s\n", line);
}

static int count_in(const cJSON *request, const char *key) {
    const cJSON *item = cJSON_GetObjectItem(request, key);
    return item ? item->valueint : 0;
}

/* A context of the same length as the last one is kept, as a prefix cache would keep it. */
static void answer(void *context, const cJSON *request) {
    static int filled;
    int depth = count_in(request, "context_tokens"), prompt = count_in(request, "prompt_tokens"),
        tokens = count_in(request, "max_tokens");
    if (depth != filled) {
        forget_from(context, 0);
        decode(context, depth, 0);
        filled = depth;
    }
    if (depth)
        say("{\"start\":true}");
    for (int i = 0; i < tokens; i++) {
        decode(context, i ? 1 : prompt, i ? depth + prompt + i - 1 : depth);
        say("{\"token\":\"\"}");
    }
    forget_from(context, depth);
    dprintf(STDOUT_FILENO, "{\"done\":true,\"prompt_tokens\":%d,\"tokens\":%d}\n", prompt, tokens);
}

void llama_set_n_threads(void *context, int threads, int batch_threads) {
    PEER("llama_set_n_threads", void (*)(void *, int, int))(context, threads, batch_threads);
    say("{\"protocol\":1,\"engine\":\"llama-bench\",\"version\":\"native\"}");
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, stdin) > 0;) {
        cJSON *request = cJSON_Parse(line);
        answer(context, request);
        cJSON_Delete(request);
    }
    /* The heading of llama-bench's table is still in the buffer of stdout, and must stay there. */
    _exit(0);
}
