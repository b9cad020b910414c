/* NVIDIA's GPUs. Each call may be unsupported by itself, and that makes only its own channel absent. */
#include <math.h>
#include <string.h>
#include <time.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/telemetry/nvml_api.h"
#include "harness/telemetry/source.h"

/* A product's period lies between a sixth of a second and this, and power is a mean over as long. */
#define LONGEST_PERIOD_NS NS_PER_S
/* A stamp further back than this is history, or from another clock. */
#define OLDEST_STAMP_NS (60 * NS_PER_S)
enum { MOST_ENTRIES = 1024, QUIET_PCT = 2 };

typedef struct {
    NvHandle handle;
    uint32_t sensor;
    unsigned long long sampled_us, processes_us, millijoules;
    int64_t period_ns; /* between its latest two samples; 0 where those cannot be had */
    int64_t energy_ns; /* when `millijoules` was read; 0 for never */
} Card;

typedef struct {
    TelemetrySource source;
    NvApi api;
    Card *cards;
    size_t card_count;
    union {
        NvSample samples[MOST_ENTRIES];
        NvProcessSample process_samples[MOST_ENTRIES];
        NvProcess processes[2 * MOST_ENTRIES];
    } room;
} Nvml;

/* One poll of one card. */
typedef struct {
    Nvml *nvml;
    Card *card;
    Timeline *timeline;
    int64_t now_ns, wall_us;
} Poll;

static void add(const Poll *poll, Channel channel, int64_t from_ns, int status, double value) {
    timeline_add(poll->timeline,
                 (SensorReading){from_ns, poll->now_ns, poll->card->sensor, 0, channel, status ? NAN : value},
                 nvml_reason(status));
}

/* The driver's stamps are on the wall clock. 0 for one that cannot be right. */
static int64_t time_of(const Poll *poll, unsigned long long at_us) {
    double age_ns = 1000 * ((double)poll->wall_us - (double)at_us);
    return age_ns > -1e8 && age_ns < (double)OLDEST_STAMP_NS ? poll->now_ns - (int64_t)fmax(age_ns, 0) : 0;
}

static int by_stamp(const void *a, const void *b) {
    unsigned long long first = ((const NvSample *)a)->at_us, second = ((const NvSample *)b)->at_us;
    return (first > second) - (first < second);
}

/* The driver's own samples say which time they cover. The current rate may be from any of the last two
 * periods. */
