/* The regular expressions for the lines of a log that state a fact, and the search for them in a text.
 * patterns/README.md explains their syntax, and the members of the types below. */
#pragma once

#include "common/util/regex.h"
#include "harness/explain/facts/facts.h"

typedef struct LogParser LogParser;
typedef struct LogMatch LogMatch;
typedef void LogAction(LogParser *parser, LogMatch *match);

/* The [format] section of one file of patterns. Any text may be NULL. */
typedef struct LogFormat {
    const Preset *engine; /* the unknown engine for the output of tools, which may be beside any log */
    const struct LogFormat *wraps; /* the engine whose lines this one's log has too, or NULL */
    const char *prefix;            /* identifies the engine, although paste_repair removes it */
    const char *get_log, *url;
    Ini ini; /* owns the texts of the format and its patterns */
} LogFormat;

typedef enum { BEGINS_NOTHING, BEGINS_LOAD, BEGINS_START } Boundary;

typedef struct {
    const char *regex;
    const LogFormat *format;
    LogAction *action;                      /* may be NULL */
    const char *setting, *meaning, *advice; /* for the action; any may be NULL */
    Regex compiled;                         /* filled in at first use */
    FactName fact;                          /* for the action; FACT_COUNT if there is none */
    Boundary begins;
    bool once, ambiguous, main_model_only;
} LogPattern;

/* Of two patterns that match at one place, the earlier is used. */
typedef struct {
    LogPattern *items;
    size_t count;
} LogPatterns;

struct LogMatch {
    const LogPattern *pattern;
    const char *start, *end; /* an action may widen these, to show more as evidence or to consume more */
    double values[4];        /* each {count}, {real} and {size}, in order; a size is in MiB */
    char word[64];           /* the last {word}, or "" */
    const char *word_start;  /* where that word is in the text */
    bool ends_with_number;
};

/* Matches one pattern exactly at `at`, in a text that ends at `end`. The pattern needs only its `regex`. */
bool log_pattern_match(LogPattern *pattern, const char *at, const char *end, LogMatch *match);
/* Returns every match in the order of the text, for the caller to free. Matches may overlap. */
LogMatch *log_patterns_find(LogPatterns patterns, const char *text, size_t *count);
/* The literal text that the pattern starts with, leaving out its numbers. The caller frees the result. */
char *log_pattern_literal(const LogPattern *pattern);
