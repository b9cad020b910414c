#include "results/stats/summary/window_summary.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "common/util/alloc.h"
#include "results/stats/basic/interval.h"

const char WINDOW_TOO_SHORT[] = "the window is shorter than the sensor's period";

/* A phase that takes this share of the window gets the whole window's readings. Few readings would otherwise
 * lie within one request's phase. */
#define DOMINANT_SHARE 0.9
/* Even a tiny model on a large GPU keeps it busier than this. */
#define WORKING_PCT 5.0

typedef struct {
    const Timeline *timeline;
    const TelemetryWindow *window;
    const SensorReading *first, *end; /* the readings that may lie within the window */
} View;

static bool is_own(const TelemetryWindow *window, pid_t pid) {
    for (size_t i = 0; i < window->pid_count; i++)
        if (window->pids[i] == pid)
            return true;
    return false;
}

static bool lies_within(const SensorReading *point, int64_t from_ns, int64_t to_ns) {
    return point->from_ns >= from_ns && point->to_ns > from_ns && point->to_ns <= to_ns;
}

static bool counts_for(const TelemetryWindow *window, const SensorReading *point, WindowPart part) {
    bool within = part == PART_WHOLE && lies_within(point, window->from_ns, window->to_ns);
    for (const PhaseSpan *span = window->spans; !within && span && span < window->spans + window->span_count;
         span++)
        within = span->part == part && lies_within(point, span->from_ns, span->to_ns);
    return within;
}

/* `so_far` is NaN at first. For a mean this only adds up, and the caller divides. */
static double combine(Combine how, double so_far, double value) {
    if (isnan(so_far))
        return value;
    if (how == COMBINE_PEAK)
        return fmax(so_far, value);
    return how == COMBINE_BITS ? (double)((unsigned)so_far | (unsigned)value) : so_far + value;
}

/* Combines the readings that have the sensor, channel and process of `like`. NaN if there is none. */
static double over_time(const View *view, SensorReading like, WindowPart part, Combine how) {
    double result = NAN, weights = 0;
    for (const SensorReading *point = view->first; point < view->end; point++)
        if (point->sensor == like.sensor && point->channel == like.channel && point->pid == like.pid &&
            counts_for(view->window, point, part)) {
            double weight = how == COMBINE_MEAN ? (double)MAX(point->to_ns - point->from_ns, 1) : 1;
            result = combine(how, result, weight * point->value);
            weights += weight;
        }
    return how == COMBINE_MEAN ? result / weights : result;
}

/* Whether the target is known to be idle on this GPU. The driver reports no use for an idle process, so that
 * is known if it reports the target's memory and other processes' use, but not the target's use. */
static bool is_left_out(const View *view, uint32_t sensor) {
    bool held = false, others = false, own = false;
    for (const SensorReading *point = view->first; point < view->end; point++) {
        if (!point->pid || point->sensor != sensor || point->to_ns <= view->window->from_ns)
            continue;
        bool mine = is_own(view->window, point->pid), use = point->channel == CHANNEL_GPU_UTIL;
        held |= mine && !use;
        own |= mine && use;
        others |= !mine && use && counts_for(view->window, point, PART_WHOLE);
    }
    return held && others && !own;
}

static double of_own_processes(const View *view, SensorReading like, WindowPart part, Combine how) {
    double sum = like.channel == CHANNEL_GPU_UTIL && is_left_out(view, like.sensor) ? 0 : NAN;
    for (size_t i = 0; i < view->window->pid_count; i++) {
        like.pid = view->window->pids[i];
        double value = over_time(view, like, part, how);
        sum = isnan(value) ? sum : combine(COMBINE_SUM, sum, value);
    }
    return like.channel == CHANNEL_GPU_UTIL && sum > 100 ? 100 : sum;
}

