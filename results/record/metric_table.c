/* The definition of every metric: the function that computes it, and its row in METRICS. metric.h explains
 * the fields of a row, and CONTRIBUTING.md has the steps for adding one. The functions of metrics that only
 * some workloads have are in workload_metrics.c. */
#include <math.h>

#include "results/record/reloads.h"
#include "results/record/sample.h"
#include "results/record/weighted_quantile.h"
#include "results/record/workload_metrics.h"

static MetricValue present(double value) {
    return (MetricValue){value, NULL};
}

static MetricValue absent(const char *reason) {
    return (MetricValue){NAN, reason};
}

static int64_t first_token_ns(const Sample *request) {
    return request->arrivals[0].at_ns;
}

static int64_t last_token_ns(const Sample *request) {
    return request->arrivals[request->arrival_count - 1].at_ns;
}

static int64_t generation_ns(const Sample *request) {
    return last_token_ns(request) - first_token_ns(request);
}

/* The tokens of the first read are part of the wait for the first token, so they do not count as generated
 * after it. */
static size_t later_tokens(const Sample *request) {
    return request->tokens - request->arrivals[0].tokens;
}

/* ---- Metrics that include reading the prompt ---- */

/* Why the request's time does not show how long the target takes to read a new prompt, or NULL. */
static const char *prompt_was_not_timed(const Sample *request) {
    if (request->flags & SAMPLE_CACHE_HIT)
        return "the prompt came from the server's cache";
    if (request->flags & SAMPLE_CONTEXT_TIMED)
        return "the server did not report that it had kept the context";
    return NULL;
}

static const char NO_WAIT[] = "the first token came together with the start of the clock";

static const char *prompt_rate(const Sample *request, Tally *tally) {
    if (prompt_was_not_timed(request))
        return prompt_was_not_timed(request);
    if (request->prompt_tokens <= request->cached_tokens)
        return "the target did not say how many of the prompt's tokens it read";
    if (first_token_ns(request) <= 0)
        return NO_WAIT;
    size_t tokens_read = request->prompt_tokens - request->cached_tokens;
    tally_add(tally, (double)tokens_read / ns_to_s(first_token_ns(request)), 1);
    return NULL;
}

/* The cost of a prompt rate is the time for the whole prompt, so that it shares a floor with ttft_ms. */
static double prompt_time_ms(double tokens_per_s, double prompt_tokens) {
    return 1000 * prompt_tokens / tokens_per_s;
}

static const char *tally_wait(const Sample *request, int64_t wait_ns, Tally *tally) {
    if (prompt_was_not_timed(request))
        return prompt_was_not_timed(request);
    if (wait_ns <= 0)
        return NO_WAIT;
    tally_add(tally, ns_to_ms(wait_ns), 1);
    return NULL;
}

static const char *time_to_first_token(const Sample *request, Tally *tally) {
    return tally_wait(request, first_token_ns(request), tally);
}

static const char *time_to_last_token(const Sample *request, Tally *tally) {
    return tally_wait(request, last_token_ns(request), tally);
}

/* ---- Metrics of generation. They have NEEDS_TWO_TOKENS, so the request has at least two arrivals. ---- */

static const char *generation_rate(const Sample *request, Tally *tally) {
    tally_add(tally, (double)later_tokens(request) / ns_to_s(generation_ns(request)), 1);
    return NULL;
}

static double gap_before_ms(const Sample *request, size_t arrival) {
    return ns_to_ms(request->arrivals[arrival].at_ns - request->arrivals[arrival - 1].at_ns);
}

/* Tokens that came in one read share the gap before it equally. */
static const char *gaps_for_each_token(const Sample *request, Tally *tally) {
    for (size_t i = 1; i < request->arrival_count; i++) {
        size_t tokens = request->arrivals[i].tokens;
        tally_add(tally, gap_before_ms(request, i) / (double)tokens, tokens);
    }
    return NULL;
}

