#include "results/stats/compare/unpaired.h"

#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "results/stats/basic/t_distribution.h"
#include "results/stats/compare/verdicts.h"

/* Cases whose contexts differ by at most this many tokens count as the same work for the rate of generation,
 * which changes by far less than the drift over that distance. */
enum { NEAR_CONTEXT = 1024 };
/* A message names at most this many unmatched cases for each side. */
enum { MOST_LISTED = 8 };

/* What two results must have in common to be compared. These sets are tried in order on the results that are
 * still unmatched. The last, empty one is tried only if the others matched nothing. */
enum { BY_CASE = 1, BY_MODEL = 2, BY_PARAMS = 4, BY_LABEL = 8 };
static const unsigned MATCHES[] = {BY_CASE | BY_MODEL | BY_LABEL,
                                   BY_CASE | BY_MODEL | BY_PARAMS,
                                   BY_CASE | BY_PARAMS,
                                   BY_CASE | BY_MODEL,
                                   BY_CASE,
                                   0};

typedef struct {
    const SummaryResult *entry;
    size_t side;
    char *key;
    bool matched;
} MatchCandidate;

/* Unmatched results come first, grouped by key, and within a group base's come before head's. */
static int by_key(const void *a, const void *b) {
    const MatchCandidate *x = a, *y = b;
    if (x->matched != y->matched)
        return x->matched ? 1 : -1;
    int order = strcmp(x->key, y->key);
    if (order)
        return order;
    if (x->side != y->side)
        return x->side == HEAD ? 1 : -1;
    return (x->entry > y->entry) - (x->entry < y->entry);
}

/* Rows follow the order of base's table. */
static int by_base(const void *a, const void *b) {
    const UnpairedRow *x = a, *y = b;
    if (x->sides[BASE] != y->sides[BASE])
        return x->sides[BASE] > y->sides[BASE] ? 1 : -1;
    return (int)x->metric - (int)y->metric;
}

static char *key_of(const SummaryResult *entry, unsigned match) {
    char *params = target_label_of("", match & BY_PARAMS ? entry->params : NULL);
    char *key = xprintf("%s\n%s\n%s\n%s", match & BY_CASE ? entry->case_name : "",
                        match & BY_MODEL && entry->model ? entry->model : "",
                        match & BY_LABEL ? entry->label : "", params);
    free(params);
    return key;
}

/* Whether a group with one key can be compared: both sides have results in it, and each side's results are
 * repeats on one target. */
static bool is_pair(const MatchCandidate *items, size_t count) {
    for (size_t i = 1; i < count; i++) {
        const SummaryResult *a = items[i - 1].entry, *b = items[i].entry;
        if (items[i - 1].side == items[i].side &&
            !(text_equal(a->label, b->label) && text_equal(a->model, b->model) &&
              text_equal(a->version, b->version) && text_equal(a->hardware, b->hardware)))
            return false;
    }
    return items->side != items[count - 1].side;
}

static bool is_near(CaseDimensions a, CaseDimensions b, Metric metric) {
    double gap = a.depth + a.prompt_tokens + a.tokens - b.depth - b.prompt_tokens - b.tokens;
    return metric == METRIC_GEN_TPS && !(fabs(gap) > NEAR_CONTEXT) && a.batch == b.batch &&
           a.concurrency == b.concurrency && a.rate == b.rate;
}

/* Adds a row if both sides have the metric, and returns whether they do. The repeats of one side all have the
 * same drift, so averaging them reduces only the variance that their own intervals show. */