/* A sum that lacks a device would mislead, so one absent reading makes the whole absent. */
static MetricValue read_channel(const View *view, const bool *chosen, Channel channel, bool own,
                                WindowPart part) {
    bool gpu = channel_is_gpu(channel);
    MetricValue reading = {NAN, gpu ? view->window->no_gpu : view->window->no_host};
    for (uint32_t i = 0; i < view->timeline->sensor_count; i++) {
        const Sensor *sensor = &view->timeline->sensors[i];
        if (!chosen[i] || gpu == (sensor->kind == SENSOR_HOST))
            continue;
        SensorReading like = {.sensor = i, .channel = channel};
        Combine how = CHANNELS[channel].over_time;
        double value = NAN;
        if (own)
            value = of_own_processes(view, like, part, how);
        else if (!sensor->absent[channel])
            value = over_time(view, like, part, how);
        if (isnan(value))
            return (MetricValue){NAN, sensor->absent[channel] && !own ? sensor->absent[channel]
                                                                      : WINDOW_TOO_SHORT};
        reading = (MetricValue){combine(CHANNELS[channel].over_devices, reading.value, value), NULL};
    }
    return reading;
}

/* The most that the target raised any one GPU's use, since another GPU may be busy with other work. If the
 * window includes loading the model, which would lower a mean, the peak is taken. */
static double rise_pct(const View *view, const bool *chosen, bool own) {
    Combine how = view->window->includes_loading ? COMBINE_PEAK : COMBINE_MEAN;
    double rise = NAN;
    for (uint32_t i = 0; i < view->timeline->sensor_count; i++) {
        SensorReading like = {.sensor = i, .channel = CHANNEL_GPU_UTIL};
        if (chosen[i])
            rise = fmax(rise, own ? of_own_processes(view, like, PART_WHOLE, how)
                                  : over_time(view, like, PART_WHOLE, how) -
                                        fmax(view->timeline->sensors[i].idle_pct, 0));
    }
    return rise;
}

/* Chooses the host, and the GPUs that the window is about; see window_summarise. A program that looks for
 * GPUs also opens an integrated Intel one and leaves it idle, so that counts only if the target uses it. */
static void choose_sensors(const View *view, bool *chosen, WindowSummary *summary) {
    const Timeline *timeline = view->timeline;
    const TelemetryWindow *window = view->window;
    bool shows = false;
    for (const SensorReading *point = view->first; point < view->end; point++)
        if (point->pid && point->to_ns > window->from_ns && is_own(window, point->pid) &&
            (timeline->sensors[point->sensor].kind != SENSOR_INTEL ||
             (point->channel == CHANNEL_GPU_UTIL && point->value > 0)))
            shows = chosen[point->sensor] = true;
    const Sensor *first = NULL;
    for (size_t i = 0; i < timeline->sensor_count; i++) {
        const Sensor *sensor = &timeline->sensors[i];
        if (sensor->kind == SENSOR_HOST || (!shows && (!first || first->kind == sensor->kind)))
            chosen[i] = window->eligible[i];
        if (!chosen[i] || sensor->kind == SENSOR_HOST)
            continue;
        size_t length = strlen(summary->devices);
        snprintf(summary->devices + length, sizeof summary->devices - length, "%s%s", first ? ", " : "",
                 sensor->name);
        summary->idle_pct = fmax(summary->idle_pct, sensor->idle_pct);
        first = first ? first : sensor;
    }
}

static double seconds_of(const TelemetryWindow *window, WindowPart part) {
    int64_t total_ns = part == PART_WHOLE ? window->to_ns - window->from_ns : 0;
    for (size_t i = 0; i < window->span_count; i++)
        total_ns += window->spans[i].part == part ? window->spans[i].to_ns - window->spans[i].from_ns : 0;
    return ns_to_s(total_ns);
}

