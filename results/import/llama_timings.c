/* Imports the timing lines of llama.cpp, llama-server and the programs that embed them:
 *
 *     ...: prompt eval time =  210.46 ms /  64 tokens ( 3.29 ms per token, 304.10 tokens per second)
 *     ...:        eval time = 5120.33 ms / 255 runs   (20.08 ms per token,  49.80 tokens per second)
 *
 * The name before the colon has changed many times, and is not read. The forms of 2023 are read too, because
 * old bug reports have them. */
#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "results/import/importer.h"
#include "results/import/llama_server_depth.h"
#include "results/text/decimal.h"

/* A prompt's line, whose result waits for the generation's line of the same request. */
typedef struct {
    bool is_waiting;
    size_t end;    /* the offset after the line */
    double task;   /* llama-server's id for the request, or NaN */
    size_t result; /* an index into the summary table */
    ServerRequest request;
} PromptLine;

/* The last MOST_SLOTS prompt lines, as a ring. The lines of llama-server's slots may be interleaved. */
typedef struct {
    PromptLine lines[MOST_SLOTS];
    size_t added;
} RecentPrompts;

/* The task of the line whose "eval" is at offset `at`, or NaN. llama-server names the task just before the
 * timing or, in the versions of 2024, later in the line. */
static double task_of(const char *text, size_t at) {
    enum { LONGEST_TAG = 48, LONGEST_TAIL = 256 };
    static Regex before = {.pattern = "(?i)task\\s*" PRINTED_COUNT "\\s*\\|\\s*(?:prompt\\s*)?\\z"};
    static Regex after = {.pattern = "(?i)[^\n]{0,200}?id_task=" PRINTED_COUNT};
    RegexMatch match;
    if (regex_find(&before, text, at, at - MIN(at, LONGEST_TAG), &match) ||
        regex_match_at(&after, text, at + strnlen(text + at, LONGEST_TAIL), at, &match))
        return printed_number(&match, 1);
    return NAN;
}

/* Whether one request's block of lines ends, or another's starts, between two offsets. */
static bool has_request_boundary(const char *text, size_t from, size_t to) {
    static Regex boundary = {.pattern = "(?i)total time|load time"};
    return regex_find(&boundary, text, to, from, NULL);
}

/* The prompt line that belongs to the generation line at offset `at`, or NULL. */
static PromptLine *find_prompt(RecentPrompts *prompts, const char *text, size_t at, double task) {
    for (size_t back = 1; back <= MIN(prompts->added, MOST_SLOTS); back++) {
        PromptLine *prompt = &prompts->lines[(prompts->added - back) % MOST_SLOTS];
        /* Without tasks, the only candidate is the last prompt line, if it is in the same block. */
        bool is_unnamed_neighbour = back == 1 && (isnan(task) || isnan(prompt->task));
        if (is_unnamed_neighbour && prompt->is_waiting && has_request_boundary(text, prompt->end, at))
            prompt->is_waiting = false;
        if (is_unnamed_neighbour || prompt->task == task)
            return prompt->is_waiting ? prompt : NULL;
    }
    return NULL;
}

static void read_eval_lines(SummaryTable *summary, const char *text, size_t length) {
    /* The versions before mid-2023 print no rate. */
    static Regex line = {.pattern = "(?i)eval\\s*time\\s*=\\s*" PRINTED_REAL "\\s*ms\\s*/\\s*" PRINTED_COUNT
                                    "\\s*(?:runs|tokens)(?:\\s*\\(\\s*" PRINTED_REAL
                                    "\\s*ms\\s*per\\s*token\\s*,\\s*" PRINTED_REAL "\\s*tokens)?"};
    enum { TIME_MS = 1, TOKENS, MS_PER_TOKEN, RATE };
    RecentPrompts prompts = {0};
    ServerLog log = {.text = text, .length = length};
    RegexMatch match;
    for (size_t from = 0; regex_find(&line, text, length, from, &match); from = match.end) {
        double tokens = printed_number(&match, TOKENS), task = task_of(text, match.start);
        double rate = importer_rate(printed_number(&match, RATE), tokens, printed_number(&match, TIME_MS));
        if (importer_is_prompt_eval(text, match.start)) {
            ServerRequest request = server_log_request(&log, from, match.start, task, tokens);
            SummaryResult *result = importer_add(summary, "llama.cpp", match.start);
            result->shape.depth = server_log_depth(&log, &request, NAN);
            importer_set_phase(result, METRIC_PROMPT_TPS, tokens, rate);
            prompts.lines[prompts.added++ % MOST_SLOTS] = (PromptLine){.is_waiting = true,
                                                                       .end = match.end,
                                                                       .task = task,
                                                                       .result = summary->count - 1,
                                                                       .request = request};
            continue;
        }
        PromptLine *prompt = find_prompt(&prompts, text, match.start, task);
        SummaryResult *result =
            prompt ? &summary->entries[prompt->result] : importer_add(summary, "llama.cpp", match.start);
        if (prompt) {
            prompt->is_waiting = false;
            result->shape.depth = server_log_depth(&log, &prompt->request, tokens);
        }
        importer_set_phase(result, METRIC_GEN_TPS, tokens, rate);
    }
}

/* The versions of March 2023 print one time for all tokens. */
static void read_predict_lines(SummaryTable *summary, const char *text, size_t length) {
    static Regex line = {.pattern = "predict\\s*time\\s*=\\s*" PRINTED_REAL "\\s*ms\\s*/\\s*" PRINTED_REAL
                                    "\\s*ms\\s*per\\s*token"};
    RegexMatch match;
    for (size_t from = 0; regex_find(&line, text, length, from, &match); from = match.end)
        importer_set_phase(importer_add(summary, "llama.cpp", match.start), METRIC_GEN_TPS, NAN,
                           1000 / printed_number(&match, 2));
}

static void read_text(SummaryTable *summary, const char *text) {
    size_t length = strlen(text);
    read_eval_lines(summary, text, length);
    read_predict_lines(summary, text, length);
}

const Importer LLAMA_TIMINGS = {"llama.cpp timing lines", .read_text = read_text};