/* Each gap counts whole, since a reader sees a freeze even if a burst of tokens then makes up for it. */
static const char *gaps_between_reads(const Sample *request, Tally *tally) {
    for (size_t i = 1; i < request->arrival_count; i++)
        tally_add(tally, gap_before_ms(request, i), 1);
    return NULL;
}

/* ---- Metrics of a round of requests under load ---- */

static MetricValue total_rate(const Sample *round) {
    if (!round->tokens)
        return absent("every request failed");
    return present((double)round->tokens / ns_to_s(last_token_ns(round)));
}

static bool has_failed(const Attempt *attempt, const Case *spec) {
    (void)spec;
    return attempt->failure != NULL;
}

static bool meets_goal(const Attempt *attempt, const Case *spec) {
    const Sample *request = &attempt->sample;
    const Load *load = &spec->load;
    if (attempt->failure)
        return false;
    /* Without a stream only the whole time is known, so the two goals are added up to one. */
    if (request->flags & SAMPLE_UNSTREAMED)
        return ns_to_s(last_token_ns(request)) <=
               load->goal_ttft_s + load->goal_gap_s * (double)(request->tokens - 1);
    return ns_to_s(first_token_ns(request)) <= load->goal_ttft_s &&
           ns_to_s(generation_ns(request)) <= load->goal_gap_s * (double)later_tokens(request);
}

/* ---- Metrics of the target's processes ---- */

static MetricValue load_time(const Sample *sample) {
    if (sample->load_ns < 0)
        return absent("tokpace was suspended while the target loaded");
    if (sample->load_ns == 0)
        return absent("tokpace did not see the target load");
    return present(ns_to_ms(sample->load_ns));
}

static MetricValue first_request_time(const Sample *sample) {
    if (sample->first_request_ns <= 0)
        return absent("tokpace did not see the target's first request");
    return present(ns_to_ms(sample->first_request_ns));
}

static MetricValue peak_memory(const Sample *sample) {
    if (sample->rss_bytes <= 0)
        return absent("the target's memory cannot be read");
    return present((double)sample->rss_bytes / 1e6);
}

static MetricValue cpu_use(const Sample *sample) {
    if (sample->cpu_ns <= 0 || sample->cpu_window_ns <= 0)
        return absent("no CPU time was recorded for the target");
    return present(100 * (double)sample->cpu_ns / (double)sample->cpu_window_ns);
}

/* ---- Metrics of the GPU. Their scope ensures that the sample has a window summary. ---- */

static MetricValue gpu_use(const Sample *sample) {
    return sample->window_summary->values[PART_WHOLE][CHANNEL_GPU_UTIL];
}

static double time_per_busy_time(double busy_pct, double prompt_tokens) {
    (void)prompt_tokens;
    return 100 / busy_pct;
}

static MetricValue gpu_memory(const Sample *sample) {
    return sample->window_summary->values[PART_WHOLE][CHANNEL_VRAM];
}

static MetricValue gpu_power(const Sample *sample) {
    return sample->window_summary->values[PART_WHOLE][CHANNEL_GPU_POWER];
}

static MetricValue tokens_per_joule(const Sample *sample) {
    const WindowSummary *window = sample->window_summary;
    MetricValue watts = gpu_power(sample);
    if (watts.absent)
        return watts;
    if (!window->tokens || watts.value <= 0)
        return absent("the energy of its tokens cannot be told from the rest");
    return present((double)window->tokens / (watts.value * ns_to_s(window->to_ns - window->from_ns)));
}

