#include "reports/commands/capacity.h"

#include <inttypes.h>
#include <math.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "reports/run/load_plot.h"
#include "reports/run/sections.h"

static void add_bracket(Buf *text, const Capacity *capacity) {
    double low = capacity_low(capacity), high = capacity_high(capacity);
    if (isnan(low))
        buf_puts(text, "No rate is proven to meet the goals");
    else
        buf_printf(text, "It meets the goals at %g requests a second", low);
    if (!isnan(high))
        buf_printf(text, ", and it does not at %g%s", high, isnan(low) ? " requests a second" : "");
    else if (!isnan(low))
        buf_puts(text, ", and no higher rate is proven to miss them");
    buf_putc(text, '.');
}

static void add_lone_request(Buf *text, const Measurement *alone) {
    const Estimate *figures = alone->results->figures;
    char *first = number_text(figures[METRIC_TTFT_MS].value),
         *gap = number_text(1000 / figures[METRIC_GEN_TPS].value);
    buf_printf(text, "No rate meets the goals: even sent one at a time, none of %zu requests did.",
               alone->results->totals.requests);
    if (!figures[METRIC_TTFT_MS].absent)
        buf_printf(text, " The first token took %s ms.", first);
    if (!figures[METRIC_GEN_TPS].absent)
        buf_printf(text, " Each later token took %s ms.", gap);
    free(gap);
    free(first);
}

/* The caller frees it. */
static char *conclusion(const Run *run, const Capacity *capacity) {
    Buf text = {0};
    if (capacity->ending == SEARCH_NO_RATE && !capacity->trial_count)
        add_lone_request(&text, &run->measurements[capacity->first_measurement]);
    else
        add_bracket(&text, capacity);
    char *longer = duration_text(3 * fmax(capacity->elapsed_s, run->budget_s));
    if (capacity->ending == SEARCH_OUT_OF_BUDGET)
        buf_printf(&text, " The budget has no room for more; to go further, search again with --budget %s.",
                   longer);
    else if (capacity->ending == SEARCH_NOISY)
        buf_puts(&text, " The unsure rates are too close to call.");
    else if (capacity->ending == SEARCH_CLIENT_BOUND)
        buf_puts(&text, " tokpace itself could not keep up with a higher rate, so the server may take more.");
    else if (capacity->ending == SEARCH_NO_RATE && capacity->trial_count)
        buf_puts(&text, " At that rate the server is nearly idle, so load is not the cause.");
    else if (capacity->ending == SEARCH_UNFINISHED)
        buf_puts(&text, " The search was not finished.");
    free(longer);
    return buf_take(&text);
}

static void add_rates(Page *page, const Run *run, const Capacity *capacity) {
    static const Metric SHOWN[] = {METRIC_GOODPUT_RPS, METRIC_TTFT_P90_MS, METRIC_ITL_P50_MS};
    Strings *cells =
        page_add_table(page,
                       (const char *const[]){"req/s", "verdict", "rounds", "within goal %", "queue growth",
                                             METRICS[SHOWN[0]].title, METRICS[SHOWN[1]].title,
                                             METRICS[SHOWN[2]].title, NULL},
                       2);
    for (const RateTrial *trial = capacity->trials; trial < capacity->trials + capacity->trial_count;
         trial++) {
        const Measurement *measurement = &run->measurements[trial->measurement];
        strings_adopt(cells, xprintf("%g", trial->rate));
        strings_add(cells, rate_verdict_name(trial->verdict));
        strings_adopt(cells, xprintf("%zu", trial->rounds));
        strings_adopt(cells, trial->rounds ? xprintf("%.1f (%.1f-%.1f)", trial->within_goal_pct, trial->low,
                                                     trial->high)
                                           : xstrdup("-"));
        strings_adopt(cells, isnan(trial->queue_growth_pct) ? xstrdup("-")
                                                            : xprintf("%+.1f%%", trial->queue_growth_pct));
        for (size_t i = 0; i < COUNT_OF(SHOWN); i++)
            strings_adopt(
                cells,
                number_text(measurement->complete ? measurement->results->figures[SHOWN[i]].value : NAN));
    }
}