static bool add_row(Unpaired *result, const MatchCandidate *items, size_t count, Metric metric) {
    UnpairedRow row = {.metric = metric, .same_case = true, .same_work = true};
    double sums[2] = {0}, variances[2] = {0}, repeats[2] = {0};
    const SummaryResult *first = NULL;
    for (const MatchCandidate *item = items; item < items + count; item++) {
        const SummaryResult *entry = item->entry;
        const Estimate *figure = &entry->figures[metric];
        if (!(entry->has & METRIC_BIT(metric)) || figure->value <= 0)
            continue;
        if (!first)
            first = entry;
        if (!row.sides[item->side])
            row.sides[item->side] = entry;
        bool same = text_equal(entry->case_name, first->case_name);
        row.same_case &= same;
        row.same_work &= same || is_near(entry->shape, first->shape, metric);
        /* The standard error of the logarithm, from the figure's own 95% interval. */
        double standard_error = log(figure->high / figure->low) / (2 * 1.96);
        sums[item->side] += log(figure->value);
        if (isfinite(standard_error))
            variances[item->side] += standard_error * standard_error;
        repeats[item->side]++;
    }
    if (!row.sides[BASE] || !row.sides[HEAD])
        return false;
    double variance = UNPAIRED_DRIFT * UNPAIRED_DRIFT;
    for (size_t side = BASE; side <= HEAD; side++) {
        row.levels[side] = exp(sums[side] / repeats[side]);
        variance += variances[side] / (repeats[side] * repeats[side]);
    }
    row.standard_error = sqrt(variance);
    *PUSH(result->rows, result->row_count) = row;
    return true;
}

/* Returns whether any row was added. A time is compared only where there is no rate for the same work. */
static bool add_rows(Unpaired *result, const MatchCandidate *items, size_t count) {
    bool prompt = add_row(result, items, count, METRIC_PROMPT_TPS);
    if (!prompt && items->entry->shape.prompt_tokens != 0)
        prompt = add_row(result, items, count, METRIC_TTFT_MS);
    bool generation = add_row(result, items, count, METRIC_GEN_TPS);
    bool total = add_row(result, items, count, METRIC_TOTAL_TPS);
    return prompt || generation || total || add_row(result, items, count, METRIC_E2E_MS);
}

static void match_items(Unpaired *result, MatchCandidate *items, size_t count, unsigned match) {
    for (size_t i = 0; i < count; i++)
        items[i].key = key_of(items[i].entry, match);
    qsort(items, count, sizeof *items, by_key);
    for (size_t from = 0, to = 0; from < count && !items[from].matched; from = to) {
        while (to < count && !items[to].matched && text_equal(items[to].key, items[from].key))
            to++;
        bool matched = is_pair(items + from, to - from) && add_rows(result, items + from, to - from);
        for (size_t i = from; i < to; i++)
            items[i].matched = matched;
    }
    for (size_t i = 0; i < count; i++)
        free(items[i].key);
}

static double failed_pct(const SummaryResult *entry) {
    return entry->has & METRIC_BIT(METRIC_FAILED_PCT) ? entry->figures[METRIC_FAILED_PCT].value : 0;
}

static void set_verdict(UnpairedRow *row, size_t rows, const Thresholds *thresholds) {
    int sign = METRICS[row->metric].direction;
    double change = sign * log(row->levels[HEAD] / row->levels[BASE]);
    double half_width =
        row->same_work ? row->standard_error * t_upper_quantile(FALSE_ALARM_CHANCE / (double)rows, INFINITY)
                       : NAN;
    row->slowdown =
        (Slowdown){100 * expm1(change), 100 * expm1(change - half_width), 100 * expm1(change + half_width)};
    double cost = metric_cost(row->metric, row->levels[BASE], fmax(row->sides[BASE]->shape.prompt_tokens, 1));
    row->threshold_pct = thresholds_pct(thresholds, row->metric, cost);
    row->verdict = verdict_of(row->slowdown, row->threshold_pct);
    /* Unpaired runs can never show that nothing changed, and a head that fails more requests is never faster.
     */
    if (row->verdict == VERDICT_SAME ||
        (row->verdict == VERDICT_FASTER && failed_pct(row->sides[HEAD]) > failed_pct(row->sides[BASE])))
        row->verdict = VERDICT_UNSURE;
}

/* Adds a finding if both values are known and they differ, unless there is one with that code already. */
static void note_difference(SummaryTable *notes, const char *code, const char *base, const char *head) {
    for (size_t i = 0; i < notes->findings.count; i++)
        if (text_equal(notes->findings.items[i].code, code))
            return;
    if (base && head && !text_equal(base, head))
        summary_table_add_finding(notes, code, "That alone may make the difference.",
                                  xprintf("base has %s, and head has %s", base, head));
}

