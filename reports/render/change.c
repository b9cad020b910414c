#include "reports/render/change.h"

#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "reports/render/wording.h"

/* From these ratios on, a change is a factor. A speed's comes sooner, since "48% slower" is too easily read
 * as half of the speed. */
#define SMALLEST_FACTOR 1.5
#define SMALLEST_FACTOR_OF_SPEED 1.2

typedef enum {
    FORM_SPEED,      /* "12% slower" */
    FORM_RESOURCE,   /* "12% more memory" */
    FORM_LEVEL,      /* "12% higher" */
    FORM_ADDED_TIME, /* "12% longer in all" */
    FORM_DIFFERENCE, /* "12 points higher" */
} Form;

Change change_of(Metric metric, Slowdown slowdown, double base, double head, double base_cost) {
    double values[] = {base, head};
    if (metric < METRIC_COUNT)
        metric_align_values(metric, slowdown.pct, base_cost, values);
    else if (base > 0 && isfinite(slowdown.pct))
        values[1] = base * (1 + slowdown.pct / 100);
    return (Change){metric, slowdown, values[0], values[1], base_cost};
}

Change change_of_slowdown(Metric metric, Slowdown slowdown) {
    return (Change){metric, slowdown, NAN, NAN, NAN};
}

Change change_between(Metric metric, double base, double head) {
    double ratio =
        metric < METRIC_COUNT ? metric_cost(metric, head, 1) / metric_cost(metric, base, 1) : head / base;
    return (Change){metric, {100 * (ratio - 1), NAN, NAN}, base, head, NAN};
}

const char *metric_plain_name(Metric metric) {
    return metric < METRIC_COUNT ? METRICS[metric].plain_name : "value";
}

static const char *unit_of(Metric metric) {
    return metric < METRIC_COUNT ? METRICS[metric].unit : "";
}

static bool is_percentage(Metric metric) {
    return text_equal(unit_of(metric), "%");
}

/* One decimal below 10, and none from there. */
static char *short_number(double value) {
    return xprintf("%.*f", fabs(value) < 9.95 && value != 0 ? 1 : 0, value);
}

char *value_text(Metric metric, double value) {
    if (isnan(value))
        return xstrdup("-");
    const char *unit = unit_of(metric);
    char *number = is_percentage(metric) ? short_number(value) : number_text(value);
    char *text = xprintf("%s%s%s", number, strlen(unit) > 1 || text_equal(unit, "W") ? " " : "", unit);
    free(number);
    return text;
}

static bool has_values(Change change) {
    return !isnan(change.base) && !isnan(change.head);
}

char *change_values_text(Change change) {
    if (isnan(change.base) && isnan(change.head))
        return xstrdup("-");
    bool has_own_unit = is_percentage(change.metric) || isnan(change.head);
    char *base = has_own_unit ? value_text(change.metric, change.base) : number_text(change.base);
    char *head = value_text(change.metric, change.head), *text = xprintf("%s → %s", base, head);
    free(head);
    free(base);
    return text;
}

static Form form_of(Change change) {
    Metric metric = change.metric;
    if (metric == METRIC_COUNT)
        return has_values(change) && (change.base <= 0 || change.head <= 0) ? FORM_DIFFERENCE : FORM_LEVEL;
    if ((STALL_METRICS & METRIC_BIT(metric)) && (change.base_cost > 0 || !has_values(change)))
        return FORM_ADDED_TIME;
    if ((OUTPUT_METRICS & METRIC_BIT(metric)) ||
        (has_values(change) && !metric_changes_by_ratio(metric, (double[]){change.base, change.head})))
        return FORM_DIFFERENCE;
    if (METRICS[metric].spends)
        return FORM_RESOURCE;
    return is_percentage(metric) || text_equal(unit_of(metric), "x") ? FORM_LEVEL : FORM_SPEED;
}

/* A size, or a bound of its interval, as a number and the words that follow it. */
typedef struct {
    int sign; /* 0 if it rounds to nothing */
    double number;
    int decimals;
    const char *unit;             /* "%" or " times", or a unit after a space */
    const char *direction, *noun; /* "more" and "memory"; the noun may be empty */
    const char *gap;              /* what stands between the number and its unit */
} Amount;

static double factor_of(double pct) {
    return pct >= 0 ? 1 + pct / 100 : 1 / (1 + pct / 100);
}

static bool is_large(Form form, double pct) {
    return factor_of(pct) >= (form == FORM_SPEED ? SMALLEST_FACTOR_OF_SPEED : SMALLEST_FACTOR);
}

static Amount percent_amount(double pct, int sign, const char *direction, const char *noun) {
    return (Amount){pct < 0.05 ? 0 : sign, pct, pct < 9.95, "%", direction, noun, ""};
}

