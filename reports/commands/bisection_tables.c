#include "reports/commands/bisection_tables.h"

#include <math.h>

#include "common/util/alloc.h"
#include "reports/render/wording.h"

static double inverse_pct(double pct) {
    return pct <= -100 ? INFINITY : 100 / (1 + pct / 100) - 100;
}

Slowdown bisection_slowdown(const Bisection *bisection, Slowdown measured) {
    if (!bisection->gain)
        return measured;
    /* A row that counts requests has no interval, and its size is a difference, not a ratio. */
    if (isnan(measured.low))
        return (Slowdown){-measured.pct, NAN, NAN};
    return (Slowdown){inverse_pct(measured.pct), inverse_pct(measured.high), inverse_pct(measured.low)};
}

const char *bisection_verdict_name(const Bisection *bisection, Verdict measured) {
    if (!bisection->gain || measured == VERDICT_SAME || measured == VERDICT_UNSURE)
        return verdict_name(measured);
    if (measured == VERDICT_BROKEN)
        return "mended";
    return verdict_name(measured == VERDICT_SLOWER ? VERDICT_FASTER : VERDICT_SLOWER);
}

static bool was_given_up(const Bisection *bisection, size_t row) {
    for (const Culprit *each = bisection->culprits; each < bisection->culprits + bisection->culprit_count;
         each++)
        for (size_t i = 0; each->kind == CULPRIT_UNSETTLED && i < each->effect_count; i++)
            if (each->effects[i].row == row)
                return true;
    return false;
}

/* An unsure suspect leaves no doubt if the search went on to confirm another. */
static bool leaves_doubt(const Bisection *bisection, const TakenStep *taken, size_t row) {
    return taken->row == row && !taken->is_probe && taken->step.outcome == STEP_MEASURED &&
           taken->step.verdict == VERDICT_UNSURE && (taken->is_remainder || was_given_up(bisection, row));
}

double bisection_needed_budget_s(const Bisection *bisection, size_t row) {
    const BisectStep *ends = &bisection->rows[row].step;
    double budget_s = ends->verdict == VERDICT_UNSURE ? ends->needed_s : NAN;
    for (size_t i = 0; i < bisection->steps; i++)
        if (leaves_doubt(bisection, &bisection->taken[i], row))
            budget_s = fmax(budget_s, bisection->taken[i].step.needed_s);
    return budget_s;
}

char *bisection_advice(double budget_s) {
    if (!isfinite(budget_s))
        return xstrdup("more time is unlikely to help, so use a quieter machine or another --threshold");
    char *budget = duration_text(budget_s), *advice = xprintf("--budget %s should do", budget);
    free(budget);
    return advice;
}

Change bisection_step_change(const Bisection *bisection, const BisectStep *step) {
    return change_of_slowdown(step->metric, bisection_slowdown(bisection, step->slowdown));
}

static Change change_with_values(const Bisection *bisection, size_t row, Slowdown measured) {
    const BisectRow *ends = &bisection->rows[row];
    size_t older = bisection->gain ? HEAD : BASE;
    return change_of(ends->step.metric, bisection_slowdown(bisection, measured), ends->levels[older],
                     ends->levels[1 - older], NAN);
}

static bool holds(Slowdown interval, double pct) {
    return interval.low <= pct && pct <= interval.high;
}

/* The effect of the row's only culprit, if that accounts for all of the change between the ends; or NULL. */
static const CulpritEffect *whole_effect(const Bisection *bisection, size_t row) {
    const CulpritEffect *found = NULL;
    size_t count = 0;
    for (const Culprit *each = bisection->culprits; each < bisection->culprits + bisection->culprit_count;
         each++)
        for (size_t i = 0; i < each->effect_count; i++)
            if (each->effects[i].row == row) {
                found = &each->effects[i];
                count++;
            }
    Slowdown ends = bisection->rows[row].step.slowdown;
    return count == 1 && (holds(found->slowdown, ends.pct) || holds(ends, found->slowdown.pct)) ? found
                                                                                                : NULL;
}

Change bisection_row_change(const Bisection *bisection, size_t row) {
    const CulpritEffect *effect = whole_effect(bisection, row);
    return change_with_values(bisection, row, effect ? effect->slowdown : bisection->rows[row].step.slowdown);
}

Change bisection_effect_change(const Bisection *bisection, const CulpritEffect *effect) {
    if (effect == whole_effect(bisection, effect->row))
        return change_with_values(bisection, effect->row, effect->slowdown);
    return change_of_slowdown(bisection->rows[effect->row].step.metric,
                              bisection_slowdown(bisection, effect->slowdown));
}

