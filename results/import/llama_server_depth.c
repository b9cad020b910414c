#include "results/import/llama_server_depth.h"

#include <math.h>

#include "common/util/alloc.h"
#include "results/import/importer.h"
#include "results/text/decimal.h"

/* How far a line may be from the timings that it belongs to, in bytes. */
enum { NEAR_BEFORE = 512, NEAR_AFTER = 2048 };
/* With speculative decoding, a slot may end with this many tokens that were not part of the reply. */
enum { LONGEST_DRAFT = 64 };

#define TASK "task\\s*+" PRINTED_COUNT "\\s*+\\|\\s*+"
#define TIMINGS_HEADING "print_timing:\\s*+id\\s*+\\d++\\s*+\\|\\s*+" TASK

static void read_new_prompts(ServerLog *log, size_t to) {
    static Regex line = {
        .pattern =
            TASK "new\\s*+prompt,[^|]{0,80}?(?:n_prompt_tokens|task\\.n_tokens)\\s*+=\\s*+" PRINTED_COUNT};
    for (RegexMatch match; regex_find(&line, log->text, to, log->scanned, &match); log->scanned = match.end) {
        size_t slot = log->prompt_count++ % MOST_SLOTS;
        log->prompts[slot].task = printed_number(&match, 1);
        log->prompts[slot].tokens = printed_number(&match, 2);
    }
    log->scanned = to;
}

/* A line is used once, because another run in the same text numbers its tasks from 0 again. */
static double take_whole_prompt(ServerLog *log, double task) {
    for (size_t back = 1; !isnan(task) && back <= MIN(log->prompt_count, MOST_SLOTS); back++) {
        size_t slot = (log->prompt_count - back) % MOST_SLOTS;
        if (log->prompts[slot].task == task) {
            log->prompts[slot].task = NAN;
            return log->prompts[slot].tokens;
        }
    }
    return NAN;
}

ServerRequest server_log_request(ServerLog *log, size_t from, size_t at, double task, double computed) {
    /* A logger's prefix can stand between this heading and the timings below it. */
    static Regex heading = {.pattern = TIMINGS_HEADING};
    RegexMatch match;
    if (isnan(task) &&
        importer_find_last(&heading, log->text, MAX(from, at - MIN(at, NEAR_BEFORE)), at, &match))
        task = printed_number(&match, 1);
    read_new_prompts(log, at);
    return (ServerRequest){at, task, computed, take_whole_prompt(log, task)};
}

/* The second form is that of 2024, which ik_llama.cpp still prints. */
static Regex release = {.pattern =
                            "(?|" TASK "stop\\s*+processing:\\s*+n_(?:past|tokens)\\s*+=\\s*+" PRINTED_COUNT
                            ",\\s*+truncated\\s*+=\\s*+(\\d)"
                            "|id_task=" PRINTED_COUNT "\\s++n_ctx=\\d++\\s++n_past=" PRINTED_COUNT
                            "\\s++n_system_tokens=\\d++\\s++n_cache_tokens=\\d++\\s++truncated=([ft]))"};
enum { RELEASED_TASK = 1, SLOT_TOKENS, TRUNCATED };

/* Until October 2025 a slot was released just before its timings, in a line with `n_past`. Since then, and in
 * 2024, it is released after them. */
static bool may_precede_timings(const RegexMatch *match) {
    static Regex of_that_time = {.pattern = "processing:\\s*+n_past"};
    return regex_find(&of_that_time, match->groups[0].start, match->groups[0].length, 0, NULL);
}

/* Whether the release is followed by the timings of a task with its number, and so is another run's. */
static bool precedes_timings(const ServerLog *log, const RegexMatch *match) {
    static Regex heading = {.pattern = "(?s:.{0,200}?)" TIMINGS_HEADING};
    RegexMatch next;
    return may_precede_timings(match) &&
           regex_match_at(&heading, log->text, log->length, match->end, &next) &&
           printed_number(&next, 1) == printed_number(match, RELEASED_TASK);
}

static bool find_release(const ServerLog *log, const ServerRequest *request, RegexMatch *match) {
    size_t at = request->at, end = MIN(log->length, at + NEAR_AFTER);
    if (importer_find_last(&release, log->text, at - MIN(at, NEAR_BEFORE), at, match) &&
        printed_number(match, RELEASED_TASK) == request->task && precedes_timings(log, match))
        return true;
    for (; regex_find(&release, log->text, end, at, match); at = match->end)
        if (printed_number(match, RELEASED_TASK) == request->task)
            return !precedes_timings(log, match);
    return false;
}

double server_log_depth(const ServerLog *log, const ServerRequest *request, double generated) {
    double depth = request->whole_prompt - request->computed;
    RegexMatch match;
    if (!isnan(request->task) && !isnan(generated) && find_release(log, request, &match)) {
        char truncated = *match.groups[TRUNCATED].start;
        if (truncated != '0' && truncated != 'f')
            return 0;
        /* The last generated token never enters the slot. */
        double from_release = printed_number(&match, SLOT_TOKENS) + 1 - generated - request->computed;
        if (isnan(depth) || fabs(depth - from_release) > LONGEST_DRAFT)
            depth = from_release;
    }
    return importer_is_count(depth) ? depth : 0;
}
