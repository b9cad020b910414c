/* The actions for the lines about requests: their timers, the prefix cache, the KV cache and drafts. */
#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "harness/explain/logs/actions.h"

/* In the order in which engines print them. A step back in that order begins another request. */
typedef enum { PHASE_TOTAL = 1, PHASE_LOAD, PHASE_PROMPT, PHASE_GENERATION } Phase;

enum {
    LEAST_LOST_TOKENS = 256,     /* fewer are a template's opening, which any two conversations share */
    LEAST_GROWING_PROMPT = 2048, /* a shorter prompt costs too little to call for a cache */
    LEAST_DRAFTED = 32,
    FULL_KV_PCT = 90,
};
/* A conversation's next prompt is longer by a turn, and a sweep of lengths grows faster. */
#define LARGEST_GROWTH 1.25
/* Below this similarity to the cached prompt, a prompt begins a new conversation. */
#define LEAST_SIMILARITY 0.3

static LogRequest *request_for(LogParser *parser, Phase phase) {
    OpenRun *open = parser_run(parser);
    if (!open->run.request_count || (int)phase <= open->last_phase)
        *PUSH(open->run.requests, open->run.request_count) = (LogRequest){NAN, NAN, NAN, NAN, NAN, NAN};
    open->last_phase = (int)phase;
    open->loaded = true;
    open->in_draft = false;
    return &open->run.requests[open->run.request_count - 1];
}

/* A rate of 0, or of a timer that stood at 0, is no measurement. `tokens` may be NaN. */
static void add_rate(LogParser *parser, Phase phase, double tokens, double rate) {
    if (!(rate > 0 && rate < 1e9))
        return;
    LogRequest *request = request_for(parser, phase);
    *(phase == PHASE_PROMPT ? &request->prompt_tokens : &request->tokens) = tokens;
    *(phase == PHASE_PROMPT ? &request->prompt_tps : &request->gen_tps) = rate;
}

static void on_prompt_rate(LogParser *parser, LogMatch *match) {
    add_rate(parser, PHASE_PROMPT, NAN, match->values[0]);
}

static void on_generation_rate(LogParser *parser, LogMatch *match) {
    add_rate(parser, PHASE_GENERATION, NAN, match->values[0]);
}

static void on_counted_prompt(LogParser *parser, LogMatch *match) {
    add_rate(parser, PHASE_PROMPT, match->values[0], match->values[1]);
}

static void on_counted_generation(LogParser *parser, LogMatch *match) {
    add_rate(parser, PHASE_GENERATION, match->values[0], match->values[1]);
}

static bool is_next_turn(double last_tokens, double tokens) {
    return last_tokens >= LEAST_GROWING_PROMPT && tokens > last_tokens + 8 &&
           tokens < LARGEST_GROWTH * last_tokens;
}

/* With a working cache, a conversation's turns are short to process. Without, each is longer than the last.
 */
static void note_processed(LogParser *parser, const LogMatch *match, double tokens) {
    OpenRun *open = parser_run(parser);
    /* A wrapper and its engine may each report the same prompt. */
    if (tokens == open->last_prompt_tokens)
        return;
    bool grew = is_next_turn(open->last_prompt_tokens, tokens);
    open->growing_prompts = grew ? open->growing_prompts + 1 : 1;
    open->last_prompt_tokens = tokens;
    if (grew && !(parser_fact(parser, FACT_GROWING_PROMPTS) >= open->growing_prompts)) {
        parser_add(parser, &open->run.facts, match, FACT_GROWING_PROMPTS, 0);
        open->run.facts.facts[FACT_GROWING_PROMPTS].value = open->growing_prompts;
    }
}

static void on_processed(LogParser *parser, LogMatch *match) {
    note_processed(parser, match, match->values[0]);
}

static void on_prompt_timer(LogParser *parser, LogMatch *match) {
    add_rate(parser, PHASE_PROMPT, match->values[1], 1000 * match->values[1] / match->values[0]);
    note_processed(parser, match, match->values[1]);
    parser_run(parser)->reusable_tokens = NAN;
}

static void keep_line(LogParser *parser, const LogMatch *match, Strings *line) {
    strings_release(line);
    strings_add(line, parser_evidence(parser, match));
}

/* Without a count of runs, the generation's timer gives the number of tokens. The newer line's own count is
 * of no use, because it includes the prompt's tokens, which are not sampled. */
