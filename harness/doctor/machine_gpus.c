/* Checks this machine's GPUs and their drivers. */
#include <math.h>
#include <stdio.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/doctor/machine.h"
#include "harness/doctor/vram_estimate.h"
#include "harness/telemetry/source.h"

enum { BUSY_PCT = 10 };

static void check_gpu(DoctorReport *report, const Timeline *timeline, size_t index, bool visible) {
    const Sensor *sensor = &timeline->sensors[index];
    Strings parts = {0}, reasons = {0};
    strings_add(&parts, sensor->name);
    if (*sensor->driver)
        strings_adopt(&parts, xprintf("driver %s", sensor->driver));
    if (!isnan(sensor->free_mib))
        strings_adopt(&parts, xprintf("%.0f of %.0f MiB free", sensor->free_mib, sensor->total_mib));
    if (!isnan(sensor->bandwidth_gbs))
        strings_adopt(&parts, xprintf("%.0f GB/s", sensor->bandwidth_gbs));
    if (!isnan(sensor->idle_pct))
        strings_adopt(&parts, xprintf("%.0f%% busy", sensor->idle_pct));
    for (const SensorReading *point = timeline->points; point < timeline->points + timeline->point_count;
         point++)
        if (point->sensor == index && point->channel == CHANNEL_GPU_THROTTLE)
            throttle_reasons((unsigned)point->value, &reasons);
    strings_add_all(&parts, &reasons);
    const char *remedy = NULL;
    if (!visible)
        remedy = "CUDA_VISIBLE_DEVICES hides this GPU from engines. Unset it if they should use it.";
    else if (sensor->idle_pct > BUSY_PCT || sensor->free_mib < sensor->total_mib / 2)
        remedy =
            "Other work is using this GPU or its memory. Find it with nvidia-smi or rocm-smi, and stop it.";
    else if (reasons.count)
        remedy = "This GPU is throttled. Check its cooling and power limit: nvidia-smi -q -d PERFORMANCE.";
    doctor_report_add(report, "gpu", strings_join(&parts, ", "), remedy);
    strings_release(&reasons);
    strings_release(&parts);
}

static GpuPool pool_of(const Timeline *timeline, const bool *visible, SensorKind kind) {
    GpuPool pool = {0};
    double read_time = 0;
    for (size_t i = 0; i < timeline->sensor_count; i++) {
        const Sensor *sensor = &timeline->sensors[i];
        if (!visible[i] || sensor->kind != kind || isnan(sensor->free_mib))
            continue;
        if (!pool.count++)
            snprintf(pool.name, sizeof pool.name, "%s", sensor->name);
        pool.free_mib += sensor->free_mib;
        pool.reserve_mib += vram_reserve_mib(sensor->free_mib);
        read_time += sensor->free_mib / sensor->bandwidth_gbs;
    }
    /* A token passes through the GPUs one after another, so their times add up, and not their bandwidths. */
    pool.bandwidth_gbs = read_time > 0 ? pool.free_mib / read_time : NAN;
    return pool;
}

GpuPool machine_check_gpus(DoctorReport *report) {
    Timeline timeline = {0};
    const char *nvml_problem = NULL;
    TelemetrySource *sources[3];
    sources[0] = nvml_source_open(&timeline, &nvml_problem);
    sources[1] = amd_source_open(&timeline, "/");
    sources[2] = intel_source_open(&timeline, "/");
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        if (sources[i]) {
            sources[i]->poll(sources[i], &timeline, clock_now_ns());
            sources[i]->close(sources[i]);
        }
    bool *visible = xcalloc(timeline.sensor_count + 1, sizeof *visible);
    for (size_t i = 0; i < timeline.sensor_count; i++)
        visible[i] = true;
    nvml_visible(&timeline, getenv("CUDA_VISIBLE_DEVICES"), getenv("CUDA_DEVICE_ORDER"), visible);
    for (size_t i = 0; i < timeline.sensor_count; i++)
        check_gpu(report, &timeline, i, visible[i]);
    bool broken = nvml_problem && !text_equal(nvml_problem, NVML_NO_GPU);
    if (broken || (nvml_problem && nvidia_is_on_bus("/")))
        doctor_report_add(
            report, "gpu",
            xstrdup(broken ? nvml_problem : "an NVIDIA GPU is on the bus, but no driver offers it"),
            "Engines will fall back to the CPU. Install NVIDIA's driver, or restart after an upgrade of it; "
            "give a container --gpus all.");
    else if (!timeline.sensor_count)
        doctor_report_add(report, "gpu", xstrdup(host_unread_gpu() ? host_unread_gpu() : "none"), NULL);
    GpuPool nvidia = pool_of(&timeline, visible, SENSOR_NVIDIA),
            amd = pool_of(&timeline, visible, SENSOR_AMD);
    free(visible);
    timeline_release(&timeline);
    return !nvidia.count || amd.free_mib > nvidia.free_mib ? amd : nvidia;
}
