#include "harness/explain/facts/timing.h"

#include <math.h>

#include "common/util/alloc.h"
#include "results/stats/basic/interval.h"

/* Speculative decoding sends a few tokens at once, and a very fast engine outruns its reader. */
enum { BUFFERED_TOKENS = 8 };
#define BUFFERED_TOKEN_MS 2.0

static double own_ms(const Sample *sample, const char *phase) {
    return json_number(sample->phases_ns, phase, NAN) / 1e6;
}

static Timing time_sample(const Sample *sample, const Case *spec) {
    double tokens = (double)sample->tokens, burst = 0;
    for (size_t i = 0; i < sample->arrival_count; i++)
        burst += pow((double)sample->arrivals[i].tokens, 2) / tokens;
    return (Timing){.prompt_tokens =
                        (double)(sample->prompt_tokens ? sample->prompt_tokens : spec->prompt_tokens),
                    .tokens = tokens,
                    .first_ms = sample_metric(sample, spec, METRIC_TTFT_MS).value,
                    .token_ms = 1000 / sample_metric(sample, spec, METRIC_GEN_TPS).value,
                    .burst = sample->flags & (SAMPLE_UNSTREAMED | SAMPLE_OWN_TIMES) ? NAN : burst,
                    .own_prompt_ms = own_ms(sample, "prompt"),
                    .own_load_ms = own_ms(sample, "load"),
                    .own_decode_ms = own_ms(sample, "decode") / (tokens - 1),
                    .own_sample_ms = own_ms(sample, "sample") / tokens,
                    .transit_ms = json_number(sample->counters, "rpc_transit_ns", NAN) / 1e6 / tokens,
                    .round_trips = json_number(sample->counters, "rpc_round_trips", NAN) / tokens,
                    .bytes = json_number(sample->counters, "rpc_bytes", NAN) / tokens};
}

static double *member_of(Timing *timing, size_t index) {
    double *members[] = {&timing->prompt_tokens, &timing->tokens,        &timing->first_ms,
                         &timing->token_ms,      &timing->burst,         &timing->own_prompt_ms,
                         &timing->own_load_ms,   &timing->own_decode_ms, &timing->own_sample_ms,
                         &timing->transit_ms,    &timing->round_trips,   &timing->bytes};
    return index < COUNT_OF(members) ? members[index] : NULL;
}

/* Slicing spoils an engine's timers. */
static Timing time_case(const Measurement *measurement, const Result *result) {
    Timing medians = {.measurement = measurement, .result = result},
           *all = xcalloc(result->sample_count, sizeof *all);
    double *values = xcalloc(result->sample_count, sizeof *values);
    size_t count = 0;
    for (const Sample *sample = result->samples; sample < result->samples + result->sample_count; sample++)
        if (!sample->warmup && !sample->sliced)
            all[count++] = time_sample(sample, &measurement->spec);
    for (size_t member = 0; member_of(&medians, member); member++) {
        size_t known = 0;
        for (size_t i = 0; i < count; i++)
            if (isfinite(*member_of(&all[i], member)))
                values[known++] = *member_of(&all[i], member);
        *member_of(&medians, member) = known ? quantile_of(values, known, 0.5) : NAN;
    }
    free(values);
    free(all);
    return medians;
}

const Result *timed_result(const Measurement *measurement, size_t target_index) {
    for (size_t i = 0;
         measurement->complete && !case_is_under_load(&measurement->spec) && i < measurement->result_count;
         i++)
        if (measurement->results[i].target_index == target_index)
            return &measurement->results[i];
    return NULL;
}

static void consider(Timings *timings, const Timing *timing) {
    const Case *spec = &timing->measurement->spec;
    bool greedy = spec->sampling.temperature == 0,
         timed = timing->first_ms > 0 && !timing_is_buffered(timing);
    if (spec->reconnects) {
        timings->reconnected = timed ? timing : NULL;
        return;
    }
    if (timed && greedy && (!timings->shortest || timing->prompt_tokens < timings->shortest->prompt_tokens))
        timings->shortest = timing;
    if (timed && greedy && (!timings->longest || timing->prompt_tokens > timings->longest->prompt_tokens))
        timings->longest = timing;
    const Timing **generating = greedy ? &timings->greedy : &timings->sampled;
    if (timing->token_ms > 0 && !timing_is_buffered(timing) &&
        (!*generating || (greedy ? timing->prompt_tokens < (*generating)->prompt_tokens
                                 : timing->token_ms > (*generating)->token_ms)))
        *generating = timing;
}

