/* ollama run --verbose, of which people often paste only some lines. */
#include <math.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "results/import/importer.h"
#include "results/text/scan.h"

/* The lines of a phase, in the order in which they are printed. */
enum { TOKENS, TIME_MS, RATE, LINES };

/* Go's "1m31.2s", "310.52ms" or "731.204µs". One that was cut short does not end in seconds. */
static bool read_duration(const char *at, double *time_ms) {
    static const struct {
        const char *pattern;
        double ms;
    } UNITS[] = {{"#h", 3.6e6}, {"#ms", 1},    {"#m", 6e4},  {"#s", 1e3},
                 {"#µs", 1e-3}, {"#us", 1e-3}, {"#ns", 1e-6}};
    *time_ms = 0;
    for (size_t i = 0; at && i < COUNT_OF(UNITS); i++) {
        double number = 0;
        const char *end = scan(at, UNITS[i].pattern, &number);
        *time_ms += end ? number * UNITS[i].ms : 0;
        if (end && end[-1] == 's')
            return true;
        at = end ? end : at;
    }
    return false;
}

/* `at` follows "eval ". Returns which line it is, or LINES. */
static size_t read_line(const char *at, double *value) {
    return scan(at, "count: % token", value)                    ? TOKENS
           : read_duration(scan(at, "duration: ", NULL), value) ? TIME_MS
           : scan(at, "rate: # t", value)                       ? RATE
                                                                : LINES;
}

static void finish(SummaryTable *summary, size_t at, double phases[2][LINES]) {
    SummaryResult *entry = importer_add(summary, "ollama", at);
    for (size_t i = 0; i < 2; i++) {
        double *phase = phases[i];
        /* Neither a count nor a time alone is a measurement that failed. */
        if (!isnan(phase[RATE]) || !isnan(phase[TOKENS] + phase[TIME_MS]))
            importer_set_phase(entry, i ? METRIC_GEN_TPS : METRIC_PROMPT_TPS, phase[TOKENS],
                               importer_rate(phase[RATE], phase[TOKENS], phase[TIME_MS]));
        phase[TOKENS] = phase[TIME_MS] = phase[RATE] = NAN;
    }
}

static void read_text(SummaryTable *summary, const char *text) {
    double phases[2][LINES] = {{NAN, NAN, NAN}, {NAN, NAN, NAN}}, value = 0;
    const char *first = NULL, *start = NULL;
    size_t last = 0;
    char *lower = xstrdup(text);
    text_lower(lower);
    for (const char *at = lower; (at = scan_find(at, "eval ", NULL, &start));) {
        size_t line = read_line(at, &value), phase = !importer_is_prompt(text, text + (start - lower));
        if (line == LINES)
            continue;
        if (first && phase * LINES + line <= last) {
            finish(summary, (size_t)(first - lower), phases);
            first = NULL;
        }
        first = first ? first : start;
        last = phase * LINES + line;
        phases[phase][line] = isnan(value) ? INFINITY : value;
    }
    if (first)
        finish(summary, (size_t)(first - lower), phases);
    free(lower);
}

const Importer OLLAMA_VERBOSE = {"Ollama's --verbose", .read_text = read_text};
