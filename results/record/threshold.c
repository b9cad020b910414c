#include "results/record/threshold.h"

#include <ctype.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"

enum { GENERAL = METRIC_COUNT };
/* In ms or MB. */
#define HIGHEST_FLOOR 1e9

/* Reads one value. `*slot` is the metric that was named, or GENERAL, and the reader may change it. */
typedef bool ValueReader(char *text, size_t *slot, double *value, Error *err);

static bool read_pct(char *text, size_t *slot, double *value, Error *err) {
    static const Option PERCENT = {"threshold", "PCT", OPTION_PERCENT, 0, "", 0, 1e4};
    double seconds = 0;
    (void)slot;
    if (option_set(&PERCENT, value, text, err))
        return true;
    if (text_ends_with(text, "s") && text_to_seconds(text, &seconds))
        error_set(err, "%.100s is not a percentage; an absolute size is a floor", text);
    return false;
}

/* Reads "20MB". */
static bool read_megabytes(const char *text, double *megabytes) {
    size_t length = strlen(text);
    if (length <= 2 || !text_same_name(text + length - 2, "MB"))
        return false;
    char *number = xstrndup(text, length - 2);
    bool ok = text_to_real(text_trim(number), megabytes);
    free(number);
    return ok;
}

/* Reads a time that has a unit. A bare number could be meant as either seconds or milliseconds. */
static bool read_milliseconds(const char *text, double *milliseconds) {
    double seconds = 0;
    if (text_to_real(text, &seconds) || !text_to_seconds(text, &seconds))
        return false;
    *milliseconds = 1000 * seconds;
    return true;
}

static bool read_floor(char *text, size_t *slot, double *value, Error *err) {
    if (text_to_real(text, value) && *value == 0)
        return true;
    /* A size without a metric is for the peak memory. */
    size_t length = strlen(text);
    if (*slot == GENERAL && length > 2 && text_same_name(text + length - 2, "MB"))
        *slot = METRIC_RSS_MB;
    const char *unit = *slot == GENERAL ? "ms" : METRICS[*slot].cost_unit;
    bool is_size = text_equal(unit, "MB"), is_time = text_equal(unit, "ms") || text_equal(unit, "ms/token");
    if (!is_size && !is_time)
        return FAIL(err, "%s takes a threshold, and no floor", METRICS[*slot].name);
    bool ok = is_size ? read_megabytes(text, value) : read_milliseconds(text, value);
    if (!ok || *value < 0)
        return FAIL(err, "expected %s, not '%.100s'",
                    is_size ? "a size such as 20MB" : "a time with its unit, such as 2ms", text);
    if (*value > HIGHEST_FLOOR)
        return FAIL(err, "%.100s is past the limit of %g %s", text, HIGHEST_FLOOR, is_size ? "MB" : "ms");
    return true;
}

/* Reads VALUE or METRIC=VALUE. */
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
    bool ok = true;
    if (!items.count)
        ok = FAIL(err, "the value is empty");
    else if (*text == ',')
        ok = FAIL(err, "'%.100s' starts with a comma", text);
    for (size_t i = 0; ok && i < items.count; i++)
        ok = read_item(text_trim(items.items[i]), read, &more, err);
    strings_release(&items);
    if (ok && !may_repeat && (limits->given & more.given))
        ok = FAIL(err, "it is already set on a line above");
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
    for (const IniEntry *entry = section->entries; entry < section->entries + section->entry_count; entry++) {
        bool ok = true;
        if (text_same_name(entry->key, "threshold"))
            ok = read_list(entry->value, read_pct, false, &thresholds->pct, err);
        else if (text_same_name(entry->key, "floor"))
            ok = read_list(entry->value, read_floor, false, &thresholds->floor, err);
        if (!ok) {
            error_wrap(err, "%s", entry->key);
            return FAIL_AT_LINE(err, ini, entry->line);
        }
    }
    return true;
}

Thresholds thresholds_overlay(Thresholds under, const Thresholds *over) {
    if (over->pct.given & METRIC_BIT(GENERAL))
        under.pct.given = 0;
    if (over->floor.given & METRIC_BIT(GENERAL))
        under.floor.given &= ~metrics_with(TAKES_GENERAL_FLOOR);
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
    return metric_has(metric, TAKES_GENERAL_FLOOR) ? limit_or(&thresholds->floor, GENERAL, 0) : 0;
}

double thresholds_floor_pct(const Thresholds *thresholds, Metric metric, double cost) {
    return cost > 0 ? 100 * limit_or(&thresholds->floor, metric, general_floor(thresholds, metric)) / cost
                    : 0;
}

static void set_unless_given(MetricLimits *limits, Metric metric, double value) {
    limits->values[metric] = limit_or(limits, metric, value);
    limits->given |= METRIC_BIT(metric);
}

void thresholds_add_guard_defaults(Thresholds *thresholds, Metric metric) {
    const MetricInfo *info = &METRICS[metric];
    double general_pct = info->guard.ignores_threshold ? 0 : thresholds_general_pct(thresholds);
    set_unless_given(&thresholds->pct, metric, MAX(info->guard.pct, general_pct));
    set_unless_given(&thresholds->floor, metric, MAX(info->guard.floor, general_floor(thresholds, metric)));
}

void thresholds_raise(Thresholds *thresholds, Metric metric, double pct) {
    set_unless_given(&thresholds->pct, metric, MAX(pct, thresholds_general_pct(thresholds)));
}

double thresholds_pct(const Thresholds *thresholds, Metric metric, double cost) {
    /* ttft_ms and prompt_tps measure the same time, so a threshold for one of them holds for the other. */
    size_t twin = GENERAL;
    if (metric == METRIC_TTFT_MS)
        twin = METRIC_PROMPT_TPS;
    else if (metric == METRIC_PROMPT_TPS)
        twin = METRIC_TTFT_MS;
    double otherwise = limit_or(&thresholds->pct, twin, thresholds_general_pct(thresholds));
    return MAX(limit_or(&thresholds->pct, metric, otherwise), thresholds_floor_pct(thresholds, metric, cost));
}