Timings timings_of(const Run *run, size_t target_index) {
    Timings timings = {0};
    for (const Measurement *each = run->measurements; each < run->measurements + run->measurement_count;
         each++)
        if (timed_result(each, target_index))
            *PUSH(timings.items, timings.count) = time_case(each, timed_result(each, target_index));
    for (const Timing *timing = timings.items; timing < timings.items + timings.count; timing++)
        if (!timing->measurement->spec.depth)
            consider(&timings, timing);
    return timings;
}

static void set_cost(Breakdown *breakdown, Cost cost, double own, double varied) {
    breakdown->own[cost] = !isnan(own);
    double ms = isnan(own) ? varied : own;
    breakdown->ms[cost] = ms < 0 ? 0 : ms;
}

/* Without timers, a short prompt is taken to cost what a generated token does, or what its length would. */
Breakdown timings_break_down(const Timings *timings) {
    Timing unknown = {0};
    for (size_t member = 0; member_of(&unknown, member); member++)
        *member_of(&unknown, member) = NAN;
    const Timing *brief = timings->shortest ? timings->shortest : &unknown,
                 *full = timings->longest ? timings->longest : &unknown,
                 *greedy = timings->greedy ? timings->greedy : &unknown,
                 *sampled = timings->sampled ? timings->sampled : &unknown;
    double slope = full->prompt_tokens >= 4 * brief->prompt_tokens
                       ? (full->first_ms - brief->first_ms) / (full->prompt_tokens - brief->prompt_tokens)
                       : NAN,
           first_ms = fmin(brief->first_ms, timings->reconnected ? timings->reconnected->first_ms : NAN),
           work_ms = isnan(slope) ? NAN : fmax(slope * brief->prompt_tokens, greedy->token_ms);
    Breakdown breakdown;
    set_cost(&breakdown, COST_OVERHEAD, first_ms - brief->own_prompt_ms - known_or_zero(brief->own_sample_ms),
             first_ms - work_ms);
    set_cost(&breakdown, COST_PROMPT, full->own_prompt_ms / full->prompt_tokens, slope);
    set_cost(&breakdown, COST_DECODE, greedy->own_decode_ms - known_or_zero(greedy->transit_ms),
             greedy->token_ms);
    set_cost(&breakdown, COST_SAMPLING, (timings->sampled ? sampled : greedy)->own_sample_ms,
             sampled->token_ms - greedy->token_ms);
    set_cost(&breakdown, COST_TRANSPORT,
             greedy->token_ms - greedy->own_decode_ms - known_or_zero(greedy->own_sample_ms) +
                 known_or_zero(greedy->transit_ms),
             NAN);
    return breakdown;
}

bool timing_is_buffered(const Timing *timing) {
    /* Without a timer, four of the prompt's tokens count as one more. */
    double token_ms = !isnan(timing->own_decode_ms) ? timing->own_decode_ms
                                                    : timing->result->figures[METRIC_E2E_MS].value /
                                                          (timing->tokens + timing->prompt_tokens / 4);
    return timing->burst >= BUFFERED_TOKENS && token_ms >= BUFFERED_TOKEN_MS;
}

const Timing *timings_twin(const Timings *timings, const Timing *timing) {
    for (size_t i = 0; timing && i < timings->count; i++)
        if (timings->items[i].measurement == timing->measurement)
            return &timings->items[i];
    return NULL;
}

const MetricComparison *timing_row(const Timing *timing, Metric metric) {
    for (size_t i = 0; timing && i < timing->measurement->row_count; i++)
        if (timing->measurement->rows[i].metric == metric && timing->measurement->rows[i].pairs)
            return &timing->measurement->rows[i];
    return NULL;
}

double timing_added(const Timing *timing, Metric metric) {
    const MetricComparison *row = timing_row(timing, metric);
    return row && row->verdict == VERDICT_SLOWER ? row->base_cost * row->slowdown.pct / 100 : NAN;
}
