#include "harness/explain/logs/log.h"

#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/explain/logs/derived_facts.h"
#include "harness/explain/logs/excerpt.h"
#include "harness/explain/logs/formats.h"
#include "harness/explain/logs/repair.h"

enum {
    LARGEST_WHOLE_LOG = 256 << 10, /* a log of more bytes than this is cut down to an excerpt first */
    MOST_RATES = 8,
};

/* Whether a line that only this engine prints is in the text. `bytes` is the text before its repair. */
static bool is_identified(const LogFormat *format, const LogMatch *matches, size_t count, const char *bytes,
                          size_t size) {
    for (size_t i = 0; i < count; i++)
        if (matches[i].pattern->format == format && !matches[i].pattern->ambiguous)
            return true;
    return format->prefix && memmem(bytes, size, format->prefix, strlen(format->prefix));
}

static void apply_format(bool *applies, const LogFormat *format) {
    for (; format; format = format->wraps)
        applies[format - log_formats().items] = true;
}

/* Sets `applies` for each format whose patterns are to be used. Returns the engine to assume for lines that
 * do not show their own, or NULL. That is a wrapper, if the text has one. */
static const LogFormat *identify_engines(bool *applies, const LogMatch *matches, size_t count,
                                         const char *bytes, size_t size) {
    LogFormats formats = log_formats();
    const LogFormat *outermost = NULL;
    for (const LogFormat *format = formats.items; format < formats.items + formats.count; format++) {
        bool of_tools = format->engine == preset_unknown();
        if (!of_tools && !is_identified(format, matches, count, bytes, size))
            continue;
        apply_format(applies, format);
        if (!of_tools && (!outermost || format->wraps))
            outermost = format;
    }
    return outermost;
}

static void apply_matches(LogParser *parser, LogMatch *matches, size_t count, const bool *applies) {
    const char *consumed = parser->text;
    for (LogMatch *match = matches; match < matches + count; match++) {
        const LogPattern *pattern = match->pattern;
        if (match->start < consumed || !applies[pattern->format - log_formats().items])
            continue;
        const char *start = match->start;
        parser_apply(parser, match);
        /* What a pattern skips over is left for other patterns. */
        if (pattern->action)
            consumed = strstr(pattern->regex, "{skip}") ? start + 1 : match->end;
    }
    parser_finish(parser);
}

/* A wrapper's lines may all be missing from a run, but an engine that says which build it is was run by
 * itself. */
static const Preset *engine_of_run(const OpenRun *open, const LogFormat *outermost, const Preset *mentioned) {
    if (!open->format)
        return outermost ? outermost->engine : mentioned;
    bool wrapped = outermost && outermost->wraps == open->format &&
                   (outermost->prefix || !json_get(open->run.facts.settings, "build"));
    return wrapped ? outermost->engine : open->format->engine;
}

/* Moves the runs that state something into `log`, and numbers them. */
static void take_runs(LogText *log, LogParser *parser) {
    size_t starts = 0, loads = 0, last_start = 0;
    for (OpenRun *open = parser->runs; open < parser->runs + parser->run_count; open++) {
        bool is_last_chance = open == parser_run(parser) && !log->run_count;
        if (!is_last_chance && (!(open->has_content || open->loaded) || run_is_trial(open)))
            continue;
        if (open->run.start != last_start) {
            starts++;
            loads = 0;
        }
        last_start = open->run.start;
        LogRun *run = PUSH(log->runs, log->run_count);
        *run = open->run;
        run->start = starts;
        run->load = ++loads;
        if (!log->engine)
            log->engine = run->facts.engine;
        open->run = (LogRun){0};
    }
}

static void read_rates(LogText *log, const char *text) {
    static Regex rate = {.pattern = "(?i)(?<![\\w.,])\\d{1,6}(?:[.,]\\d{1,3})? ?"
                                    "(?:t(?:ok(?:en)?s?|k)? ?(?:/ ?|per )s(?:ec(?:ond)?)?|tps)\\b"};
    for (size_t i = 0; i < log->run_count; i++)
        if (log->runs[i].request_count)
            return;
    RegexMatch found;
    size_t length = strlen(text);
    for (size_t from = 0; log->rates.count < MOST_RATES && regex_find(&rate, text, length, from, &found);
         from = found.end)
        strings_adopt(&log->rates, regex_group_copy(&found, 0));
}

void log_text_read(LogText *log, const char *bytes, size_t size) {
    *log = (LogText){.complete = true};
    char *excerpt =
        size > LARGEST_WHOLE_LOG ? log_excerpt(log_patterns(), bytes, size, &log->complete) : NULL;
    if (excerpt) {
        bytes = excerpt;
        size = strlen(excerpt);
    }
    char *text = log_repair(bytes, size);
    size_t count;
    LogMatch *matches = log_patterns_find(log_patterns(), text, &count);
    bool *applies = xcalloc(log_formats().count, sizeof *applies);
    const LogFormat *outermost = identify_engines(applies, matches, count, bytes, size);
    const Preset *mentioned = preset_of_engine(text);
    if (!outermost || log_format_of(mentioned)->wraps == outermost)
        apply_format(applies, log_format_of(mentioned));
    LogParser parser;
    parser_init(&parser, text);
    apply_matches(&parser, matches, count, applies);
    for (OpenRun *open = parser.runs; open < parser.runs + parser.run_count; open++)
        open->run.facts.engine = engine_of_run(open, outermost, mentioned);
    derive_facts(parser.runs, parser.run_count);
    take_runs(log, &parser);
    log->recognised = outermost != NULL;
    strings_add_all(&log->hardware, &parser.hardware);
    read_rates(log, text);
    parser_release(&parser);
    free(applies);
    free(matches);
    free(text);
    free(excerpt);
}

void log_text_release(LogText *log) {
    for (size_t i = 0; i < log->run_count; i++)
        log_run_release(&log->runs[i]);
    free(log->runs);
    strings_release(&log->hardware);
    strings_release(&log->rates);
    *log = (LogText){0};
}

static void take_known_facts(Facts *facts, const Facts *found) {
    for (FactName name = 0; name < FACT_COUNT; name++)
        if (!isnan(fact(found, name)))
            facts_copy(facts, name, &found->facts[name]);
    json_merge(facts->settings, found->settings);
    if (facts->engine == preset_unknown())
        facts->engine = found->engine;
}

void log_read_facts(Facts *facts, const char *bytes, size_t size) {
    LogText log;
    log_text_read(&log, bytes, size);
    /* What a server prints after its last load, such as a new search for GPUs, still belongs to that load. */
    size_t first = log.run_count - 1;
    while (first && !log.runs[first].shows_load)
        first--;
    for (size_t i = first; log.recognised && i < log.run_count; i++)
        take_known_facts(facts, &log.runs[i].facts);
    log_text_release(&log);
}
