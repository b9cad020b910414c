#include "harness/telemetry/telemetry.h"

#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <time.h>

#include "common/os/host.h"
#include "common/util/alloc.h"
#include "harness/telemetry/source.h"

/* The time between polls in a window. */
#define WINDOW_PERIOD_NS (NS_PER_S / 10)
/* The time between polls outside a window, for GPUs and for the host. */
#define GPU_PERIOD_NS (NS_PER_S / 4)
#define HOST_PERIOD_NS (2 * NS_PER_S)
/* The wait after a poll is at least this many times the CPU time that the poll took, which keeps polling
 * under 0.3% of a core. In a window the wait is capped, so that the window still gets enough readings. */
enum { REST_FACTOR = 350 };

struct Telemetry {
    TelemetrySource **sources; /* the host's is first */
    size_t source_count;
    const char *no_gpu; /* why NVML gives no GPU, or why this machine's GPU cannot be read; or NULL */
    Timeline timeline;
    pthread_t thread;
    pthread_mutex_t mutex; /* guards all the other fields, and is held during a poll */
    pthread_cond_t changed;
    bool started, in_window, closing;
    int64_t polled_ns, host_polled_ns;
    int64_t cost_ns; /* the CPU time of the latest poll */
};

static void add_source(Telemetry *telemetry, TelemetrySource *source) {
    if (source)
        *PUSH(telemetry->sources, telemetry->source_count) = source; /* NOLINT(bugprone-sizeof-expression) */
}

Telemetry *telemetry_open(void) {
    Telemetry *telemetry = xcalloc(1, sizeof *telemetry);
    Timeline *timeline = &telemetry->timeline;
    add_source(telemetry, host_source_open(timeline, "/", clock_now_ns()));
    add_source(telemetry, nvml_source_open(timeline, &telemetry->no_gpu));
    if (host_unread_gpu())
        telemetry->no_gpu = host_unread_gpu();
    add_source(telemetry, amd_source_open(timeline, "/"));
    add_source(telemetry, intel_source_open(timeline, "/"));
    clock_condition_init(&telemetry->changed);
    pthread_mutex_init(&telemetry->mutex, NULL);
    return telemetry;
}

bool telemetry_add_exporter(Telemetry *telemetry, const char *url, double period_s, size_t target_index,
                            Error *err) {
    TelemetrySource *source = dcgm_source_open(&telemetry->timeline, url, period_s, target_index, err);
    add_source(telemetry, source);
    return source != NULL;
}

/* The caller holds the mutex. Returns the time that the readings are stamped with. */
static int64_t poll_all(Telemetry *telemetry) {
    int64_t before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID), now_ns = clock_now_ns();
    bool with_host = telemetry->in_window || now_ns - telemetry->host_polled_ns >= HOST_PERIOD_NS;
    for (size_t i = with_host ? 0 : 1; i < telemetry->source_count; i++)
        telemetry->sources[i]->poll(telemetry->sources[i], &telemetry->timeline, now_ns);
    if (with_host)
        telemetry->host_polled_ns = now_ns;
    /* The next wait counts from the end of this poll. Otherwise a slow source would be polled again at once,
     * and the measuring thread would never get the mutex. */
    telemetry->polled_ns = clock_now_ns();
    telemetry->cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
    return now_ns;
}

static int64_t wait_between_polls_ns(const Telemetry *telemetry) {
    int64_t rest_ns = REST_FACTOR * telemetry->cost_ns;
    if (telemetry->in_window)
        return MIN(MAX(rest_ns, WINDOW_PERIOD_NS), 3 * WINDOW_PERIOD_NS);
    int64_t period_ns = telemetry->source_count > 1 ? GPU_PERIOD_NS : HOST_PERIOD_NS;
    return MAX(rest_ns, period_ns);
}

static void *keep_polling(void *context) {
    Telemetry *telemetry = context;
    pthread_mutex_lock(&telemetry->mutex);
    while (!telemetry->closing) {
        int64_t due_ns = telemetry->polled_ns + wait_between_polls_ns(telemetry);
        if (clock_now_ns() >= due_ns)
            poll_all(telemetry);
        else
            clock_condition_wait(&telemetry->changed, &telemetry->mutex, due_ns);
    }
    pthread_mutex_unlock(&telemetry->mutex);
    return NULL;
}

/* The new thread blocks all signals, because they must reach the measuring thread and interrupt its waits. */
bool telemetry_start(Telemetry *telemetry, Error *err) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(&telemetry->thread, NULL, keep_polling, telemetry);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure)
        return FAIL(err, "cannot start a thread: %s", strerror(failure));
    telemetry->started = true;
    return true;
}

