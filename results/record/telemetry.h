/* What the GPUs and the host were doing: a timeline of readings, and its summary over one target's window.
 * Times are on the monotonic clock. Reasons are literals. */
#pragma once

#include <sys/types.h>

#include "common/formats/json.h"
#include "common/os/process_tree.h"
#include "results/record/metric.h"

typedef enum {
    CHANNEL_GPU_UTIL,
    CHANNEL_VRAM,
    CHANNEL_GPU_POWER,
    CHANNEL_GPU_ENERGY, /* only in a summary, for one request */
    CHANNEL_GPU_CLOCK,
    CHANNEL_GPU_MEMORY_CLOCK,
    CHANNEL_GPU_TEMPERATURE,
    CHANNEL_GPU_THROTTLE, /* NVML's bits, without those that slow nothing */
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

typedef enum { COMBINE_MEAN, COMBINE_PEAK, COMBINE_SUM, COMBINE_BITS } Combine;

typedef struct {
    const char *name; /* with its unit */
    Combine over_time, over_devices;
} ChannelInfo;

extern const ChannelInfo CHANNELS[CHANNEL_COUNT];

static inline bool channel_is_gpu(Channel channel) {
    return channel < CHANNEL_HOST_CPU;
}

/* Idle, application clocks and the like are left out. */
enum { THROTTLE_BITS = 0x4 | 0x8 | 0x20 | 0x40 | 0x80 };
void throttle_reasons(unsigned bits, Strings *names);

typedef enum { SENSOR_HOST, SENSOR_NVIDIA, SENSOR_AMD, SENSOR_INTEL, SENSOR_REMOTE } SensorKind;

/* One GPU, or the host. */
typedef struct {
    SensorKind kind;
    char name[96], id[96];
    char driver[96];                   /* its version, or "" if that is the kernel's or not known */
    size_t target_index;               /* whose exporter it comes from, if it is remote */
    double idle_pct;                   /* its use before the run, or NaN */
    double total_mib, free_mib;        /* its memory, and what was free before the run; or NaN */
    double bandwidth_gbs;              /* of that memory, by its clock and bus; or NaN */
    const char *absent[CHANNEL_COUNT]; /* why the latest try at a channel failed */
} Sensor;

/* A reading, and all the time that it may speak of. */
typedef struct {
    int64_t from_ns, to_ns;
    uint32_t sensor;
    pid_t pid; /* 0 for the whole device */
    Channel channel;
    double value;
} SensorReading;

/* Zeroed, it is empty. Points are in the order in which they were read. */
typedef struct {
    Sensor *sensors;
    size_t sensor_count;
    SensorReading *points;
    size_t point_count;
} Timeline;

/* It lacks every channel until that is read. Returns its number. */
uint32_t timeline_add_sensor(Timeline *timeline, SensorKind kind, const char *name, const char *id);
/* A NaN is no reading, and `absent` is then noted as the reason. */
void timeline_add(Timeline *timeline, SensorReading point, const char *absent);
void timeline_release(Timeline *timeline);

typedef enum { PART_WHOLE, PART_PROMPT, PART_GENERATION, PART_COUNT } WindowPart;

/* Of a window in which one target ran its requests back to back. */
typedef struct {
    int64_t from_ns, to_ns;
    MetricValue values[PART_COUNT][CHANNEL_COUNT];
    bool own_util, own_vram; /* they are those of the target's processes, and not of whole devices */
    double idle_pct;         /* of those devices before the run, or NaN */
    double rise_pct;         /* the most that the work added to one device's use */
    char devices[256];
    size_t tokens;
    Usage usage; /* of the target's processes; zeroed if they cannot be watched */
} WindowSummary;

/* Its times count from `zero_ns`, and are left out if that is 0. */
cJSON *window_summary_to_json(const WindowSummary *window_summary, int64_t zero_ns);
