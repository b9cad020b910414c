/* The workload of conversations that grow turn by turn, on one system prompt. One sample is a whole set of
 * new conversations, which take turns. The assistant's earlier replies are prose of ours, so every target
 * reads the same text, whatever it answered. */
#include <inttypes.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "suites/workload/work_keys.h"

/* Every request of a sample holds its own copy of the conversation, and this bounds their memory. */
#define MOST_SAMPLE_TOKENS 5e7

static NameMatch read_name(const char *name, Case *spec, Error *err) {
    (void)spec;
    (void)err;
    return text_equal(name, "chat") ? NAME_IS_VALID : NAME_IS_NOT_OURS;
}

static bool apply_keys(Case *spec, Error *err) {
    WorkKeys *work = &spec->work;
    key_default(&work->turns, 4);
    key_default(&work->conversations, 1);
    key_default(&work->system_tokens, 256);
    key_default(&work->message_tokens, 32);
    key_default(&work->reply_tokens, 32);
    spec->tokens = (size_t)work->reply_tokens;
    spec->prompt_tokens = (size_t)(work->system_tokens + work->turns * work->message_tokens +
                                   (work->turns - 1) * work->reply_tokens);
    return (double)spec->prompt_tokens * (double)(work->turns * work->conversations) <= MOST_SAMPLE_TOKENS ||
           FAIL(err, "the case %s would send over %.0f tokens in one sample", spec->name, MOST_SAMPLE_TOKENS);
}

static void add_turn(Request *conversation, const WorkKeys *work, int64_t turn, Rng *rng) {
    const Prompts *prompts = conversation->prompts;
    if (turn > 1)
        request_add_message(conversation, "assistant",
                            prompts_about(prompts, (size_t)rng_next(rng), work->reply_tokens, "", rng));
    request_add_message(
        conversation, "user",
        prompts_about(prompts, (size_t)rng_next(rng), work->message_tokens, "Tell me more.", rng));
}

static void write_messages(Request *request, const Case *spec, Rng *rng) {
    const WorkKeys *work = &spec->work;
    size_t count = (size_t)work->conversations;
    request_add_message(request, "system",
                        prompts_about(request->prompts, request_opener(request), work->system_tokens,
                                      "Answer from these notes.", rng));
    Request *conversations = xcalloc(count, sizeof *conversations);
    for (size_t i = 0; i < count; i++)
        conversations[i] = request_copy(request);
    for (int64_t turn = 1; turn <= work->turns; turn++)
        for (size_t i = 0; i < count; i++) {
            add_turn(&conversations[i], work, turn, rng);
            if (count == 1)
                request_name_step(&conversations[i], "turn %" PRId64, turn);
            else
                request_name_step(&conversations[i], "turn %" PRId64 " of chat %zu", turn, i + 1);
            if (turn == work->turns && i + 1 == count)
                request_end_with(request, &conversations[i]);
            else
                request_add_earlier(request, &conversations[i]);
        }
    for (size_t i = 0; i < count; i++)
        request_release(&conversations[i]);
    free(conversations);
}

const Workload CHAT_WORKLOAD = {
    .examples = "chat",
    .expects_cache = true,
    .feature = "conversations",
    .may_be_refused = true,
    .metrics = METRIC_BIT(METRIC_CACHED_PCT) | METRIC_BIT(METRIC_TASK_MS),
    .keys = "turns conversations system_tokens message_tokens reply_tokens",
    .read_name = read_name,
    .apply_keys = apply_keys,
    .write_messages = write_messages,
};
