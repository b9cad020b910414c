/* The records of what the GPUs and the host were doing: a timeline of readings, and its summary over a window
 * in which one target was working. Times are on the monotonic clock. The reasons for absent values are string
 * literals, and are never freed. */
#pragma once

#include <sys/types.h>

#include "common/formats/json.h"
#include "common/os/process_tree.h"
#include "results/record/metric.h"

/* A quantity that a sensor can read. The GPU's channels come first. */
typedef enum {
    CHANNEL_GPU_UTIL,
    CHANNEL_VRAM,
    CHANNEL_GPU_POWER,
    CHANNEL_GPU_ENERGY, /* for one request; it occurs only in a summary */
    CHANNEL_GPU_CLOCK,
    CHANNEL_GPU_MEMORY_CLOCK,
    CHANNEL_GPU_TEMPERATURE,
    CHANNEL_GPU_THROTTLE, /* a set of THROTTLE_BITS */
    CHANNEL_HOST_CPU,
    CHANNEL_HOST_MEMORY,
    CHANNEL_MAJOR_FAULTS,
    CHANNEL_CPU_PRESSURE,
    CHANNEL_MEMORY_PRESSURE,
    CHANNEL_IO_PRESSURE,
    CHANNEL_STEAL,
    CHANNEL_CGROUP_THROTTLED,
    CHANNEL_COUNT,
} Channel;

/* How several readings of a channel become one value. */
typedef enum { COMBINE_MEAN, COMBINE_PEAK, COMBINE_SUM, COMBINE_BITS } Combine;

typedef struct {
    const char *name; /* with its unit */
    Combine over_time, over_devices;
} ChannelInfo;

extern const ChannelInfo CHANNELS[CHANNEL_COUNT];

static inline bool channel_is_gpu(Channel channel) {
    return channel < CHANNEL_HOST_CPU;
}

/* NVML's reasons for a lowered clock. Those that slow no work, such as the GPU being idle, are left out. */
enum { THROTTLE_BITS = 0x4 | 0x8 | 0x20 | 0x40 | 0x80 };
/* Adds the name of each reason in `bits`. */
void throttle_reasons(unsigned bits, Strings *names);

typedef enum { SENSOR_HOST, SENSOR_NVIDIA, SENSOR_AMD, SENSOR_INTEL, SENSOR_REMOTE } SensorKind;

/* One GPU, or the host. */
typedef struct {
    SensorKind kind;
    char name[96], id[96];
    char driver[96];                   /* the driver's version; "" if unknown or part of the kernel */
    size_t target_index;               /* for a remote GPU, the target whose exporter reports it */
    double idle_pct;                   /* its utilisation before the run, or NaN */
    double total_mib, free_mib;        /* its memory, and what was free before the run; or NaN */
    double bandwidth_gbs;              /* of that memory, computed from its clock and bus; or NaN */
    const char *absent[CHANNEL_COUNT]; /* why the latest reading of each channel failed, or NULL */
} Sensor;

/* One reading. Sensors average and lag, so it comes with the whole span of time that could have affected it.
 */
typedef struct {
    int64_t from_ns, to_ns;
    uint32_t sensor;
    pid_t pid; /* 0 for the whole device */
    Channel channel;
    double value;
} SensorReading;

/* A zeroed Timeline is empty. Its points are in the order in which they were read. */
typedef struct {
    Sensor *sensors;
    size_t sensor_count;
    SensorReading *points;
    size_t point_count;
} Timeline;

/* Returns the new sensor's index. Each of its channels counts as absent until it has been read. */
uint32_t timeline_add_sensor(Timeline *timeline, SensorKind kind, const char *name, const char *id);
/* A value that is not finite is not added. If it is of a whole device, `absent` is recorded as the reason. */
void timeline_add(Timeline *timeline, SensorReading point, const char *absent);
void timeline_release(Timeline *timeline);

typedef enum { PART_WHOLE, PART_PROMPT, PART_GENERATION, PART_COUNT } WindowPart;

/* The summary of a window in which one target served requests back to back. */
typedef struct {
    int64_t from_ns, to_ns;
    MetricValue values[PART_COUNT][CHANNEL_COUNT];
    bool own_util, own_vram; /* that figure is of the target's processes, and not of whole devices */
    double idle_pct;         /* the devices' utilisation before the run, or NaN */
    double rise_pct;         /* the most that the work added to one device's utilisation */
    char devices[256];
    size_t tokens;
    Usage usage; /* of the target's processes; zeroed if tokpace cannot see them */
} WindowSummary;

/* Times in the JSON count from `zero_ns`. If that is 0, the window's times, tokens and usage are left out. */
cJSON *window_summary_to_json(const WindowSummary *summary, int64_t zero_ns);
