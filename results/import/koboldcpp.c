/* Imports the line that koboldcpp prints after each reply, and the block that `--benchmark` prints. The line
 * has had these forms since 2023:
 *
 *     Time Taken - Processing:4.0s (2ms/T), Generation:20.0s (100ms/T), ...
 *     ContextLimit: 2200/8192, Processing:4.00s (2.0ms/T), Generation:20.00s (100.0ms/T), ...
 *     CtxLimit: 2200/8192, Process:4.00s (2.0ms/T = 500.00T/s), Generate:20.00s (100.0ms/T = 10.00T/s), ...
 *     CtxLimit:2200/8192, Amt:200/512, Init:0.00s, Process:4.00s (500.00T/s), Generate:20.00s (10.00T/s), ...
 *     CtxLimit:2200/8192, Init:0.00s, Processed:2000 in 4.00s (500.00T/s), Generated:200/512 in 20.00s (...
 */
#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "results/import/importer.h"
#include "results/text/decimal.h"

/* Four groups: the tokens, the seconds, the milliseconds for each token, and the rate. */
/* clang-format off */
#define PHASE(word) \
    word "[a-z]*+:\\s*+(?:" PRINTED_COUNT "(?:/\\d++)?\\s++in\\s++)?" PRINTED_REAL "s\\s*+" \
    "\\((?:" PRINTED_REAL "ms/T\\s*+=?\\s*+)?(?:" PRINTED_REAL "T/s)?\\)"
static Regex reply_line = {.pattern =
    "(?:Limit:\\s*+" PRINTED_COUNT "/\\d++,\\s*+(?:Amt:\\s*+" PRINTED_COUNT "/\\d++,\\s*+)?"
    "(?:Init:\\s*+[\\d.,]++s,\\s*+)?)?" PHASE("Process") ",\\s*+" PHASE("Generat")};
/* clang-format on */
enum { CONTEXT = 1, AMOUNT, PROMPT_GROUPS, GENERATION_GROUPS = PROMPT_GROUPS + 4 };

typedef struct {
    double tokens, time_s, rate;
    double tolerance; /* how many tokens the time multiplied by the rate may be off, as both are rounded */
    bool has_printed_rate; /* and not only the milliseconds for each token, which are coarse */
} Phase;

static Phase read_phase(const RegexMatch *match, size_t group) {
    Phase phase = {.tokens = printed_number(match, group),
                   .time_s = printed_number(match, group + 1),
                   .has_printed_rate = match->groups[group + 3].start != NULL};
    double ms_per_token = printed_number(match, group + 2);
    phase.rate = phase.has_printed_rate ? printed_number(match, group + 3) : 1000 / ms_per_token;
    phase.tolerance =
        0.5 + (phase.has_printed_rate ? 0.005 * (phase.rate + phase.time_s)
                                      : phase.rate * (0.05 + 0.5 * phase.time_s / ms_per_token));
    return phase;
}

/* Takes `tokens` as the phase's count if that is still unknown, and if it fits the time and the rate. */
static void offer_count(Phase *phase, double tokens) {
    if (isnan(phase->tokens) && fabs(phase->time_s * phase->rate - tokens) <= phase->tolerance)
        phase->tokens = tokens;
}

static void estimate_count(Phase *phase) {
    double tokens = round(phase->time_s * phase->rate);
    if (phase->has_printed_rate && importer_is_count(tokens))
        offer_count(phase, tokens);
}

/* The count in the last line of progress between two offsets, or NaN. */
static double last_count(Regex *progress, const char *text, size_t from, size_t to) {
    RegexMatch match;
    importer_find_last(progress, text, from, to, &match);
    return printed_number(&match, 1);
}

static void set_phase(SummaryResult *result, Metric metric, Phase phase) {
    importer_set_phase(result, metric, phase.tokens, phase.time_s > 0 ? phase.rate : NAN);
}