static void on_sample_timer(LogParser *parser, LogMatch *match) {
    OpenRun *open = parser_run(parser);
    open->sample_total_ms = match->values[0];
    open->sample_ms = match->values[1] > 0 ? match->values[0] / match->values[1] : 0;
    keep_line(parser, match, &open->sample_line);
}

static void on_generation_timer(LogParser *parser, LogMatch *match) {
    OpenRun *open = parser_run(parser);
    double tokens = match->values[1], decode_ms = match->values[0] / tokens;
    /* One more token is sampled than decoded: the first is sampled straight after the prompt. */
    double sample_ms = open->sample_ms > 0 ? open->sample_ms : open->sample_total_ms / (tokens + 1);
    open->sample_ms = open->sample_total_ms = 0;
    if (!(decode_ms > 0 && isfinite(decode_ms)))
        return;
    add_rate(parser, PHASE_GENERATION, tokens, 1000 / decode_ms);
    double worst = parser_fact(parser, FACT_SAMPLE_MS) / parser_fact(parser, FACT_DECODE_MS);
    if (!(sample_ms > 0) || sample_ms / decode_ms <= worst)
        return;
    facts_copy(&open->run.facts, FACT_SAMPLE_MS, &(Fact){.value = sample_ms, .log_lines = open->sample_line});
    parser_set(parser, match, FACT_DECODE_MS, decode_ms);
    facts_set(&open->run.facts, FACT_TIMED_REQUEST, (double)open->run.request_count, NULL);
}

/* Reads a duration as Go prints it, such as 1m2.5s or 830ms. */
static double duration_ms(const char *text) {
    static LogPattern part = {.regex = "(?<real>\\d+(?:\\.\\d+)?)(?<word>ms|[hms]|[^\\d]{1,3})"};
    static const struct {
        const char *unit;
        double ms;
    } UNITS[] = {{"h", 3.6e6}, {"m", 6e4}, {"s", 1e3}, {"ms", 1}};
    const char *end = text + strlen(text);
    double total = 0;
    for (LogMatch found; log_pattern_match(&part, text, end, &found); text = found.end)
        for (size_t i = 0; i < COUNT_OF(UNITS); i++)
            if (strcmp(found.word, UNITS[i].unit) == 0)
                total += found.values[0] * UNITS[i].ms;
    return total > 0 && total < 1e9 ? total : NAN;
}

static void on_total_duration(LogParser *parser, LogMatch *match) {
    request_for(parser, PHASE_TOTAL)->total_ms = duration_ms(match->word);
}

/* A request to a model that is loaded already spends a few ms here. */
static void on_load_duration(LogParser *parser, LogMatch *match) {
    LogRequest *request = request_for(parser, PHASE_LOAD);
    request->load_ms = duration_ms(match->word);
    if (request->load_ms >= 1000 && request->load_ms > request->total_ms / 2)
        count_load(parser, match, "", request->load_ms / 1000);
}

/* The number is how many tokens the new prompt shares with the cached one. */
static void on_reusable(LogParser *parser, LogMatch *match) {
    parser_run(parser)->reusable_tokens = match->values[0];
    keep_line(parser, match, &parser_run(parser)->reusable_line);
}

static void on_slot_released(LogParser *parser, LogMatch *match) {
    parser_run(parser)->cached_tokens = match->values[0];
}

static void on_new_prompt(LogParser *parser, LogMatch *match) {
    OpenRun *open = parser_run(parser);
    open->prompt_tokens = match->values[0];
    if (open->cached_tokens >= LEAST_GROWING_PROMPT)
        open->follow_ups++;
}

/* A conversation's next turn finds nothing in the cache if its client changes the start of the prompt. */
static void on_from_start(LogParser *parser, LogMatch *match) {
    OpenRun *open = parser_run(parser);
    if (is_next_turn(open->cached_tokens, open->prompt_tokens))
        parser_add(parser, &open->run.facts, match, FACT_RESTARTED_PROMPTS, 1);
    open->prompt_tokens = 0;
}

/* The numbers are the tokens in the slot, those in the prompt, and those that the two share. */
static void on_cache_slot(LogParser *parser, LogMatch *match) {
    double prompt = match->values[1], shared = match->values[2];
    parser_run(parser)->cached_tokens = match->values[0];
    note_processed(parser, match, prompt - shared);
    match->values[0] = prompt;
    on_new_prompt(parser, match);
    if (shared < LEAST_LOST_TOKENS)
        on_from_start(parser, match);
}