WindowSummary window_summarise(const Timeline *timeline, const TelemetryWindow *window) {
    View view = {timeline, window, NULL, timeline->points ? timeline->points + timeline->point_count : NULL};
    /* Search backwards for a reading of a single instant before the window. It was made at that instant, so
     * every earlier reading ends before the window too. */
    for (view.first = view.end;
         view.first != timeline->points &&
         !(view.first[-1].from_ns == view.first[-1].to_ns && view.first[-1].to_ns < window->from_ns);)
        view.first--;
    WindowSummary summary = {.from_ns = window->from_ns, .to_ns = window->to_ns, .idle_pct = NAN};
    bool *chosen = xcalloc(timeline->sensor_count, sizeof *chosen);
    choose_sensors(&view, chosen, &summary);
    summary.own_util = !read_channel(&view, chosen, CHANNEL_GPU_UTIL, true, PART_WHOLE).absent;
    summary.own_vram = !read_channel(&view, chosen, CHANNEL_VRAM, true, PART_WHOLE).absent;
    summary.rise_pct = rise_pct(&view, chosen, summary.own_util);
    for (WindowPart part = 0; part < PART_COUNT; part++) {
        double seconds = seconds_of(window, part);
        WindowPart read = seconds >= DOMINANT_SHARE * seconds_of(window, PART_WHOLE) ? PART_WHOLE : part;
        MetricValue *values = summary.values[part];
        for (Channel channel = 0; channel < CHANNEL_COUNT; channel++) {
            bool own =
                channel == CHANNEL_GPU_UTIL ? summary.own_util : channel == CHANNEL_VRAM && summary.own_vram;
            values[channel] = part == PART_WHOLE || window->span_count
                                  ? read_channel(&view, chosen, channel, own, read)
                                  : (MetricValue){NAN, "this phase cannot be told apart"};
        }
        if (window->shared && !summary.own_vram && !values[CHANNEL_VRAM].absent)
            values[CHANNEL_VRAM] = (MetricValue){
                NAN, "the device holds another target too; --pairing restarting loads one at a time"};
        values[CHANNEL_GPU_ENERGY] = values[CHANNEL_GPU_POWER];
        values[CHANNEL_GPU_ENERGY].value *= seconds / (double)window->requests;
    }
    free(chosen);
    return summary;
}

static const WindowSummary *window_of(const Sample *sample) {
    return sample->warmup ? NULL : sample->window_summary;
}

static MetricValue median_reading(const Result *result, WindowPart part, Channel channel, double *values) {
    MetricValue reading = {NAN, NULL};
    size_t count = 0;
    for (const Sample *sample = result->samples; sample < result->samples + result->sample_count; sample++) {
        const MetricValue *own = window_of(sample) ? &sample->window_summary->values[part][channel] : NULL;
        if (own && own->absent)
            reading.absent = own->absent;
        else if (own)
            values[count++] = own->value;
    }
    if (count && CHANNELS[channel].over_time != COMBINE_BITS)
        return (MetricValue){quantile_of(values, count, 0.5), NULL};
    for (size_t i = 0; i < count; i++)
        reading = (MetricValue){combine(COMBINE_BITS, reading.value, values[i]), NULL};
    return reading;
}

WindowSummary *window_medians(const Result *result) {
    WindowSummary *medians = NULL;
    for (const Sample *sample = result->samples; sample < result->samples + result->sample_count; sample++) {
        if (!window_of(sample))
            continue;
        if (!medians) {
            medians = xcalloc(1, sizeof *medians);
            *medians = *sample->window_summary;
        }
        medians->rise_pct = fmax(medians->rise_pct, sample->window_summary->rise_pct);
        medians->own_util &= sample->window_summary->own_util;
        medians->own_vram &= sample->window_summary->own_vram;
    }
    double *values = xcalloc(result->sample_count, sizeof *values);
    for (WindowPart part = 0; medians && part < PART_COUNT; part++)
        for (Channel channel = 0; channel < CHANNEL_COUNT; channel++)
            medians->values[part][channel] = median_reading(result, part, channel, values);
    free(values);
    return medians;
}

bool window_shows_gpu(const WindowSummary *summary, Error *err) {
    MetricValue util =
        summary ? summary->values[PART_WHOLE][CHANNEL_GPU_UTIL] : (MetricValue){NAN, "no window was taken"};
    if (!summary || util.absent)
        return FAIL(err, "its GPU use cannot be read: %s", util.absent);
    double before_pct = summary->own_util || isnan(summary->idle_pct) ? 0 : summary->idle_pct;
    if (summary->rise_pct >= WORKING_PCT)
        return true;
    if (before_pct >= WORKING_PCT)
        return FAIL(err, "its work did not show on the GPU: %s was %.0f%% busy, and %.0f%% before the run",
                    summary->devices, util.value, before_pct);
    return FAIL(err, "its work did not reach the GPU: %s was %.0f%% busy", summary->devices, util.value);
}
