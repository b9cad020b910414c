#include "harness/measure/telemetry_window.h"

#include <math.h>
#include <string.h>

#include "common/net/http.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/target/placeholders.h"

/* A GPU's energy counter advances in steps of about 0.1 s, so a window lasts at least ten of those. It lasts
 * twice as long when a GPU metric is gated, for a more precise figure. */
#define SHORTEST_S 1.0
#define SHORTEST_GATED_S 2.0
/* A window that still lacks a reading is lengthened in steps, up to LONGEST_S. If a GPU figure is gated or
 * required, the period of the target's exporter is added to that limit. */
#define LONGEST_S 4.0
#define LENGTHEN_STEP_NS (NS_PER_S / 2)

/* The value of an environment variable as the target sees it. An empty value is kept, since an empty
 * CUDA_VISIBLE_DEVICES hides every GPU. */
static const char *variable_of(const Target *target, const char *name) {
    const char *own = placeholder_value(&target->env, name);
    return own || target_is_url(target) ? own : getenv(name);
}

TelemetrySite telemetry_site_of(const RunningTarget *side) {
    const Target *target = side->target;
    bool url = target_is_url(target);
    return (TelemetrySite){.target_index = side->target_index,
                           .is_local = !url || http_is_loopback(target->server.url),
                           .has_exporter = target->server.dcgm != NULL,
                           .visible = variable_of(target, "CUDA_VISIBLE_DEVICES"),
                           .order = variable_of(target, "CUDA_DEVICE_ORDER")};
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

double telemetry_gpu_memory_mb(const RunningTarget *side, bool *is_own) {
    Telemetry *telemetry = side->measuring->telemetry;
    const TelemetrySite site = telemetry_site_of(side);
    const ProcessTree *tree = &side->target->child.tree;
    *is_own = false;
    if (!telemetry || telemetry_lacks_gpu(telemetry, &site))
        return NAN;
    int64_t from_ns = telemetry_begin_window(telemetry, tree->pids, tree->count);
    WindowSummary summary =
        telemetry_summarise(telemetry, &site,
                            (TelemetryWindow){.from_ns = from_ns,
                                              .requests = 1,
                                              .pids = tree->pids,
                                              .pid_count = side->target->detached ? 0 : tree->count});
    telemetry_end_window(telemetry);
    *is_own = summary.own_vram;
    return summary.values[PART_WHOLE][CHANNEL_VRAM].value;
}

/* The requests that ran in a window. */
typedef struct {
    PhaseSpan *spans;
    size_t span_count, requests, tokens;
    bool suspended;
} WindowWork;

/* Call this as soon as the sample has ended, since its phases are placed in time by counting back from now.
 * They are known only for a single streamed request that tokpace itself timed. */
static void add_work(WindowWork *work, const Case *spec, const Sample *sample) {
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

static bool lengthen(RunningTarget *side, const Case *spec, int64_t until_ns, WindowWork *work, Error *err) {
    bool ok = true;
    while (ok && clock_now_ns() < until_ns) {
        Result unstored = {0};
        ok = timed_request_whole(side, spec,
                                 (Sample){.prompt = measure_context_reserve(side->measuring, spec)}, NULL,
                                 &unstored, err);
        if (ok) {
            add_work(work, spec, unstored.samples);
            sample_release(unstored.samples);
        }
        free(unstored.samples);
    }
    return ok;
}

static bool awaits_sensor(const WindowSummary *summary) {
    return summary->values[PART_WHOLE][CHANNEL_GPU_UTIL].absent == WINDOW_TOO_SHORT ||
           summary->values[PART_WHOLE][CHANNEL_GPU_POWER].absent == WINDOW_TOO_SHORT;
}

/* The longest that the target's window may become, or 0 if lengthening it is of no use. */
static double longest_window_s(const RunningTarget *side, const TelemetrySite *site, bool gated) {
    const Target *target = side->target;
    if (target->kind->one_shot || telemetry_lacks_gpu(side->measuring->telemetry, site))
        return 0;
    double period_s = target->server.dcgm_period_s;
    double longest_s = LONGEST_S + (gated || side->measuring->requires_gpu ? period_s : 0);
    /* An exporter's readings need a window that is longer than its period. */
    return period_s + 2 <= longest_s ? longest_s : 0;
}

static WindowSummary summarise_work(const RunningTarget *side, const TelemetrySite *site, int64_t from_ns,
                                    const WindowWork *work) {
    const Target *target = side->target;
    TelemetryWindow window = {.from_ns = from_ns,
                              .spans = work->spans,
                              .span_count = work->span_count,
                              .requests = work->requests,
                              .includes_loading = target->kind->one_shot,
                              .shared = shares_devices(side),
                              .pids = target->child.tree.pids,
                              .pid_count = target->detached ? 0 : target->child.tree.count};
    return telemetry_summarise(side->measuring->telemetry, site, window);
}

bool telemetry_window_request(RunningTarget *side, const Case *spec, Sample sample, ThreadActivity *activity,
                              Result *result, double *lengthened_s, Error *err) {
    Telemetry *telemetry = side->measuring->telemetry;
    const Target *target = side->target;
    if (!telemetry)
        return timed_request_whole(side, spec, sample, activity, result, err);
    const TelemetrySite site = telemetry_site_of(side);
    const ProcessTree *tree = &target->child.tree;
    bool gated = case_gate(spec) & GPU_METRICS;
    double longest_s = longest_window_s(side, &site, gated);
    Usage before = process_tree_usage(tree);
    int64_t from_ns = telemetry_begin_window(telemetry, tree->pids, tree->count);
    if (!timed_request_whole(side, spec, sample, activity, result, err)) {
        telemetry_end_window(telemetry);
        return false;
    }
    Sample *taken = &result->samples[result->sample_count - 1];
    int64_t taken_ns = clock_now_ns();
    WindowWork work = {0};
    add_work(&work, spec, taken);

    WindowSummary summary = {0};
    int64_t until_ns = from_ns + s_to_ns(gated ? SHORTEST_GATED_S : SHORTEST_S);
    bool ok = true;
    do {
        if (longest_s > 0)
            ok = lengthen(side, spec, until_ns, &work, err);
        if (!ok)
            break;
        summary = summarise_work(side, &site, from_ns, &work);
        until_ns = summary.to_ns + LENGTHEN_STEP_NS;
    } while (awaits_sensor(&summary) && ns_to_s(summary.to_ns - from_ns) < longest_s);
    telemetry_end_window(telemetry);
    free(work.spans);
    if (!ok)
        return false;

    if (work.suspended)
        taken->suspended = taken->warmup = true;
    Usage after = process_tree_usage(tree);
    if (!target->detached && !target->kind->one_shot)
        summary.usage = (Usage){after.cpu_ns - before.cpu_ns, after.queued_ns - before.queued_ns,
                                after.major_faults - before.major_faults};
    /* Where a context or earlier requests come first, much of the window's work is not in these tokens. */
    summary.tokens = spec->depth || taken->earlier_count ? 0 : work.tokens;
    taken->window_summary = xcalloc(1, sizeof summary);
    *taken->window_summary = summary;
    *lengthened_s += ns_to_s(summary.to_ns - taken_ns);
    return true;
}
