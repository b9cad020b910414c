#include "harness/measure/comparison_state.h"

#include "common/util/text.h"

static bool is_open(const Measurement *measurement) {
    return !measurement->complete && !measurement_is_skipped(measurement);
}

static CaseComparison *open_case_after(const Comparison *comparison, CaseComparison *previous) {
    if (comparison->endurance_case) {
        return is_open(comparison->endurance_case->measurement) && !previous ? comparison->endurance_case
                                                                             : NULL;
    }
    CaseComparison *next = previous ? previous + 1 : comparison->cases + comparison->group_first;
    for (; next < comparison->cases + comparison->group_end; next++)
        if (is_open(next->measurement) && !next->measurement->spec.endurance &&
            (next == comparison->cases + comparison->group_first || !next->measurement->spec.is_guard))
            return next;
    return NULL;
}

bool comparison_next_open(const Comparison *comparison, CaseComparison **cursor) {
    *cursor = open_case_after(comparison, *cursor);
    return *cursor != NULL;
}

size_t comparison_open_cases(const Comparison *comparison) {
    size_t count = 0;
    for (CaseComparison *compared = NULL; comparison_next_open(comparison, &compared);)
        count++;
    return count;
}

double comparison_load_both_s(const Comparison *comparison) {
    int64_t base_ns = comparison->sides[BASE].load_ns, head_ns = comparison->sides[HEAD].load_ns;
    return ns_to_s(base_ns && head_ns ? base_ns + head_ns : 2 * (base_ns + head_ns));
}

double comparison_load_per_case_s(const Comparison *comparison) {
    return comparison_load_both_s(comparison) / (double)comparison_open_cases(comparison);
}

void comparison_stop_both(Comparison *comparison) {
    running_target_stop(&comparison->sides[BASE]);
    running_target_stop(&comparison->sides[HEAD]);
}

size_t comparison_failed_side(const Comparison *comparison) {
    return running_target_has_failed(&comparison->sides[HEAD]) ? HEAD : BASE;
}

void comparison_record_whether_alike(Comparison *comparison) {
    const TargetInfo *targets = comparison->sides->measuring->run->targets;
    const TargetInfo *base = &targets[comparison->sides[BASE].target_index],
                     *head = &targets[comparison->sides[HEAD].target_index];
    bool one_model = base->model_hash || head->model_hash ? text_equal(base->model_hash, head->model_hash)
                                                          : text_equal(base->model, head->model);
    bool one_engine = text_equal(base->kind, head->kind) && text_equal(base->engine, head->engine) &&
                      text_equal(json_text(base->settings, "route"), json_text(head->settings, "route"));
    for (size_t i = 0; i < comparison->case_count; i++)
        comparison->cases[i].measurement->method.alike =
            comparison->policy->versions || (one_model && one_engine);
}