static Amount ratio_amount(Change change, Form form, double pct, bool as_factor) {
    int sign = pct < 0 ? -1 : 1;
    if (form == FORM_ADDED_TIME)
        return percent_amount(fabs(pct), sign, sign > 0 ? "longer" : "shorter", "in all");
    const char *noun = form == FORM_RESOURCE ? METRICS[change.metric].spends : "";
    if (form == FORM_RESOURCE && sign < 0)
        return percent_amount(-pct, sign, text_ends_with(noun, "s") ? "fewer" : "less", noun);
    bool is_inverse = change.metric < METRIC_COUNT && METRICS[change.metric].direction == HIGHER_IS_BETTER;
    bool falls = form == FORM_LEVEL && (sign > 0) == is_inverse;
    const char *direction = sign > 0 ? "slower" : "faster";
    if (form == FORM_LEVEL)
        direction = falls ? "lower" : "higher";
    else if (form == FORM_RESOURCE)
        direction = as_factor ? "the" : "more";
    double factor = factor_of(pct);
    if (as_factor)
        return (Amount){sign, factor, (factor < 1.995) + (factor < 9.95), "times", direction, noun, " "};
    return percent_amount(100 * (falls ? 1 - 1 / factor : factor - 1), sign, direction, noun);
}

static Amount difference_amount(Metric metric, double difference) {
    const char *unit = is_percentage(metric) ? "points" : unit_of(metric);
    double size = fabs(difference);
    int decimals = (size < 9.95) + (size < 0.995 && !is_percentage(metric)), sign = difference < 0 ? -1 : 1;
    return (Amount){size * pow(10, decimals) < 0.5 ? 0 : sign,
                    size,
                    decimals,
                    unit,
                    sign < 0 ? "lower" : "higher",
                    "",
                    *unit ? " " : ""};
}

/* By how much head's value would differ from base's at this slowdown, or NaN. */
static double difference_at(Change change, double pct) {
    if (change.metric == METRIC_BROKEN_PCT)
        return pct;
    if (change.metric == METRIC_KL_DIVERGENCE)
        return log1p(pct / 100);
    if (change.metric == METRIC_RSS_GROWTH_MB)
        return change.base_cost * pct / 100;
    bool follows = change.metric < METRIC_COUNT && metric_has(change.metric, TAKES_MEAN) && change.base > 0;
    return follows ? metric_value_after(change.metric, change.base, pct) - change.base : NAN;
}

static double difference_of(Change change) {
    return has_values(change) ? change.head - change.base : difference_at(change, change.slowdown.pct);
}

static Amount size_of(Change change, Form form) {
    double pct = change.slowdown.pct;
    return form == FORM_DIFFERENCE ? difference_amount(change.metric, difference_of(change))
                                   : ratio_amount(change, form, pct, is_large(form, pct));
}

static void add_amount(Buf *out, Amount amount, bool with_unit, bool with_words) {
    buf_printf(out, "%.*f", amount.sign ? amount.decimals : 0, amount.number);
    if (with_unit || !*amount.gap)
        buf_printf(out, "%s%s", amount.gap, amount.unit);
    if (with_words && amount.sign)
        buf_printf(out, " %s", amount.direction);
}

char *change_size_text(Change change) {
    Amount size = size_of(change, form_of(change));
    if (!isfinite(size.number))
        return xstrdup("-");
    if (!size.sign)
        return xstrdup("no change");
    Buf text = {0};
    add_amount(&text, size, true, true);
    buf_printf(&text, "%s%s", *size.noun ? " " : "", size.noun);
    return buf_take(&text);
}

/* Bounds that lie on the size's side of zero need no direction of their own. It is NULL if both round to
 * zero. */
static char *bounds_text(Amount low, Amount high, Amount size) {
    if (!low.sign && !high.sign)
        return NULL;
    bool is_one_sided = low.sign == size.sign && high.sign == size.sign && size.sign;
    if (is_one_sided && low.number > high.number) {
        Amount larger = low;
        low = high;
        high = larger;
    }
    double scale = pow(10, low.decimals);
    if (is_one_sided && round(scale * low.number) == round(scale * high.number))
        high.decimals = ++low.decimals;
    /* "the" needs its noun, so a bound that stands alone is "as much". */
    if (text_equal(high.direction, "the"))
        high.direction = "as much";
    Buf text = {0};
    add_amount(&text, low, !is_one_sided, !is_one_sided);
    buf_puts(&text, " to ");
    add_amount(&text, high, true, !is_one_sided);
    return buf_take(&text);
}

/* A mean of percentages is not the estimate that the interval was made for. The interval is given only if it
 * holds the difference. */
static char *difference_interval(Change change) {
    double low = difference_at(change, change.slowdown.low),
           high = difference_at(change, change.slowdown.high);
    double difference = difference_of(change), slack = fabs(difference) / 200;
    if (!isfinite(low + high) || difference < fmin(low, high) - slack || difference > fmax(low, high) + slack)
        return NULL;
    return bounds_text(difference_amount(change.metric, fmin(low, high)),
                       difference_amount(change.metric, fmax(low, high)), size_of(change, FORM_DIFFERENCE));
}

static char *open_interval(Amount nearest) {
    Buf text = {0};
    buf_puts(&text, "at least ");
    add_amount(&text, nearest, true, false);
    return buf_take(&text);
}

