#include "results/record/threshold.h"

#include <ctype.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"

enum { GENERAL = METRIC_COUNT };
/* In ms or MB. */
#define HIGHEST_FLOOR 1e9

/* A floor without a metric is for the times of a request or a start: 2 ms on each token would hide much. */
static const MetricSet UNDER_GENERAL_FLOOR =
    METRIC_BIT(METRIC_PROMPT_TPS) | METRIC_BIT(METRIC_TTFT_MS) | METRIC_BIT(METRIC_E2E_MS) | START_METRICS |
    TTFT_PERCENTILES | STALL_METRICS | METRIC_BIT(METRIC_E2E_MEAN_MS) | METRIC_BIT(METRIC_AGE_RATIO);

/* Floors are in each metric's cost unit. docs/gate.md gives the reasons for these sizes. */
static const struct {
    double pct, floor;
    bool ignores_general; /* a general threshold is a share of a cost, which this metric's is not */
} SUITED[METRIC_COUNT] = {
    [METRIC_LOAD_MS] = {25, 500, false},    [METRIC_FIRST_REQUEST_MS] = {25, 500, false},
    [METRIC_RSS_MB] = {10, 50, false},      [METRIC_VRAM_MB] = {10, 100, false},
    [METRIC_TTFT_STALL_MS] = {5, 1, false}, [METRIC_ITL_STALL_MS] = {5, 1, false},
    [METRIC_E2E_MEAN_MS] = {25, 2, false},  [METRIC_AGE_RATIO] = {10, 1, false},
    [METRIC_RSS_GROWTH_MB] = {0, 20, true}, [METRIC_BROKEN_PCT] = {2, 0, true},
    [METRIC_KL_DIVERGENCE] = {30, 0, true},
};

typedef bool ValueReader(char *text, size_t *slot, double *value, Error *err);

static bool read_pct(char *text, size_t *slot, double *value, Error *err) {
    static const Option PERCENT = {"threshold", "PCT", OPTION_PERCENT, 0, "", 0, 1e4};
    double seconds = 0;
    (void)slot;
    return option_set(&PERCENT, value, text, err) ||
           (text_ends_with(text, "s") && text_to_seconds(text, &seconds) &&
            FAIL(err, "%.100s is not a percentage; an absolute size is a floor", text));
}

static bool read_floor(char *text, size_t *slot, double *value, Error *err) {
    if (text_to_real(text, value) && *value == 0)
        return true;
    size_t length = strlen(text);
    bool memory = length > 2 && text_same_name(text + length - 2, "MB");
    if (memory && *slot == GENERAL)
        *slot = METRIC_RSS_MB;
    char *number = xstrndup(text, memory ? length - 2 : length);
    bool sized = *slot == METRIC_RSS_MB || *slot == METRIC_VRAM_MB || *slot == METRIC_RSS_GROWTH_MB;
    if (!sized && ((GPU_METRICS | OUTPUT_METRICS) & METRIC_BIT(*slot))) {
        free(number);
        return FAIL(err, "%s takes a threshold, and no floor", METRICS[*slot].name);
    }
    bool ok = sized ? memory && text_to_real(text_trim(number), value)
                    : !memory && !text_to_real(number, value) && text_to_seconds(number, value);
    free(number);
    *value *= memory ? 1 : 1000;
    if (ok && *value > HIGHEST_FLOOR)
        return FAIL(err, "%.100s is past the limit of %g %s", text, HIGHEST_FLOOR, sized ? "MB" : "ms");
    return (ok && *value >= 0) ||
           FAIL(err, "expected %s, not '%.100s'",
                sized ? "a size such as 20MB" : "a time with its unit, such as 2ms", text);
}

/* VALUE, or METRIC=VALUE. */
static bool read_item(char *item, ValueReader *read, MetricLimits *limits, Error *err) {
    size_t slot = GENERAL, name_length = strcspn(item, "=: \t");
    if (isalpha((unsigned char)*item) && item[name_length]) {
        char *value = item + name_length + strspn(item + name_length, "=: \t");
        item[name_length] = '\0';
        Metric metric;
        if (!metric_parse_comparable(item, &metric, err))
            return false;
        slot = metric;
        item = value;
    }
    double value = 0;
    if (!read(item, &slot, &value, err))
        return false;
    if (limits->given & METRIC_BIT(slot))
        return FAIL(err, "two values for %s (write numbers with a decimal point and no separators)",
                    slot == GENERAL ? "the same metrics" : METRICS[slot].name);
    limits->given |= METRIC_BIT(slot);
    limits->values[slot] = value;
    return true;
}

