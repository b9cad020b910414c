/* Reads NVIDIA's GPUs through NVML. A GPU or a driver may lack any one call, and only that call's channel is
 * then absent. */
#include <math.h>
#include <string.h>
#include <time.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/telemetry/nvml_api.h"
#include "harness/telemetry/source.h"

/* The driver samples utilisation with a period that depends on the GPU, from a sixth of a second up to this.
 * The power that it reports is a mean over up to as long. */
#define LONGEST_PERIOD_NS NS_PER_S
/* A timestamp that is older than this is stale, or comes from another clock. */
#define OLDEST_STAMP_NS (60 * NS_PER_S)
/* The most samples or processes that one call may return. */
enum { MOST_ENTRIES = 1024 };
/* A GPU whose utilisation is at most this counts as idle. */
enum { QUIET_PCT = 2 };

typedef struct {
    NvHandle handle;
    uint32_t sensor;
    unsigned long long sampled_us,
        processes_us;               /* the timestamps of the latest samples, of the GPU and of a process */
    unsigned long long millijoules; /* the energy counter */
    int64_t period_ns;              /* between the GPU's latest two samples; 0 if it gives none */
    int64_t energy_ns;              /* when `millijoules` was read; 0 for never */
} NvidiaCard;

typedef struct {
    TelemetrySource source;
    NvApi api;
    NvidiaCard *cards;
    size_t card_count;
    union {
        NvSample samples[MOST_ENTRIES];
        NvProcessSample process_samples[MOST_ENTRIES];
        NvProcess processes[2 * MOST_ENTRIES];
    } buffer; /* for the results of one call */
} Nvml;

/* One poll of one card. */
typedef struct {
    Nvml *nvml;
    NvidiaCard *card;
    Timeline *timeline;
    int64_t now_ns, wall_us;
} CardPoll;

static void add_reading(const CardPoll *poll, Channel channel, int64_t from_ns, int status, double value) {
    timeline_add(poll->timeline,
                 (SensorReading){from_ns, poll->now_ns, poll->card->sensor, 0, channel, status ? NAN : value},
                 nvml_reason(status));
}

/* Converts one of the driver's timestamps from the wall clock to the monotonic one. Returns 0 if it is
 * implausible. */
static int64_t monotonic_ns(const CardPoll *poll, unsigned long long at_us) {
    double age_ns = 1000 * ((double)poll->wall_us - (double)at_us);
    return age_ns > -1e8 && age_ns < (double)OLDEST_STAMP_NS ? poll->now_ns - (int64_t)fmax(age_ns, 0) : 0;
}

static int by_timestamp(const void *a, const void *b) {
    unsigned long long first = ((const NvSample *)a)->at_us, second = ((const NvSample *)b)->at_us;
    return (first > second) - (first < second);
}

/* The driver's own samples are preferred, since their timestamps tell which time they cover. Without those
 * the current utilisation is read, which may describe any time in the last two periods. */
static void read_utilisation(const CardPoll *poll) {
    NvidiaCard *card = poll->card;
    NvSample *samples = poll->nvml->buffer.samples;
    unsigned count = MOST_ENTRIES;
    int type = 0;
    int status = NV_CALL(poll->nvml->api.samples, card->handle, NV_UTILISATION_SAMPLES, card->sampled_us,
                         &type, &count, samples);
    count = status ? 0 : MIN(count, MOST_ENTRIES);
    qsort(samples, count, sizeof *samples, by_timestamp);
    for (const NvSample *sample = samples; sample < samples + count; sample++) {
        int64_t from_ns = monotonic_ns(poll, card->sampled_us), to_ns = monotonic_ns(poll, sample->at_us);
        if (sample->at_us <= card->sampled_us)
            continue;
        card->period_ns = from_ns && to_ns ? to_ns - from_ns : 0;
        if (card->period_ns)
            timeline_add(
                poll->timeline,
                (SensorReading){from_ns, to_ns, card->sensor, 0, CHANNEL_GPU_UTIL, sample->value.whole},
                NULL);
        card->sampled_us = sample->at_us;
    }
    bool fresh =
        card->period_ns && poll->now_ns - monotonic_ns(poll, card->sampled_us) < 2 * LONGEST_PERIOD_NS;
    if (fresh && (status == NV_SUCCESS || status == NV_NOT_FOUND))
        return;
    NvUtilisation rates = {0};
    status = NV_CALL(poll->nvml->api.utilisation, card->handle, &rates);
    add_reading(poll, CHANNEL_GPU_UTIL, poll->now_ns - 2 * LONGEST_PERIOD_NS, status, rates.gpu);
}

