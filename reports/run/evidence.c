#include "reports/run/evidence.h"

#include <math.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "reports/render/case_legend.h"
#include "reports/render/wording.h"
#include "reports/run/answer.h"
#include "reports/run/profile_section.h"

Change gate_row_change(const GateRow *row) {
    return change_of(row->metric, row->slowdown, row->base, row->head, row->base_cost);
}

const char *gate_row_metric(const GateRow *row) {
    return row->metric < METRIC_COUNT ? metric_plain_name(row->metric) : row->metric_name;
}

/* Once a row has failed the comparison, the others get little time, so their being unsure is no news. */
static bool has_moved(const GateResult *result, const GateRow *row) {
    if (!row->has_verdict || !row->gated || row->verdict == VERDICT_SAME)
        return false;
    return row->verdict != VERDICT_UNSURE || (result->has_verdict && result->verdict == VERDICT_UNSURE);
}

/* A request that generates one token takes as long as its first token. Rows of a case are neighbours. */
static bool repeats_first_token(const GateResult *result, const GateRow *row) {
    return row->metric == METRIC_E2E_MS && row > result->rows && row[-1].metric == METRIC_TTFT_MS &&
           row[-1].slowdown.pct == row->slowdown.pct;
}

static bool is_among_the_rest(const Evidence *evidence, const GateRow *row) {
    if (!row->has_verdict || has_moved(evidence->result, row))
        return false;
    return row->gated || !(REQUEST_TIMINGS & METRIC_BIT(row->metric)) ||
           (evidence->shows_timings && !repeats_first_token(evidence->result, row));
}

static int worst_first(const void *a, const void *b) {
    const GateRow *first = a, *second = b;
    if (first->verdict != second->verdict)
        return first->verdict > second->verdict ? -1 : 1;
    double sizes[] = {fmax(fabs(first->slowdown.pct), 0), fmax(fabs(second->slowdown.pct), 0)};
    return (sizes[0] < sizes[1]) - (sizes[0] > sizes[1]);
}

/* "same" would be untrue of a large change that stays under its floor. */
static const char *verdict_cell(const GateRow *row) {
    if (!row->gated)
        return "not gated";
    if (row->verdict != VERDICT_SAME)
        return change_verdict_name(row->metric, row->verdict);
    return row->slowdown.low > 0 ? "passed: under the threshold" : "passed";
}

static void add_table(Evidence *evidence, Page *page, const GateRow *rows, size_t count, bool with_verdicts) {
    const char *const headings[] = {
        "case", "metric", "base → head", "change", "interval", "threshold", with_verdicts ? "verdict" : NULL,
        NULL};
    size_t shown = MIN(count, evidence->most);
    evidence->left_out += count - shown;
    Strings *cells = shown ? page_add_table(page, headings, with_verdicts ? 7 : 6) : NULL;
    for (const GateRow *row = rows; row < rows + shown; row++) {
        Change change = gate_row_change(row);
        strings_add(cells, row->case_name);
        strings_add(cells, gate_row_metric(row));
        strings_adopt(cells, change_values_text(change));
        change_add_cells(cells, change);
        strings_adopt(cells, row->gated ? change_threshold_text(change, row->threshold_pct) : xstrdup("-"));
        if (with_verdicts)
            strings_add(cells, verdict_cell(row));
    }
}

static void add_legend(Page *page, const GateRow *rows, size_t count) {
    char *legend = NULL;
    for (size_t i = 0; i < count && !legend; i++)
        legend = case_legend(rows[i].case_name);
    if (legend)
        strings_adopt(page_add_block(page, BLOCK_REMARK, 0, 0), legend);
}

void evidence_add_moved_rows(Evidence *evidence, Page *page) {
    const GateResult *result = evidence->result;
    GateRow *rows = xcalloc(result->row_count + 1, sizeof *rows);
    size_t count = 0;
    bool with_verdicts = false;
    for (const GateRow *row = result->rows; row < result->rows + result->row_count; row++)
        if (has_moved(result, row)) {
            rows[count++] = *row;
            with_verdicts |= row->verdict == VERDICT_UNSURE || row->verdict == VERDICT_BROKEN;
        }
    qsort(rows, count, sizeof *rows, worst_first);
    add_table(evidence, page, rows, count, with_verdicts);
    add_legend(page, rows, MIN(count, evidence->most));
    free(rows);
}

static char *title_of_the_rest(size_t passed, size_t unsure, bool others_moved) {
    Buf title = {0};
    buf_puts(&title, others_moved ? "Also checked" : "Checked");
    if (passed)
        buf_printf(&title, ": %zu passed", passed);
    if (unsure)
        buf_printf(&title, "%s %zu left unsure", passed ? ", and" : ":", unsure);
    return buf_take(&title);
}

/* The gated rows come first. */
static void add_the_rest(Evidence *evidence, Page *page) {
    const GateResult *result = evidence->result;
    GateRow *rows = xcalloc(result->row_count + 1, sizeof *rows);
    size_t count = 0, passed = 0, unsure = 0;
    bool others_moved = false;
    for (int gated = 1; gated >= 0; gated--)
        for (const GateRow *row = result->rows; row < result->rows + result->row_count; row++) {
            others_moved |= has_moved(result, row);
            if (row->gated != gated || !is_among_the_rest(evidence, row))
                continue;
            rows[count++] = *row;
            passed += row->gated && row->verdict == VERDICT_SAME;
            unsure += row->gated && row->verdict == VERDICT_UNSURE;
        }
    page_add_fold(page, passed || unsure ? title_of_the_rest(passed, unsure, others_moved)
                                         : xstrdup("Also measured"));
    add_table(evidence, page, rows, count, true);
    free(rows);
}

void evidence_add_lines(Evidence *evidence, Page *page, const Strings *lines) {
    size_t shown = MIN(lines->count, evidence->most);
    evidence->left_out += lines->count - shown;
    if (shown)
        strings_add_all(page_add_block(page, BLOCK_LINES, 0, 0), &(Strings){lines->items, shown});
}

/* The answer has one cause already. Half of `most` is enough, since a finding is long. */
static void add_findings(Evidence *evidence, Page *page) {
    const Findings *all = &evidence->result->findings;
    Findings others = {xcalloc(all->count + 1, sizeof *others.items), 0};
    bool has_cause = false;
    for (const Finding *each = all->items; each < all->items + all->count; each++) {
        if (each == answer_cause(evidence->result))
            continue;
        if (others.count == evidence->most / 2) {
            evidence->left_out++;
            continue;
        }
        others.items[others.count++] = *each;
        has_cause |= each->is_cause;
    }
    Strings lines = {0};
    notes_add_findings(&lines, &others);
    page_add_fold(page,
                  xprintf("%s (%zu)", has_cause ? "Other causes, warnings and tips" : "Warnings and tips",
                          lines.count));
    evidence_add_lines(evidence, page, &lines);
    strings_release(&lines);
    free(others.items);
}

void evidence_add_folds(Evidence *evidence, Page *page) {
    const Strings *not_checked = &evidence->result->not_checked;
    add_the_rest(evidence, page);
    page_add_fold(page, xprintf("Not checked (%zu)", not_checked->count));
    evidence_add_lines(evidence, page, not_checked);
    page_add_fold(page, xstrdup("Where the time went"));
    section_profile(page, evidence->profile, MIN(evidence->most, MOST_FUNCTIONS_SHOWN));
    add_findings(evidence, page);
}
