#include "suites/workload/workload.h"

#include <ctype.h>
#include <string.h>

#include "common/os/clock.h"
#include "common/util/alloc.h"
#include "common/util/regex.h"
#include "common/util/text.h"
#include "suites/workload/fixed_lengths.h"
#include "suites/workload/replay_case.h"
#include "suites/workload/work_keys.h"

extern const Workload UNDER_LOAD_WORKLOAD, CHAT_WORKLOAD, AGENT_WORKLOAD, STRUCTURED_WORKLOAD,
    LONG_CONTEXT_WORKLOAD, SPECULATIVE_WORKLOAD, EMBEDDINGS_WORKLOAD, VISION_WORKLOAD, SWAP_MODELS_WORKLOAD,
    SWAP_PAUSE_WORKLOAD;

static const Workload *const WORKLOADS[] = {
    &FIXED_LENGTHS_WORKLOAD, &UNDER_LOAD_WORKLOAD,   &CHAT_WORKLOAD,        &AGENT_WORKLOAD,
    &STRUCTURED_WORKLOAD,    &LONG_CONTEXT_WORKLOAD, &SPECULATIVE_WORKLOAD, &EMBEDDINGS_WORKLOAD,
    &VISION_WORKLOAD,        &SWAP_MODELS_WORKLOAD,  &SWAP_PAUSE_WORKLOAD,  &REPLAY_WORKLOAD,
};

enum { MOST_EXPANDED_NAMES = 256 };

#define DIGITS "0123456789"

bool name_take_count(const char **at, const char *tag, size_t *count) {
    const char *digits = text_after(*at, tag);
    if (!digits || !isdigit((unsigned char)*digits))
        return false;
    char *end = NULL;
    *count = strtoull(digits, &end, 10);
    *at = end;
    return true;
}

static bool is_label(const char *text) {
    return text[0] == ':' && text[1] &&
           !text[1 + strspn(text + 1, "abcdefghijklmnopqrstuvwxyz" DIGITS "_.-")];
}

/* An example with its numbers replaced by those of `name`, in order, and then `label`. NULL unless the two
 * have equally many numbers. The caller frees it. */
static char *example_with_numbers_of(const char *example, const char *name, const char *label) {
    Buf form = {0};
    while (*example) {
        size_t tag_length = strcspn(example, DIGITS),
               number_length = strspn(example + tag_length, DIGITS ".");
        buf_add(&form, example, tag_length);
        if (number_length) {
            name += strcspn(name, DIGITS);
            if (name >= label) {
                buf_release(&form);
                return NULL;
            }
            bool takes_fraction = memchr(example + tag_length, '.', number_length);
            size_t length = strspn(name, takes_fraction ? DIGITS "." : DIGITS);
            buf_add(&form, name, length);
            name += length;
        }
        example += tag_length + number_length;
    }
    buf_puts(&form, label);
    if (name + strcspn(name, DIGITS) >= label)
        return buf_take(&form);
    buf_release(&form);
    return NULL;
}

/* `plain` is `typed` in lower case and without spaces. */
static bool refuse_name(const char *typed, const char *plain, Error *err) {
    const char *label = plain + strcspn(plain, ":");
    if (!is_label(label) || isdigit((unsigned char)label[1]))
        label = plain + strlen(plain);
    Strings examples = {0}, guesses = {0};
    for (size_t i = 0; i < COUNT_OF(WORKLOADS); i++)
        strings_split(&examples, WORKLOADS[i]->examples, ", ");
    for (size_t i = 0; i < examples.count; i++) {
        char *guess = example_with_numbers_of(examples.items[i], plain, label);
        if (guess)
            strings_adopt(&guesses, guess);
    }
    const char *nearest = text_nearest(plain, &guesses);
    char *list = strings_join(&examples, ", ");
    error_set(err, "'%.100s' is not a case name; ", typed);
    if (nearest && !text_equal(nearest, plain))
        error_append(err, "did you mean '%s'?", nearest);
    else
        error_append(err, "write %s or tg64:label", list);
    free(list);
    strings_release(&guesses);
    strings_release(&examples);
    return false;
}

