/* Another machine's NVIDIA GPUs, as whole devices, from the Prometheus text of its DCGM exporter. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "common/net/http.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/telemetry/source.h"

#define TIMEOUT_S 3.0
/* Waiting for an exporter holds up the other sources, so one that was slow to fail is left alone this long.
 */
#define BACK_OFF_NS (60 * NS_PER_S)
/* DCGM marks a missing value with a number near the top of its type. */
#define BLANK_FROM 2147483632.0

typedef struct {
    TelemetrySource source;
    char *url;
    size_t target_index;
    int64_t period_ns, polled_ns;
    uint32_t first_sensor, end_sensor;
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

/* `opening` is the label's name with its equals sign and quote. The caller frees the value. */
static char *label_of(const char *line, const char *opening) {
    const char *at = strstr(line, opening);
    at = at ? at + strlen(opening) : "";
    return xstrndup(at, strcspn(at, "\""));
}

/* `end_sensor` if it is a GPU that was not there at first. */
static uint32_t sensor_of(Dcgm *dcgm, Timeline *timeline, const char *line) {
    char *id = label_of(line, "UUID=\""), *name = label_of(line, "modelName=\"");
    uint32_t sensor = dcgm->first_sensor;
    while (sensor < dcgm->end_sensor && !text_equal(timeline->sensors[sensor].id, id))
        sensor++;
    if (sensor == dcgm->end_sensor && !dcgm->polled_ns) {
        dcgm->end_sensor = timeline_add_sensor(timeline, SENSOR_REMOTE, *name ? name : "remote GPU", id) + 1;
        timeline->sensors[sensor].target_index = dcgm->target_index;
        char *driver = label_of(line, "DCGM_FI_DRIVER_VERSION=\"");
        snprintf(timeline->sensors[sensor].driver, sizeof timeline->sensors->driver, "%s", driver);
        free(driver);
    }
    free(name);
    free(id);
    return sensor;
}

/* A value was collected up to a period ago, and may be a mean over a second before that. */
static void read_line(Dcgm *dcgm, Timeline *timeline, const char *line, int64_t now_ns) {
    for (size_t i = 0; i < COUNT_OF(FIELDS); i++) {
        const char *number = text_after(line, FIELDS[i].name) ? strrchr(line, '}') : NULL;
        uint32_t sensor = number ? sensor_of(dcgm, timeline, line) : dcgm->end_sensor;
        if (!number || sensor == dcgm->end_sensor)
            continue;
        char *end = NULL;
        Channel channel = FIELDS[i].channel;
        double value = strtod(number + 1, &end);
        value = end == number + 1 || !(value >= 0 && value < BLANK_FROM) ? NAN
                : channel == CHANNEL_GPU_THROTTLE ? (double)((unsigned)value & THROTTLE_BITS)
                                                  : value * FIELDS[i].unit;
        timeline_add(timeline,
                     (SensorReading){now_ns - dcgm->period_ns - NS_PER_S, now_ns, sensor, 0, channel, value},
                     "the exporter has no value for it");
        if (!dcgm->polled_ns && channel == CHANNEL_GPU_UTIL)
            timeline->sensors[sensor].idle_pct = value;
    }
}

static bool scrape(Dcgm *dcgm, Timeline *timeline, int64_t now_ns, Error *err) {
    HttpReply reply;
    bool ok = http_send(&(HttpRequest){.url = dcgm->url, .timeout_s = TIMEOUT_S}, &reply, err) &&
              (reply.status == 200 || FAIL(err, "it answered HTTP %ld", reply.status));
    for (char *rest = ok ? reply.body.data : NULL; rest;)
        read_line(dcgm, timeline, strsep(&rest, "\n"), now_ns);
    http_reply_release(&reply);
    dcgm->polled_ns = clock_now_ns();
    dcgm->polled_ns += !ok && dcgm->polled_ns - now_ns > NS_PER_S ? BACK_OFF_NS : 0;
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
    *dcgm =
        (Dcgm){{dcgm_poll, NULL, dcgm_close}, xstrdup(url), target_index, s_to_ns(period_s), 0, next, next};
    if (scrape(dcgm, timeline, clock_now_ns(), err) &&
        (dcgm->end_sensor > next || FAIL(err, "it lists no GPU; its path is usually /metrics")))
        return &dcgm->source;
    error_wrap(err, "the DCGM exporter %s", url);
    dcgm_close(&dcgm->source);
    return NULL;
}
