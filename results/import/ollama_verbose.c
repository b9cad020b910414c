/* Imports the lines of `ollama run --verbose`. People often paste only some of them.
 *
 *     prompt eval count:    42 token(s)
 *     prompt eval cached:   16 token(s)
 *     prompt eval duration: 310.52ms
 *     prompt eval rate:     83.73 tokens/s
 *     eval count:           140 token(s)
 *     eval duration:        6.094117s
 *     eval rate:            22.97 tokens/s
 */
#include <math.h>
#include <string.h>

#include "results/import/importer.h"
#include "results/text/decimal.h"

/* The lines of one phase, and the phases, in the order in which they are printed. */
enum { COUNT_LINE, CACHED_LINE, DURATION_LINE, RATE_LINE, LINES_PER_PHASE };
enum { PROMPT_PHASE, GENERATION_PHASE, PHASES };

/* A duration is in Go's form, such as "1m31.2s" or "731.204µs". One that was cut short does not end in
 * "s". */
/* clang-format off */
static Regex eval_line = {.pattern =
    "(?i)eval\\s*(?:count:\\s*" PRINTED_COUNT "\\s*token"
    "|cached:\\s*" PRINTED_COUNT "\\s*token"
    "|rate:\\s*" PRINTED_REAL "\\s*t"
    "|duration:\\s*(?:" PRINTED_COUNT "h)?(?:" PRINTED_COUNT "m)?" PRINTED_REAL "(m|µ|u|n|)s)"};
/* clang-format on */
enum {
    TOKENS_GROUP = 1,
    CACHED_GROUP,
    RATE_GROUP,
    HOURS_GROUP,
    MINUTES_GROUP,
    SECONDS_GROUP,
    UNIT_PREFIX_GROUP
};

/* The lines that were read of one request. */
typedef struct {
    size_t at;
    size_t next_position; /* one more than the last line's position in the printed order; 0 before any line */
    double values[PHASES][LINES_PER_PHASE]; /* NaN for a line that is missing */
} VerboseBlock;

static VerboseBlock empty_block(size_t at) {
    return (VerboseBlock){.at = at, .values = {{NAN, NAN, NAN, NAN}, {NAN, NAN, NAN, NAN}}};
}

static double unit_ms(RegexGroup prefix) {
    if (!prefix.length)
        return 1e3;
    switch (*prefix.start) {
    case 'm':
    case 'M':
        return 1;
    case 'n':
    case 'N':
        return 1e-6;
    default:
        return 1e-3;
    }
}

/* Returns which of a phase's lines the match is. */
static size_t read_line(const RegexMatch *match, double *value) {
    if (match->groups[TOKENS_GROUP].start) {
        *value = printed_number(match, TOKENS_GROUP);
        return COUNT_LINE;
    }
    if (match->groups[CACHED_GROUP].start) {
        *value = printed_number(match, CACHED_GROUP);
        return CACHED_LINE;
    }
    if (match->groups[RATE_GROUP].start) {
        *value = printed_number(match, RATE_GROUP);
        return RATE_LINE;
    }
    /* fmax gives 0 for a part that is missing. */
    *value = 3.6e6 * fmax(printed_number(match, HOURS_GROUP), 0) +
             6e4 * fmax(printed_number(match, MINUTES_GROUP), 0) +
             unit_ms(match->groups[UNIT_PREFIX_GROUP]) * printed_number(match, SECONDS_GROUP);
    return DURATION_LINE;
}

static void add_result(SummaryTable *summary, const VerboseBlock *block) {
    SummaryResult *result = importer_add(summary, "ollama", block->at);
    double cached = block->values[PROMPT_PHASE][CACHED_LINE];
    bool knows_cached = importer_is_count(cached);
    if (knows_cached)
        result->shape.depth = cached;
    for (size_t phase = 0; phase < PHASES; phase++) {
        const double *values = block->values[phase];
        double tokens = values[COUNT_LINE], time_ms = values[DURATION_LINE], rate = values[RATE_LINE];
        if (phase == PROMPT_PHASE)
            tokens -= result->shape.depth;
        /* A count alone or a duration alone is a partial paste, and must not be reported as a zero time. */
        if (!isnan(rate) || (!isnan(tokens) && !isnan(time_ms)))
            importer_set_phase(result, phase == PROMPT_PHASE ? METRIC_PROMPT_TPS : METRIC_GEN_TPS, tokens,
                               importer_rate(rate, tokens, time_ms));
    }
    importer_reject_impossible_rates(summary, result, knows_cached);
}

static void read_text(SummaryTable *summary, const char *text) {
    size_t length = strlen(text);
    VerboseBlock block = empty_block(0);
    RegexMatch match;
    for (size_t from = 0; regex_find(&eval_line, text, length, from, &match); from = match.end) {
        double value = 0;
        size_t line = read_line(&match, &value);
        size_t phase = importer_is_prompt_eval(text, match.start) ? PROMPT_PHASE : GENERATION_PHASE;
        size_t position = phase * LINES_PER_PHASE + line;
        /* A line that does not follow the last one in the printed order belongs to the next request. */
        bool starts_next_block = position < block.next_position;
        if (starts_next_block)
            add_result(summary, &block);
        if (starts_next_block || !block.next_position)
            block = empty_block(match.start);
        block.next_position = position + 1;
        /* A printed "+Inf" reads as NaN, and must not look like a missing line. */
        block.values[phase][line] = isnan(value) ? INFINITY : value;
    }
    if (block.next_position)
        add_result(summary, &block);
}

const Importer OLLAMA_VERBOSE = {"Ollama's --verbose", .read_text = read_text};
