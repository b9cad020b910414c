/* `tokpace-engine probe`: prints this CPU's memory bandwidth and peak int8 rate. */
#include "engine/cpu/probe.h"
#include "common/formats/json.h"
#include "common/os/host.h"
#include "engine/cli/commands.h"

typedef struct {
    int64_t threads;
    const char *isa, *format;
    double time_s;
} ProbeOptions;

static const Option OWN[] = {
    {"threads", "N", OPTION_INTEGER, offsetof(ProbeOptions, threads), "threads (default: the usable CPUs)", 1,
     1024},
    {"isa", "auto|portable|avx2|avx512|neon", OPTION_CHOICE, offsetof(ProbeOptions, isa),
     "the instruction set (default: the best here)", 0, 0},
    {"time", "TIME", OPTION_SECONDS, offsetof(ProbeOptions, time_s), "how long to measure (1.8s)", 0.001,
     600},
    {"format", FORMAT_NAMES, OPTION_TEXT, offsetof(ProbeOptions, format), FORMAT_HELP, 0, 0},
    {0},
};

static int run(Call *call) {
    const ProbeOptions *options = call->options;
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
        "them into tokens a second for a model.",
    .example = "  tokpace-engine probe --threads 4 --format json",
    .options = (const OptionGroup[]){{OWN, 0}, {0}},
    .defaults = &(const ProbeOptions){.time_s = 1.8},
    .options_size = sizeof(ProbeOptions),
    .run = run,
};