const char *bisection_plain_verdict(const Bisection *bisection, const BisectStep *step) {
    bool has_moved = step->verdict == VERDICT_SLOWER || step->verdict == VERDICT_FASTER;
    if (!has_moved)
        return bisection_verdict_name(bisection, step->verdict);
    return change_verdict_name(
        step->metric, (step->verdict == VERDICT_SLOWER) != bisection->gain ? VERDICT_SLOWER : VERDICT_FASTER);
}

/* What the search made of a row. The caller frees it. */
static char *outcome_text(const Bisection *bisection, size_t row) {
    Strings names = {0};
    for (const Culprit *each = bisection->culprits; each < bisection->culprits + bisection->culprit_count;
         each++)
        for (size_t i = 0; i < each->effect_count; i++)
            if (each->effects[i].row == row)
                strings_adopt(&names, each->kind == CULPRIT_COMMIT
                                          ? xprintf("%.12s", each->commit)
                                          : xprintf("%.12s..%.12s", each->good, each->commit));
    if (bisection_follows(bisection, &bisection->rows[row].step) && !bisection->rows[row].searched)
        strings_add(&names, "not finished");
    else if (bisection->rows[row].searched && !names.count)
        strings_add(&names, "did not hold");
    char *text = strings_join(&names, ", ");
    strings_release(&names);
    return text;
}

static void add_row_table(Page *page, const Bisection *bisection) {
    const char *const headings[] = {"case",     "metric",  "older → newer", "change",
                                    "interval", "verdict", "culprits",      NULL};
    Strings *cells = page_add_table(page, headings, 7);
    for (size_t i = 0; i < bisection->row_count; i++) {
        const BisectRow *row = &bisection->rows[i];
        strings_add(cells, row->step.case_name);
        Change change = bisection_row_change(bisection, i);
        strings_add(cells, metric_plain_name(change.metric));
        strings_adopt(cells, change_values_text(change));
        change_add_cells(cells, change);
        strings_add(cells, bisection_plain_verdict(bisection, &row->step));
        strings_adopt(cells, outcome_text(bisection, i));
    }
}

static void add_step_table(Page *page, const Bisection *bisection) {
    const char *const headings[] = {"older",  "newer",    "case",    "metric",
                                    "change", "interval", "verdict", NULL};
    Strings *cells = page_add_table(page, headings, 7);
    for (const TakenStep *taken = bisection->taken; taken < bisection->taken + bisection->steps; taken++) {
        if (taken->row == SIZE_MAX || taken->step.outcome != STEP_MEASURED)
            continue;
        strings_add(cells, taken->older);
        strings_add(cells, taken->newer);
        strings_add(cells, taken->step.case_name);
        strings_add(cells, metric_plain_name(taken->step.metric));
        change_add_cells(cells, bisection_step_change(bisection, &taken->step));
        strings_add(cells, taken->is_probe ? "probe" : bisection_plain_verdict(bisection, &taken->step));
    }
}

void bisection_add_tables(Page *page, const Bisection *bisection) {
    if (bisection->row_count)
        add_row_table(page, bisection);
    bool gave_up = bisection->failure != NULL;
    for (size_t i = 0; i < bisection->row_count; i++)
        gave_up |= was_given_up(bisection, i);
    if (gave_up && bisection->steps > 1)
        add_step_table(page, bisection);
}

/* Frees `doubt`. */
static void add_doubt(Strings *lines, char *doubt, const BisectStep *row, double budget_s) {
    char *advice = bisection_advice(budget_s);
    strings_adopt(lines,
                  xprintf("%s %s in %s; %s.", doubt, metric_plain_name(row->metric), row->case_name, advice));
    free(advice);
    free(doubt);
}

void bisection_add_doubts(Strings *lines, const Bisection *bisection) {
    for (size_t i = 0; i < bisection->row_count; i++) {
        const BisectStep *row = &bisection->rows[i].step;
        double budget_s = bisection_needed_budget_s(bisection, i);
        /* If the whole is unsure, the closing sentence gives the advice. */
        bool is_open = row->verdict == VERDICT_UNSURE && bisection->whole.verdict != VERDICT_UNSURE;
        if (is_open && !bisection->failure && !isnan(budget_s))
            add_doubt(lines, xstrdup("Not searched, since it is unsure:"), row, budget_s);
        if (was_given_up(bisection, i))
            add_doubt(lines, xstrdup("It gave up on"), row, budget_s);
        for (const TakenStep *taken = bisection->taken; taken < bisection->taken + bisection->steps; taken++)
            if (taken->is_remainder && leaves_doubt(bisection, taken, i))
                add_doubt(lines, xprintf("%s..%s may hold a further change of", taken->older, taken->newer),
                          row, taken->step.needed_s);
    }
}
