/* Imports what vLLM's and SGLang's serving benchmarks print. Each block becomes the JSON that the program
 * would have saved.
 *
 *     ============ Serving Benchmark Result ============
 *     Successful requests:                     200
 *     Output token throughput (tok/s):         1000.00
 *     Median TTFT (ms):                        60.00
 */
#include <ctype.h>
#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "results/import/serving_bench.h"
#include "results/text/decimal.h"

/* The kinds of line, in the order in which a block has them. */
typedef enum { LINE_SETTING, LINE_COUNT, LINE_FIGURE } LineKind;

/* A label is in lower case, and without its spaces and its unit. */
static const struct {
    const char *label, *key;
    LineKind kind;
} LINES[] = {
    {"backend", "backend", LINE_SETTING},
    {"trafficrequestrate", "request_rate", LINE_SETTING},
    {"requestrateconfigured", "request_rate", LINE_SETTING},
    {"maximumrequestconcurrency", "max_concurrency", LINE_SETTING},
    {"maxrequestconcurrency", "max_concurrency", LINE_SETTING},
    {"maxreqeuestconcurrency", "max_concurrency", LINE_SETTING}, /* as SGLang spelt it until 2025 */
    {"successfulrequests", "completed", LINE_SETTING},
    {"failedrequests", "failed", LINE_SETTING},
    {"totalinputtokens", "total_input_tokens", LINE_COUNT},
    {"totalgeneratedtokens", "total_output_tokens", LINE_COUNT},
    {"totalgeneratedtokens(retokenized)", "total_output_tokens_retokenized", LINE_COUNT},
    {"outputtokenthroughput", "output_throughput", LINE_FIGURE},
    {"mediane2elatency", "median_e2e_latency_ms", LINE_FIGURE},
    {"mediane2el", "median_e2el_ms", LINE_FIGURE},
    {"medianttft", "median_ttft_ms", LINE_FIGURE},
    {"p90ttft", "p90_ttft_ms", LINE_FIGURE},
    {"p99ttft", "p99_ttft_ms", LINE_FIGURE},
    {"mediantpot", "median_tpot_ms", LINE_FIGURE},
    {"medianitl", "median_itl_ms", LINE_FIGURE},
    {"p99itl", "p99_itl_ms", LINE_FIGURE},
};

/* The peak's line has "output" in lower case, and so does not match. Until 2024 the unit followed the
 * number. */
/* clang-format off */
static Regex labelled_value = {.pattern =
    "(Backend(?=:\\s*+[a-z][-a-z]*+(?s:.{0,200}?)Traffic)|Traffic\\s++request\\s++rate"
    "|Request\\s++rate\\s++configured|Max(?:imum)?\\s++reqe?uest\\s++concurrency"
    "|(?:Successful|Failed)\\s++requests|Total\\s++(?:input|generated)\\s++tokens(?:\\s*+\\(retokenized\\))?"
    "|Output\\s++(?i:token\\s++throughput)"
    "|(?:Median|P9[09])\\s++(?:TTFT|TPOT|ITL|E2EL|E2E\\s++Latency))"
    "(\\s*+\\((?:ms|tok/s|RPS)\\))?:\\s*+"
    "(?:" PRINTED_REAL "(\\s*+(?:ms|tokens/s))?|([a-z][-a-z]{0,40}+|None))"};
/* clang-format on */
enum { LABEL = 1, UNIT_BEFORE, NUMBER, UNIT_AFTER, WORD };

/* People put two blocks side by side, or list one line of many blocks. So a label that comes several times
 * in a row belongs to as many reports. */
typedef struct {
    SummaryTable *summary;
    cJSON *reports; /* an array */
    cJSON *current; /* the report that got the last line */
    size_t last_line, at;
    bool has_figures;
} ConsoleReader;

/* COUNT_OF(LINES) if the label is none of them. */
static size_t find_line(RegexGroup label) {
    Buf plain = {0};
    for (size_t i = 0; i < label.length; i++)
        if (!isspace((unsigned char)label.start[i]))
            buf_putc(&plain, (char)tolower((unsigned char)label.start[i]));
    size_t line = 0;
    while (line < COUNT_OF(LINES) && !text_equal(LINES[line].label, plain.data))
        line++;
    buf_release(&plain);
    return line;
}

static void end_block(ConsoleReader *reader) {
    cJSON *report = NULL;
    cJSON_ArrayForEach(report, reader->reports) {
        /* The versions of vLLM that count failures print every rate but "inf". */
        if (json_get(report, "failed") && !json_get(report, "request_rate"))
            json_add_text(report, "request_rate", "inf");
        if (reader->has_figures)
            serving_bench_add_report(reader->summary, report, reader->at++);
    }
    cJSON_Delete(reader->reports);
    *reader = (ConsoleReader){.summary = reader->summary};
}

/* Chooses the report for a line at offset `at`. */
static cJSON *report_for(ConsoleReader *reader, size_t line, size_t at) {
    const char *key = LINES[line].key;
    bool is_repeat = reader->current && line == reader->last_line;
    if (reader->reports && !is_repeat) {
        bool is_set = json_get(reader->reports->child, key) != NULL;
        /* vLLM prints its limit of concurrency both above the block and in it. */
        bool may_repeat = text_equal(key, "max_concurrency") || text_equal(key, "request_rate");
        if (reader->has_figures ? is_set || LINES[line].kind != LINE_FIGURE : is_set && !may_repeat)
            end_block(reader);
    }
    if (!reader->reports) {
        reader->reports = cJSON_CreateArray();
        reader->at = at;
    }
    cJSON *next = is_repeat ? reader->current->next : reader->reports->child;
    reader->current = next ? next : json_push_object(reader->reports);
    reader->last_line = line;
    cJSON_DeleteItemFromObjectCaseSensitive(reader->current, key);
    return reader->current;
}

static void take_line(ConsoleReader *reader, size_t line, const RegexMatch *match) {
    const RegexGroup *groups = match->groups;
    double number = printed_number(match, NUMBER);
    bool is_figure = LINES[line].kind == LINE_FIGURE;
    if (is_figure && !((groups[UNIT_BEFORE].start || groups[UNIT_AFTER].start) &&
                       printed_has_two_decimals(groups[NUMBER])))
        return;
    cJSON *report = report_for(reader, line, match->start);
    reader->has_figures |= is_figure;
    if (isnan(number)) {
        char *word = regex_group_copy(match, groups[WORD].start ? WORD : NUMBER);
        json_add_text(report, LINES[line].key, word);
        free(word);
    } else {
        cJSON_AddNumberToObject(report, LINES[line].key, number);
    }
}

static void read_text(SummaryTable *summary, const char *text) {
    ConsoleReader reader = {.summary = summary};
    size_t length = strlen(text);
    RegexMatch match;
    for (size_t from = 0; regex_find(&labelled_value, text, length, from, &match); from = match.end) {
        size_t line = find_line(match.groups[LABEL]);
        if (line < COUNT_OF(LINES))
            take_line(&reader, line, &match);
    }
    end_block(&reader);
}

const Importer SERVING_CONSOLE = {"vLLM's and SGLang's benchmark output", .read_text = read_text};
