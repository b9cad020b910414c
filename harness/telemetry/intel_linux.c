/* Intel's GPUs, through the DRM counters in the fdinfo of the target's processes. There is no figure for the
 * device. */
#include <math.h>
#include <string.h>

#include "common/os/file.h"
#include "common/util/alloc.h"
#include "harness/telemetry/source.h"
#include "harness/telemetry/sysfs_linux.h"

/* i915 counts nanoseconds, and xe counts cycles. */
static const char *const ENGINES[] = {"render", "compute", "rcs", "ccs"};

typedef struct {
    pid_t pid;
    uint32_t sensor;
    double id;
    char *path;
    double busy[COUNT_OF(ENGINES)], total[COUNT_OF(ENGINES)];
} Client;

typedef struct {
    TelemetrySource source;
    char *root;
    uint32_t first_sensor;
    Strings slots;
    Client *clients; /* those of one process are together */
    size_t client_count;
    int64_t polled_ns; /* 0 before the clients' first poll */
} Intel;

static void forget_clients(Intel *intel) {
    while (intel->client_count)
        free(intel->clients[--intel->client_count].path);
}

/* Descriptors that were duplicated or inherited repeat a client. */
static void add_client(Intel *intel, pid_t pid, const char *folder, const char *name) {
    char *text = sysfs_text(folder, name);
    Client client = {.pid = pid, .sensor = UINT32_MAX, .id = sysfs_find(text, "drm-client-id")};
    for (uint32_t i = 0; !isnan(client.id) && i < intel->slots.count; i++)
        client.sensor = strstr(text, intel->slots.items[i]) ? intel->first_sensor + i : client.sensor;
    bool known = client.sensor == UINT32_MAX;
    for (size_t i = 0; i < intel->client_count; i++)
        known |= intel->clients[i].sensor == client.sensor && intel->clients[i].id == client.id;
    if (!known) {
        client.path = path_join(folder, name);
        *PUSH(intel->clients, intel->client_count) = client;
    }
    free(text);
}

static void intel_watch(TelemetrySource *source, const pid_t *pids, size_t count) {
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

/* Of its busiest engine. A counter may step back for a while, and then keeps its larger value. */
static double advance(Client *client, const char *text, int64_t now_ns) {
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
        Client *client = &intel->clients[i];
        char *text = sysfs_text("/", client->path);
        pct += advance(client, text, now_ns);
        bytes += fmax(sysfs_find(text, "drm-total-local0"), sysfs_find(text, "drm-total-vram0"));
        free(text);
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
    *intel = (Intel){{intel_poll, intel_watch, intel_close},
                     xstrdup(root),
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
