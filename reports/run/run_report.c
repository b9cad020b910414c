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

/* Says why figures that the case should have are missing, with one line for each reason. */
static void add_absences(Strings *lines, const TargetInfo *info, const Case *spec, const Result *result) {
    MetricSet told = absences_without_note(info, spec, result);
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        const char *reason = result->figures[metric].absent;
        Buf names = {0};
        for (Metric other = metric; reason && other < METRIC_COUNT; other++)
            if (!(told & METRIC_BIT(other)) && !case_lacks(spec, other) &&
                text_equal(result->figures[other].absent, reason)) {
                buf_printf(&names, "%s%s", names.length ? " or " : "", METRICS[other].name);
                told |= METRIC_BIT(other);
            }
        if (names.length)
            strings_adopt(lines,
                          xprintf("No %s for %s on %s: %s.", names.data, spec->name, info->label, reason));
        buf_release(&names);
    }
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
            add_absences(lines, &run->targets[each->results[side].target_index], &each->spec,
                         &each->results[side]);
    for (const TargetInfo *info = run->targets;
         run->kind == RUN_FIGURES && info < run->targets + run->target_count; info++)
        if (info->detached)
            strings_adopt(lines, xprintf("%s %s, so its memory and CPU use are not known.", info->label,
                                         info->detached));
    for (size_t i = 0; run->kind != RUN_COMPARISON && i < run->unchecked.count; i++)
        strings_adopt(lines, xprintf("Skipped: %s.", run->unchecked.items[i]));
    notes_add_gpus(lines, run);
    notes_add_findings(lines, &run->findings);
    if (report->store_path)
        strings_adopt(lines, xprintf("Stored in %s as run %.8s, with seed %" PRId64 ".", report->store_path,
                                     run->id, run->seed));
}

/* The page is empty if no case was finished or skipped. */
static Page run_page(const RunReport *report) {
    static char *(*const SECTIONS[])(Page *, const Run *,
                                     Strings *) = {[RUN_FIGURES] = section_figures,
                                                   [RUN_COMPARISON] = section_comparison,
                                                   [RUN_CALIBRATION] = section_calibration};
    Page page = {0};
    if (!run_has_results(report->run) && !run_has_skipped_case(report->run))
        return page;
    Strings notes = {0};
    char *closing = SECTIONS[report->run->kind](&page, report->run, &notes);
    section_workloads(&page, report->run, &notes);
    section_profile(&page, &report->run->profile, MOST_FUNCTIONS_SHOWN);
    add_notes(&notes, report);
    *page_add_block(&page, BLOCK_LINES, 0, 0) = notes;
    if (report->failure || closing)
        strings_add(page_add_block(&page, BLOCK_VERDICT, 0, 0),
                    report->failure ? "Not finished: only the cases above were measured." : closing);
    free(closing);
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
