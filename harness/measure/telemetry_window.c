#include "harness/measure/telemetry_window.h"

#include <math.h>
#include <string.h>

#include "common/net/http.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/target/placeholders.h"

/* An energy counter's step is a tenth of the first, and a gate gets a finer figure. */
#define SHORTEST_S 1.0
#define SHORTEST_GATED_S 2.0
/* How long a sensor is waited for. A figure that is needed gets its exporter's period on top. */
#define LONGEST_S 4.0
#define LOOK_AGAIN_NS (NS_PER_S / 2)

/* Unlike most variables, an empty one means something. */
static const char *variable_of(const Target *target, const char *name) {
    const char *own = placeholder_value(&target->env, name);
    return own || target_is_url(target) ? own : getenv(name);
}

Site telemetry_site_of(const RunningTarget *side) {
    const Target *target = side->target;
    bool url = target_is_url(target);
    return (Site){side->target_index, !url || http_is_loopback(target->server.url),
                  target->server.dcgm != NULL, variable_of(target, "CUDA_VISIBLE_DEVICES"),
                  variable_of(target, "CUDA_DEVICE_ORDER")};
}

/* Whether another target holds memory on the GPUs that this one is read from. */
static bool shares_devices(const RunningTarget *side) {
    const MeasureContext *measuring = side->measuring;
    for (const RunningTarget *other = measuring->sides;
         other < measuring->sides + measuring->run->target_count; other++)
        if (other != side && (running_target_is_alive(other) || target_is_url(other->target)) &&
            text_equal(other->target->server.dcgm, side->target->server.dcgm) &&
            (side->target->server.dcgm || telemetry_site_of(other).is_local))
            return true;
    return false;
}

double telemetry_gpu_memory_mb(const RunningTarget *side, bool *own) {
    Telemetry *telemetry = side->measuring->telemetry;
    const Site site = telemetry_site_of(side);
    const ProcessTree *tree = &side->target->child.tree;
    *own = false;
    if (!telemetry || telemetry_lacks_gpu(telemetry, &site))
        return NAN;
    int64_t from_ns = telemetry_begin_window(telemetry, tree->pids, tree->count);
    WindowSummary window_summary =
        telemetry_summarise(telemetry, &site,
                            (TelemetryWindow){.from_ns = from_ns,
                                              .requests = 1,
                                              .pids = tree->pids,
                                              .pid_count = side->target->detached ? 0 : tree->count});
    telemetry_end_window(telemetry);
    *own = window_summary.own_vram;
    return window_summary.values[PART_WHOLE][CHANNEL_VRAM].value;
}

typedef struct {
    PhaseSpan *spans;
    size_t span_count, requests, tokens;
    bool suspended;
} Work;

/* The sample has just ended. Its phases are known only if it is one request that tokpace timed. */
static void add_work(Work *work, const Case *spec, const Sample *sample) {
    work->requests += case_requests(spec);
    work->suspended |= sample->suspended;
    if (sample->flags & SAMPLE_OWN_TIMES)
        return;
    work->tokens += spec->tokens > 1 || sample->round ? sample->tokens : spec->prompt_tokens;
    if (sample->round || (sample->flags & SAMPLE_UNSTREAMED))
        return;
    int64_t last_ns = clock_now_ns(), sent_ns = last_ns - sample->arrivals[sample->arrival_count - 1].at_ns,
            first_ns = sent_ns + sample->arrivals->at_ns;
    *PUSH(work->spans, work->span_count) = (PhaseSpan){sent_ns, first_ns, PART_PROMPT};
    *PUSH(work->spans, work->span_count) = (PhaseSpan){first_ns, last_ns, PART_GENERATION};
}

static bool lengthen(RunningTarget *side, const Case *spec, int64_t until_ns, Work *work, Error *err) {
    bool ok = true;
    while (ok && clock_now_ns() < until_ns) {
        Result spare = {0};
        ok = timed_request_whole(side, spec,
                                 (Sample){.prompt = measure_context_reserve(side->measuring, spec)}, NULL,
                                 &spare, err);
        if (ok) {
            add_work(work, spec, spare.samples);
            sample_release(spare.samples);
        }
        free(spare.samples);
    }
    return ok;
}

static bool awaits_sensor(const WindowSummary *window_summary) {
    return window_summary->values[PART_WHOLE][CHANNEL_GPU_UTIL].absent == WINDOW_TOO_SHORT ||
           window_summary->values[PART_WHOLE][CHANNEL_GPU_POWER].absent == WINDOW_TOO_SHORT;
}

bool telemetry_window_request(RunningTarget *side, const Case *spec, Sample sample, ThreadActivity *activity,
                              Result *result, double *lengthened_s, Error *err) {
    Telemetry *telemetry = side->measuring->telemetry;
    const Target *target = side->target;
    if (!telemetry)
        return timed_request_whole(side, spec, sample, activity, result, err);
    const Site site = telemetry_site_of(side);
    const ProcessTree *tree = &target->child.tree;
    bool gated = case_gate(spec) & GPU_METRICS,
         lengthens = !target->kind->one_shot && !telemetry_lacks_gpu(telemetry, &site);
    double longest_s =
        LONGEST_S + (gated || side->measuring->requires_gpu ? target->server.dcgm_period_s : 0);
    /* No window within that limit would be long enough for the exporter. */
    lengthens &= target->server.dcgm_period_s + 2 <= longest_s;
    Usage before = process_tree_usage(tree);
    int64_t from_ns = telemetry_begin_window(telemetry, tree->pids, tree->count),
            until_ns = from_ns + s_to_ns(gated ? SHORTEST_GATED_S : SHORTEST_S);
    Work work = {0};
    WindowSummary window_summary = {0};
    bool ok = timed_request_whole(side, spec, sample, activity, result, err);
    Sample *taken = ok ? &result->samples[result->sample_count - 1] : NULL;
    int64_t taken_ns = clock_now_ns();
    if (ok)
        add_work(&work, spec, taken);
    while (ok && (!lengthens || (ok = lengthen(side, spec, until_ns, &work, err)))) {
        window_summary =
            telemetry_summarise(telemetry, &site,
                                (TelemetryWindow){.from_ns = from_ns,
                                                  .spans = work.spans,
                                                  .span_count = work.span_count,
                                                  .requests = work.requests,
                                                  .includes_loading = target->kind->one_shot,
                                                  .shared = shares_devices(side),
                                                  .pids = tree->pids,
                                                  .pid_count = target->detached ? 0 : tree->count});
        if (!lengthens || !awaits_sensor(&window_summary) ||
            ns_to_s(window_summary.to_ns - from_ns) >= longest_s)
            break;
        until_ns = window_summary.to_ns + LOOK_AGAIN_NS;
    }
    telemetry_end_window(telemetry);
    if (ok) {
        if (work.suspended)
            taken->suspended = taken->warmup = true;
        Usage after = process_tree_usage(tree);
        if (!target->detached && !target->kind->one_shot)
            window_summary.usage = (Usage){after.cpu_ns - before.cpu_ns, after.queued_ns - before.queued_ns,
                                           after.major_faults - before.major_faults};
        window_summary.tokens = spec->depth ? 0 : work.tokens;
        *(taken->window_summary = xcalloc(1, sizeof window_summary)) = window_summary;
        *lengthened_s += ns_to_s(window_summary.to_ns - taken_ns);
    }
    free(work.spans);
    return ok;
}
