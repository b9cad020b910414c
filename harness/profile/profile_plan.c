#include "harness/profile/profile_plan.h"

#include <math.h>

#include "common/util/alloc.h"
#include "suites/workload/workload.h"

/* The budget should hold this many pairs of each case. */
#define WANTED_PAIRS 16.0
/* Sides whose waits differ by this part of the time are not sliced, so that the waits can be measured. */
#define MOST_WAIT_BIAS 0.01

enum { FEWEST_GENERATED_TOKENS = 4, FEWEST_PROMPT_TOKENS = 32 };

static bool calls_for_profile(const MetricComparison *row, ProfileScope scope) {
    const MetricInfo *info = &METRICS[row->metric];
    bool is_time = (info->scope == SCOPE_REQUEST || info->scope == SCOPE_ROUND) && !info->spends;
    if (scope == PROFILE_NOTHING || !row->gated || !is_time || row->verdict == VERDICT_BROKEN)
        return false;
    bool is_suspected = row->verdict == VERDICT_UNSURE && row->slowdown.pct > row->threshold_pct;
    return row->verdict == VERDICT_SLOWER || scope == PROFILE_EVERYTHING ||
           (scope == PROFILE_SUSPECTED && is_suspected);
}

static bool has_phases(const Measurement *measurement) {
    unsigned flags = measurement->results[BASE].flags | measurement->results[HEAD].flags;
    return !case_is_under_load(&measurement->spec) && !(flags & SAMPLE_UNSTREAMED);
}

static bool row_covers(const Measurement *measurement, const MetricComparison *row, ProfilePhase phase) {
    if (!has_phases(measurement) || phase == PROFILED_MIXED)
        return !has_phases(measurement) && phase == PROFILED_MIXED;
    if (phase == PROFILED_PROMPT)
        return !metric_has(row->metric, NEEDS_TWO_TOKENS);
    return measurement->spec.tokens > 1 && row->metric != METRIC_TTFT_MS &&
           !metric_has(row->metric, NEEDS_PROMPT);
}

double profiled_case_slowdown(const ProfiledCase *profiled) {
    double largest = 0;
    for (ProfilePhase phase = 0; phase < PROFILED_PHASES; phase++)
        largest = fmax(largest, profiled->slowdowns[phase]);
    return largest;
}

static Pairing pairing_of(const Method *method) {
    bool waits_differ = fmax(fabs(method->wait_bias[0]), fabs(method->wait_bias[1])) > MOST_WAIT_BIAS;
    return method->pairing == PAIRING_SLICED && waits_differ ? PAIRING_ALTERNATING : method->pairing;
}

static ProfiledCase choose_phases(const Measurement *measurement, ProfileScope scope) {
    ProfiledCase profiled = {.spec = measurement->spec, .pairing = pairing_of(&measurement->method)};
    for (const MetricComparison *row = measurement->rows; row < measurement->rows + measurement->row_count;
         row++)
        for (ProfilePhase phase = 0; calls_for_profile(row, scope) && phase < PROFILED_PHASES; phase++) {
            if (!row_covers(measurement, row, phase))
                continue;
            profiled.phases[phase] = true;
            double pct = fmax(fmax(row->slowdown.pct, row->threshold_pct), 0.1);
            profiled.slowdowns[phase] = fmax(profiled.slowdowns[phase], pct / 100);
        }
    return profiled;
}

/* The time that the latest counted pair took before its first tokens, and after them. */
static void read_pair_times(const Measurement *measurement, double *prompt_s, double *generation_s) {
    for (size_t side = BASE; side <= HEAD; side++) {
        const Result *result = &measurement->results[side];
        size_t count = result->sample_count;
        while (count && (result->samples[count - 1].warmup || !result->samples[count - 1].arrival_count))
            count--;
        if (!count)
            continue;
        const Sample *sample = &result->samples[count - 1];
        *prompt_s += ns_to_s(sample->arrivals->at_ns);
        *generation_s += ns_to_s(sample->arrivals[sample->arrival_count - 1].at_ns - sample->arrivals->at_ns);
    }
}

/* Cuts `*tokens`, which take `*seconds`, so that they take `most_s` if they can. */
static bool shorten_phase(size_t *tokens, double *seconds, double most_s, size_t fewest) {
    if (*seconds <= most_s || *tokens <= fewest)
        return false;
    size_t kept = MAX((size_t)((double)*tokens * most_s / *seconds), fewest);
    *seconds *= (double)kept / (double)*tokens;
    *tokens = kept;
    return true;
}

/* A phase that is not profiled is shortened first, since that loses least. */
static void fit_requests(ProfiledCase *profiled, const Measurement *measurement, double most_pair_s) {
    double prompt_s = 0, generation_s = 0;
    read_pair_times(measurement, &prompt_s, &generation_s);
    Case *spec = &profiled->spec;
    if (prompt_s + generation_s > most_pair_s && spec->workload->exact_lengths && has_phases(measurement)) {
        double for_prompt = !profiled->phases[PROFILED_GENERATION] ? 0.9
                            : profiled->phases[PROFILED_PROMPT]    ? 0.5
                                                                   : 0.3;
        profiled->is_shortened =
            shorten_phase(&spec->prompt_tokens, &prompt_s,
                          fmax(for_prompt * most_pair_s, most_pair_s - generation_s), FEWEST_PROMPT_TOKENS);
        profiled->is_shortened |= shorten_phase(&spec->tokens, &generation_s, fmax(most_pair_s - prompt_s, 0),
                                                FEWEST_GENERATED_TOKENS);
    }
    profiled->pair_s = prompt_s + generation_s;
}

/* A case with a long context takes long to fill it, which no shortening helps. So it is profiled only if no
 * other case calls for it, and likewise one under load, whose phases cannot be told apart. */
static bool is_costly(const Case *spec) {
    return spec->depth || case_is_under_load(spec) || !spec->workload->exact_lengths;
}

/* The most slowed of the cases that are not taken yet, or NULL. */
static const Measurement *next_case(const Run *run, ProfileScope scope, const bool *taken, bool costly) {
    const Measurement *best = NULL;
    double most = 0;
    for (size_t i = 0; i < run->measurement_count; i++) {
        const Measurement *each = &run->measurements[i];
        if (taken[i] || !each->complete || *each->lack || is_costly(&each->spec) != costly)
            continue;
        ProfiledCase profiled = choose_phases(each, scope);
        if (profiled_case_slowdown(&profiled) > most) {
            most = profiled_case_slowdown(&profiled);
            best = each;
        }
    }
    return best;
}

ProfilePlan profile_plan(const Run *run, ProfileScope scope, double budget_s) {
    const Measurement *chosen[MOST_PROFILED_CASES];
    bool *taken = xcalloc(run->measurement_count + 1, sizeof *taken);
    ProfilePlan plan = {0};
    while (plan.count < MOST_PROFILED_CASES && (chosen[plan.count] = next_case(run, scope, taken, false)))
        taken[chosen[plan.count++] - run->measurements] = true;
    if (!plan.count && (chosen[0] = next_case(run, scope, taken, true)))
        plan.count = 1;
    for (size_t i = 0; i < plan.count; i++) {
        plan.cases[i] = choose_phases(chosen[i], scope);
        fit_requests(&plan.cases[i], chosen[i], budget_s / WANTED_PAIRS / (double)plan.count);
    }
    free(taken);
    return plan;
}
