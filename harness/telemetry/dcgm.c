/* Reads another machine's NVIDIA GPUs from its DCGM exporter, which serves them as Prometheus text. The
 * readings are of whole devices. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "common/net/http.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/telemetry/source.h"

#define TIMEOUT_S 3.0
/* Waiting for an exporter holds up the other sources, so an exporter that was slow to fail is not asked again
 * for this long.
 */
#define BACK_OFF_NS (60 * NS_PER_S)
/* In place of a missing value, DCGM gives a number near the largest that its type can hold. */
#define BLANK_FROM 2147483632.0

typedef struct {
    TelemetrySource source;
    char *url;
    size_t target_index;
    int64_t period_ns; /* how often the exporter collects new values */
    int64_t polled_ns; /* 0 until the first scrape has ended; in the future while backing off */
    uint32_t first_sensor, end_sensor; /* its GPUs are this range of the timeline's sensors */
} Dcgm;

static const struct {
    const char *name;
    Channel channel;
    double unit;
} FIELDS[] = {
    {"DCGM_FI_DEV_GPU_UTIL{", CHANNEL_GPU_UTIL, 1},
    {"DCGM_FI_DEV_FB_USED{", CHANNEL_VRAM, 1.048576},
    {"DCGM_FI_DEV_POWER_USAGE{", CHANNEL_GPU_POWER, 1},
    {"DCGM_FI_DEV_SM_CLOCK{", CHANNEL_GPU_CLOCK, 1},
    {"DCGM_FI_DEV_MEM_CLOCK{", CHANNEL_GPU_MEMORY_CLOCK, 1},
    {"DCGM_FI_DEV_GPU_TEMP{", CHANNEL_GPU_TEMPERATURE, 1},
    {"DCGM_FI_DEV_CLOCK_THROTTLE_REASONS{", CHANNEL_GPU_THROTTLE, 1},
    {"DCGM_FI_DEV_CLOCKS_EVENT_REASONS{", CHANNEL_GPU_THROTTLE, 1},
};

/* The value of a Prometheus label, or "" if the line has none. `opening` is the label's name with its equals
 * sign and quote. The caller frees the value. */
static char *label_value(const char *line, const char *opening) {
    const char *at = strstr(line, opening);
    at = at ? at + strlen(opening) : "";
    return xstrndup(at, strcspn(at, "\""));
}

/* The sensor of the GPU that a line is about. The first scrape adds the sensors. After that, a GPU that is
 * not among them gives `end_sensor`. */
static uint32_t sensor_of(Dcgm *dcgm, Timeline *timeline, const char *line) {
    char *id = label_value(line, "UUID=\""), *name = label_value(line, "modelName=\"");
    uint32_t sensor = dcgm->first_sensor;
    while (sensor < dcgm->end_sensor && !text_equal(timeline->sensors[sensor].id, id))
        sensor++;
    if (sensor == dcgm->end_sensor && !dcgm->polled_ns) {
        dcgm->end_sensor = timeline_add_sensor(timeline, SENSOR_REMOTE, *name ? name : "remote GPU", id) + 1;
        timeline->sensors[sensor].target_index = dcgm->target_index;
        char *driver = label_value(line, "DCGM_FI_DRIVER_VERSION=\"");
        snprintf(timeline->sensors[sensor].driver, sizeof timeline->sensors->driver, "%s", driver);
        free(driver);
    }
    free(name);
    free(id);
    return sensor;
}

/* Converts the text of a value for FIELDS[field] to the channel's unit. NaN if the value is missing. */
static double parse_value(const char *text, size_t field) {
    char *end = NULL;
    double value = strtod(text, &end);
    if (end == text || !(value >= 0 && value < BLANK_FROM))
        return NAN;
    if (FIELDS[field].channel == CHANNEL_GPU_THROTTLE)
        return (double)((unsigned)value & THROTTLE_BITS);
    return value * FIELDS[field].unit;
}

/* A line has the form NAME{LABELS} VALUE. */
static void read_line(Dcgm *dcgm, Timeline *timeline, const char *line, int64_t now_ns) {
    size_t field = 0;
    while (field < COUNT_OF(FIELDS) && !text_after(line, FIELDS[field].name))
        field++;
    const char *labels_end = strrchr(line, '}');
    if (field == COUNT_OF(FIELDS) || !labels_end)
        return;
    uint32_t sensor = sensor_of(dcgm, timeline, line);
    if (sensor == dcgm->end_sensor)
        return;
    Channel channel = FIELDS[field].channel;
    double value = parse_value(labels_end + 1, field);
    /* The value was collected up to one period ago, and may be a mean over the second before that. */
    int64_t from_ns = now_ns - dcgm->period_ns - NS_PER_S;
    timeline_add(timeline, (SensorReading){from_ns, now_ns, sensor, 0, channel, value},
                 "the exporter has no value for it");
    if (!dcgm->polled_ns && channel == CHANNEL_GPU_UTIL)
        timeline->sensors[sensor].idle_pct = value;
}

static bool scrape(Dcgm *dcgm, Timeline *timeline, int64_t now_ns, Error *err) {
    HttpReply reply;
    bool ok = http_send(&(HttpRequest){.url = dcgm->url, .timeout_s = TIMEOUT_S}, &reply, err);
    if (ok && reply.status != 200)
        ok = FAIL(err, "it answered HTTP %ld", reply.status);
    for (char *rest = ok ? reply.body.data : NULL; rest;)
        read_line(dcgm, timeline, strsep(&rest, "\n"), now_ns);
    http_reply_release(&reply);
    dcgm->polled_ns = clock_now_ns();
    if (!ok && dcgm->polled_ns - now_ns > NS_PER_S)
        dcgm->polled_ns += BACK_OFF_NS;
    return ok;
}

static void dcgm_poll(TelemetrySource *source, Timeline *timeline, int64_t now_ns) {
    Dcgm *dcgm = (Dcgm *)source;
    Error ignored;
    if (now_ns - dcgm->polled_ns < MIN(dcgm->period_ns, NS_PER_S) || scrape(dcgm, timeline, now_ns, &ignored))
        return;
    for (uint32_t sensor = dcgm->first_sensor; sensor < dcgm->end_sensor; sensor++)
        for (Channel channel = 0; channel_is_gpu(channel); channel++)
            timeline->sensors[sensor].absent[channel] = "the exporter stopped answering";
}

static void dcgm_close(TelemetrySource *source) {
    free(((Dcgm *)source)->url);
    free(source);
}

TelemetrySource *dcgm_source_open(Timeline *timeline, const char *url, double period_s, size_t target_index,
                                  Error *err) {
    Dcgm *dcgm = xcalloc(1, sizeof *dcgm);
    uint32_t next = (uint32_t)timeline->sensor_count;
    *dcgm = (Dcgm){.source = {.poll = dcgm_poll, .close = dcgm_close},
                   .url = xstrdup(url),
                   .target_index = target_index,
                   .period_ns = s_to_ns(period_s),
                   .first_sensor = next,
                   .end_sensor = next};
    if (scrape(dcgm, timeline, clock_now_ns(), err)) {
        if (dcgm->end_sensor > dcgm->first_sensor)
            return &dcgm->source;
        error_set(err, "it lists no GPU; its path is usually /metrics");
    }
    error_wrap(err, "the DCGM exporter %s", url);
    dcgm_close(&dcgm->source);
    return NULL;
}
