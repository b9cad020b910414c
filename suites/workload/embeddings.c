/* The workload of embeddings. One sample is one request, with a batch of new texts. */
#include "common/util/text.h"
#include "suites/workload/work_keys.h"

static NameMatch read_name(const char *name, Case *spec, Error *err) {
    (void)spec;
    (void)err;
    return text_equal(name, "embeddings") ? NAME_IS_VALID : NAME_IS_NOT_OURS;
}

static bool apply_keys(Case *spec, Error *err) {
    WorkKeys *work = &spec->work;
    key_default(&work->inputs, 8);
    key_default(&work->message_tokens, 64);
    /* Each input has a context of its own, so only the longest must fit. */
    spec->prompt_tokens = (size_t)work->message_tokens;
    if (work->shortest_tokens > work->message_tokens)
        return FAIL(err, "in the case %s, shortest_tokens is above message_tokens", spec->name);
    return work->inputs * work->message_tokens <= CASE_MOST_TOKENS ||
           FAIL(err, "the case %s would send over %d tokens in one request", spec->name, CASE_MOST_TOKENS);
}

/* The lengths are evenly spaced, so every batch is the same work. Long and short ones alternate, which costs
 * a server that pads without sorting the most. */
static int64_t input_tokens(const WorkKeys *work, int64_t index) {
    if (!work->shortest_tokens || work->inputs == 1)
        return work->message_tokens;
    int64_t place = index % 2 ? work->inputs - 1 - index / 2 : index / 2;
    return work->message_tokens - (work->message_tokens - work->shortest_tokens) * place / (work->inputs - 1);
}

static void write_messages(Request *request, const Case *spec, Rng *rng) {
    const WorkKeys *work = &spec->work;
    size_t opener = request_opener(request) * (size_t)work->inputs;
    request->embeds = true;
    request->prompt_tokens *= (size_t)work->inputs;
    for (int64_t i = 0; i < work->inputs; i++)
        request_add_message(
            request, "user",
            prompts_about(request->prompts, opener + (size_t)i, input_tokens(work, i), "", rng));
}

const Workload EMBEDDINGS_WORKLOAD = {
    .examples = "embeddings",
    .feature = "embeddings",
    .may_be_refused = true,
    .driver_feature = "embeddings",
    .embeds = true,
    .gate = METRIC_BIT(METRIC_INPUTS_PER_S),
    .metrics = METRIC_BIT(METRIC_INPUTS_PER_S) | METRIC_BIT(METRIC_INPUT_TPS),
    .keys = "inputs message_tokens shortest_tokens",
    .read_name = read_name,
    .apply_keys = apply_keys,
    .write_messages = write_messages,
};