/* Power is computed from the energy counter if the GPU has one, since that does not lag as the reported power
 * does. The counter advances in steps of up to a tenth of a second. */
static void read_power(const CardPoll *poll) {
    NvidiaCard *card = poll->card;
    unsigned long long millijoules = 0;
    unsigned milliwatts = 0;
    if (NV_CALL(poll->nvml->api.energy, card->handle, &millijoules) != NV_SUCCESS) {
        int status = NV_CALL(poll->nvml->api.power, card->handle, &milliwatts);
        add_reading(poll, CHANNEL_GPU_POWER, poll->now_ns - LONGEST_PERIOD_NS, status, milliwatts / 1e3);
        return;
    }
    if (card->energy_ns && poll->now_ns > card->energy_ns && millijoules >= card->millijoules)
        add_reading(poll, CHANNEL_GPU_POWER, card->energy_ns, NV_SUCCESS,
                    (double)(millijoules - card->millijoules) / 1e3 /
                        ns_to_s(poll->now_ns - card->energy_ns));
    card->millijoules = millijoules;
    card->energy_ns = poll->now_ns;
}

static void read_memory(const CardPoll *poll) {
    const NvApi *api = &poll->nvml->api;
    NvMemoryV2 memory = {.version = NV_MEMORY_V2};
    int status = NV_CALL(api->memory_v2, poll->card->handle, &memory);
    if (status != NV_SUCCESS) {
        NvMemory with_reserved = {0};
        status = NV_CALL(api->memory, poll->card->handle, &with_reserved);
        memory.used = with_reserved.used;
    }
    add_reading(poll, CHANNEL_VRAM, poll->now_ns, status, (double)memory.used / 1e6);
}

static void read_state(const CardPoll *poll) {
    const NvApi *api = &poll->nvml->api;
    NvHandle handle = poll->card->handle;
    unsigned value = 0;
    unsigned long long bits = 0;
    read_memory(poll);
    int status = NV_CALL(api->clock, handle, NV_CLOCK_SM, &value);
    add_reading(poll, CHANNEL_GPU_CLOCK, poll->now_ns, status, value);
    status = NV_CALL(api->clock, handle, NV_CLOCK_MEMORY, &value);
    add_reading(poll, CHANNEL_GPU_MEMORY_CLOCK, poll->now_ns, status, value);
    status = NV_CALL(api->temperature, handle, NV_TEMPERATURE_GPU, &value);
    add_reading(poll, CHANNEL_GPU_TEMPERATURE, poll->now_ns, status, value);
    status = NV_CALL(api->reasons, handle, &bits);
    add_reading(poll, CHANNEL_GPU_THROTTLE, poll->now_ns, status, (double)(bits & THROTTLE_BITS));
}

/* Reads each process's memory and utilisation. In a container the driver may report the host's process ids.
 * Those match no target, and the summary then uses the figures of the whole device. */