/* For each sensor, whether the site's target could be using it. The caller frees the array. */
static bool *eligible_sensors(const Timeline *timeline, const TelemetrySite *site) {
    bool *eligible = xcalloc(timeline->sensor_count, sizeof *eligible);
    bool uses_local_gpus = site->is_local && !site->has_exporter;
    for (size_t i = 0; i < timeline->sensor_count; i++) {
        const Sensor *sensor = &timeline->sensors[i];
        if (sensor->kind == SENSOR_REMOTE)
            eligible[i] = sensor->target_index == site->target_index;
        else if (sensor->kind == SENSOR_HOST)
            eligible[i] = site->is_local;
        else
            eligible[i] = uses_local_gpus;
    }
    if (uses_local_gpus)
        nvml_visible(timeline, site->visible, site->order, eligible);
    return eligible;
}

/* NULL if there is a GPU among the eligible sensors. */
static const char *why_no_gpu(const Telemetry *telemetry, const TelemetrySite *site, const bool *eligible) {
    for (size_t i = 0; i < telemetry->timeline.sensor_count; i++)
        if (eligible[i] && telemetry->timeline.sensors[i].kind != SENSOR_HOST)
            return NULL;
    if (!site->is_local)
        return "it is on another machine, and has no --dcgm";
    return telemetry->no_gpu ? telemetry->no_gpu : "CUDA_VISIBLE_DEVICES hides every GPU";
}

const char *telemetry_lacks_gpu(Telemetry *telemetry, const TelemetrySite *site) {
    pthread_mutex_lock(&telemetry->mutex);
    bool *eligible = eligible_sensors(&telemetry->timeline, site);
    const char *no_gpu = why_no_gpu(telemetry, site, eligible);
    pthread_mutex_unlock(&telemetry->mutex);
    free(eligible);
    return no_gpu;
}

double telemetry_free_mib(Telemetry *telemetry, const TelemetrySite *site) {
    double sum = 0;
    pthread_mutex_lock(&telemetry->mutex);
    bool *eligible = eligible_sensors(&telemetry->timeline, site);
    for (size_t i = 0; i < telemetry->timeline.sensor_count; i++)
        if (eligible[i] && telemetry->timeline.sensors[i].free_mib > 0)
            sum += telemetry->timeline.sensors[i].free_mib;
    pthread_mutex_unlock(&telemetry->mutex);
    free(eligible);
    return sum > 0 ? sum : NAN;
}

int64_t telemetry_begin_window(Telemetry *telemetry, const pid_t *pids, size_t count) {
    pthread_mutex_lock(&telemetry->mutex);
    for (size_t i = 0; i < telemetry->source_count; i++)
        if (telemetry->sources[i]->set_processes)
            telemetry->sources[i]->set_processes(telemetry->sources[i], pids, count);
    telemetry->in_window = true;
    int64_t began_ns = poll_all(telemetry);
    pthread_cond_signal(&telemetry->changed);
    pthread_mutex_unlock(&telemetry->mutex);
    return began_ns;
}

WindowSummary telemetry_summarise(Telemetry *telemetry, const TelemetrySite *site, TelemetryWindow window) {
    pthread_mutex_lock(&telemetry->mutex);
    window.to_ns = poll_all(telemetry);
    bool *eligible = eligible_sensors(&telemetry->timeline, site);
    window.no_gpu = why_no_gpu(telemetry, site, eligible);
    window.eligible = eligible;
    window.no_host = "it is on another machine";
    WindowSummary summary = window_summarise(&telemetry->timeline, &window);
    pthread_mutex_unlock(&telemetry->mutex);
    free(eligible);
    return summary;
}

void telemetry_end_window(Telemetry *telemetry) {
    pthread_mutex_lock(&telemetry->mutex);
    telemetry->in_window = false;
    pthread_mutex_unlock(&telemetry->mutex);
}

void telemetry_drain(Telemetry *telemetry, Timeline *timeline) {
    pthread_mutex_lock(&telemetry->mutex);
    Timeline *own = &telemetry->timeline;
    for (size_t i = timeline->sensor_count; i < own->sensor_count; i++)
        *PUSH(timeline->sensors, timeline->sensor_count) = own->sensors[i];
    for (size_t i = 0; i < own->point_count; i++)
        *PUSH(timeline->points, timeline->point_count) = own->points[i];
    own->point_count = 0;
    pthread_mutex_unlock(&telemetry->mutex);
}

void telemetry_close(Telemetry *telemetry) {
    if (!telemetry)
        return;
    pthread_mutex_lock(&telemetry->mutex);
    telemetry->closing = true;
    pthread_cond_signal(&telemetry->changed);
    pthread_mutex_unlock(&telemetry->mutex);
    if (telemetry->started)
        pthread_join(telemetry->thread, NULL);
    for (size_t i = 0; i < telemetry->source_count; i++)
        telemetry->sources[i]->close(telemetry->sources[i]);
    pthread_cond_destroy(&telemetry->changed);
    pthread_mutex_destroy(&telemetry->mutex);
    timeline_release(&telemetry->timeline);
    free(telemetry->sources);
    free(telemetry);
}