/* Asks each workload in turn to read the name, and keeps what the first that knows it has set. */
static NameMatch find_workload(Case *spec, Error *err) {
    char *name = xstrndup(spec->name, strcspn(spec->name, ":"));
    NameMatch match = NAME_IS_NOT_OURS;
    for (size_t i = 0; match == NAME_IS_NOT_OURS && i < COUNT_OF(WORKLOADS); i++) {
        Case tried = *spec;
        tried.workload = WORKLOADS[i];
        match = WORKLOADS[i]->read_name(name, &tried, err);
        if (match == NAME_IS_VALID)
            *spec = tried;
    }
    free(name);
    return match;
}

static Endurance endurance_of_label(const char *label) {
    if (text_equal(label, ":endurance"))
        return ENDURANCE_COUNTED;
    return text_equal(label, ":soak") ? ENDURANCE_TIMED : ENDURANCE_NONE;
}

bool case_apply_keys(Case *spec, Error *err) {
    if (spec->workload->apply_keys && !spec->workload->apply_keys(spec, err))
        return false;
    if (!spec->prompt_tokens || !spec->tokens)
        return FAIL(err, "the case %s needs at least one token in each part", spec->name);
    if (MAX(MAX(spec->prompt_tokens, spec->tokens), spec->depth) > CASE_MOST_TOKENS)
        return FAIL(err, "the case %s is past any model's context: the limit is %d tokens", spec->name,
                    CASE_MOST_TOKENS);
    return true;
}

bool case_set_name(Case *spec, const char *name, Error *err) {
    /* Spaces are dropped because llama-bench prints "tg64 @ d4096", and older versions "pp 512". */
    size_t length = 0;
    for (const char *c = name; *c && length < sizeof spec->name - 1; c++)
        if (*c != ' ')
            spec->name[length++] = (char)tolower((unsigned char)*c);
    spec->name[length] = '\0';
    const char *label = spec->name + strcspn(spec->name, ":");
    if (length == sizeof spec->name - 1 || (*label && !is_label(label)))
        return refuse_name(name, spec->name, err);

    spec->prompt_tokens = spec->tokens = 1;
    spec->depth = spec->load.concurrency = 0;
    spec->load.rate = 0;
    spec->has_prompt = false;
    NameMatch match = find_workload(spec, err);
    if (match == NAME_IS_NOT_OURS)
        return refuse_name(name, spec->name, err);
    if (match == NAME_IS_INVALID)
        return false;
    spec->endurance = case_is_under_load(spec) ? ENDURANCE_NONE : endurance_of_label(label);
    spec->is_guard = text_equal(label, ":guard");
    spec->embeds = spec->workload->embeds;
    spec->feature = spec->workload->feature;
    spec->own_metrics = spec->workload->metrics;
    return case_apply_keys(spec, err);
}

bool case_names_expand(const char *name, Strings *names, Error *err) {
    static Regex list = {.pattern = "[0-9.]+(?:/[0-9.]+)+"};
    Strings pending = {0};
    strings_add(&pending, name);
    for (size_t i = 0; i < pending.count && pending.count <= MOST_EXPANDED_NAMES; i++) {
        const char *text = pending.items[i];
        RegexMatch match;
        if (!regex_search(&list, text, &match)) {
            strings_add(names, text);
            continue;
        }
        char *numbers = regex_group_copy(&match, 0);
        Strings values = {0};
        strings_split(&values, numbers, "/");
        for (size_t j = 0; j < values.count; j++)
            strings_adopt(&pending,
                          xprintf("%.*s%s%s", (int)match.start, text, values.items[j], text + match.end));
        strings_release(&values);
        free(numbers);
    }
    bool ok =
        pending.count <= MOST_EXPANDED_NAMES ||
        FAIL(err, "'%.100s' stands for too many cases; the limit is about %d", name, MOST_EXPANDED_NAMES);
    strings_release(&pending);
    return ok;
}

