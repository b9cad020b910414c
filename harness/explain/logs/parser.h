/* The state of parsing one text, and its division into runs. Sizes are in MiB. */
#pragma once

#include "harness/explain/logs/log.h"

enum { MOST_DEVICES = 16, MOST_RECENT_LOADS = 16 };

/* A GPU, with the buffers that one load put on it. 0 means unknown. */
typedef struct {
    char name[sizeof((LogMatch *)0)->word];
    double free, weights, kv, compute;
} Device;

typedef struct {
    double sum, count;
} Mean;

/* A run while it is being read. */
typedef struct {
    LogRun run;
    const LogFormat *format;  /* of the outermost engine that printed one of its lines, or NULL */
    bool has_content;         /* a line that only an engine prints has stated something */
    bool loaded;              /* the load has got so far that the first lines of a load must be another's */
    bool inherits_gpus;       /* only an earlier load has shown the GPUs */
    bool reported_layers;     /* the engine has said how many layers it offloaded */
    bool only_wrapper_placed; /* the latest buffer was named by a wrapper, and may be only its estimate */
    bool in_draft;            /* the current lines are about the draft model of speculative decoding */
    double cpu_compute, gpu_compute;
    double layers_on_cpu, layers_on_gpu; /* from the lines that give each layer's device */
    Device *devices;
    size_t device_count;
    char model[sizeof((LogMatch *)0)->word]; /* tells the model from others; "" if it is not known */
    bool counted_as_load;                    /* it is among the parser's recent loads */

    /* About its requests. */
    int last_phase;
    double sample_total_ms, sample_ms; /* of the request whose timers are being read; 0 if unknown */
    double reusable_tokens;            /* of the prompt that is being read; NaN if unknown */
    Strings sample_line, reusable_line;
    double cached_tokens, prompt_tokens; /* what the slot held, and the prompt that follows; 0 if unknown */
    double follow_ups;                   /* the prompts that followed a long one */
    double last_prompt_tokens, growing_prompts;
    Mean accepted_length, accepted_pct;
} OpenRun;

typedef struct {
    char model[sizeof((LogMatch *)0)->word];
    double ended_s; /* NaN if the log has no times */
} RecentLoad;

struct LogParser {
    const char *text, *text_end;
    Buf evidence;  /* holds the result of parser_evidence */
    OpenRun *runs; /* the last is the current one */
    size_t run_count;
    size_t *seen_in;  /* for each pattern, the start or run in which it last matched, counted from 1 */
    Strings hardware; /* as in LogText */
    const LogPattern *device_pattern; /* the pattern that matched the latest list of devices */
    Strings devices;                  /* the names in that list */
    /* About the loads of one server. */
    RecentLoad recent_loads[MOST_RECENT_LOADS]; /* a ring */
    size_t load_count;
    Facts reloads; /* moved to the server's last run when it ends */
};

void parser_init(LogParser *parser, const char *text);
/* Applies one match, after it has begun a new start or load if the match shows one. */
void parser_apply(LogParser *parser, LogMatch *match);
/* Call this once, after the last match. */
void parser_finish(LogParser *parser);
void parser_release(LogParser *parser);
/* Ends the current run. The next has the facts about the same start. */
void parser_begin_load(LogParser *parser);
/* Whether llama.cpp only tried out a placement, by loading the model into buffers of no size. */
bool run_is_trial(const OpenRun *open);
void log_run_release(LogRun *run);

/* The results of these two last until a new run begins. */
static inline OpenRun *parser_run(const LogParser *parser) {
    return &parser->runs[parser->run_count - 1];
}

static inline Facts *parser_facts(const LogParser *parser) {
    return &parser_run(parser)->run.facts;
}

static inline double parser_fact(const LogParser *parser, FactName name) {
    return fact(parser_facts(parser), name);
}

/* The text to show as evidence: the match's whole line, or only the match if the line is long or has a home
 * path. The result lasts until the next call. */
const char *parser_evidence(LogParser *parser, const LogMatch *match);
/* Sets a fact of the current run, with the match as its evidence. */
void parser_set(LogParser *parser, const LogMatch *match, FactName name, double value);
/* Adds to a fact of `facts`. Only the first few matches become evidence. */
void parser_add(LogParser *parser, Facts *facts, const LogMatch *match, FactName name, double value);
void parser_forget(LogParser *parser, FactName name);
/* These two set one of the engine's settings. */
void settings_set_number(Facts *facts, const char *setting, double value);
void settings_set_text(Facts *facts, const char *setting, const char *text);
