#include "harness/explain/logs/excerpt.h"

#include <string.h>

#include "common/util/alloc.h"

enum {
    LEAST_PER_PATTERN = 128, /* a load may print one line for each layer, and few models have more layers */
    MOST_PER_PATTERN = 2048,
    MOST_KEPT = 8192,      /* of all the patterns together, unless each is down to its least */
    LONGEST_CONTEXT = 768, /* in bytes on each side of an occurrence, for a log whose lines were joined */
    LONGEST_SPACING = 48,  /* the most bytes between two letters of a literal */
    BUCKETS = 1 << 15,
};

/* The search for one pattern. Each keeps its own occurrences, so that a day of timing lines does not push out
 * the lines from when the model was loaded. */
typedef struct Search {
    char *literal;
    struct Search *next_in_bucket;
    size_t found;
    size_t *latest; /* a ring of up to MOST_PER_PATTERN offsets */
} Search;

/* Hashes three bytes, so that most places in the text need no comparison at all. */
static size_t bucket_of(const char *at) {
    const unsigned char *bytes = (const unsigned char *)at;
    return ((size_t)bytes[0] << 10 ^ (size_t)bytes[1] << 5 ^ bytes[2]) % BUCKETS;
}

static bool is_letter(char byte) {
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z');
}

/* Only letters are compared, because pasting changes spacing and punctuation, and numbers vary. */
static bool has_letters_of(const char *at, const char *literal) {
    for (; *literal; literal++) {
        if (!is_letter(*literal))
            continue;
        for (int room = LONGEST_SPACING; room && *at && !is_letter(*at); room--)
            at++;
        if (*at++ != *literal)
            return false;
    }
    return true;
}

/* A log that was truncated while it was open has NULs, and so has one that is partly UTF-16. */
static char *without_nuls(const char *bytes, size_t *size) {
    char *text = xrealloc(NULL, *size + 1);
    size_t length = 0;
    for (size_t i = 0; i < *size; i++)
        if (bytes[i])
            text[length++] = bytes[i];
    text[length] = '\0';
    *size = length;
    return text;
}

static int by_offset(const void *a, const void *b) {
    size_t first = *(const size_t *)a, second = *(const size_t *)b;
    if (first == second)
        return 0;
    return first < second ? -1 : 1;
}

static void note_occurrence(Search *search, size_t offset) {
    if (search->found < MOST_PER_PATTERN)
        *PUSH(search->latest, search->found) = offset;
    else
        search->latest[search->found++ % MOST_PER_PATTERN] = offset;
}

static void run_searches(Search *searches, size_t count, const char *text, size_t size) {
    struct {
        Search *first;
    } *buckets = xcalloc(BUCKETS, sizeof *buckets);
    for (size_t i = 0; i < count; i++) {
        size_t bucket = bucket_of(searches[i].literal);
        searches[i].next_in_bucket = buckets[bucket].first;
        buckets[bucket].first = &searches[i];
    }
    for (size_t at = 0; at + 2 < size; at++)
        for (Search *search = buckets[bucket_of(text + at)].first; search; search = search->next_in_bucket)
            if (has_letters_of(text + at, search->literal))
                note_occurrence(search, at);
    free(buckets);
}

/* How many occurrences of each pattern the excerpt has room for. */
static size_t excerpt_share(const Search *searches, size_t count) {
    size_t share = MOST_PER_PATTERN;
    for (; share > LEAST_PER_PATTERN; share /= 2) {
        size_t kept = 0;
        for (size_t i = 0; i < count; i++)
            kept += MIN(searches[i].found, share);
        if (kept <= MOST_KEPT)
            break;
    }
    return share;
}

/* Returns the sorted offsets of the latest occurrences, for the caller to free. */
static size_t *find_occurrences(LogPatterns patterns, const char *text, size_t size, size_t *count,
                                bool *complete) {
    Search *searches = xcalloc(patterns.count, sizeof *searches);
    for (size_t i = 0; i < patterns.count; i++)
        searches[i].literal = log_pattern_literal(&patterns.items[i]);
    run_searches(searches, patterns.count, text, size);
    size_t share = excerpt_share(searches, patterns.count), *offsets = NULL;
    *count = 0;
    *complete = true;
    for (size_t i = 0; i < patterns.count; i++) {
        const Search *search = &searches[i];
        /* A line that only identifies the engine, or names a GPU, says no more for being repeated. */
        const LogPattern *pattern = &patterns.items[i];
        bool states_facts = (pattern->action || pattern->begins) && pattern->fact != FACT_GPU_NAMED;
        size_t kept = MIN(search->found, states_facts ? share : LEAST_PER_PATTERN);
        if (states_facts && kept < search->found)
            *complete = false;
        for (size_t j = search->found - kept; j < search->found; j++)
            *PUSH(offsets, *count) = search->latest[j % MOST_PER_PATTERN];
        free(search->literal);
        free(search->latest);
    }
    if (offsets)
        qsort(offsets, *count, sizeof *offsets, by_offset);
    free(searches);
    return offsets;
}

/* Adds the line at `offset` and its two neighbours, in case the line was wrapped. The text before `copied`
 * has been dealt with already. Returns the new value for `copied`. */
static size_t add_lines(Buf *out, const char *text, size_t offset, size_t copied) {
    size_t from = offset, to = offset;
    for (int breaks = 0; from > copied && offset - from < LONGEST_CONTEXT; from--)
        if (text[from - 1] == '\n' && ++breaks == 2)
            break;
    for (int breaks = 0; text[to] && to - offset < LONGEST_CONTEXT && breaks < 2; to++)
        if (text[to] == '\n')
            breaks++;
    if (from > copied)
        buf_putc(out, '\n');
    from = MAX(from, copied);
    to = MAX(to, from);
    buf_add(out, text + from, to - from);
    return to;
}

char *log_excerpt(LogPatterns patterns, const char *bytes, size_t size, bool *complete) {
    char *text = without_nuls(bytes, &size);
    size_t count;
    size_t *offsets = find_occurrences(patterns, text, size, &count, complete);
    Buf out = {0};
    for (size_t i = 0, copied = 0; i < count; i++)
        copied = add_lines(&out, text, offsets[i], copied);
    free(offsets);
    free(text);
    return buf_take(&out);
}
