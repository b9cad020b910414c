#include "harness/explain/facts/timing.h"

#include <math.h>

#include "common/util/alloc.h"
#include "results/stats/basic/interval.h"

/* Smaller bursts, or faster tokens, do not show buffering: speculative decoding sends a few tokens at once,
 * and a very fast engine produces tokens faster than they are read. */
enum { BUFFERED_TOKENS = 8 };
#define BUFFERED_TOKEN_MS 2.0

static double timer_ms(const Sample *sample, const char *phase) {
    return json_number(sample->phases_ns, phase, NAN) / 1e6;
}

/* Tokens without text give a server nothing to send, so the end of its reply is all that arrives. That time
 * is neither a first token's nor a burst's. */
static bool shows_no_arrivals(const Sample *sample) {
    bool has_no_text = !sample->output.bytes && !(sample->flags & SAMPLE_OWN_TIMES);
    return (sample->flags & SAMPLE_NO_TOKENS) ||
           (has_no_text && sample->arrival_count == 1 && sample->tokens > 1);
}

Timing timing_of_request(const Sample *sample, const Case *spec) {
    double tokens = (double)sample->tokens, burst = 0;
    for (size_t i = 0; i < sample->arrival_count; i++)
        burst += pow((double)sample->arrivals[i].tokens, 2) / tokens;
    bool unseen = shows_no_arrivals(sample);
    bool has_bursts =
        !unseen && sample->output.bytes && !(sample->flags & (SAMPLE_UNSTREAMED | SAMPLE_OWN_TIMES));
    return (Timing){.prompt_tokens =
                        (double)(sample->prompt_tokens ? sample->prompt_tokens : spec->prompt_tokens),
                    .tokens = tokens,
                    .first_ms = unseen ? NAN : sample_metric(sample, spec, METRIC_TTFT_MS).value,
                    .token_ms = 1000 / sample_metric(sample, spec, METRIC_GEN_TPS).value,
                    .burst = has_bursts ? burst : NAN,
                    .timer_prompt_ms = timer_ms(sample, "prompt"),
                    .timer_load_ms = timer_ms(sample, "load"),
                    .timer_decode_ms = timer_ms(sample, "decode") / (tokens - 1),
                    .timer_sample_ms = timer_ms(sample, "sample") / tokens,
                    .transit_ms = json_number(sample->counters, "rpc_transit_ns", NAN) / 1e6 / tokens,
                    .round_trips = json_number(sample->counters, "rpc_round_trips", NAN) / tokens,
                    .bytes = json_number(sample->counters, "rpc_bytes", NAN) / tokens};
}

/* Gives the numbers of a Timing by index, and NULL after the last. */
static double *member_of(Timing *timing, size_t index) {
    double *members[] = {&timing->prompt_tokens, &timing->tokens,          &timing->first_ms,
                         &timing->token_ms,      &timing->burst,           &timing->timer_prompt_ms,
                         &timing->timer_load_ms, &timing->timer_decode_ms, &timing->timer_sample_ms,
                         &timing->transit_ms,    &timing->round_trips,     &timing->bytes};
    return index < COUNT_OF(members) ? members[index] : NULL;
}

