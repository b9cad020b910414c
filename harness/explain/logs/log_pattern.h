/* The shapes of the lines that say something, and finding them in a text. */
#pragma once

#include "harness/explain/facts/facts.h"

typedef struct LogReading LogReading;
typedef struct LogMatch LogMatch;

/* A pattern is scan.h's, and starts with three plain characters. Also, '@' stands for a word, '~' for a size
 * with its unit, which gives MiB, and '*' for the little text there may be before what follows. */
typedef struct { /* NOLINT(clang-analyzer-optin.performance.Padding): tables give these in this order. */
    const char *pattern;
    void (*take)(LogReading *reading, LogMatch *match); /* NULL if it only shows whose log this is */
    FactName fact;                                      /* for the `take` functions that ask for one */
    const char *setting;
    bool weak; /* other text may look the same, so it counts only in a log that is known to be the family's */
} LogPattern;

typedef struct {
    EngineFamily family;        /* FAMILY_UNKNOWN for what people paste beside any log */
    const LogPattern *patterns; /* up to a zeroed one; of two that match at one place, the first counts */
    const char *prefix;         /* one that shows the family, but that paste_repair removes; or NULL */
} LogFormat;

struct LogMatch {
    const LogFormat *reader;
    const LogPattern *pattern_row;
    const char *start, *end; /* `take` may widen these, to quote or to use up more */
    double values[4];
    char word[64];
};

/* The text's hits in order, to be freed. They may overlap. `readers` ends with NULL. */
LogMatch *log_patterns_find(const LogFormat *const *readers, const char *text, size_t *count);

/* The lines around the last few places where each shape may stand in text that is not yet repaired, to be
 * freed. The result's size is bounded, whatever the input's. */
char *log_patterns_narrow(const LogFormat *const *readers, const char *bytes, size_t size);
