/* The page of one run: the section for its kind of run, and then the notes that every kind has. */
#include "reports/run/run_report.h"

#include <inttypes.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "reports/run/profile_section.h"
#include "reports/run/sections.h"
#include "reports/run/workload_sections.h"
#include "suites/workload/replay_case.h"

/* The metrics whose absence needs no note here, because it is usual or another note explains it. */
static MetricSet absences_without_note(const TargetInfo *info, const Case *spec, const Result *result) {
    MetricSet metrics = GAP_PERCENTILES | TTFT_PERCENTILES | OUTPUT_METRICS |
                        METRIC_BIT(METRIC_FIRST_REQUEST_MS) | spec->guards;
    if (info->detached)
        metrics |= PROCESS_METRICS;
    if (!result->window_summary || !*result->window_summary->devices)
        metrics |= GPU_METRICS;
    return metrics;
}

/* Whether every target lacks the case's metric for this same reason. */
static bool all_lack(const Run *run, const Case *spec, Metric metric, const char *reason) {
    size_t lacking = 0;
    for (const Measurement *each = run->measurements; each < run->measurements + run->measurement_count;
         each++)
        for (size_t side = 0; text_equal(each->spec.name, spec->name) && side < each->result_count; side++)
            lacking += text_equal(each->results[side].figures[metric].absent, reason);
    return lacking > 1 && lacking == run->target_count;
}

/* Takes `line`. */
static void add_once(Strings *lines, char *line) {
    if (!strings_contain(lines, line))
        strings_add(lines, line);
    free(line);
}

/* Says why figures that the case should have are missing, with one line for each reason. */
static void add_absences(Strings *lines, const Run *run, const Case *spec, const Result *result) {
    const TargetInfo *info = &run->targets[result->target_index];
    MetricSet told = absences_without_note(info, spec, result);
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        const char *reason = result->figures[metric].absent;
        Buf names = {0};
        bool is_common = true;
        for (Metric other = metric; reason && other < METRIC_COUNT; other++)
            if (!(told & METRIC_BIT(other)) && !case_lacks(spec, other) &&
                text_equal(result->figures[other].absent, reason)) {
                buf_printf(&names, "%s%s", names.length ? " or " : "", metric_plain_name(other));
                told |= METRIC_BIT(other);
                is_common = is_common && all_lack(run, spec, other, reason);
            }
        if (names.length)
            add_once(lines, xprintf("No figure for %s in %s on %s: %s.", names.data, spec->name,
                                    is_common ? "any target" : info->label, reason));
        buf_release(&names);
    }
}

static void add_detached(Strings *lines, const Run *run) {
    bool is_common = run->target_count > 1;
    for (size_t i = 1; i < run->target_count; i++)
        is_common = is_common && text_equal(run->targets[i].detached, run->targets->detached);
    for (const TargetInfo *info = run->targets; info < run->targets + run->target_count; info++)
        if (info->detached)
            add_once(lines, xprintf("%s %s, so its memory and CPU use are not known.",
                                    is_common ? "Every target" : info->label, info->detached));
}

static void add_notes(Strings *lines, const RunReport *report) {
    const Run *run = report->run;
    for (const Measurement *each = run->measurements; each < run->measurements + run->measurement_count;
         each++)
        if (each->spec.replay && each->results->target_index == 0)
            strings_adopt(lines, replay_case_describe(&each->spec));
    for (const Measurement *each = run->measurements; each < run->measurements + run->measurement_count;
         each++)
        for (size_t side = 0; each->complete && !*each->lack && side < each->result_count; side++)
            add_absences(lines, run, &each->spec, &each->results[side]);
    if (run->kind == RUN_FIGURES)
        add_detached(lines, run);
    for (size_t i = 0; run->kind != RUN_COMPARISON && i < run->unchecked.count; i++)
        strings_adopt(lines, xprintf("Skipped: %s.", run->unchecked.items[i]));
    notes_add_gpus(lines, run);
    if (run->kind != RUN_COMPARISON)
        notes_add_run_findings(lines, run);
    if (report->store_path)
        strings_adopt(lines, xprintf("Stored in %s as run %.8s, with seed %" PRId64 ".", report->store_path,
                                     run->id, run->seed));
}

/* The page is empty if no case was finished or skipped. */
static Page run_page(const RunReport *report) {
    static void (*const SECTIONS[])(Page *, const RunReport *,
                                    Strings *) = {[RUN_FIGURES] = section_figures,
                                                  [RUN_COMPARISON] = section_comparison,
                                                  [RUN_CALIBRATION] = section_calibration};
    const Run *run = report->run;
    Page page = {0};
    if (!run_has_results(run) && !run_has_skipped_case(run))
        return page;
    if (report->failure)
        strings_add(page_add_block(&page, BLOCK_VERDICT, 0, 0),
                    "Not finished: only the cases below were measured.");
    Strings notes = {0};
    SECTIONS[run->kind](&page, report, &notes);
    if (run->kind != RUN_COMPARISON) {
        section_workloads(&page, run, &notes);
        section_profile(&page, &run->profile, MOST_FUNCTIONS_SHOWN);
    }
    add_notes(&notes, report);
    *page_add_block(&page, BLOCK_LINES, 0, 0) = notes;
    return page;
}

void report_run(const ReportFormat *format, const RunReport *report, Buf *out) {
    if (!format->lay_out) {
        json_emit(out, report_run_json(report));
        return;
    }
    Page page = run_page(report);
    page_emit(&page, format, out);
}
