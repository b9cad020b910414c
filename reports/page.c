#include "reports/page.h"

#include <inttypes.h>
#include <math.h>

#include "common/base/alloc.h"
#include "common/base/text.h"

/* The pointer holds until the next block is added. */
static Strings *add_block(Page *page, BlockKind kind, size_t columns, size_t text_columns) {
    Block *block = PUSH(page->blocks, page->block_count);
    *block = (Block){.kind = kind, .columns = columns, .text_columns = text_columns};
    return &block->cells;
}

/* At least three significant digits, and never an exponent. */
static char *number_text(double value) {
    if (isnan(value))
        return xstrdup("-");
    return xprintf("%.*f", value >= 100 ? 0 : value >= 10 ? 1 : value >= 1 ? 2 : value >= 0.1 ? 3 : 4, value);
}

static char *figure_text(const Figure *figure) {
    char *value = number_text(figure->value);
    if (isnan(figure->low))
        return value;
    double reach_pct = 100 * fmax(figure->value - figure->low, figure->high - figure->value) / figure->value;
    char *low = number_text(figure->low), *high = number_text(figure->high);
    /* A wide interval is lopsided, and one percentage would misstate it. */
    char *text = reach_pct < 50 ? xprintf("%s ±%.*f%%", value, reach_pct < 0.95, reach_pct)
                                : xprintf("%s (%s-%s)", value, low, high);
    free(high);
    free(low);
    free(value);
    return text;
}

static char *subject_title(const Subject *subject, const char *role) {
    return xprintf("%s%s%s%s", role, subject->label, subject->model ? " on " : "",
                   subject->model ? subject->model : "");
}

static void add_engine_line(Strings *lines, const Subject *subject) {
    enum { MOST_SETTINGS = 8 };
    Buf line = {0};
    buf_printf(&line, "%s%s%s", subject->engine ? subject->engine : "unnamed engine",
               subject->version ? " " : "", subject->version ? subject->version : "");
    size_t shown = 0;
    const cJSON *setting = NULL;
    cJSON_ArrayForEach(setting, subject->settings) {
        char *value = cJSON_IsString(setting) ? xstrdup(setting->valuestring) : json_print(setting);
        if (shown++ < MOST_SETTINGS)
            buf_printf(&line, "%s%s=%.40s", shown == 1 ? ": " : " ", setting->string, value);
        free(value);
    }
    buf_puts(&line, shown > MOST_SETTINGS ? " ..." : "");
    strings_adopt(lines, buf_take(&line));
}

static const Result *finished_result(const Measurement *measurement, size_t subject) {
    return measurement->complete && measurement->results[0].subject == subject ? &measurement->results[0]
                                                                               : NULL;
}

static void add_figure_table(Page *page, const Run *run, size_t subject, Metric first, Metric end) {
    bool counted = first == 0;
    Strings *cells = add_block(page, BLOCK_TABLE, 1U + (end - first) + counted, 1);
    strings_add(cells, "case");
    for (Metric metric = first; metric < end; metric++)
        strings_add(cells, METRICS[metric].title);
    if (counted)
        strings_add(cells, "samples");
    for (size_t i = 0; i < run->measurement_count; i++) {
        const Result *result = finished_result(&run->measurements[i], subject);
        if (!result)
            continue;
        strings_add(cells, run->measurements[i].spec.name);
        for (Metric metric = first; metric < end; metric++)
            strings_adopt(cells, figure_text(&result->figures[metric]));
        if (counted)
            strings_adopt(cells, xprintf("%zu", result->figures[METRIC_E2E_MS].samples));
    }
}

static void add_subject(Page *page, const Run *run, size_t subject) {
    bool measured = false;
    for (size_t i = 0; i < run->measurement_count; i++)
        measured |= finished_result(&run->measurements[i], subject) != NULL;
    if (!measured)
        return;
    Strings *title = add_block(page, BLOCK_TITLE, 0, 0);
    strings_adopt(title, subject_title(&run->subjects[subject], ""));
    add_engine_line(title, &run->subjects[subject]);
    add_figure_table(page, run, subject, 0, METRIC_E2E_MS);
    add_figure_table(page, run, subject, METRIC_E2E_MS, METRIC_COUNT);
}

static void add_row(Strings *cells, const Measurement *measurement, const Row *row) {
    Slowdown slowdown = row->slowdown;
    strings_add(cells, measurement->spec.name);
    strings_add(cells, METRICS[row->metric].name);
    strings_adopt(cells, xprintf(row->gated ? "%s" : "(%s)", verdict_name(row->verdict)));
    strings_adopt(cells, number_text(measurement->results[BASE].figures[row->metric].value));
    strings_adopt(cells, number_text(measurement->results[HEAD].figures[row->metric].value));
    strings_adopt(cells, row->pairs ? xprintf("%+.1f%%", slowdown.pct) : xstrdup("-"));
    strings_adopt(cells, isfinite(slowdown.high) && slowdown.high < 1e4
                             ? xprintf("%+.1f%% to %+.1f%%", slowdown.low, slowdown.high)
                         : slowdown.low > 0 ? xprintf("%+.1f%% or more", slowdown.low)
                                            : xstrdup("too few pairs"));
    strings_adopt(cells, xprintf("%zu", row->pairs));
}

