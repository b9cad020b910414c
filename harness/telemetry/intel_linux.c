/* Reads Intel's GPUs through the DRM counters in /proc/PID/fdinfo. That gives readings for the target's
 * processes, and none for a whole device. */
#include <math.h>
#include <string.h>

#include "common/os/file.h"
#include "common/util/alloc.h"
#include "harness/telemetry/source.h"
#include "harness/telemetry/sysfs_linux.h"

/* The GPU's engines that do computation. The first two are the i915 driver's, which counts nanoseconds, and
 * the others are the xe driver's, which counts cycles. */
static const char *const ENGINES[] = {"render", "compute", "rcs", "ccs"};

/* One opening of a GPU by a process. */
typedef struct {
    pid_t pid;
    uint32_t sensor;
    double id;
    char *path; /* of its file in fdinfo */
    double busy[COUNT_OF(ENGINES)], total[COUNT_OF(ENGINES)];
} DrmClient;

typedef struct {
    TelemetrySource source;
    char *root;
    uint32_t first_sensor;
    Strings slots;
    DrmClient *clients; /* the clients of one process are next to each other */
    size_t client_count;
    int64_t polled_ns; /* 0 before the clients' first poll */
} Intel;

static void forget_clients(Intel *intel) {
    while (intel->client_count)
        free(intel->clients[--intel->client_count].path);
}

/* Adds the descriptor if it belongs to one of the GPUs. Duplicated and inherited descriptors show the same
 * client again, and are skipped. */
static void add_client(Intel *intel, pid_t pid, const char *folder, const char *name) {
    char *text = sysfs_text(folder, name);
    DrmClient client = {.pid = pid, .sensor = UINT32_MAX, .id = sysfs_find(text, "drm-client-id")};
    for (uint32_t i = 0; !isnan(client.id) && i < intel->slots.count; i++)
        if (strstr(text, intel->slots.items[i]))
            client.sensor = intel->first_sensor + i;
    bool skip = client.sensor == UINT32_MAX;
    for (size_t i = 0; i < intel->client_count; i++)
        skip |= intel->clients[i].sensor == client.sensor && intel->clients[i].id == client.id;
    if (!skip) {
        client.path = path_join(folder, name);
        *PUSH(intel->clients, intel->client_count) = client;
    }
    free(text);
}

static void intel_set_processes(TelemetrySource *source, const pid_t *pids, size_t count) {
    Intel *intel = (Intel *)source;
    forget_clients(intel);
    intel->polled_ns = 0;
    for (size_t i = 0; i < count; i++) {
        char *folder = xprintf("%s/proc/%d/fdinfo", intel->root, (int)pids[i]);
        Strings names = {0};
        file_list(folder, &names);
        for (size_t j = 0; j < names.count; j++)
            add_client(intel, pids[i], folder, names.items[j]);
        strings_release(&names);
        free(folder);
    }
}

static double engine_value(const char *text, const char *kind, size_t engine) {
    char *key = xprintf("drm-%s-%s", kind, ENGINES[engine]);
    double value = sysfs_find(text, key);
    free(key);
    return value;
}

/* Updates the client's counters, and returns the utilisation of its busiest engine since the previous poll.
 * The kernel allows a counter to step back for a while, so the largest value so far is kept. */
static double update_client(DrmClient *client, const char *text, int64_t now_ns) {
    double busiest = NAN;
    for (size_t i = 0; i < COUNT_OF(ENGINES); i++) {
        double cycles = engine_value(text, "cycles", i),
               busy = isnan(cycles) ? engine_value(text, "engine", i) : cycles;
        double total = isnan(cycles) ? (double)now_ns : engine_value(text, "total-cycles", i);
        if (isnan(busy))
            continue;
        busy = fmax(busy, client->busy[i]);
        busiest = fmax(busiest, (busy - client->busy[i]) / (total - client->total[i]) /
                                    fmax(engine_value(text, "engine-capacity", i), 1));
        client->busy[i] = busy;
        client->total[i] = total;
    }
    return 100 * busiest;
}

static void intel_poll(TelemetrySource *source, Timeline *timeline, int64_t now_ns) {
    Intel *intel = (Intel *)source;
    double pct = 0, bytes = 0;
    for (size_t i = 0; i < intel->client_count; i++) {
        DrmClient *client = &intel->clients[i];
        char *text = sysfs_text("/", client->path);
        pct += update_client(client, text, now_ns);
        bytes += fmax(sysfs_find(text, "drm-total-local0"), sysfs_find(text, "drm-total-vram0"));
        free(text);
        /* The clients of one process on one GPU are added up into one reading. */
        if (i + 1 < intel->client_count && client[1].pid == client->pid && client[1].sensor == client->sensor)
            continue;
        timeline_add(timeline,
                     (SensorReading){intel->polled_ns, now_ns, client->sensor, client->pid, CHANNEL_GPU_UTIL,
                                     intel->polled_ns ? pct : NAN},
                     NULL);
        timeline_add(timeline,
                     (SensorReading){now_ns, now_ns, client->sensor, client->pid, CHANNEL_VRAM, bytes / 1e6},
                     NULL);
        pct = bytes = 0;
    }
    intel->polled_ns = now_ns;
}

static void intel_close(TelemetrySource *source) {
    Intel *intel = (Intel *)source;
    forget_clients(intel);
    strings_release(&intel->slots);
    free(intel->clients);
    free(intel->root);
    free(intel);
}

TelemetrySource *intel_source_open(Timeline *timeline, const char *root) {
    Strings cards = {0};
    sysfs_cards(root, "0x8086", &cards);
    if (!cards.count)
        return NULL;
    Intel *intel = xcalloc(1, sizeof *intel);
    *intel =
        (Intel){.source = {.poll = intel_poll, .set_processes = intel_set_processes, .close = intel_close},
                .root = xstrdup(root),
                .first_sensor = (uint32_t)timeline->sensor_count};
    for (size_t i = 0; i < cards.count; i++) {
        char *slot = sysfs_slot(cards.items[i]), *name = xprintf("Intel GPU %s", slot);
        uint32_t sensor = timeline_add_sensor(timeline, SENSOR_INTEL, name, slot);
        timeline->sensors[sensor].absent[CHANNEL_GPU_UTIL] =
            "no process that tokpace started has the Intel GPU open";
        strings_adopt(&intel->slots, slot);
        free(name);
    }
    strings_release(&cards);
    return &intel->source;
}
