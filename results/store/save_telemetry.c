#include "results/store/save_telemetry.h"

#include <string.h>

#include "common/util/alloc.h"
#include "results/store/sql.h"

static bool save_sensor(Store *store, const Run *run, size_t index, Error *err) {
    const Sensor *sensor = &run->timeline.sensors[index];
    const Field fields[] = {field_text("run_id", run->id),
                            field_size("sensor_no", index),
                            field_text("name", sensor->name),
                            field_text("device_id", *sensor->id ? sensor->id : NULL),
                            field_real("idle_util_pct", sensor->idle_pct),
                            {0}};
    return sql_insert(store, "sensors", fields, err);
}

static int by_series(const SensorReading *a, const SensorReading *b) {
    if (a->sensor != b->sensor)
        return a->sensor < b->sensor ? -1 : 1;
    if (a->channel != b->channel)
        return a->channel < b->channel ? -1 : 1;
    return (a->pid > b->pid) - (a->pid < b->pid);
}

static int by_series_and_time(const void *first, const void *second) {
    const SensorReading *a = first, *b = second;
    return by_series(a, b) ? by_series(a, b) : (a->to_ns > b->to_ns) - (a->to_ns < b->to_ns);
}

/* The readings of one sensor, channel and process share a row. With a row each, they would be most of the
 * store. */
static bool save_series(Store *store, const Run *run, const SensorReading *first, const SensorReading *end,
                        Error *err) {
    Buf text = {0};
    for (const SensorReading *point = first; point < end; point++)
        buf_printf(&text, "%c[%.0f,%.0f,%.6g]", point == first ? '[' : ',',
                   ns_to_ms(point->from_ns - run->started_ns), ns_to_ms(point->to_ns - run->started_ns),
                   point->value);
    buf_putc(&text, ']');
    const Field fields[] = {field_text("run_id", run->id),
                            field_size("sensor_no", first->sensor),
                            field_text("channel", CHANNELS[first->channel].name),
                            field_integer("pid", first->pid),
                            field_text("points", text.data),
                            {0}};
    bool ok = sql_insert(store, "timeline", fields, err);
    buf_release(&text);
    return ok;
}

bool store_save_timeline(Store *store, const Run *run, bool is_new, Error *err) {
    const Timeline *timeline = &run->timeline;
    bool ok = true;
    for (size_t i = 0; ok && is_new && i < timeline->sensor_count; i++)
        ok = save_sensor(store, run, i, err);
    if (!timeline->point_count)
        return ok;
    SensorReading *sorted = xcalloc(timeline->point_count, sizeof *sorted),
                  *end = sorted + timeline->point_count;
    memcpy(sorted, timeline->points, timeline->point_count * sizeof *sorted);
    qsort(sorted, timeline->point_count, sizeof *sorted, by_series_and_time);
    for (const SensorReading *first = sorted, *next = first; ok && first < end; first = next) {
        while (next < end && !by_series(first, next))
            next++;
        ok = save_series(store, run, first, next, err);
    }
    free(sorted);
    return ok;
}
