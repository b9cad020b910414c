#include "suites/workload/fixed_lengths.h"

bool fixed_lengths_take(const char **at, Case *spec) {
    spec->has_prompt = name_take_count(at, "pp", &spec->prompt_tokens);
    bool generates = name_take_count(at, spec->has_prompt ? "+tg" : "tg", &spec->tokens);
    return spec->has_prompt || generates;
}

static NameMatch read_name(const char *name, Case *spec, Error *err) {
    (void)err;
    if (!fixed_lengths_take(&name, spec))
        return NAME_IS_NOT_OURS;
    name_take_count(&name, "@d", &spec->depth);
    return *name ? NAME_IS_NOT_OURS : NAME_IS_VALID;
}

/* Each text opens with the request's own word, so no server has it in its cache. */
void fixed_lengths_write_messages(Request *request, const Case *spec, Rng *rng) {
    size_t opener = request_opener(request);
    request_add_message(request, "user", prompts_text(request->prompts, opener, spec->prompt_tokens, rng));
    if (spec->depth)
        request->context = prompts_text(request->prompts, opener, spec->depth, rng);
}

const Workload FIXED_LENGTHS_WORKLOAD = {
    .examples = "pp512, tg128, pp256+tg64, tg64@d4096, pp256@d4096, pp256+tg64@d4096",
    .exact_lengths = true,
    .read_name = read_name,
    .write_messages = fixed_lengths_write_messages,
};
