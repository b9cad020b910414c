/* `tokpace-engine probe`: prints this CPU's memory bandwidth and peak int8 rate, or a GPU's limits. */
#include "engine/cpu/probe.h"
#include "common/formats/json.h"
#include "common/os/host.h"
#include "common/util/text.h"
#include "engine/cli/commands.h"
#include "engine/cuda/probe.h"

typedef struct {
    int64_t threads;
    const char *backend, *isa, *format;
    double time_s;
} ProbeOptions;

static const Option OWN[] = {
    {"backend", "cpu|cuda", OPTION_CHOICE, offsetof(ProbeOptions, backend), "what is measured (cpu)", 0, 0},
    {"threads", "N", OPTION_INTEGER, offsetof(ProbeOptions, threads), "threads (default: the usable CPUs)", 1,
     1024},
    {"isa", "auto|portable|avx2|avx512|neon", OPTION_CHOICE, offsetof(ProbeOptions, isa),
     "the instruction set (default: the best here)", 0, 0},
    {"time", "TIME", OPTION_SECONDS, offsetof(ProbeOptions, time_s), "how long to measure (1.8s)", 0.001,
     600},
    {"format", FORMAT_NAMES, OPTION_TEXT, offsetof(ProbeOptions, format), FORMAT_HELP, 0, 0},
    {0},
};

static void describe_gpu(Buf *out, bool json, const GpuInfo *info, GpuProbeResult probe) {
    if (!json) {
        buf_printf(out,
                   "device            %s\nmemory bandwidth  %.1f GB/s, copying\nF16 rate          %.1f "
                   "TFLOP/s, in cuBLAS\n",
                   info->name, probe.copy_gbs, probe.f16_tflops);
        return;
    }
    cJSON *root = cJSON_CreateObject();
    json_add_text(root, "device", info->name);
    cJSON_AddNumberToObject(root, "bandwidth_gbs", probe.copy_gbs);
    cJSON_AddNumberToObject(root, "f16_tflops", probe.f16_tflops);
    json_emit(out, root);
}

static int probe_gpu(Call *call) {
    const ProbeOptions *options = call->options;
    CudaDevice device = {0};
    GpuProbeResult probe;
    bool json, ok = ((!options->threads && !options->isa) ||
                     FAIL(&call->error, "--threads and --isa need --backend cpu")) &&
                    parse_format(options->format, &json, &call->error) &&
                    device_open(&device, &call->error) &&
                    device_probe(&device, options->time_s, &probe, &call->error);
    if (ok)
        describe_gpu(&call->output, json, &device.info, probe);
    device_close(&device);
    return ok ? STATUS_OK : STATUS_ERROR;
}

static int run(Call *call) {
    const ProbeOptions *options = call->options;
    if (options->backend && text_same_name(options->backend, "cuda"))
        return probe_gpu(call);
    size_t threads = options->threads ? (size_t)options->threads : host_usable_threads();
    bool json;
    Isa isa;
    ProbeResult probe;
    if (!parse_format(options->format, &json, &call->error) ||
        !isa_choose(options->isa, &isa, &call->error) ||
        !probe_measure(&probe, isa, threads, options->time_s, &call->error))
        return STATUS_ERROR;
    if (!json) {
        buf_printf(
            &call->output,
            "threads           %zu\nkernels           %s\nmemory bandwidth  %.1f GB/s, reading %zu MiB\n"
            "int8 rate         %.0f G operations/s\n",
            threads, isa_name(isa), probe.bandwidth_gbs, probe.buffer_bytes >> 20, probe.int8_gops);
        return STATUS_OK;
    }
    cJSON *root = cJSON_CreateObject();
    json_add_size(root, "threads", threads);
    json_add_text(root, "isa", isa_name(isa));
    cJSON_AddNumberToObject(root, "bandwidth_gbs", probe.bandwidth_gbs);
    cJSON_AddNumberToObject(root, "int8_gops", probe.int8_gops);
    json_add_size(root, "buffer_mib", probe.buffer_bytes >> 20);
    json_emit(&call->output, root);
    return STATUS_OK;
}

const Command PROBE_COMMAND = {
    .name = "probe",
    .summary = "measure this CPU's memory bandwidth and int8 rate",
    .description =
        "Bandwidth limits generation, and the int8 rate limits the prompt. 'tokpace doctor' turns\n"
        "them into tokens a second for a model. With --backend cuda it measures the GPU's bandwidth\n"
        "and cuBLAS's F16 rate.",
    .example = "  tokpace-engine probe --threads 4 --format json",
    .options = (const OptionGroup[]){{OWN, 0}, {0}},
    .defaults = &(const ProbeOptions){.time_s = 1.8},
    .options_size = sizeof(ProbeOptions),
    .run = run,
};