static void on_similarity(LogParser *parser, LogMatch *match) {
    parser_run(parser)->reusable_tokens = match->values[0] < LEAST_SIMILARITY ? 0 : NAN;
}

static void on_cache_reset(LogParser *parser, LogMatch *match) {
    OpenRun *open = parser_run(parser);
    Facts *facts = &open->run.facts;
    double tokens = open->reusable_tokens;
    open->reusable_tokens = NAN;
    if (tokens < LEAST_LOST_TOKENS)
        return;
    bool first = isnan(fact(facts, FACT_LOST_TOKENS));
    if (tokens > 0)
        facts_add(facts, FACT_LOST_TOKENS, tokens, first ? open->reusable_line.items[0] : NULL);
    first = isnan(fact(facts, FACT_LOST_PROMPTS));
    facts_add(facts, FACT_LOST_PROMPTS, 1, first ? parser_evidence(parser, match) : NULL);
}

static void note_kv_usage(LogParser *parser, const LogMatch *match, double used_pct, double waiting) {
    parser_run(parser)->loaded = true;
    if (used_pct >= FULL_KV_PCT && used_pct <= 100 && waiting > 0)
        parser_add(parser, parser_facts(parser), match, FACT_KV_FULL_REPORTS, 1);
}

static void on_waiting_and_kv_pct(LogParser *parser, LogMatch *match) {
    note_kv_usage(parser, match, match->values[1], match->values[0]);
}

static void on_kv_fraction_and_waiting(LogParser *parser, LogMatch *match) {
    note_kv_usage(parser, match, 100 * match->values[0], match->values[1]);
}

static void add_to_mean(LogParser *parser, const LogMatch *match, FactName name, Mean *mean, double value) {
    mean->sum += value;
    mean->count++;
    parser_add(parser, parser_facts(parser), match, name, 0);
    parser_facts(parser)->facts[name].value = mean->sum / mean->count;
}

static void on_accepted_length(LogParser *parser, LogMatch *match) {
    if (match->values[0] >= 1)
        add_to_mean(parser, match, FACT_ACCEPTED_LENGTH, &parser_run(parser)->accepted_length,
                    match->values[0]);
}

static void on_accepted_fraction(LogParser *parser, LogMatch *match) {
    if (match->values[0] <= 1)
        add_to_mean(parser, match, FACT_ACCEPTED_PCT, &parser_run(parser)->accepted_pct,
                    100 * match->values[0]);
}

/* The numbers are the accepted and the drafted tokens of the latest request. Each of its steps yields one
 * token that was not drafted. A drafter that is seldom used but mostly right costs nothing, so it gets no
 * length. */
static void on_accepted_tokens(LogParser *parser, LogMatch *match) {
    OpenRun *open = parser_run(parser);
    double accepted = match->values[0], drafted = match->values[1];
    double tokens = open->run.request_count ? open->run.requests[open->run.request_count - 1].tokens : NAN;
    if (drafted < LEAST_DRAFTED || accepted > drafted)
        return;
    add_to_mean(parser, match, FACT_ACCEPTED_PCT, &open->accepted_pct, 100 * accepted / drafted);
    if (tokens > accepted && drafted > tokens / 2)
        add_to_mean(parser, match, FACT_ACCEPTED_LENGTH, &open->accepted_length,
                    tokens / (tokens - accepted));
}

const NamedAction REQUEST_ACTIONS[] = {
    {"prompt-timer", on_prompt_timer},
    {"generation-timer", on_generation_timer},
    {"sample-timer", on_sample_timer},
    {"prompt-rate", on_prompt_rate},
    {"generation-rate", on_generation_rate},
    {"counted-prompt", on_counted_prompt},
    {"counted-generation", on_counted_generation},
    {"total-duration", on_total_duration},
    {"load-duration", on_load_duration},
    {"processed", on_processed},
    {"reusable", on_reusable},
    {"slot-released", on_slot_released},
    {"new-prompt", on_new_prompt},
    {"from-start", on_from_start},
    {"cache-slot", on_cache_slot},
    {"similarity", on_similarity},
    {"cache-reset", on_cache_reset},
    {"waiting-and-kv-pct", on_waiting_and_kv_pct},
    {"kv-fraction-and-waiting", on_kv_fraction_and_waiting},
    {"accepted-length", on_accepted_length},
    {"accepted-fraction", on_accepted_fraction},
    {"accepted-tokens", on_accepted_tokens},
    {0},
};