/* Most forms lack a count of tokens, which the lines of progress since offset `from` then give. */
static SummaryResult *add_reply(SummaryTable *summary, const char *text, size_t from,
                                const RegexMatch *match) {
    static Regex processed = {.pattern = "Prompt\\s*+(?:\\[\\w++]\\s*+)?\\(\\d++\\s*+/\\s*+" PRINTED_COUNT
                                         "\\s*+tokens"};
    static Regex generated = {.pattern = "Generating\\s*+\\(" PRINTED_COUNT "\\s*+/"};
    Phase prompt = read_phase(match, PROMPT_GROUPS), generation = read_phase(match, GENERATION_GROUPS);
    double context = printed_number(match, CONTEXT);
    if (match->groups[AMOUNT].start)
        generation.tokens = printed_number(match, AMOUNT);
    offer_count(&generation, last_count(&generated, text, from, match->start));
    estimate_count(&generation);
    offer_count(&prompt, last_count(&processed, text, from, match->start));
    offer_count(&prompt, context - generation.tokens);
    estimate_count(&prompt);

    SummaryResult *result = importer_add(summary, "koboldcpp", match->start);
    double depth = context - generation.tokens - prompt.tokens;
    /* The versions differ in whether the context counts the last token. */
    if (importer_is_count(depth) && depth > 1)
        result->shape.depth = depth;
    set_phase(result, METRIC_PROMPT_TPS, prompt);
    set_phase(result, METRIC_GEN_TPS, generation);
    return result;
}

static void read_replies(SummaryTable *summary, const char *text, size_t length) {
    static Regex welcome = {.pattern = "KoboldCpp\\s*+-\\s*+Version\\s*+(\\d[\\d.]{1,20}+)"};
    char *version = NULL;
    RegexMatch match;
    for (size_t from = 0; regex_find(&reply_line, text, length, from, &match); from = match.end) {
        importer_set_from_last(&version, &welcome, text, from, match.start);
        summary_result_set_text(&add_reply(summary, text, from, &match)->version, version);
    }
    free(version);
}

/* The benchmark is one request, which is left out here if its own line was pasted too. */
static void read_benchmarks(SummaryTable *summary, const char *text, size_t length) {
#define UP_TO(word) "(?s:.{0,200}?)" word ":\\s*+"
    static Regex block = {.pattern = "MaxCtx:\\s*+" PRINTED_COUNT UP_TO("GenAmount")
                              PRINTED_COUNT UP_TO("ProcessingSpeed") PRINTED_REAL
                          "T/s" UP_TO("GenerationSpeed") PRINTED_REAL "T/s"};
    static Regex model = {.pattern = "\\bModel: ([^\n]{1,200}+)\n"};
    static Regex version = {.pattern = "Completed - v(\\d[\\d.]{1,20}+)"};
    enum { MAX_CONTEXT = 1, TOKENS, PROMPT_RATE, GENERATION_RATE, LONGEST_HEAD = 2048 };
    RegexMatch match, line;
    for (size_t from = 0; regex_find(&block, text, length, from, &match); from = match.end) {
        size_t head = match.start - MIN(match.start - from, LONGEST_HEAD);
        double tokens = printed_number(&match, TOKENS), context = printed_number(&match, MAX_CONTEXT);
        if (importer_find_last(&reply_line, text, head, match.start, &line) &&
            printed_number(&line, CONTEXT) == context)
            continue;
        SummaryResult *result = importer_add(summary, "koboldcpp", match.start);
        importer_set_phase(result, METRIC_PROMPT_TPS, context - tokens, printed_number(&match, PROMPT_RATE));
        importer_set_phase(result, METRIC_GEN_TPS, tokens, printed_number(&match, GENERATION_RATE));
        importer_set_from_last(&result->model, &model, text, head, match.start);
        importer_set_from_last(&result->version, &version, text, head, match.start);
    }
}

static void read_text(SummaryTable *summary, const char *text) {
    size_t length = strlen(text);
    read_replies(summary, text, length);
    read_benchmarks(summary, text, length);
}

const Importer KOBOLDCPP = {"koboldcpp", .read_text = read_text};