static void read_processes(const CardPoll *poll) {
    Nvml *nvml = poll->nvml;
    NvidiaCard *card = poll->card;
    unsigned count = MOST_ENTRIES;
    int status = NV_CALL(nvml->api.processes, card->handle, &count, nvml->buffer.processes);
    for (size_t i = 0; !status && i < MIN(count, MOST_ENTRIES); i++) {
        const NvProcess *process =
            (const void *)((const char *)nvml->buffer.processes + i * nvml->api.process_bytes);
        if (process->pid && process->bytes != ~0ULL)
            timeline_add(poll->timeline,
                         (SensorReading){poll->now_ns, poll->now_ns, card->sensor, (pid_t)process->pid,
                                         CHANNEL_VRAM, (double)process->bytes / 1e6},
                         NULL);
    }
    count = MOST_ENTRIES;
    unsigned long long after_us = card->processes_us;
    status = NV_CALL(nvml->api.process_samples, card->handle, nvml->buffer.process_samples, &count, after_us);
    for (size_t i = 0; !status && i < MIN(count, MOST_ENTRIES); i++) {
        const NvProcessSample *sample = &nvml->buffer.process_samples[i];
        int64_t to_ns = monotonic_ns(poll, sample->at_us),
                from_ns = to_ns - (card->period_ns ? card->period_ns : LONGEST_PERIOD_NS);
        /* The value may be a mean over all the time since the previous sample. */
        int64_t previous_ns = monotonic_ns(poll, after_us);
        if (previous_ns)
            from_ns = MIN(from_ns, previous_ns);
        if (sample->pid && to_ns && sample->at_us > after_us && sample->sm <= 100)
            timeline_add(poll->timeline,
                         (SensorReading){from_ns, to_ns, card->sensor, (pid_t)sample->pid, CHANNEL_GPU_UTIL,
                                         sample->sm},
                         NULL);
        card->processes_us = MAX(card->processes_us, sample->at_us);
    }
}

static void nvml_poll(TelemetrySource *source, Timeline *timeline, int64_t now_ns) {
    Nvml *nvml = (Nvml *)source;
    struct timespec wall;
    clock_gettime(CLOCK_REALTIME, &wall);
    /* This is what the wall clock read at `now_ns`, which other sources may have delayed. */
    int64_t wall_us = wall.tv_sec * 1000000 + (wall.tv_nsec - (clock_now_ns() - now_ns)) / 1000;
    CardPoll poll = {.nvml = nvml, .timeline = timeline, .now_ns = now_ns, .wall_us = wall_us};
    for (poll.card = nvml->cards; poll.card < nvml->cards + nvml->card_count; poll.card++) {
        read_utilisation(&poll);
        read_power(&poll);
        read_state(&poll);
        read_processes(&poll);
    }
}

static void nvml_close(TelemetrySource *source) {
    Nvml *nvml = (Nvml *)source;
    if (nvml->api.shutdown)
        nvml->api.shutdown();
    free(nvml->cards);
    free(nvml);
}

/* NVML also counts GPUs that this user may not open. Those are skipped, as CUDA skips them. Returns NVML's
 * status. */
static int add_card(Nvml *nvml, Timeline *timeline, unsigned index) {
    NvHandle handle = NULL;
    int status = NV_CALL(nvml->api.handle, index, &handle);
    if (status)
        return status;
    char name[NV_TEXT_BYTES] = "NVIDIA GPU", id[NV_TEXT_BYTES] = "";
    (void)NV_CALL(nvml->api.name, handle, name, sizeof name - 1);
    (void)NV_CALL(nvml->api.uuid, handle, id, sizeof id - 1);
    uint32_t sensor = timeline_add_sensor(timeline, SENSOR_NVIDIA, name, id);
    *PUSH(nvml->cards, nvml->card_count) = (NvidiaCard){.handle = handle, .sensor = sensor};
    (void)NV_CALL(nvml->api.driver, timeline->sensors[sensor].driver, sizeof timeline->sensors->driver - 1);
    memset(timeline->sensors[sensor].absent, 0, sizeof timeline->sensors->absent);
    return NV_SUCCESS;
}

/* Reads each GPU's utilisation before the run. Work that has just ended, such as the previous run's, still
 * shows for up to two periods, so a busy GPU is given that long to become idle. */
static void read_idle_levels(const Nvml *nvml, Timeline *timeline) {
    const int64_t step_ns = LONGEST_PERIOD_NS / 10;
    for (int64_t waited_ns = 0;; waited_ns += step_ns) {
        bool busy = false;
        for (const NvidiaCard *card = nvml->cards; card < nvml->cards + nvml->card_count; card++) {
            NvUtilisation rates = {0};
            bool known = NV_CALL(nvml->api.utilisation, card->handle, &rates) == NV_SUCCESS;
            timeline->sensors[card->sensor].idle_pct = known ? (double)rates.gpu : NAN;
            busy |= known && rates.gpu > QUIET_PCT;
        }
        if (!busy || waited_ns >= 2 * LONGEST_PERIOD_NS)
            return;
        nanosleep(&(struct timespec){.tv_nsec = step_ns}, NULL);
    }
}

