/* The regular expressions for the lines of a log that state a fact, and the search for them in a text. */
#pragma once

#include "common/util/regex.h"
#include "harness/explain/facts/facts.h"

/* Parts to build a regular expression from. Its capturing groups must all have the names that these use.
 *
 * COUNT is a whole number, whose digits may be grouped in threes. REAL may have a decimal point or comma, or
 * be "inf" or "nan", which give NaN. SIZE is a REAL with a unit, and gives MiB. */
#define COUNT "(?<count>(?>\\d{1,3}(?:[.,'\\x20]\\d{3}(?!\\d))+|\\d+))"
#define DECIMAL "(?>(?:\\d{1,3}(?:['\\x20]\\d{3}(?!\\d))+|\\d+)(?:[.,]\\d+)*)"
#define REAL "(?<real>" DECIMAL "|[-+]?(?i:inf|nan)(?:\\(ind\\))?)"
#define SIZE "(?<real>" DECIMAL ") (?<unit>[MG]i?B|KiB|B)"
#define WORD "(?<word>[^\\s\"',)]{1,63}+)"
/* Skips to the nearest match of `regex`. The limit allows for Ollama's long description of a GPU. */
#define SKIP_TO(regex) "(?>(?s:.{0,320}?)" regex ")"

typedef struct LogParser LogParser;
typedef struct LogMatch LogMatch;

typedef struct { /* NOLINT(clang-analyzer-optin.performance.Padding): tables give these in this order. */
    /* In the syntax of PCRE2. Pasting changes a log's spacing, so each space is compiled as \s*. In a
     * LogFormat, a regex must start with at least three literal characters, by which excerpt.c finds its
     * lines, and must have | only inside a group. */
    const char *regex;
    void (*handler)(LogParser *parser, LogMatch *match); /* NULL if a match only identifies the engine */
    FactName fact;                                       /* this and `setting` are for the handler */
    const char *setting;
    bool ambiguous; /* other programs may print the same, so a match does not identify the engine */
    Regex compiled; /* filled in at first use */
} LogPattern;

typedef struct {
    const char *preset;   /* the engine's preset; NULL for the output of tools, which may be beside any log */
    LogPattern *patterns; /* ends with a zeroed row; of two that match at one place, the first is used */
    bool wraps_llama_cpp; /* the engine's log also has llama.cpp's lines */
    const char *prefix; /* a line prefix that identifies the engine, but that paste_repair removes; or NULL */
} LogFormat;

struct LogMatch {
    const LogFormat *format;
    const LogPattern *pattern;
    size_t pattern_rank;     /* the pattern's place among those of all the formats */
    const char *start, *end; /* a handler may widen these, to show more as evidence or to consume more */
    double values[4];        /* each COUNT, REAL and SIZE, in order */
    char word[64];           /* the last WORD, or "" */
    const char *word_start;  /* where that word is in the text */
    bool ends_with_number;
};

/* Matches one pattern exactly at `at`, in a text that ends at `end`. */
bool log_pattern_match(LogPattern *pattern, const char *at, const char *end, LogMatch *match);
/* Returns every match of the formats' patterns in the order of the text, for the caller to free. Matches may
 * overlap. `formats` ends with NULL. */
LogMatch *log_patterns_find(const LogFormat *const *formats, const char *text, size_t *count);
/* The literal text that the pattern starts with, leaving out its numbers. The caller frees the result. */
char *log_pattern_literal(const LogPattern *pattern);
