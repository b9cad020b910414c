#include "results/stats/summary/window_summary.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "common/util/alloc.h"
#include "results/stats/basic/interval.h"

const char WINDOW_TOO_SHORT[] = "the window is shorter than the sensor's period";

/* A phase with this share of the time stands for the whole window, whose readings may cross its requests. */
#define DOMINANT_SHARE 0.9
/* Even a tiny model on a large GPU keeps it busier than this. */
#define WORKING_PCT 5.0

typedef struct {
    const Timeline *timeline;
    const TelemetryWindow *window;
    const SensorReading *first, *end; /* those that may lie within it */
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

/* `so_far` is NaN at first. A mean is taken by its caller. */
static double combine(Combine how, double so_far, double value) {
    if (isnan(so_far))
        return value;
    return how == COMBINE_PEAK   ? fmax(so_far, value)
           : how == COMBINE_BITS ? (double)((unsigned)so_far | (unsigned)value)
                                 : so_far + value;
}

/* NaN if there is no reading. */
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

/* The driver leaves out a process that is idle. It is known to be, if the driver gives its memory and the use
 * of others. */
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
        double value = own                       ? of_own_processes(view, like, part, how)
                       : sensor->absent[channel] ? NAN
                                                 : over_time(view, like, part, how);
        if (isnan(value))
            return (MetricValue){NAN, sensor->absent[channel] && !own ? sensor->absent[channel]
                                                                      : WINDOW_TOO_SHORT};
        reading = (MetricValue){combine(CHANNELS[channel].over_devices, reading.value, value), NULL};
    }
    return reading;
}

/* Device by device, since one may be busy with other work. Loading would dilute a mean. */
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

/* A program that looks for GPUs opens an integrated one too, and leaves it idle. */
static void choose_sensors(const View *view, bool *chosen, WindowSummary *window_summary) {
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
        size_t length = strlen(window_summary->devices);
        snprintf(window_summary->devices + length, sizeof window_summary->devices - length, "%s%s",
                 first ? ", " : "", sensor->name);
        window_summary->idle_pct = fmax(window_summary->idle_pct, sensor->idle_pct);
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
    /* A reading that is an instant was made at that instant, and no point before it is later. */
    for (view.first = view.end;
         view.first != timeline->points &&
         !(view.first[-1].from_ns == view.first[-1].to_ns && view.first[-1].to_ns < window->from_ns);)
        view.first--;
    WindowSummary window_summary = {.from_ns = window->from_ns, .to_ns = window->to_ns, .idle_pct = NAN};
    bool *chosen = xcalloc(timeline->sensor_count, sizeof *chosen);
    choose_sensors(&view, chosen, &window_summary);
    window_summary.own_util = !read_channel(&view, chosen, CHANNEL_GPU_UTIL, true, PART_WHOLE).absent;
    window_summary.own_vram = !read_channel(&view, chosen, CHANNEL_VRAM, true, PART_WHOLE).absent;
    window_summary.rise_pct = rise_pct(&view, chosen, window_summary.own_util);
    for (WindowPart part = 0; part < PART_COUNT; part++) {
        double seconds = seconds_of(window, part);
        WindowPart read = seconds >= DOMINANT_SHARE * seconds_of(window, PART_WHOLE) ? PART_WHOLE : part;
        MetricValue *values = window_summary.values[part];
        for (Channel channel = 0; channel < CHANNEL_COUNT; channel++) {
            bool own = channel == CHANNEL_GPU_UTIL ? window_summary.own_util
                                                   : channel == CHANNEL_VRAM && window_summary.own_vram;
            values[channel] = seconds > 0 ? read_channel(&view, chosen, channel, own, read)
                                          : (MetricValue){NAN, "this phase cannot be told apart"};
        }
        if (window->shared && !window_summary.own_vram && !values[CHANNEL_VRAM].absent)
            values[CHANNEL_VRAM] = (MetricValue){
                NAN, "the device holds another target too; --pairing restarting loads one at a time"};
        values[CHANNEL_GPU_ENERGY] = values[CHANNEL_GPU_POWER];
        values[CHANNEL_GPU_ENERGY].value *= seconds / (double)window->requests;
    }
    free(chosen);
    return window_summary;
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
        if (!medians)
            *(medians = xcalloc(1, sizeof *medians)) = *sample->window_summary;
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

bool window_shows_gpu(const WindowSummary *window_summary, Error *err) {
    MetricValue util = window_summary ? window_summary->values[PART_WHOLE][CHANNEL_GPU_UTIL]
                                      : (MetricValue){NAN, "no window was taken"};
    if (!window_summary || util.absent)
        return FAIL(err, "its GPU use cannot be read: %s", util.absent);
    double before_pct =
        window_summary->own_util || isnan(window_summary->idle_pct) ? 0 : window_summary->idle_pct;
    if (window_summary->rise_pct >= WORKING_PCT)
        return true;
    if (before_pct >= WORKING_PCT)
        return FAIL(err, "its work did not show on the GPU: %s was %.0f%% busy, and %.0f%% before the run",
                    window_summary->devices, util.value, before_pct);
    return FAIL(err, "its work did not reach the GPU: %s was %.0f%% busy", window_summary->devices,
                util.value);
}