static void read_utilisation(const Poll *poll) {
    Card *card = poll->card;
    NvSample *samples = poll->nvml->room.samples;
    unsigned count = MOST_ENTRIES;
    int type = 0, status = NV_CALL(poll->nvml->api.samples, card->handle, NV_UTILISATION_SAMPLES,
                                   card->sampled_us, &type, &count, samples);
    count = status ? 0 : MIN(count, MOST_ENTRIES);
    qsort(samples, count, sizeof *samples, by_stamp);
    for (const NvSample *sample = samples; sample < samples + count; sample++) {
        int64_t from_ns = time_of(poll, card->sampled_us), to_ns = time_of(poll, sample->at_us);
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
    bool fresh = card->period_ns && poll->now_ns - time_of(poll, card->sampled_us) < 2 * LONGEST_PERIOD_NS;
    if (fresh && (status == NV_SUCCESS || status == NV_NOT_FOUND))
        return;
    NvUtilisation rates = {0};
    status = NV_CALL(poll->nvml->api.utilisation, card->handle, &rates);
    add(poll, CHANNEL_GPU_UTIL, poll->now_ns - 2 * LONGEST_PERIOD_NS, status, rates.gpu);
}

/* From the energy counter where there is one, since that has no lag. It moves in steps of up to a tenth of a
 * second. */
static void read_power(const Poll *poll) {
    Card *card = poll->card;
    unsigned long long millijoules = 0;
    unsigned milliwatts = 0;
    if (NV_CALL(poll->nvml->api.energy, card->handle, &millijoules) != NV_SUCCESS) {
        int status = NV_CALL(poll->nvml->api.power, card->handle, &milliwatts);
        add(poll, CHANNEL_GPU_POWER, poll->now_ns - LONGEST_PERIOD_NS, status, milliwatts / 1e3);
        return;
    }
    if (card->energy_ns && poll->now_ns > card->energy_ns && millijoules >= card->millijoules)
        add(poll, CHANNEL_GPU_POWER, card->energy_ns, NV_SUCCESS,
            (double)(millijoules - card->millijoules) / 1e3 / ns_to_s(poll->now_ns - card->energy_ns));
    card->millijoules = millijoules;
    card->energy_ns = poll->now_ns;
}

static void read_state(const Poll *poll) {
    const NvApi *api = &poll->nvml->api;
    NvHandle handle = poll->card->handle;
    NvMemory memory = {0};
    unsigned value = 0;
    unsigned long long bits = 0;
    int status = NV_CALL(api->memory, handle, &memory);
    add(poll, CHANNEL_VRAM, poll->now_ns, status, (double)memory.used / 1e6);
    status = NV_CALL(api->clock, handle, NV_CLOCK_SM, &value);
    add(poll, CHANNEL_GPU_CLOCK, poll->now_ns, status, value);
    status = NV_CALL(api->clock, handle, NV_CLOCK_MEMORY, &value);
    add(poll, CHANNEL_GPU_MEMORY_CLOCK, poll->now_ns, status, value);
    status = NV_CALL(api->temperature, handle, NV_TEMPERATURE_GPU, &value);
    add(poll, CHANNEL_GPU_TEMPERATURE, poll->now_ns, status, value);
    status = NV_CALL(api->reasons, handle, &bits);
    add(poll, CHANNEL_GPU_THROTTLE, poll->now_ns, status, (double)(bits & THROTTLE_BITS));
}

/* In a container these may have the host's ids. They then match no target, which gets the whole device. */
static void read_processes(const Poll *poll) {
    Nvml *nvml = poll->nvml;
    Card *card = poll->card;
    unsigned count = MOST_ENTRIES;
    int status = NV_CALL(nvml->api.processes, card->handle, &count, nvml->room.processes);
    for (size_t i = 0; !status && i < MIN(count, MOST_ENTRIES); i++) {
        const NvProcess *process =
            (const void *)((const char *)nvml->room.processes + i * nvml->api.process_bytes);
        if (process->pid && process->bytes != ~0ULL)
            timeline_add(poll->timeline,
                         (SensorReading){poll->now_ns, poll->now_ns, card->sensor, (pid_t)process->pid,
                                         CHANNEL_VRAM, (double)process->bytes / 1e6},
                         NULL);
    }
    count = MOST_ENTRIES;
    unsigned long long after_us = card->processes_us;
    status = NV_CALL(nvml->api.process_samples, card->handle, nvml->room.process_samples, &count, after_us);
    for (size_t i = 0; !status && i < MIN(count, MOST_ENTRIES); i++) {
        const NvProcessSample *sample = &nvml->room.process_samples[i];
        int64_t to_ns = time_of(poll, sample->at_us),
                from_ns = to_ns - (card->period_ns ? card->period_ns : LONGEST_PERIOD_NS);
        /* It may be a mean over all the time since the sample before. */
        from_ns = time_of(poll, after_us) ? MIN(from_ns, time_of(poll, after_us)) : from_ns;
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
    Poll poll = {nvml, NULL, timeline, now_ns,
                 wall.tv_sec * 1000000 + (wall.tv_nsec - (clock_now_ns() - now_ns)) / 1000};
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

/* The count includes GPUs that this user may not open, which CUDA does not see either. */
static int add_card(Nvml *nvml, Timeline *timeline, unsigned index) {
    NvHandle handle = NULL;
    int status = NV_CALL(nvml->api.handle, index, &handle);
    if (status)
        return status;
    char name[NV_TEXT_BYTES] = "NVIDIA GPU", id[NV_TEXT_BYTES] = "";
    (void)NV_CALL(nvml->api.name, handle, name, sizeof name - 1);
    (void)NV_CALL(nvml->api.uuid, handle, id, sizeof id - 1);
    uint32_t sensor = timeline_add_sensor(timeline, SENSOR_NVIDIA, name, id);
    *PUSH(nvml->cards, nvml->card_count) = (Card){.handle = handle, .sensor = sensor};
    (void)NV_CALL(nvml->api.driver, timeline->sensors[sensor].driver, sizeof timeline->sensors->driver - 1);
    memset(timeline->sensors[sensor].absent, 0, sizeof timeline->sensors->absent);
    return NV_SUCCESS;
}

/* Work that has just ended, such as the previous run's, still shows for up to two periods. */
static void read_idle_levels(const Nvml *nvml, Timeline *timeline) {
    const int64_t step_ns = LONGEST_PERIOD_NS / 10;
    for (int64_t waited_ns = 0;; waited_ns += step_ns) {
        bool busy = false;
        for (const Card *card = nvml->cards; card < nvml->cards + nvml->card_count; card++) {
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
    /* Data moves on both edges of the clock that NVML gives. */
    if (NV_CALL(api->top_clock, handle, NV_CLOCK_MEMORY, &megahertz) == NV_SUCCESS &&
        NV_CALL(api->bus_width, handle, &bits) == NV_SUCCESS && megahertz && bits)
        sensor->bandwidth_gbs = 2.0 * megahertz * bits / 8 / 1000;
}

TelemetrySource *nvml_source_open(Timeline *timeline, const char **absent) {
    NvApi api;
    if ((*absent = nvml_load(&api)))
        return NULL;
    Nvml *nvml = xcalloc(1, sizeof *nvml);
    nvml->source = (TelemetrySource){nvml_poll, NULL, nvml_close};
    nvml->api = api;
    unsigned count = 0;
    int status = NV_CALL(api.count, &count);
    for (unsigned index = 0; index < count; index++)
        status = add_card(nvml, timeline, index);
    if (nvml->card_count) {
        read_idle_levels(nvml, timeline);
        for (const Card *card = nvml->cards; card < nvml->cards + nvml->card_count; card++)
            read_capacity(&api, card->handle, &timeline->sensors[card->sensor]);
        return &nvml->source;
    }
    *absent = status ? nvml_reason(status) : NVML_NO_GPU;
    nvml_close(&nvml->source);
    return NULL;
}

/* NVML goes by the PCI bus, and CUDA by speed unless it is told otherwise. Among equal GPUs that is the same.
 */
static bool orders_agree(const Timeline *timeline, const char *order) {
    const Sensor *first = NULL;
    bool alike = true;
    for (const Sensor *sensor = timeline->sensors; sensor < timeline->sensors + timeline->sensor_count;
         sensor++)
        if (sensor->kind == SENSOR_NVIDIA)
            alike &= text_equal(sensor->name, (first = first ? first : sensor)->name);
    return alike || text_equal(order, "PCI_BUS_ID");
}

/* Returns whether the entry names any GPU. */
static bool mark_entry(const Timeline *timeline, const char *entry, bool indices_hold, bool *eligible) {
    int64_t wanted = 0, index = 0;
    bool numbered = text_to_integer(entry, &wanted), named = false;
    bool vague = numbered ? !indices_hold && wanted >= 0 : text_after(entry, "MIG-") != NULL;
    for (size_t i = 0; i < timeline->sensor_count; i++) {
        if (timeline->sensors[i].kind != SENSOR_NVIDIA)
            continue;
        bool matches =
            vague || (numbered ? index == wanted
                               : text_after(entry, "GPU-") && text_after(timeline->sensors[i].id, entry));
        eligible[i] |= matches;
        named |= matches;
        index++;
    }
    return named;
}

void nvml_visible(const Timeline *timeline, const char *visible, const char *order, bool *eligible) {
    for (size_t i = 0; i < timeline->sensor_count; i++)
        eligible[i] = timeline->sensors[i].kind == SENSOR_NVIDIA ? !visible : eligible[i];
    char *entries = xstrdup(visible);
    /* An entry that names nothing hides those after it. */
    for (char *rest = entries; rest && mark_entry(timeline, text_trim(strsep(&rest, ",")),
                                                  orders_agree(timeline, order), eligible);)
        continue;
    free(entries);
}