static void note_differences(SummaryTable *notes, const UnpairedRow *row) {
    const SummaryResult *base = row->sides[BASE], *head = row->sides[HEAD];
    note_difference(notes, "cases-differ", base->case_name, head->case_name);
    note_difference(notes, "models-differ", base->model, head->model);
    note_difference(notes, "machines-differ", base->hardware, head->hardware);
    note_difference(notes, "targets-differ", base->label, head->label);
    char *failed[] = {xprintf("%.3g%% failed requests", failed_pct(base)),
                      xprintf("%.3g%% failed requests", failed_pct(head))};
    note_difference(notes, "failures-differ", failed[BASE], failed[HEAD]);
    free(failed[BASE]);
    free(failed[HEAD]);
}

/* The cases that found no counterpart, as text that the caller frees, or NULL if there are none. */
static char *list_unmatched(const MatchCandidate *items, size_t count) {
    Strings names = {0};
    for (size_t side = BASE; side <= HEAD; side++)
        for (size_t i = 0, listed = 0; i < count && listed <= MOST_LISTED; i++) {
            char *name = xprintf("%s in %s", listed < MOST_LISTED ? items[i].entry->case_name : "more",
                                 side_name(side));
            if (items[i].side == side && !items[i].matched && !strings_contain(&names, name)) {
                strings_add(&names, name);
                listed++;
            }
            free(name);
        }
    char *list = names.count ? strings_join(&names, ", ") : NULL;
    strings_release(&names);
    return list;
}

bool unpaired_compare(Unpaired *result, const SummaryTable summaries[2], const Strings *cases,
                      const Thresholds *thresholds, Error *err) {
    *result = (Unpaired){0};
    MatchCandidate *items = xcalloc(summaries[BASE].count + summaries[HEAD].count, sizeof *items);
    size_t count = 0;
    for (size_t side = BASE; side <= HEAD; side++)
        for (const SummaryResult *entry = summaries[side].entries;
             entry < summaries[side].entries + summaries[side].count; entry++)
            if (!cases->count || strings_contain(cases, entry->case_name))
                items[count++] = (MatchCandidate){.entry = entry, .side = side};
    for (size_t i = 0; i < COUNT_OF(MATCHES) && (MATCHES[i] || !result->row_count); i++)
        match_items(result, items, count, MATCHES[i]);
    char *unmatched = list_unmatched(items, count);
    free(items);
    if (!result->row_count) {
        error_set(err, "neither side has that --case");
        if (unmatched)
            error_set(err,
                      "nothing can be compared: a case needs the same metric on both sides, from one target "
                      "and version on each. There is %s",
                      unmatched);
        free(unmatched);
        return false;
    }
    summary_table_add_finding(
        &result->notes, UNPAIRED,
        "This can show only a large difference, and never that there is none. To know, give "
        "'tokpace compare' the two builds themselves.",
        xprintf("the sides were not measured in turns, and such runs of one build differed by "
                "%.0f%% (s.d.) on a shared machine",
                100 * UNPAIRED_DRIFT));
    qsort(result->rows, result->row_count, sizeof *result->rows, by_base);
    for (UnpairedRow *row = result->rows; row < result->rows + result->row_count; row++) {
        set_verdict(row, result->row_count, thresholds);
        result->verdict = MAX(result->verdict, row->verdict);
        note_differences(&result->notes, row);
    }
    for (size_t side = BASE; side <= HEAD; side++)
        for (size_t i = 0; i < summaries[side].findings.count; i++) {
            const Finding *finding = &summaries[side].findings.items[i];
            summary_table_add_finding(&result->notes, finding->code, finding->remedy,
                                      xstrdup(finding->evidence));
        }
    if (unmatched)
        summary_table_add_finding(&result->notes, "unmatched", "They were not compared.",
                                  xprintf("some results have no single counterpart: %s", unmatched));
    free(unmatched);
    for (size_t i = 0; i < result->notes.findings.count; i++)
        result->notes.findings.items[i].about = ABOUT_BOTH;
    return true;
}

void unpaired_release(Unpaired *result) {
    free(result->rows);
    summary_table_release(&result->notes);
}
