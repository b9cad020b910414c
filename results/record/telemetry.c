#include "results/record/telemetry.h"

#include <math.h>
#include <stdio.h>

#include "common/os/clock.h"
#include "common/util/alloc.h"

const ChannelInfo CHANNELS[CHANNEL_COUNT] = {
    [CHANNEL_GPU_UTIL] = {"gpu_util_pct", COMBINE_MEAN, COMBINE_PEAK},
    [CHANNEL_VRAM] = {"vram_mb", COMBINE_PEAK, COMBINE_SUM},
    [CHANNEL_GPU_POWER] = {"gpu_power_w", COMBINE_MEAN, COMBINE_SUM},
    [CHANNEL_GPU_ENERGY] = {"gpu_energy_j", COMBINE_MEAN, COMBINE_SUM},
    [CHANNEL_GPU_CLOCK] = {"gpu_clock_mhz", COMBINE_MEAN, COMBINE_PEAK},
    [CHANNEL_GPU_MEMORY_CLOCK] = {"gpu_memory_clock_mhz", COMBINE_MEAN, COMBINE_PEAK},
    [CHANNEL_GPU_TEMPERATURE] = {"gpu_temperature_c", COMBINE_PEAK, COMBINE_PEAK},
    [CHANNEL_GPU_THROTTLE] = {"gpu_throttle", COMBINE_BITS, COMBINE_BITS},
    [CHANNEL_HOST_CPU] = {"host_cpu_pct", COMBINE_MEAN, COMBINE_PEAK},
    [CHANNEL_HOST_MEMORY] = {"host_memory_mb", COMBINE_PEAK, COMBINE_PEAK},
    [CHANNEL_MAJOR_FAULTS] = {"major_faults_per_s", COMBINE_MEAN, COMBINE_PEAK},
    [CHANNEL_CPU_PRESSURE] = {"cpu_pressure_pct", COMBINE_MEAN, COMBINE_PEAK},
    [CHANNEL_MEMORY_PRESSURE] = {"memory_pressure_pct", COMBINE_MEAN, COMBINE_PEAK},
    [CHANNEL_IO_PRESSURE] = {"io_pressure_pct", COMBINE_MEAN, COMBINE_PEAK},
    [CHANNEL_STEAL] = {"steal_pct", COMBINE_MEAN, COMBINE_PEAK},
    [CHANNEL_CGROUP_THROTTLED] = {"cgroup_throttled_pct", COMBINE_MEAN, COMBINE_PEAK},
};

void throttle_reasons(unsigned bits, Strings *names) {
    static const char *const NAMES[] = {[2] = "power cap",
                                        [3] = "hardware slowdown",
                                        [5] = "heat",
                                        [6] = "hardware heat limit",
                                        [7] = "power brake"};
    for (size_t bit = 0; bit < COUNT_OF(NAMES); bit++)
        if (NAMES[bit] && (bits & (1U << bit)))
            strings_add(names, NAMES[bit]);
}

uint32_t timeline_add_sensor(Timeline *timeline, SensorKind kind, const char *name, const char *id) {
    Sensor *sensor = PUSH(timeline->sensors, timeline->sensor_count);
    *sensor =
        (Sensor){.kind = kind, .idle_pct = NAN, .total_mib = NAN, .free_mib = NAN, .bandwidth_gbs = NAN};
    snprintf(sensor->name, sizeof sensor->name, "%s", name);
    snprintf(sensor->id, sizeof sensor->id, "%s", id);
    for (Channel channel = 0; channel < CHANNEL_COUNT; channel++)
        sensor->absent[channel] = "the device does not report it";
    return (uint32_t)(timeline->sensor_count - 1);
}

void timeline_add(Timeline *timeline, SensorReading point, const char *absent) {
    if (!point.pid)
        timeline->sensors[point.sensor].absent[point.channel] = isfinite(point.value) ? NULL : absent;
    if (isfinite(point.value))
        *PUSH(timeline->points, timeline->point_count) = point;
}

void timeline_release(Timeline *timeline) {
    free(timeline->sensors);
    free(timeline->points);
    *timeline = (Timeline){0};
}

static void add_part(cJSON *object, cJSON *absences, const MetricValue values[CHANNEL_COUNT]) {
    for (Channel channel = 0; channel < CHANNEL_COUNT; channel++) {
        Strings reasons = {0};
        if (values[channel].absent) {
            json_add_text(absences, CHANNELS[channel].name, values[channel].absent);
        } else if (channel == CHANNEL_GPU_THROTTLE) {
            throttle_reasons((unsigned)values[channel].value, &reasons);
            json_add_texts(object, CHANNELS[channel].name, &reasons);
        } else {
            cJSON_AddNumberToObject(object, CHANNELS[channel].name, values[channel].value);
        }
        strings_release(&reasons);
    }
}

cJSON *window_summary_to_json(const WindowSummary *summary, int64_t zero_ns) {
    static const char *const PARTS[PART_COUNT] = {"request", "prompt", "generation"};
    cJSON *json = cJSON_CreateObject(), *absences = cJSON_CreateObject();
    if (zero_ns) {
        cJSON_AddNumberToObject(json, "from_ms", ns_to_ms(summary->from_ns - zero_ns));
        cJSON_AddNumberToObject(json, "to_ms", ns_to_ms(summary->to_ns - zero_ns));
        json_add_size(json, "tokens", summary->tokens);
        cJSON_AddNumberToObject(json, "cpu_ms", ns_to_ms(summary->usage.cpu_ns));
        cJSON_AddNumberToObject(json, "queued_ms", ns_to_ms(summary->usage.queued_ns));
        cJSON_AddNumberToObject(json, "major_faults", (double)summary->usage.major_faults);
    }
    if (*summary->devices) {
        json_add_text(json, "devices", summary->devices);
        json_add_text(json, "util_scope", summary->own_util ? "process" : "device");
        json_add_text(json, "vram_scope", summary->own_vram ? "process" : "device");
        cJSON_AddNumberToObject(json, "idle_util_pct", summary->idle_pct);
    }
    for (WindowPart part = 0; part < PART_COUNT; part++)
        add_part(cJSON_AddObjectToObject(json, PARTS[part]), cJSON_AddObjectToObject(absences, PARTS[part]),
                 summary->values[part]);
    cJSON_AddItemToObject(json, "absent", absences);
    return json;
}
