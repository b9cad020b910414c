/* The actions that follow one server's loads, to tell when it loads a model that it had a moment ago. */
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/explain/logs/actions.h"

enum {
    LONGEST_LEAD = 96, /* the most bytes from the time of a record to its message */
    /* Ollama unloads a model that has been idle for five minutes, so a later load is no fault. */
    KEEP_ALIVE_S = 300,
};

/* The time of the record that the match is in, in seconds, or NaN. Only differences within one server's log
 * matter, so the zone is ignored. */
static double time_of(const LogParser *parser, const LogMatch *match) {
    static LogPattern record = {.regex = "(?s).*time=(?<word>\\d{4}-[\\d-]{5}T[\\d:]{8})"};
    const char *earliest = match->start - MIN(match->start - parser->text, LONGEST_LEAD);
    LogMatch found;
    struct tm fields = {0};
    if (!log_pattern_match(&record, earliest, match->start, &found) ||
        !strptime(found.word, "%Y-%m-%dT%H:%M:%S", &fields))
        return NAN;
    return (double)timegm(&fields);
}

/* The latest load that may have been of this model, or NULL. */
static const RecentLoad *earlier_load(const LogParser *parser, const char *model) {
    for (size_t back = 1; back <= MIN(parser->load_count, MOST_RECENT_LOADS); back++) {
        const RecentLoad *load = &parser->recent_loads[(parser->load_count - back) % MOST_RECENT_LOADS];
        if (text_equal(load->model, model))
            return load;
    }
    return NULL;
}

void count_load(LogParser *parser, const LogMatch *match, const char *model, double seconds) {
    double ended_s = time_of(parser, match);
    const RecentLoad *earlier = earlier_load(parser, model);
    /* Some tools show a log with its newest line first. */
    if (earlier && !(fabs(ended_s - earlier->ended_s) - seconds > KEEP_ALIVE_S)) {
        parser_add(parser, &parser->reloads, match, FACT_RELOADS, 1);
        facts_add(&parser->reloads, FACT_RELOAD_S, seconds, NULL);
        if (*model)
            facts_set(&parser->reloads, FACT_SAME_MODEL, 1, NULL);
    }
    RecentLoad *load = &parser->recent_loads[parser->load_count++ % MOST_RECENT_LOADS];
    snprintf(load->model, sizeof load->model, "%s", model);
    load->ended_s = ended_s;
}

/* Ollama prints this line once for each request that waited for the load, so a repeat is another load only if
 * it began after the former had ended. */
static void on_loaded(LogParser *parser, LogMatch *match) {
    double seconds = match->values[0];
    if (!(seconds > 0))
        return;
    if (parser_run(parser)->counted_as_load && parser->load_count) {
        const RecentLoad *latest = &parser->recent_loads[(parser->load_count - 1) % MOST_RECENT_LOADS];
        if (!(fabs(time_of(parser, match) - latest->ended_s) > fmax(seconds - 1, 1)))
            return;
        parser_begin_load(parser);
    }
    OpenRun *open = parser_run(parser);
    open->loaded = open->counted_as_load = true;
    parser_set(parser, match, FACT_FITS_BY_TRIAL, 1);
    count_load(parser, match, open->model, seconds);
}

static void on_model(LogParser *parser, LogMatch *match) {
    memcpy(parser_run(parser)->model, match->word, sizeof match->word);
}

static void on_eviction(LogParser *parser, LogMatch *match) {
    parser_add(parser, &parser->reloads, match, FACT_EVICTIONS, 1);
}

const NamedAction RELOAD_ACTIONS[] = {
    {"loaded", on_loaded}, {"model", on_model}, {"eviction", on_eviction}, {0}};
