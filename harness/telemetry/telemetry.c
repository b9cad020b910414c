#include "harness/telemetry/telemetry.h"

#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <time.h>

#include "common/os/host.h"
#include "common/util/alloc.h"
#include "harness/telemetry/source.h"

#define QUICK_NS (NS_PER_S / 10)
/* Outside a window: for the timeline of a GPU, and for the host's. */
#define GPU_NS (NS_PER_S / 4)
#define HOST_NS (2 * NS_PER_S)
/* The wait after a poll is at least this many times its CPU time, unless a window would then get too few. */
enum { REST_FACTOR = 350 };

struct Telemetry {
    TelemetrySource **sources; /* the host's is first */
    size_t source_count;
    const char *no_gpu;
    Timeline timeline;
    pthread_t thread;
    pthread_mutex_t mutex; /* over everything, polls included */
    pthread_cond_t changed;
    bool started, in_window, closing;
    int64_t polled_ns, host_polled_ns, cost_ns;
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
    telemetry->no_gpu = host_unread_gpu() ? host_unread_gpu() : telemetry->no_gpu;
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

static int64_t poll_all(Telemetry *telemetry) {
    int64_t before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID), now_ns = clock_now_ns();
    bool with_host = telemetry->in_window || now_ns - telemetry->host_polled_ns >= HOST_NS;
    for (size_t i = !with_host; i < telemetry->source_count; i++)
        telemetry->sources[i]->poll(telemetry->sources[i], &telemetry->timeline, now_ns);
    telemetry->host_polled_ns = with_host ? now_ns : telemetry->host_polled_ns;
    /* A source that was slow to answer must leave the others their turn at the lock. */
    telemetry->polled_ns = clock_now_ns();
    telemetry->cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
    return now_ns;
}

static void *keep_polling(void *context) {
    Telemetry *telemetry = context;
    pthread_mutex_lock(&telemetry->mutex);
    while (!telemetry->closing) {
        int64_t period_ns = telemetry->in_window ? QUICK_NS : telemetry->source_count > 1 ? GPU_NS : HOST_NS;
        int64_t rest_ns = MAX(period_ns, REST_FACTOR * telemetry->cost_ns),
                due_ns = telemetry->polled_ns + (telemetry->in_window ? MIN(rest_ns, 3 * QUICK_NS) : rest_ns);
        if (clock_now_ns() >= due_ns)
            poll_all(telemetry);
        else
            clock_condition_wait(&telemetry->changed, &telemetry->mutex, due_ns);
    }
    pthread_mutex_unlock(&telemetry->mutex);
    return NULL;
}

/* Signals must break the measuring thread's waits, so this one takes none. */
bool telemetry_start(Telemetry *telemetry, Error *err) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(&telemetry->thread, NULL, keep_polling, telemetry);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return (telemetry->started = !failure) || FAIL(err, "cannot start a thread: %s", strerror(failure));
}

/* For the caller to free. Sets `*no_gpu` to NULL if any GPU is among them. */
static bool *eligible_sensors(const Telemetry *telemetry, const Site *site, const char **no_gpu) {
    const Timeline *timeline = &telemetry->timeline;
    bool *eligible = xcalloc(timeline->sensor_count, sizeof *eligible),
         reads_here = site->is_local && !site->has_exporter;
    for (size_t i = 0; i < timeline->sensor_count; i++) {
        const Sensor *sensor = &timeline->sensors[i];
        eligible[i] = sensor->kind == SENSOR_REMOTE ? sensor->target_index == site->target_index
                      : sensor->kind == SENSOR_HOST ? site->is_local
                                                    : reads_here;
    }
    if (reads_here)
        nvml_visible(timeline, site->visible, site->order, eligible);
    *no_gpu = !site->is_local     ? "it is on another machine, and has no --dcgm"
              : telemetry->no_gpu ? telemetry->no_gpu
                                  : "CUDA_VISIBLE_DEVICES hides every GPU";
    for (size_t i = 0; i < timeline->sensor_count; i++)
        *no_gpu = eligible[i] && timeline->sensors[i].kind != SENSOR_HOST ? NULL : *no_gpu;
    return eligible;
}

const char *telemetry_lacks_gpu(Telemetry *telemetry, const Site *site) {
    const char *no_gpu = NULL;
    pthread_mutex_lock(&telemetry->mutex);
    free(eligible_sensors(telemetry, site, &no_gpu));
    pthread_mutex_unlock(&telemetry->mutex);
    return no_gpu;
}

double telemetry_free_mib(Telemetry *telemetry, const Site *site) {
    const char *no_gpu = NULL;
    double sum = 0;
    pthread_mutex_lock(&telemetry->mutex);
    bool *eligible = eligible_sensors(telemetry, site, &no_gpu);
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
        if (telemetry->sources[i]->watch)
            telemetry->sources[i]->watch(telemetry->sources[i], pids, count);
    telemetry->in_window = true;
    int64_t began_ns = poll_all(telemetry);
    pthread_cond_signal(&telemetry->changed);
    pthread_mutex_unlock(&telemetry->mutex);
    return began_ns;
}

WindowSummary telemetry_summarise(Telemetry *telemetry, const Site *site, TelemetryWindow window) {
    pthread_mutex_lock(&telemetry->mutex);
    window.to_ns = poll_all(telemetry);
    bool *eligible = eligible_sensors(telemetry, site, &window.no_gpu);
    window.eligible = eligible;
    window.no_host = "it is on another machine";
    WindowSummary window_summary = window_summarise(&telemetry->timeline, &window);
    pthread_mutex_unlock(&telemetry->mutex);
    free(eligible);
    return window_summary;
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
