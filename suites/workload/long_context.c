#include "suites/workload/long_context.h"

#include <inttypes.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "suites/workload/work_keys.h"

enum { FIRST_DEPTH = 1024, USUAL_MAX_DEPTH = 131072 };

size_t long_context_depth(const Case *spec) {
    const char *at = spec->name;
    size_t depth = 0;
    name_take_count(&at, "long@d", &depth);
    return depth;
}

static NameMatch read_name(const char *name, Case *spec, Error *err) {
    (void)spec;
    (void)err;
    size_t depth = 0;
    bool is_ours = text_equal(name, "long") || (name_take_count(&name, "long@d", &depth) && depth && !*name);
    return is_ours ? NAME_IS_VALID : NAME_IS_NOT_OURS;
}

static bool apply_keys(Case *spec, Error *err) {
    key_default(&spec->work.message_tokens, 128);
    key_default(&spec->work.reply_tokens, 32);
    key_default(&spec->work.max_depth, USUAL_MAX_DEPTH);
    spec->has_prompt = true;
    spec->prompt_tokens = (size_t)spec->work.message_tokens;
    spec->tokens = (size_t)spec->work.reply_tokens;
    size_t depth = long_context_depth(spec);
    /* A server without a tokenizer route gets a text whose length is only estimated, so some room is left. */
    size_t reserved = spec->prompt_tokens + spec->tokens + depth / 20;
    spec->depth = depth - MIN(reserved, depth);
    return spec->depth || !depth ||
           FAIL(err, "the case %s has no room for a context beside its message and its reply", spec->name);
}

static void expand(const Case *spec, Strings *names) {
    if (long_context_depth(spec))
        return;
    for (int64_t depth = FIRST_DEPTH; depth < spec->work.max_depth; depth *= 2)
        if (depth >= 2 * (spec->work.message_tokens + spec->work.reply_tokens))
            strings_adopt(names, xprintf("long@d%" PRId64, depth));
    strings_adopt(names, xprintf("long@d%" PRId64, spec->work.max_depth));
}

static void write_messages(Request *request, const Case *spec, Rng *rng) {
    Rng shared = request_shared_rng(request);
    request->context = prompts_text(request->prompts, (size_t)request->run_seed, spec->depth, &shared);
    request_add_message(request, "user",
                        prompts_text(request->prompts, request_opener(request), spec->prompt_tokens, rng));
}

const Workload LONG_CONTEXT_WORKLOAD = {
    .examples = "long, long@d32768",
    .exact_lengths = true,
    .expects_cache = true,
    .feature = "long contexts",
    .may_be_refused = true,
    .keys = "max_depth message_tokens reply_tokens",
    .read_name = read_name,
    .apply_keys = apply_keys,
    .expand = expand,
    .write_messages = write_messages,
};