/* NULL if there is no interval that would tell the reader anything. */
static char *interval_of(Change change) {
    Form form = form_of(change);
    Slowdown slowdown = change.slowdown;
    if (isnan(slowdown.low) || isnan(slowdown.high) || !isfinite(slowdown.pct))
        return NULL;
    if (form == FORM_DIFFERENCE)
        return difference_interval(change);
    bool is_one_sided = slowdown.low > 0 || slowdown.high < 0;
    /* Bounds on one side share their unit, which is the size's unless one of them is far out. */
    bool as_factors =
        is_large(form, slowdown.pct) || fmax(factor_of(slowdown.low), factor_of(slowdown.high)) >= 2;
    Amount low = ratio_amount(change, form, slowdown.low,
                              is_one_sided ? as_factors : is_large(form, slowdown.low)),
           high = ratio_amount(change, form, slowdown.high,
                               is_one_sided ? as_factors : is_large(form, slowdown.high));
    bool has_low = slowdown.low > -99, has_high = slowdown.high < fmax(HUGE_PCT, 10 * slowdown.pct);
    if (has_low && has_high)
        return bounds_text(low, high, size_of(change, form));
    if (is_one_sided)
        return open_interval(slowdown.low > 0 ? low : high);
    if (!has_high)
        return NULL;
    Buf text = {0};
    buf_puts(&text, "at most ");
    add_amount(&text, high, true, true);
    return buf_take(&text);
}

char *change_interval_text(Change change) {
    char *text = interval_of(change);
    /* A row that counts requests, such as failed ones, has a size and never an interval. */
    bool is_count = isnan(change.slowdown.low) && !isnan(change.slowdown.pct);
    return text ? text : xstrdup(change.slowdown.high >= HUGE_PCT && !is_count ? "too few pairs" : "-");
}

char *change_threshold_text(Change change, double threshold_pct) {
    Metric metric = change.metric;
    if (isnan(threshold_pct) || metric == METRIC_FAILED_PCT)
        return xstrdup("-");
    double difference = form_of(change) == FORM_DIFFERENCE ? difference_at(change, threshold_pct) : NAN;
    if (isfinite(difference)) {
        Amount amount = difference_amount(metric, difference);
        return xprintf("%.*g %s", amount.number < 10 ? 2 : 6,
                       amount.number < 10 ? amount.number : round(amount.number), amount.unit);
    }
    double floor = change.base_cost * threshold_pct / 100;
    /* People type round percentages. Any other is a floor that was divided by base's cost. */
    bool is_floor = fabs(100 * threshold_pct - round(100 * threshold_pct)) > 1e-6;
    if (is_floor && metric < METRIC_COUNT && floor > 0)
        return xprintf(floor < 100 ? "+%.3g %s" : "+%.0f %s", floor, METRICS[metric].cost_unit);
    return threshold_pct < 100 ? xprintf("%.3g%%", threshold_pct)
                               : xprintf("%.3g times", 1 + threshold_pct / 100);
}

static void add_details(Buf *text, Change change) {
    char *values = change_values_text(change), *interval = interval_of(change);
    if (has_values(change))
        buf_printf(text, " (%s)", values);
    if (interval)
        buf_printf(text, ", likely %s", interval);
    free(interval);
    free(values);
}

char *change_phrase(Change change) {
    Buf text = {0};
    char *size = change_size_text(change);
    buf_puts(&text, text_equal(size, "-") ? "a change of unknown size" : size);
    free(size);
    add_details(&text, change);
    return buf_take(&text);
}

char *change_short_clause(Change change, const char *case_name) {
    const char *name = metric_plain_name(change.metric), *in = case_name && *case_name ? " in " : "";
    const char *where = *in ? case_name : "";
    Form form = form_of(change);
    char *size = change_size_text(change), *text;
    if (text_equal(size, "-"))
        text = xprintf("%s%s%s could not be compared", name, in, where);
    else if (text_equal(size, "no change"))
        text = xprintf("%s%s%s is unchanged", name, in, where);
    else if (form == FORM_ADDED_TIME)
        text = xprintf("%s%s%s makes requests %s", name, in, where, size);
    else if (form == FORM_RESOURCE)
        text = xprintf("%s takes %s", *in ? where : "it", size);
    else
        text = xprintf("%s%s%s is %s", name, in, where, size);
    free(size);
    return text;
}

char *change_clause(Change change, const char *case_name) {
    Buf text = {0};
    char *clause = change_short_clause(change, case_name);
    buf_puts(&text, clause);
    free(clause);
    add_details(&text, change);
    return buf_take(&text);
}

void change_add_cells(Strings *cells, Change change) {
    strings_adopt(cells, change_size_text(change));
    strings_adopt(cells, change_interval_text(change));
}

const char *change_verdict_name(Metric metric, Verdict verdict) {
    bool is_speed = form_of(change_of_slowdown(metric, (Slowdown){0})) == FORM_SPEED;
    if (is_speed || (verdict != VERDICT_SLOWER && verdict != VERDICT_FASTER))
        return verdict_name(verdict);
    return verdict == VERDICT_SLOWER ? "worse" : "better";
}