/* Returns whether there is a plot. */
static bool add_plot(Page *page, const Run *run, const Capacity *capacity) {
    static const char MARKS[] = {[RATE_UNSURE] = '?',
                                 [RATE_MEETS] = 'o',
                                 [RATE_MISSES] = 'x',
                                 [RATE_FALLS_BEHIND] = 'x',
                                 [RATE_CLIENT_BOUND] = '?'};
    PlotPoint *points = xcalloc(capacity->trial_count, sizeof *points);
    size_t count = 0;
    for (const RateTrial *trial = capacity->trials; trial < capacity->trials + capacity->trial_count; trial++)
        if (load_plot_point(&run->measurements[trial->measurement], MARKS[trial->verdict], &points[count]))
            count++;
    page_add_load_plot(page, points, count);
    free(points);
    return count > 1;
}

static void add_search(Page *page, const Run *run, const Capacity *capacity) {
    const Load *goals = &capacity->spec.load;
    page_add_title(page, &run->targets[capacity->target_index], "");
    strings_adopt(
        page_add_block(page, BLOCK_LINES, 0, 0),
        xprintf(
            "Goals for %s: %g%% of requests get their first token within %g ms, and then one every %g ms.",
            capacity->spec.name, capacity->attainment_pct, 1000 * goals->goal_ttft_s,
            1000 * goals->goal_gap_s));
    if (capacity->trial_count)
        add_rates(page, run, capacity);
    if (capacity->trial_count && add_plot(page, run, capacity))
        strings_add(page_add_block(page, BLOCK_LINES, 0, 0),
                    "A rate marked o meets the goals, and one marked x does not.");
    strings_adopt(page_add_block(page, BLOCK_VERDICT, 0, 0), conclusion(run, capacity));
}

/* Most warnings would repeat for every load, so each kind is given once. */
static void add_notes(Strings *notes, const RunReport *report) {
    const Run *run = report->run;
    if (run->target_count > 1)
        strings_add(notes, "The targets were searched one after another, so the machine's drift is part of "
                           "their differences.");
    Strings told = {0};
    for (const Finding *each = run->findings.items; each < run->findings.items + run->findings.count;
         each++) {
        if (each->is_cause || !strings_contain(&told, each->code))
            strings_adopt(notes, finding_text(each));
        strings_add(&told, each->code);
    }
    strings_release(&told);
    if (report->store_path)
        strings_adopt(notes, xprintf("Stored in %s as run %.8s, with seed %" PRId64 ".", report->store_path,
                                     run->id, run->seed));
}

static void add_search_json(cJSON *entry, const Run *run, const Capacity *capacity) {
    json_add_text(entry, "target", run->targets[capacity->target_index].label);
    json_add_text(entry, "case", capacity->spec.name);
    cJSON_AddNumberToObject(entry, "low", capacity_low(capacity));
    cJSON_AddNumberToObject(entry, "high", capacity_high(capacity));
    json_add_text(entry, "ending", search_ending_name(capacity->ending));
    char *summary = conclusion(run, capacity);
    json_add_text(entry, "summary", summary);
    free(summary);
    cJSON_AddNumberToObject(entry, "goal_ttft_s", capacity->spec.load.goal_ttft_s);
    cJSON_AddNumberToObject(entry, "goal_gap_s", capacity->spec.load.goal_gap_s);
    cJSON_AddNumberToObject(entry, "attainment_pct", capacity->attainment_pct);
    cJSON_AddNumberToObject(entry, "elapsed_s", capacity->elapsed_s);
    cJSON_AddItemToObject(entry, "rates", capacity_trials_json(capacity));
}

void report_capacity(const ReportFormat *format, const RunReport *report, const Capacity *searches,
                     size_t count, Buf *out) {
    if (!format->lay_out) {
        cJSON *root = report_run_json(report), *entries = cJSON_AddArrayToObject(root, "capacity");
        for (size_t i = 0; i < count; i++)
            add_search_json(json_push_object(entries), report->run, &searches[i]);
        json_emit(out, root);
        return;
    }
    Page page = {0};
    for (size_t i = 0; i < count; i++)
        add_search(&page, report->run, &searches[i]);
    add_notes(page_add_block(&page, BLOCK_LINES, 0, 0), report);
    page_emit(&page, format, out);
}