/* Sliced samples are left out, because the engine's timers keep running while it is frozen. */
static Timing time_case(const Measurement *measurement, const Result *result) {
    Timing medians = {.measurement = measurement, .result = result},
           *all = xcalloc(result->sample_count, sizeof *all);
    double *values = xcalloc(result->sample_count, sizeof *values);
    size_t count = 0;
    for (const Sample *sample = result->samples; sample < result->samples + result->sample_count; sample++)
        if (!sample->warmup && !sample->sliced)
            all[count++] = timing_of_request(sample, &measurement->spec);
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

const Result *finished_result(const Measurement *measurement, size_t target_index) {
    for (size_t i = 0; measurement->complete && i < measurement->result_count; i++)
        if (measurement->results[i].target_index == target_index)
            return &measurement->results[i];
    return NULL;
}

const Result *timed_result(const Measurement *measurement, size_t target_index) {
    /* Only plain requests, one at a time, divide into the parts that the rules know. */
    bool is_plain = !measurement->spec.feature && !case_is_under_load(&measurement->spec);
    return is_plain ? finished_result(measurement, target_index) : NULL;
}

static void assign_roles(Timings *timings, const Timing *timing) {
    const Case *spec = &timing->measurement->spec;
    bool greedy = spec->sampling.temperature == 0,
         has_first_token = timing->first_ms > 0 && !timing_is_buffered(timing);
    if (spec->reconnects) {
        timings->reconnected = has_first_token ? timing : NULL;
        return;
    }
    if (has_first_token && greedy &&
        (!timings->shortest || timing->prompt_tokens < timings->shortest->prompt_tokens))
        timings->shortest = timing;
    if (has_first_token && greedy &&
        (!timings->longest || timing->prompt_tokens > timings->longest->prompt_tokens))
        timings->longest = timing;
    if (!(timing->token_ms > 0) || timing_is_buffered(timing))
        return;
    if (greedy && (!timings->greedy || timing->prompt_tokens < timings->greedy->prompt_tokens))
        timings->greedy = timing;
    if (!greedy && (!timings->sampled || timing->token_ms > timings->sampled->token_ms))
        timings->sampled = timing;
}

Timings timings_of(const Run *run, size_t target_index) {
    Timings timings = {0};
    for (const Measurement *each = run->measurements; each < run->measurements + run->measurement_count;
         each++)
        if (timed_result(each, target_index))
            *PUSH(timings.items, timings.count) = time_case(each, timed_result(each, target_index));
    for (const Timing *timing = timings.items; timing < timings.items + timings.count; timing++)
        if (!timing->measurement->spec.depth)
            assign_roles(&timings, timing);
    return timings;
}

/* The engine's timers are preferred to an estimate from varying the requests. */
static void set_cost(Breakdown *breakdown, Cost cost, double from_timers, double from_requests) {
    breakdown->from_timers[cost] = !isnan(from_timers);
    double ms = isnan(from_timers) ? from_requests : from_timers;
    breakdown->ms[cost] = ms < 0 ? 0 : ms;
}

/* Without timers, the work on the shortest prompt is estimated: it is the cost per prompt token times the
 * length, and at least the cost of generating one token. */
Breakdown timings_break_down(const Timings *timings) {
    Timing unknown = {0};
    for (size_t member = 0; member_of(&unknown, member); member++)
        *member_of(&unknown, member) = NAN;
    const Timing *shortest = timings->shortest ? timings->shortest : &unknown,
                 *longest = timings->longest ? timings->longest : &unknown,
                 *greedy = timings->greedy ? timings->greedy : &unknown,
                 *sampled = timings->sampled ? timings->sampled : &unknown;
    /* The cost per prompt token, if the two prompts differ enough in length to show it. */
    double slope =
        longest->prompt_tokens >= 4 * shortest->prompt_tokens
            ? (longest->first_ms - shortest->first_ms) / (longest->prompt_tokens - shortest->prompt_tokens)
            : NAN;
    double first_ms = fmin(shortest->first_ms, timings->reconnected ? timings->reconnected->first_ms : NAN);
    double work_ms = isnan(slope) ? NAN : fmax(slope * shortest->prompt_tokens, greedy->token_ms);
    Breakdown breakdown;
    set_cost(&breakdown, COST_OVERHEAD,
             first_ms - shortest->timer_prompt_ms - known_or_zero(shortest->timer_sample_ms),
             first_ms - work_ms);
    set_cost(&breakdown, COST_PROMPT, longest->timer_prompt_ms / longest->prompt_tokens, slope);
    set_cost(&breakdown, COST_DECODE, greedy->timer_decode_ms - known_or_zero(greedy->transit_ms),
             greedy->token_ms - known_or_zero(greedy->timer_sample_ms));
    set_cost(&breakdown, COST_SAMPLING, (timings->sampled ? sampled : greedy)->timer_sample_ms,
             sampled->token_ms - greedy->token_ms);
    set_cost(&breakdown, COST_TRANSPORT,
             greedy->token_ms - greedy->timer_decode_ms - known_or_zero(greedy->timer_sample_ms) +
                 known_or_zero(greedy->transit_ms),
             NAN);
    return breakdown;
}

bool timing_is_buffered(const Timing *timing) {
    /* Without a timer, the total time is divided among the tokens, and four prompt tokens count as one
     * generated token. */
    double token_ms = !isnan(timing->timer_decode_ms) ? timing->timer_decode_ms
                                                      : timing->result->figures[METRIC_E2E_MS].value /
                                                            (timing->tokens + timing->prompt_tokens / 4);
    return timing->burst >= BUFFERED_TOKENS && token_ms >= BUFFERED_TOKEN_MS;
}

const Timing *timings_of_case(const Timings *timings, const Measurement *measurement) {
    for (size_t i = 0; i < timings->count; i++)
        if (timings->items[i].measurement == measurement)
            return &timings->items[i];
    return NULL;
}