/* Each row starts with the name, the unit, the column heading, the direction and the scope. */
/* clang-format off */
const MetricInfo METRICS[METRIC_COUNT] = {
    [METRIC_PROMPT_TPS] = {"prompt_tps", "tok/s", "prompt tok/s", HIGHER_IS_BETTER, SCOPE_REQUEST,
        .plain_name = "prompt processing",
        .of_request = prompt_rate, .cost = prompt_time_ms, .cost_unit = "ms",
        .traits = NEEDS_PROMPT | SURVIVES_SLICING | GIVEN_BY_OWN_RATES | USES_TOKEN_COUNTS | TAKES_GENERAL_FLOOR},
    [METRIC_GEN_TPS] = {"gen_tps", "tok/s", "generation tok/s", HIGHER_IS_BETTER, SCOPE_REQUEST,
        .plain_name = "generation",
        .of_request = generation_rate, .cost_unit = "ms/token",
        .traits = NEEDS_TWO_TOKENS | SURVIVES_SLICING | GIVEN_BY_OWN_RATES | USES_TOKEN_COUNTS | COST_IS_PER_TOKEN},
    [METRIC_TTFT_MS] = {"ttft_ms", "ms", "first token ms", LOWER_IS_BETTER, SCOPE_REQUEST,
        .plain_name = "first token",
        .of_request = time_to_first_token, .cost_unit = "ms",
        .traits = SURVIVES_SLICING | TAKES_GENERAL_FLOOR},
    [METRIC_E2E_MS] = {"e2e_ms", "ms", "request ms", LOWER_IS_BETTER, SCOPE_REQUEST,
        .plain_name = "whole request",
        .of_request = time_to_last_token, .cost_unit = "ms",
        .traits = SURVIVES_SLICING | GIVEN_WITHOUT_STREAM | TAKES_GENERAL_FLOOR},
    [METRIC_ITL_P50_MS] = {"itl_p50_ms", "ms", "gap p50 ms", LOWER_IS_BETTER, SCOPE_REQUEST,
        .plain_name = "gap between tokens",
        .of_request = gaps_for_each_token, .cost_unit = "ms",
        .traits = NEEDS_TWO_TOKENS | USES_TOKEN_COUNTS | COST_IS_PER_TOKEN | POOLS_ROUNDS},
    [METRIC_ITL_P99_MS] = {"itl_p99_ms", "ms", "gap p99 ms", LOWER_IS_BETTER, SCOPE_REQUEST,
        .plain_name = "p99 gap between tokens",
        .of_request = gaps_between_reads, .quantile = 0.99, .cost_unit = "ms",
        .traits = NEEDS_TWO_TOKENS | USES_TOKEN_COUNTS | POOLS_ROUNDS},

    [METRIC_TOTAL_TPS] = {"total_tps", "tok/s", "total tok/s", HIGHER_IS_BETTER, SCOPE_ROUND,
        .plain_name = "throughput",
        .of_sample = total_rate, .cost_unit = "ms/token",
        .traits = NEEDS_LOAD | USES_TOKEN_COUNTS | COST_IS_PER_TOKEN},
    [METRIC_TTFT_P90_MS] = {"ttft_p90_ms", "ms", "first token p90", LOWER_IS_BETTER, SCOPE_REQUEST,
        .plain_name = "p90 first token",
        .of_request = time_to_first_token, .quantile = 0.9, .cost_unit = "ms",
        .traits = NEEDS_LOAD | POOLS_ROUNDS | TAKES_GENERAL_FLOOR},
    [METRIC_TTFT_P99_MS] = {"ttft_p99_ms", "ms", "first token p99", LOWER_IS_BETTER, SCOPE_REQUEST,
        .plain_name = "p99 first token",
        .of_request = time_to_first_token, .quantile = 0.99, .cost_unit = "ms",
        .traits = NEEDS_LOAD | POOLS_ROUNDS | TAKES_GENERAL_FLOOR},
    [METRIC_FAILED_PCT] = {"failed_pct", "%", "failed %", LOWER_IS_BETTER, SCOPE_ROUND,
        .plain_name = "failure rate",
        .counts = has_failed, .cost_unit = "ms",
        .traits = NEEDS_LOAD | POOLS_ROUNDS},
    [METRIC_WITHIN_GOAL_PCT] = {"within_goal_pct", "%", "within goal %", NEITHER_IS_BETTER, SCOPE_ROUND,
        .plain_name = "share within the goal",
        .counts = meets_goal, .cost_unit = "%",
        .traits = NEEDS_LOAD | POOLS_ROUNDS},
    /* A side that meets the goals in no request reads 0, and must then count as far worse. */
    [METRIC_GOODPUT_RPS] = {"goodput_rps", "req/s", "goodput req/s", HIGHER_IS_BETTER, SCOPE_ROUND,
        .plain_name = "goodput",
        .counts = meets_goal, .cost_unit = "ms/request", .least_compared = 0.001,
        .traits = NEEDS_LOAD},

    [METRIC_LOAD_MS] = {"load_ms", "ms", "load ms", LOWER_IS_BETTER, SCOPE_START,
        .plain_name = "load time",
        .of_sample = load_time, .cost_unit = "ms", .traits = TAKES_GENERAL_FLOOR,
        .guard = {"load time", .pct = 25, .floor = 500}},
    [METRIC_FIRST_REQUEST_MS] = {"first_request_ms", "ms", "first request ms", LOWER_IS_BETTER, SCOPE_START,
        .plain_name = "first request",
        .of_sample = first_request_time, .cost_unit = "ms", .traits = TAKES_GENERAL_FLOOR,
        .guard = {"the first request", .pct = 25, .floor = 500}},
    [METRIC_RSS_MB] = {"rss_mb", "MB", "memory MB", LOWER_IS_BETTER, SCOPE_PROCESS,
        .plain_name = "peak memory",
        .of_sample = peak_memory, .cost_unit = "MB", .spends = "memory",
        .guard = {"peak memory", .pct = 10, .floor = 50}},
    [METRIC_CPU_UTIL_PCT] = {"cpu_util_pct", "%", "CPU %", NEITHER_IS_BETTER, SCOPE_PROCESS,
        .plain_name = "CPU use",
        .of_sample = cpu_use, .cost_unit = "%"},

    /* A side that has left the GPU reads 0, and must then count as far worse. */
    [METRIC_GPU_UTIL_PCT] = {"gpu_util_pct", "%", "GPU %", HIGHER_IS_BETTER, SCOPE_GPU,
        .plain_name = "GPU use",
        .of_sample = gpu_use, .cost = time_per_busy_time, .cost_unit = "ms per busy ms", .least_compared = 1},
    [METRIC_VRAM_MB] = {"vram_mb", "MB", "GPU memory MB", LOWER_IS_BETTER, SCOPE_GPU,
        .plain_name = "GPU memory",
        .of_sample = gpu_memory, .cost_unit = "MB", .spends = "GPU memory", .least_compared = 1,
        .guard = {"GPU memory", .pct = 10, .floor = 100}},
    [METRIC_GPU_POWER_W] = {"gpu_power_w", "W", "GPU power W", LOWER_IS_BETTER, SCOPE_GPU,
        .plain_name = "GPU power",
        .of_sample = gpu_power, .cost_unit = "W", .spends = "power"},
    [METRIC_TOKENS_PER_JOULE] = {"tokens_per_joule", "tok/J", "tok/J", HIGHER_IS_BETTER, SCOPE_GPU,
        .plain_name = "energy efficiency",
        .of_sample = tokens_per_joule, .cost_unit = "mJ/token", .spends = "energy"},

    [METRIC_TTFT_STALL_MS] = {"ttft_stall_ms", "ms", "early stall ms", LOWER_IS_BETTER, SCOPE_ENDURANCE,
        .plain_name = "stalling before the first token",
        .cost_unit = "ms", .traits = TAKES_GENERAL_FLOOR,
        .guard = {"stalls before the first token", .pct = 5, .floor = 1}},
    [METRIC_ITL_STALL_MS] = {"itl_stall_ms", "ms", "stream stall ms", LOWER_IS_BETTER, SCOPE_ENDURANCE,
        .plain_name = "stalling between tokens",
        .cost_unit = "ms", .traits = NEEDS_TWO_TOKENS | TAKES_GENERAL_FLOOR,
        .guard = {"stalls between tokens", .pct = 5, .floor = 1}},
    [METRIC_E2E_MEAN_MS] = {"e2e_mean_ms", "ms", "mean request ms", LOWER_IS_BETTER, SCOPE_ENDURANCE,
        .plain_name = "mean request",
        .cost_unit = "ms", .traits = TAKES_GENERAL_FLOOR,
        .guard = {"total time", .pct = 25, .floor = 2}},
    [METRIC_AGE_RATIO] = {"age_ratio", "x", "late to early", LOWER_IS_BETTER, SCOPE_ENDURANCE,
        .plain_name = "ageing",
        .cost_unit = "ms", .traits = TAKES_GENERAL_FLOOR,
        .guard = {"ageing", .pct = 10, .floor = 1}},
    [METRIC_RSS_GROWTH_MB] = {"rss_growth_mb", "MB", "memory growth MB", LOWER_IS_BETTER, SCOPE_ENDURANCE,
        .plain_name = "memory growth",
        .cost_unit = "MB", .spends = "memory",
        .guard = {"leaks", .floor = 20, .ignores_threshold = true}},

    [METRIC_BROKEN_PCT] = {"broken_pct", "%", "broken %", LOWER_IS_BETTER, SCOPE_REPLIES,
        .plain_name = "share of broken replies",
        .cost_unit = "share of replies",
        .guard = {"broken output", .pct = 2, .ignores_threshold = true}},
    [METRIC_KL_DIVERGENCE] = {"kl_divergence", "nats", "divergence", LOWER_IS_BETTER, SCOPE_REPLIES,
        .plain_name = "output divergence",
        .cost_unit = "share of perplexity", .traits = NEEDS_NO_LOAD,
        .guard = {"log probabilities", .pct = 30, .ignores_threshold = true}},

    [METRIC_CACHED_PCT] = {"cached_pct", "%", "cached %", HIGHER_IS_BETTER, SCOPE_REQUEST,
        .plain_name = "cache hit rate",
        .of_request = cached_share, .cost = share_read_again, .cost_unit = "% of the prompt", .spends = "cache misses",
        .traits = COST_IS_REMAINDER | NEEDS_WORKLOAD | TAKES_MEAN | POOLS_ROUNDS | GIVEN_WITHOUT_STREAM},
    [METRIC_TASK_MS] = {"task_ms", "ms", "whole task ms", LOWER_IS_BETTER, SCOPE_REQUEST,
        .plain_name = "whole task",
        .of_request = task_time, .cost_unit = "ms",
        .traits = NEEDS_WORKLOAD | GIVEN_WITHOUT_STREAM | TAKES_GENERAL_FLOOR | SUMS_ROUND},
    [METRIC_CALLS_PARSED_PCT] = {"calls_parsed_pct", "%", "calls that parse %", HIGHER_IS_BETTER, SCOPE_REQUEST,
        .plain_name = "share of valid tool calls",
        .of_request = valid_share, .cost = tries_per_success, .cost_unit = "tries", .spends = "tries",
        .least_compared = 1, .traits = NEEDS_WORKLOAD | TAKES_MEAN | GIVEN_WITHOUT_STREAM},
    [METRIC_VALID_PCT] = {"valid_pct", "%", "valid %", HIGHER_IS_BETTER, SCOPE_REQUEST,
        .plain_name = "share of valid replies",
        .of_request = valid_share, .cost = tries_per_success, .cost_unit = "tries", .spends = "tries",
        .least_compared = 1, .traits = NEEDS_WORKLOAD | TAKES_MEAN | GIVEN_WITHOUT_STREAM},
    [METRIC_SCHEMA_RATIO] = {"schema_ratio", "x", "schema to free", LOWER_IS_BETTER, SCOPE_REQUEST,
        .plain_name = "schema overhead",
        .of_request = schema_to_free, .cost_unit = "free tokens",
        .traits = NEEDS_WORKLOAD | NEEDS_TWO_TOKENS | USES_TOKEN_COUNTS},
    [METRIC_SCHEMA_FIRST_USE_MS] = {"schema_first_use_ms", "ms", "first use ms", LOWER_IS_BETTER, SCOPE_REQUEST,
        .plain_name = "first use of a schema",
        .of_request = schema_first_use, .cost_unit = "ms", .least_compared = 1,
        .traits = NEEDS_WORKLOAD | TAKES_GENERAL_FLOOR},
    [METRIC_DRAFT_ACCEPT_PCT] = {"draft_accept_pct", "%", "drafts accepted %", HIGHER_IS_BETTER, SCOPE_REQUEST,
        .plain_name = "draft acceptance",
        .of_request = accepted_share, .cost = tries_per_success, .cost_unit = "drafted tokens", .spends = "drafting",
        .least_compared = 1, .traits = NEEDS_WORKLOAD | TAKES_MEAN | GIVEN_WITHOUT_STREAM},
    [METRIC_TOKENS_PER_STEP] = {"tokens_per_step", "tok", "tokens a step", HIGHER_IS_BETTER, SCOPE_REQUEST,
        .plain_name = "token count per step",
        .of_request = tokens_per_step, .cost_unit = "steps in 1,000 tokens", .spends = "steps",
        .traits = NEEDS_WORKLOAD | GIVEN_WITHOUT_STREAM},
    [METRIC_INPUTS_PER_S] = {"inputs_per_s", "inputs/s", "inputs/s", HIGHER_IS_BETTER, SCOPE_REQUEST,
        .plain_name = "input rate",
        .of_request = input_rate, .cost_unit = "ms/input",
        .traits = NEEDS_WORKLOAD | SURVIVES_SLICING | GIVEN_WITHOUT_STREAM},
    [METRIC_INPUT_TPS] = {"input_tps", "tok/s", "input tok/s", HIGHER_IS_BETTER, SCOPE_REQUEST,
        .plain_name = "input token rate",
        .of_request = input_token_rate, .cost_unit = "ms/token",
        .traits = NEEDS_WORKLOAD | SURVIVES_SLICING | GIVEN_WITHOUT_STREAM},
    [METRIC_IMAGE_MS] = {"image_ms", "ms", "ms an image", LOWER_IS_BETTER, SCOPE_REQUEST,
        .plain_name = "image processing",
        .of_request = image_time, .cost_unit = "ms", .least_compared = 1,
        .traits = NEEDS_WORKLOAD | TAKES_GENERAL_FLOOR},
    [METRIC_IMAGE_TOKENS] = {"image_tokens", "tok", "tokens an image", LOWER_IS_BETTER, SCOPE_REQUEST,
        .plain_name = "token count per image",
        .of_request = image_tokens, .cost_unit = "tokens", .spends = "context",
        .traits = NEEDS_WORKLOAD | GIVEN_WITHOUT_STREAM},
    [METRIC_RELOADS] = {"reloads", "loads", "reloads", LOWER_IS_BETTER, SCOPE_REQUEST,
        .plain_name = "reload count",
        .of_request = reload_count, .cost_unit = "loads", .spends = "loading", .least_compared = 0.01,
        .traits = NEEDS_WORKLOAD | TAKES_MEAN | GIVEN_WITHOUT_STREAM},
    [METRIC_RELOAD_MS] = {"reload_ms", "ms", "ms a reload", LOWER_IS_BETTER, SCOPE_REQUEST,
        .plain_name = "model reload",
        .of_request = reload_time, .cost_unit = "ms", .least_compared = 1,
        .traits = NEEDS_WORKLOAD | GIVEN_WITHOUT_STREAM | TAKES_GENERAL_FLOOR},
};
/* clang-format on */
