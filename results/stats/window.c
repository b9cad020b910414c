#include "results/stats/window.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "common/base/alloc.h"
#include "results/stats/interval.h"

const char WINDOW_TOO_SHORT[] = "the window is shorter than the sensor's period";

/* A phase with this share of the time stands for the whole window, whose readings may cross its requests. */
#define DOMINANT_SHARE 0.9
/* Even a tiny model on a large GPU keeps it busier than this. */
#define WORKING_PCT 5.0

typedef struct {
    const Timeline *timeline;
    const Window *window;
    const Point *first, *end; /* those that may lie within it */
} View;

static bool is_own(const Window *window, pid_t pid) {
    for (size_t i = 0; i < window->pid_count; i++)
        if (window->pids[i] == pid)
            return true;
    return false;
}

static bool lies_within(const Point *point, int64_t from_ns, int64_t to_ns) {
    return point->from_ns >= from_ns && point->to_ns > from_ns && point->to_ns <= to_ns;
}

static bool counts_for(const Window *window, const Point *point, Part part) {
    bool within = part == PART_WHOLE && lies_within(point, window->from_ns, window->to_ns);
    for (const Span *span = window->spans; !within && span && span < window->spans + window->span_count;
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
static double over_time(const View *view, Point like, Part part, Combine how) {
    double result = NAN, weights = 0;
    for (const Point *point = view->first; point < view->end; point++)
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
    for (const Point *point = view->first; point < view->end; point++) {
        if (!point->pid || point->sensor != sensor || point->to_ns <= view->window->from_ns)
            continue;
        bool mine = is_own(view->window, point->pid), use = point->channel == CHANNEL_GPU_UTIL;
        held |= mine && !use;
        own |= mine && use;
        others |= !mine && use && counts_for(view->window, point, PART_WHOLE);
    }
    return held && others && !own;
}

static double of_own_processes(const View *view, Point like, Part part, Combine how) {
    double sum = like.channel == CHANNEL_GPU_UTIL && is_left_out(view, like.sensor) ? 0 : NAN;
    for (size_t i = 0; i < view->window->pid_count; i++) {
        like.pid = view->window->pids[i];
        double value = over_time(view, like, part, how);
        sum = isnan(value) ? sum : combine(COMBINE_SUM, sum, value);
    }
    return like.channel == CHANNEL_GPU_UTIL && sum > 100 ? 100 : sum;
}

/* A sum that lacks a device would mislead, so one absent reading makes the whole absent. */
static Reading read_channel(const View *view, const bool *chosen, Channel channel, bool own, Part part) {
    bool gpu = channel_is_gpu(channel);
    Reading reading = {NAN, gpu ? view->window->no_gpu : view->window->no_host};
    for (uint32_t i = 0; i < view->timeline->sensor_count; i++) {
        const Sensor *sensor = &view->timeline->sensors[i];
        if (!chosen[i] || gpu == (sensor->kind == SENSOR_HOST))
            continue;
        Point like = {.sensor = i, .channel = channel};
        Combine how = CHANNELS[channel].over_time;
        double value = own                       ? of_own_processes(view, like, part, how)
                       : sensor->absent[channel] ? NAN
                                                 : over_time(view, like, part, how);
        if (isnan(value))
            return (Reading){NAN,
                             sensor->absent[channel] && !own ? sensor->absent[channel] : WINDOW_TOO_SHORT};
        reading = (Reading){combine(CHANNELS[channel].over_devices, reading.value, value), NULL};
    }
    return reading;
}

/* Device by device, since one may be busy with other work. Loading would dilute a mean. */
static double rise_pct(const View *view, const bool *chosen, bool own) {
    Combine how = view->window->includes_loading ? COMBINE_PEAK : COMBINE_MEAN;
    double rise = NAN;
    for (uint32_t i = 0; i < view->timeline->sensor_count; i++) {
        Point like = {.sensor = i, .channel = CHANNEL_GPU_UTIL};
        if (chosen[i])
            rise = fmax(rise, own ? of_own_processes(view, like, PART_WHOLE, how)
                                  : over_time(view, like, PART_WHOLE, how) -
                                        fmax(view->timeline->sensors[i].idle_pct, 0));
    }
    return rise;
}

/* A program that looks for GPUs opens an integrated one too, and leaves it idle. */
static void choose_sensors(const View *view, bool *chosen, Sensed *sensed) {
    const Timeline *timeline = view->timeline;
    const Window *window = view->window;
    bool shows = false;
    for (const Point *point = view->first; point < view->end; point++)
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
        size_t length = strlen(sensed->devices);
        snprintf(sensed->devices + length, sizeof sensed->devices - length, "%s%s", first ? ", " : "",
                 sensor->name);
        sensed->idle_pct = fmax(sensed->idle_pct, sensor->idle_pct);
        first = first ? first : sensor;
    }
}

static double seconds_of(const Window *window, Part part) {
    int64_t total_ns = part == PART_WHOLE ? window->to_ns - window->from_ns : 0;
    for (size_t i = 0; i < window->span_count; i++)
        total_ns += window->spans[i].part == part ? window->spans[i].to_ns - window->spans[i].from_ns : 0;
    return ns_to_s(total_ns);
}

Sensed window_summarise(const Timeline *timeline, const Window *window) {
    View view = {timeline, window, NULL, timeline->points ? timeline->points + timeline->point_count : NULL};
    /* A reading that is an instant was made at that instant, and no point before it is later. */
    for (view.first = view.end;
         view.first != timeline->points &&
         !(view.first[-1].from_ns == view.first[-1].to_ns && view.first[-1].to_ns < window->from_ns);)
        view.first--;
    Sensed sensed = {.from_ns = window->from_ns, .to_ns = window->to_ns, .idle_pct = NAN};
    bool *chosen = xcalloc(timeline->sensor_count, sizeof *chosen);
    choose_sensors(&view, chosen, &sensed);
    sensed.own_util = !read_channel(&view, chosen, CHANNEL_GPU_UTIL, true, PART_WHOLE).absent;
    sensed.own_vram = !read_channel(&view, chosen, CHANNEL_VRAM, true, PART_WHOLE).absent;
    sensed.rise_pct = rise_pct(&view, chosen, sensed.own_util);
    for (Part part = 0; part < PART_COUNT; part++) {
        double seconds = seconds_of(window, part);
        Part read = seconds >= DOMINANT_SHARE * seconds_of(window, PART_WHOLE) ? PART_WHOLE : part;
        Reading *values = sensed.values[part];
        for (Channel channel = 0; channel < CHANNEL_COUNT; channel++) {
            bool own =
                channel == CHANNEL_GPU_UTIL ? sensed.own_util : channel == CHANNEL_VRAM && sensed.own_vram;
            values[channel] = seconds > 0 ? read_channel(&view, chosen, channel, own, read)
                                          : (Reading){NAN, "this phase cannot be told apart"};
        }
        if (window->shared && !sensed.own_vram && !values[CHANNEL_VRAM].absent)
            values[CHANNEL_VRAM] = (Reading){
                NAN, "the device holds another target too; --pairing restarting loads one at a time"};
        values[CHANNEL_GPU_ENERGY] = values[CHANNEL_GPU_POWER];
        values[CHANNEL_GPU_ENERGY].value *= seconds / (double)window->requests;
    }
    free(chosen);
    return sensed;
}

static const Sensed *window_of(const Sample *sample) {
    return sample->warmup ? NULL : sample->sensed;
}

static Reading median_reading(const Result *result, Part part, Channel channel, double *values) {
    Reading reading = {NAN, NULL};
    size_t count = 0;
    for (const Sample *sample = result->samples; sample < result->samples + result->sample_count; sample++) {
        const Reading *own = window_of(sample) ? &sample->sensed->values[part][channel] : NULL;
        if (own && own->absent)
            reading.absent = own->absent;
        else if (own)
            values[count++] = own->value;
    }
    if (count && CHANNELS[channel].over_time != COMBINE_BITS)
        return (Reading){quantile_of(values, count, 0.5), NULL};
    for (size_t i = 0; i < count; i++)
        reading = (Reading){combine(COMBINE_BITS, reading.value, values[i]), NULL};
    return reading;
}

Sensed *window_medians(const Result *result) {
    Sensed *medians = NULL;
    for (const Sample *sample = result->samples; sample < result->samples + result->sample_count; sample++) {
        if (!window_of(sample))
            continue;
        if (!medians)
            *(medians = xcalloc(1, sizeof *medians)) = *sample->sensed;
        medians->rise_pct = fmax(medians->rise_pct, sample->sensed->rise_pct);
        medians->own_util &= sample->sensed->own_util;
        medians->own_vram &= sample->sensed->own_vram;
    }
    double *values = xcalloc(result->sample_count, sizeof *values);
    for (Part part = 0; medians && part < PART_COUNT; part++)
        for (Channel channel = 0; channel < CHANNEL_COUNT; channel++)
            medians->values[part][channel] = median_reading(result, part, channel, values);
    free(values);
    return medians;
}

bool window_shows_gpu(const Sensed *sensed, Error *err) {
    Reading util =
        sensed ? sensed->values[PART_WHOLE][CHANNEL_GPU_UTIL] : (Reading){NAN, "no window was taken"};
    if (!sensed || util.absent)
        return FAIL(err, "its GPU use cannot be read: %s", util.absent);
    double before_pct = sensed->own_util || isnan(sensed->idle_pct) ? 0 : sensed->idle_pct;
    if (sensed->rise_pct >= WORKING_PCT)
        return true;
    if (before_pct >= WORKING_PCT)
        return FAIL(err, "its work did not show on the GPU: %s was %.0f%% busy, and %.0f%% before the run",
                    sensed->devices, util.value, before_pct);
    return FAIL(err, "its work did not reach the GPU: %s was %.0f%% busy", sensed->devices, util.value);
}