static bool workload_is_plain(const Workload *workload) {
    return workload->exact_lengths && !workload->expects_cache;
}

cJSON *case_params(const Case *spec) {
    cJSON *params = cJSON_CreateObject();
    json_add_size(params, "prompt_tokens", spec->prompt_tokens);
    json_add_size(params, "max_tokens", spec->tokens);
    json_add_size(params, "context_tokens", spec->depth);
    cJSON_AddItemToObject(params, "sampler", sampling_to_json(&spec->sampling));
    if (spec->reconnects)
        cJSON_AddTrueToObject(params, "reconnects");
    if (spec->endurance == ENDURANCE_COUNTED)
        json_add_size(params, "endurance_requests", case_endurance_requests(spec));
    if (spec->endurance == ENDURANCE_TIMED)
        cJSON_AddNumberToObject(params, "soak_s", spec->time_s);
    /* The counts above describe only requests of exact lengths that miss the cache. */
    if (!workload_is_plain(spec->workload)) {
        char *name = xstrndup(spec->name, strcspn(spec->name, ":"));
        json_add_text(params, "workload", name);
        free(name);
    }
    work_keys_add_params(spec, params);
    if (spec->workload->add_params)
        spec->workload->add_params(spec, params);
    return params;
}

Request case_request(const Case *spec, const Prompts *prompts, int64_t run_seed, size_t number) {
    return case_round_request(spec, prompts, run_seed, number, 0);
}

Request case_round_request(const Case *spec, const Prompts *prompts, int64_t run_seed, size_t first,
                           size_t place) {
    size_t number = first + place;
    Rng rng = rng_stream((uint64_t)run_seed, number);
    Request request = {.prompts = prompts,
                       .run_seed = run_seed,
                       .number = number,
                       .place = place,
                       .overlaps = case_is_under_load(spec) && spec->load.concurrency != 1,
                       .prompt_tokens = spec->prompt_tokens,
                       .context_tokens = spec->depth,
                       .max_tokens = spec->tokens,
                       .has_prompt = spec->has_prompt,
                       .reconnects = spec->reconnects,
                       .exact_lengths = spec->workload->exact_lengths,
                       .expects_cache = spec->workload->expects_cache,
                       .sampling = spec->sampling,
                       .seed = (uint32_t)(rng_next(&rng) >> 33)};
    spec->workload->write_messages(&request, spec, &rng);
    return request;
}

/* The case as plain requests with at most 32 tokens of prompt, no context, and at most `tokens` to generate.
 * A case of embeddings stays one, with a single input.
 */
static Case shortened_case(const Case *spec, size_t tokens) {
    Case shortened = *spec;
    if (spec->embeds)
        shortened.work = (WorkKeys){.inputs = 1, .message_tokens = MIN(spec->work.message_tokens, 32)};
    else if (!workload_is_plain(spec->workload))
        shortened.workload = &FIXED_LENGTHS_WORKLOAD;
    shortened.prompt_tokens = MIN(spec->prompt_tokens, 32);
    shortened.tokens = MIN(spec->tokens, tokens);
    shortened.depth = 0;
    shortened.own_metrics = 0;
    return shortened;
}

static bool rewarms_in_full(const Case *spec) {
    return spec->warmup > 1 || spec->workload->warms_up_in_full;
}

Case case_for_rewarming(const Case *spec) {
    if (rewarms_in_full(spec))
        return *spec;
    Case shortened = shortened_case(spec, 4);
    /* Each of the server's slots, and each of our connections, is used once. */
    if (case_is_under_load(spec))
        shortened.load = (Load){.concurrency = MAX(spec->load.concurrency, 1), .requests = 1};
    return shortened;
}

double case_restart_s(const Case *spec, int64_t load_ns, int64_t warmup_ns) {
    return ns_to_s(rewarms_in_full(spec) ? load_ns + warmup_ns : load_ns);
}

Case case_for_logprobs(const Case *spec) {
    Case shortened = shortened_case(spec, 8);
    shortened.sampling = (Sampling)SAMPLING_DEFAULTS;
    return shortened;
}
