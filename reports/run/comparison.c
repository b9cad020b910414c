/* The page of `tokpace compare`. It is made from the comparison's JSON, as a gate's comment is, so that the
 * two say the same in the same order. */
#include <stdint.h>

#include "common/util/alloc.h"
#include "reports/run/answer.h"
#include "reports/run/evidence.h"
#include "reports/run/guard_wording.h"
#include "reports/run/sections.h"
#include "reports/run/workload_sections.h"

static char *totals_line(const Run *run) {
    Totals sums[2] = {0};
    double elapsed_s = 0;
    for (const Measurement *each = run->measurements; each < run->measurements + run->measurement_count;
         each++) {
        elapsed_s += each->complete ? each->elapsed_s : 0;
        for (size_t side = BASE; side <= HEAD; side++) {
            sums[side].samples += each->results[side].totals.samples;
            sums[side].stalled += each->results[side].totals.stalled;
            sums[side].total_s += each->results[side].totals.total_s;
        }
    }
    return xprintf("Measured %zu pairs in %.0f s. Base's requests took %.2f s in all, and head's %.2f s. "
                   "Stalled requests: %zu of base's, and %zu of head's.",
                   sums[BASE].samples, elapsed_s, sums[BASE].total_s, sums[HEAD].total_s, sums[BASE].stalled,
                   sums[HEAD].stalled);
}

/* Whether an unsure case alternates whole requests that are long enough for shorter ones to help. */
static bool has_long_unsure_pairs(const Run *run) {
    for (const Measurement *each = run->measurements; each < run->measurements + run->measurement_count;
         each++)
        if (each->method.pairing == PAIRING_ALTERNATING && measurement_verdict(each) == VERDICT_UNSURE &&
            !case_is_under_load(&each->spec) && !each->spec.endurance &&
            each->results[BASE].totals.median_ms > 100 && each->spec.prompt_tokens + each->spec.tokens > 30)
            return true;
    return false;
}

static const char *next_step(const Run *run, const GateResult *result) {
    if (result->verdict == VERDICT_UNSURE && has_long_unsure_pairs(run))
        return "With shorter requests, more of the noise hits both sides alike, so a verdict comes sooner: "
               "try "
               "--suite short.";
    if (!verdict_is_regression(result->verdict))
        return "";
    if (run->measurements->method.versions)
        return "If several commits lie between the two, tokpace bisect finds the one that did it.";
    if (result->verdict == VERDICT_BROKEN)
        return "Mend head's replies first, since its times mean nothing until then.";
    return answer_cause(result) ? ""
                                : "Give the same two targets to tokpace explain, which looks for the cause.";
}

static void add_answer(Page *page, const RunReport *report, const GateResult *result) {
    strings_adopt(page_add_block(page, result->verdict == VERDICT_SAME ? BLOCK_FOLD : BLOCK_VERDICT, 0, 0),
                  answer_headline(result));
    answer_add_where(page, result, &report->run->profile);
    answer_add_remedy(page, result, next_step(report->run, result));
    answer_add_cause(page, result);
    page_mark_name(page, "tokpace bisect");
    page_mark_name(page, "tokpace explain");
}

void section_comparison(Page *page, const RunReport *report, Strings *notes) {
    const Run *run = report->run;
    GateResult result = gate_result_read(report_run_json(report));
    Evidence evidence = {&result, &run->profile, .most = SIZE_MAX, .shows_timings = true};
    if (!report->failure)
        add_answer(page, report, &result);
    evidence_add_moved_rows(&evidence, page);
    evidence_add_folds(&evidence, page);
    page_add_fold(page, xstrdup("Each step of the workloads"));
    section_workloads(page, run, notes);
    page_add_fold(page, xstrdup("How it was measured"));
    page_add_title(page, &run->targets[BASE], "base: ");
    page_add_title(page, &run->targets[HEAD], "head: ");
    notes_add_pairings(notes, run);
    strings_adopt(notes, totals_line(run));
    char *excerpt = excerpt_text(result.excerpts, false);
    if (excerpt)
        strings_adopt(notes, excerpt);
    gate_result_release(&result);
}