static void read_capacity(const NvApi *api, NvHandle handle, Sensor *sensor) {
    NvMemory memory = {0};
    unsigned megahertz = 0, bits = 0;
    if (NV_CALL(api->memory, handle, &memory) == NV_SUCCESS && memory.total) {
        sensor->total_mib = (double)memory.total / 0x1p20;
        sensor->free_mib = (double)memory.free / 0x1p20;
    }
    /* The memory transfers data twice in each cycle of the clock that NVML reports. */
    if (NV_CALL(api->top_clock, handle, NV_CLOCK_MEMORY, &megahertz) == NV_SUCCESS &&
        NV_CALL(api->bus_width, handle, &bits) == NV_SUCCESS && megahertz && bits)
        sensor->bandwidth_gbs = 2.0 * megahertz * bits / 8 / 1000;
}

TelemetrySource *nvml_source_open(Timeline *timeline, const char **absent) {
    NvApi api;
    *absent = nvml_load(&api);
    if (*absent)
        return NULL;
    Nvml *nvml = xcalloc(1, sizeof *nvml);
    nvml->source = (TelemetrySource){.poll = nvml_poll, .close = nvml_close};
    nvml->api = api;
    unsigned count = 0;
    int status = NV_CALL(api.count, &count);
    for (unsigned index = 0; index < count; index++)
        status = add_card(nvml, timeline, index);
    if (nvml->card_count) {
        read_idle_levels(nvml, timeline);
        for (const NvidiaCard *card = nvml->cards; card < nvml->cards + nvml->card_count; card++)
            read_capacity(&api, card->handle, &timeline->sensors[card->sensor]);
        return &nvml->source;
    }
    *absent = status ? nvml_reason(status) : NVML_NO_GPU;
    nvml_close(&nvml->source);
    return NULL;
}

/* Whether CUDA numbers the GPUs as NVML does. NVML orders them by PCI bus, and CUDA by speed unless `order`
 * says otherwise. Among GPUs of one model the two orders are the same. */
static bool orders_agree(const Timeline *timeline, const char *order) {
    if (text_equal(order, "PCI_BUS_ID"))
        return true;
    const char *model = NULL;
    for (size_t i = 0; i < timeline->sensor_count; i++) {
        const Sensor *sensor = &timeline->sensors[i];
        if (sensor->kind != SENSOR_NVIDIA)
            continue;
        if (model && !text_equal(sensor->name, model))
            return false;
        model = sensor->name;
    }
    return true;
}

/* Whether one entry of CUDA_VISIBLE_DEVICES could mean this GPU, which NVML numbers `index`. An entry is an
 * index, the beginning of a GPU's UUID, or a MIG instance, which could be on any GPU. */
static bool entry_may_mean(const char *entry, const Sensor *gpu, int64_t index, bool same_order) {
    int64_t wanted = 0;
    if (text_to_integer(entry, &wanted))
        return same_order ? wanted == index : wanted >= 0;
    if (text_after(entry, "MIG-"))
        return true;
    return text_after(entry, "GPU-") && text_after(gpu->id, entry);
}

/* Makes eligible each GPU that the entry could mean, and returns whether there is any. */
static bool apply_entry(const Timeline *timeline, const char *entry, bool same_order, bool *eligible) {
    bool found = false;
    int64_t index = 0;
    for (size_t i = 0; i < timeline->sensor_count; i++) {
        if (timeline->sensors[i].kind != SENSOR_NVIDIA)
            continue;
        if (entry_may_mean(entry, &timeline->sensors[i], index, same_order))
            eligible[i] = found = true;
        index++;
    }
    return found;
}

void nvml_visible(const Timeline *timeline, const char *visible, const char *order, bool *eligible) {
    for (size_t i = 0; i < timeline->sensor_count; i++)
        if (timeline->sensors[i].kind == SENSOR_NVIDIA)
            eligible[i] = visible == NULL;
    bool same_order = orders_agree(timeline, order);
    char *entries = xstrdup(visible), *rest = entries;
    while (rest) {
        const char *entry = text_trim(strsep(&rest, ","));
        /* CUDA ignores everything after an entry that names no GPU. */
        if (!apply_entry(timeline, entry, same_order, eligible))
            break;
    }
    free(entries);
}
