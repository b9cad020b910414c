/* Reads AMD's GPUs through sysfs. The readings are of whole devices, and not of single processes. */
#include <math.h>

#include "common/os/file.h"
#include "common/util/alloc.h"
#include "harness/telemetry/source.h"
#include "harness/telemetry/sysfs_linux.h"

/* The firmware reports utilisation and power as means over a recent time, which may be this long. */
#define BUSY_LAG_NS (NS_PER_S / 4)
#define AVERAGE_LAG_NS (NS_PER_S / 2)

typedef struct {
    TelemetrySource source;
    uint32_t first_sensor;
    Strings cards, monitors; /* each card's device folder, and its hwmon folder */
} Amd;

static void amd_poll(TelemetrySource *source, Timeline *timeline, int64_t now_ns) {
    static const struct {
        Channel channel;
        bool in_hwmon;
        const char *file, *fallback_file;
        double divisor;
        int64_t lag_ns;
    } FILES[] = {
        {CHANNEL_GPU_UTIL, false, "gpu_busy_percent", NULL, 1, BUSY_LAG_NS},
        {CHANNEL_VRAM, false, "mem_info_vram_used", NULL, 1e6, 0},
        {CHANNEL_GPU_POWER, true, "power1_input", "power1_average", 1e6, AVERAGE_LAG_NS},
        {CHANNEL_GPU_CLOCK, true, "freq1_input", NULL, 1e6, 0},
        {CHANNEL_GPU_MEMORY_CLOCK, true, "freq2_input", NULL, 1e6, 0},
        {CHANNEL_GPU_TEMPERATURE, true, "temp1_input", NULL, 1e3, 0},
    };
    const Amd *amd = (Amd *)source;
    for (uint32_t card = 0; card < amd->cards.count; card++)
        for (size_t i = 0; i < COUNT_OF(FILES); i++) {
            const char *folder = (FILES[i].in_hwmon ? amd->monitors : amd->cards).items[card];
            double value = sysfs_number(folder, FILES[i].file, "");
            if (isnan(value) && FILES[i].fallback_file)
                value = sysfs_number(folder, FILES[i].fallback_file, "");
            timeline_add(timeline,
                         (SensorReading){now_ns - FILES[i].lag_ns, now_ns, amd->first_sensor + card, 0,
                                         FILES[i].channel, value / FILES[i].divisor},
                         "the driver does not report it");
        }
}

static void amd_close(TelemetrySource *source) {
    Amd *amd = (Amd *)source;
    strings_release(&amd->cards);
    strings_release(&amd->monitors);
    free(amd);
}

TelemetrySource *amd_source_open(Timeline *timeline, const char *root) {
    Strings cards = {0};
    sysfs_cards(root, "0x1002", &cards);
    if (!cards.count)
        return NULL;
    Amd *amd = xcalloc(1, sizeof *amd);
    *amd = (Amd){.source = {.poll = amd_poll, .close = amd_close},
                 .first_sensor = (uint32_t)timeline->sensor_count,
                 .cards = cards};
    for (size_t i = 0; i < cards.count; i++) {
        char *monitors = path_join(cards.items[i], "hwmon"), *slot = sysfs_slot(cards.items[i]),
             *name = xprintf("AMD GPU %s", slot);
        Strings names = {0};
        file_list(monitors, &names);
        strings_adopt(&amd->monitors, path_join(monitors, names.count ? names.items[0] : "none"));
        uint32_t number = timeline_add_sensor(timeline, SENSOR_AMD, name, slot);
        Sensor *sensor = &timeline->sensors[number];
        sensor->idle_pct = sysfs_number(cards.items[i], "gpu_busy_percent", "");
        sensor->total_mib = sysfs_number(cards.items[i], "mem_info_vram_total", "") / 0x1p20;
        sensor->free_mib =
            sensor->total_mib - sysfs_number(cards.items[i], "mem_info_vram_used", "") / 0x1p20;
        strings_release(&names);
        free(name);
        free(slot);
        free(monitors);
    }
    return &amd->source;
}
