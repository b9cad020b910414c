/* The workload for speculative decoding. speculative@edit asks for a text again with a small change, which
 * any kind of draft predicts well. speculative@prose asks for new text, where drafts mostly cost time. */
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "suites/workload/work_keys.h"

/* The length of the text that the example exchange shows. */
enum { EXAMPLE_TOKENS = 24 };

static NameMatch read_name(const char *name, Case *spec, Error *err) {
    (void)spec;
    (void)err;
    bool is_ours = text_equal(name, "speculative@edit") || text_equal(name, "speculative@prose");
    return is_ours ? NAME_IS_VALID : NAME_IS_NOT_OURS;
}

static bool apply_keys(Case *spec, Error *err) {
    (void)err;
    key_default(&spec->work.reply_tokens, 96);
    spec->tokens = (size_t)spec->work.reply_tokens;
    /* The text to edit is longer than the reply, so that the reply never runs past its end. */
    spec->prompt_tokens = text_after(spec->name, "speculative@edit") ? 3 * spec->tokens / 2 : EXAMPLE_TOKENS;
    return true;
}

/* Asks for `text` again, with "the" misspelt once in it. */
static void ask_for_edit(Request *request, const char *text) {
    char *misspelt = xstrdup(text), *word = strstr(misspelt, " the ");
    if (word) {
        word[2] = 'e';
        word[3] = 'h';
    }
    request_add_message(
        request, "user",
        xprintf("%s\n\nRepeat this text word for word, with its spelling corrected.", misspelt));
    free(misspelt);
}

static void write_messages(Request *request, const Case *spec, Rng *rng) {
    const Prompts *prompts = request->prompts;
    size_t opener = request_opener(request);
    request->asks_drafts = true;
    if (!text_after(spec->name, "speculative@edit")) {
        request_add_message(request, "user",
                            xprintf("%s and %s. Write a long, surprising story that has both of these in it.",
                                    prompts_opening_word(prompts, opener),
                                    prompts_opening_word(prompts, (size_t)rng_next(rng))));
        return;
    }
    /* A small model follows the instruction only after it has seen an example. */
    char *example = prompts_about(prompts, opener, EXAMPLE_TOKENS, "", rng);
    ask_for_edit(request, example);
    request_add_message(request, "assistant", example);
    char *text = prompts_about(prompts, (size_t)rng_next(rng), (int64_t)spec->prompt_tokens, "", rng);
    ask_for_edit(request, text);
    free(text);
}

const Workload SPECULATIVE_WORKLOAD = {
    .examples = "speculative@edit, speculative@prose",
    .feature = "speculation",
    .may_be_refused = true,
    .metrics = METRIC_BIT(METRIC_DRAFT_ACCEPT_PCT) | METRIC_BIT(METRIC_TOKENS_PER_STEP),
    .keys = "reply_tokens",
    .read_name = read_name,
    .apply_keys = apply_keys,
    .write_messages = write_messages,
};