static void copy_given(MetricLimits *into, const MetricLimits *from) {
    for (size_t slot = 0; slot <= GENERAL; slot++)
        if (from->given & METRIC_BIT(slot))
            into->values[slot] = from->values[slot];
    into->given |= from->given;
}

static bool read_list(const char *text, ValueReader *read, bool may_repeat, MetricLimits *limits,
                      Error *err) {
    Strings items = {0};
    strings_split(&items, text, ",");
    MetricLimits more = {0};
    bool ok = (items.count || FAIL(err, "the value is empty")) &&
              (*text != ',' || FAIL(err, "'%.100s' starts with a comma", text));
    for (size_t i = 0; ok && i < items.count; i++)
        ok = read_item(text_trim(items.items[i]), read, &more, err);
    strings_release(&items);
    ok =
        ok && (may_repeat || !(limits->given & more.given) || FAIL(err, "it is already set on a line above"));
    copy_given(limits, &more);
    return ok;
}

bool thresholds_from_options(Thresholds *thresholds, const Strings *pcts, const Strings *floors, Error *err) {
    *thresholds = (Thresholds){0};
    for (size_t i = 0; i < pcts->count; i++)
        if (!read_list(pcts->items[i], read_pct, true, &thresholds->pct, err))
            return FAIL_IN(err, "--threshold");
    for (size_t i = 0; i < floors->count; i++)
        if (!read_list(floors->items[i], read_floor, true, &thresholds->floor, err))
            return FAIL_IN(err, "--floor");
    return true;
}

bool thresholds_from_section(Thresholds *thresholds, const Ini *ini, const IniSection *section, Error *err) {
    *thresholds = (Thresholds){0};
    for (const IniEntry *entry = section->entries; entry < section->entries + section->entry_count; entry++)
        if ((text_same_name(entry->key, "threshold") &&
             !read_list(entry->value, read_pct, false, &thresholds->pct, err)) ||
            (text_same_name(entry->key, "floor") &&
             !read_list(entry->value, read_floor, false, &thresholds->floor, err))) {
            error_wrap(err, "%s", entry->key);
            return FAIL_AT_LINE(err, ini, entry->line);
        }
    return true;
}

Thresholds thresholds_overlay(Thresholds under, const Thresholds *over) {
    if (over->pct.given & METRIC_BIT(GENERAL))
        under.pct.given = 0;
    if (over->floor.given & METRIC_BIT(GENERAL))
        under.floor.given &= ~UNDER_GENERAL_FLOOR;
    copy_given(&under.pct, &over->pct);
    copy_given(&under.floor, &over->floor);
    return under;
}

static double limit_or(const MetricLimits *limits, size_t slot, double otherwise) {
    return limits->given & METRIC_BIT(slot) ? limits->values[slot] : otherwise;
}

double thresholds_general_pct(const Thresholds *thresholds) {
    return limit_or(&thresholds->pct, GENERAL, DEFAULT_THRESHOLD_PCT);
}

static double general_floor(const Thresholds *thresholds, Metric metric) {
    return UNDER_GENERAL_FLOOR & METRIC_BIT(metric) ? limit_or(&thresholds->floor, GENERAL, 0) : 0;
}

double thresholds_floor_pct(const Thresholds *thresholds, Metric metric, double cost) {
    return cost > 0 ? 100 * limit_or(&thresholds->floor, metric, general_floor(thresholds, metric)) / cost
                    : 0;
}

static void set_unless_given(MetricLimits *limits, Metric metric, double value) {
    limits->values[metric] = limit_or(limits, metric, value);
    limits->given |= METRIC_BIT(metric);
}

void thresholds_suit(Thresholds *thresholds, Metric metric) {
    double general_pct = SUITED[metric].ignores_general ? 0 : thresholds_general_pct(thresholds);
    set_unless_given(&thresholds->pct, metric, MAX(SUITED[metric].pct, general_pct));
    set_unless_given(&thresholds->floor, metric,
                     MAX(SUITED[metric].floor, general_floor(thresholds, metric)));
}

double thresholds_pct(const Thresholds *thresholds, Metric metric, double cost) {
    /* These two are one test, of which only one is gated. */
    size_t twin = metric == METRIC_TTFT_MS      ? METRIC_PROMPT_TPS
                  : metric == METRIC_PROMPT_TPS ? METRIC_TTFT_MS
                                                : GENERAL;
    double otherwise = limit_or(&thresholds->pct, twin, thresholds_general_pct(thresholds));
    return MAX(limit_or(&thresholds->pct, metric, otherwise), thresholds_floor_pct(thresholds, metric, cost));
}