static void add_comparison(Page *page, const Run *run) {
    static const char *const HEADINGS[] = {"case", "metric",   "verdict",  "base",
                                           "head", "slowdown", "interval", "pairs"};
    for (size_t side = BASE; side <= HEAD; side++) {
        Strings *title = add_block(page, BLOCK_TITLE, 0, 0);
        strings_adopt(title, subject_title(&run->subjects[side], side == BASE ? "base: " : "head: "));
        add_engine_line(title, &run->subjects[side]);
    }
    Strings *cells = add_block(page, BLOCK_TABLE, COUNT_OF(HEADINGS), 3);
    for (size_t i = 0; i < COUNT_OF(HEADINGS); i++)
        strings_add(cells, HEADINGS[i]);
    for (const Measurement *each = run->measurements; each < run->measurements + run->measurement_count;
         each++)
        for (const Row *row = each->rows; each->complete && row < each->rows + each->row_count; row++)
            if (row->gated || (each->spec.tokens > 1 || row->metric != METRIC_E2E_MS))
                add_row(cells, each, row);
}

/* Why a figure is missing, where the case's own shape is not the reason. */
static void add_absences(Strings *lines, const Run *run, const Measurement *measurement,
                         const Result *result) {
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        const char *reason = result->figures[metric].absent;
        bool repeats = metric == METRIC_ITL_P50_MS || metric == METRIC_ITL_P99_MS;
        if (reason && !repeats && !case_lacks(&measurement->spec, metric))
            strings_adopt(lines,
                          xprintf("No %s for %s on %s: %s.", METRICS[metric].name, measurement->spec.name,
                                  run->subjects[result->subject].label, reason));
    }
}

static void add_notes(Page *page, const Report *report) {
    const Run *run = report->run;
    Strings *lines = add_block(page, BLOCK_LINES, 0, 0);
    strings_add(lines, report->compared ? "Whole requests alternated. A verdict in brackets is not gated."
                                        : "Each figure is a median with its 95% interval.");
    for (const Measurement *each = run->measurements; each < run->measurements + run->measurement_count;
         each++)
        for (size_t side = 0; each->complete && side < each->result_count; side++)
            add_absences(lines, run, each, &each->results[side]);
    for (const Finding *finding = run->findings; finding < run->findings + run->finding_count; finding++)
        strings_adopt(lines,
                      xprintf("Warning (%s): %s. %s", finding->code, finding->evidence, finding->remedy));
    if (report->store_path)
        strings_adopt(lines, xprintf("Stored in %s as run %.8s, with seed %" PRId64 ".", report->store_path,
                                     run->id, run->seed));
}

/* Of the gated rows with the overall verdict, the one that says most. */
static const Row *deciding_row(const Run *run, Verdict verdict, const char **case_name) {
    const Row *best = NULL;
    for (const Measurement *each = run->measurements; each < run->measurements + run->measurement_count;
         each++)
        for (const Row *row = each->rows; row < each->rows + each->row_count; row++)
            if (row->gated && row->verdict == verdict &&
                (!best || (verdict == VERDICT_UNSURE ? row->slowdown.high > best->slowdown.high
                                                     : fabs(row->slowdown.pct) > fabs(best->slowdown.pct)))) {
                best = row;
                *case_name = each->spec.name;
            }
    return best;
}

static char *verdict_sentence(const Run *run) {
    Verdict verdict = run_verdict(run);
    const char *name = NULL;
    const Row *row = deciding_row(run, verdict, &name);
    if (!row || verdict == VERDICT_SAME)
        return xprintf("Verdict: %s. No gated row is slower by %g%% or more.", verdict_name(verdict),
                       run->threshold_pct);
    const char *metric = METRICS[row->metric].name;
    if (verdict != VERDICT_UNSURE)
        return xprintf("Verdict: %s. Head takes %.1f%% %s time for %s in %s.", verdict_name(verdict),
                       fabs(row->slowdown.pct), verdict == VERDICT_SLOWER ? "more" : "less", metric, name);
    if (!row->pairs)
        return xprintf("Verdict: unsure. %s in %s could not be compared.", metric, name);
    if (row->slowdown.high < 1e4)
        return xprintf(
            "Verdict: unsure. Only a slowdown above %.1f%% is ruled out for %s in %s; raise --budget.",
            row->slowdown.high, metric, name);
    return xprintf("Verdict: unsure. There were too few pairs to bound %s in %s; raise --budget.", metric,
                   name);
}

Page page_of(const Report *report) {
    const Run *run = report->run;
    Page page = {0};
    if (!run->measurement_count || !run->measurements[0].complete)
        return page;
    if (report->compared)
        add_comparison(&page, run);
    for (size_t subject = 0; !report->compared && subject < run->subject_count; subject++)
        add_subject(&page, run, subject);
    add_notes(&page, report);
    if (report->failure)
        strings_add(add_block(&page, BLOCK_VERDICT, 0, 0),
                    "Not finished: only the cases above were measured.");
    else if (report->compared)
        strings_adopt(add_block(&page, BLOCK_VERDICT, 0, 0), verdict_sentence(run));
    return page;
}

void page_release(Page *page) {
    for (size_t i = 0; i < page->block_count; i++)
        strings_release(&page->blocks[i].cells);
    free(page->blocks);
    *page = (Page){0};
}
