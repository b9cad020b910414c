#include <string.h>

#include "common/util/alloc.h"
#include "harness/explain/logs/log_pattern_index.h"

/* A load may say the same of each layer, and few models have more. The reach is for lines that were joined.
 */
enum { KEPT = 128, REACH = 768, LONGEST_SPACING = 48 };

static bool is_letter(char byte) {
    return (unsigned)((byte | 0x20) - 'a') < 26;
}

/* Damage changes spacing, marks and numbers, so this compares only the letters, up to the first wildcard. */
static bool may_match(const char *at, const char *pattern) {
    for (; *pattern && *pattern != '@' && *pattern != '*' && *pattern != '~'; pattern++)
        if (is_letter(*pattern)) {
            for (int room = LONGEST_SPACING; room && *at && !is_letter(*at); room--)
                at++;
            if (*at++ != *pattern)
                return false;
        }
    return true;
}

/* A log that was truncated while it was open has NULs, and so has one that is partly UTF-16. */
static char *without_nuls(const char *bytes, size_t *size) {
    char *text = xrealloc(NULL, *size + 1);
    size_t length = 0;
    for (size_t i = 0; i < *size; i++) {
        text[length] = bytes[i];
        length += bytes[i] != '\0';
    }
    text[length] = '\0';
    *size = length;
    return text;
}

static int by_place(const void *a, const void *b) {
    size_t first = *(const size_t *)a, second = *(const size_t *)b;
    return (first > second) - (first < second);
}

/* Adds the line at `place` and its two neighbours, in case it was wrapped. Returns how far the text is done.
 */
static size_t add_lines(Buf *out, const char *text, size_t place, size_t done) {
    size_t from = place, to = place;
    for (int breaks = 0; from > done && place - from < REACH; from--)
        if (text[from - 1] == '\n' && ++breaks == 2)
            break;
    for (int breaks = 0; text[to] && to - place < REACH && breaks < 2; to++)
        breaks += text[to] == '\n';
    if (from > done)
        buf_putc(out, '\n');
    from = MAX(from, done);
    to = MAX(to, from);
    buf_add(out, text + from, to - from);
    return to;
}

char *log_patterns_narrow(const LogFormat *const *readers, const char *bytes, size_t size) {
    LogPatternIndex index;
    log_pattern_index_init(&index, readers);
    char *text = without_nuls(bytes, &size);
    /* A ring for each shape, so that a day of timings does not push out the load. 0 is an empty slot. */
    size_t seen[MOST_PATTERNS + 1] = {0}, slots = COUNT_OF(seen) * KEPT,
                                *places = xcalloc(slots, sizeof *places);
    for (size_t at = 0; at + 2 < size; at++)
        for (size_t number = index.first[log_pattern_index_slot(text + at)]; number;
             number = index.next[number])
            if (may_match(text + at, index.patterns[number]->pattern))
                places[number * KEPT + seen[number]++ % KEPT] = at + 1;
    qsort(places, slots, sizeof *places, by_place);
    Buf out = {0};
    buf_puts(&out, "");
    for (size_t i = 0, done = 0; i < slots; i++)
        if (places[i])
            done = add_lines(&out, text, places[i] - 1, done);
    free(places);
    free(text);
    return buf_take(&out);
}
