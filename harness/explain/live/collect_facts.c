#include "harness/explain/live/collect_facts.h"

#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/doctor/vram_estimate.h"
#include "harness/explain/logs/log.h"
#include "harness/explain/rules/offload.h"
#include "harness/measure/telemetry_window.h"

/* Other engines' settings get llama.cpp's names, so that a library can be compared with a server. */
static void read_settings(Facts *facts, const cJSON *settings) {
    static const char *const NAMES[][2] = {{"threads", "n_threads"},
                                           {"batch_threads", "n_threads_batch"},
                                           {"context", "n_ctx"},
                                           {"context_length", "n_ctx"}};
    for (const cJSON *setting = settings ? settings->child : NULL; setting; setting = setting->next) {
        const char *name = setting->string;
        for (size_t i = 0; !preset_is(facts->engine, "tokpace-engine") && i < COUNT_OF(NAMES); i++)
            if (text_equal(name, NAMES[i][0]))
                name = NAMES[i][1];
        if (!json_get(facts->settings, name))
            json_add_copy(facts->settings, name, setting);
    }
}

static void set_if_known(Facts *facts, FactName name, double value) {
    if (!isnan(value))
        facts_set(facts, name, value, NULL);
}

/* Sets the fact only if the engine reports the setting `key`, which is then the evidence. */
static void set_flag(Facts *facts, FactName name, const cJSON *settings, const char *key, bool value) {
    if (!json_text(settings, key))
        return;
    char *evidence = xprintf("%s = %s", key, json_text(settings, key));
    facts_set(facts, name, value, evidence);
    free(evidence);
}

static void read_description(Facts *facts, const cJSON *settings) {
    const char *build = json_text(settings, "build_type");
    if (isnan(fact(facts, FACT_THREADS)))
        set_if_known(facts, FACT_THREADS,
                     json_number(settings, "threads", json_number(settings, "n_threads", NAN)));
    set_flag(facts, FACT_DEBUG_BUILD, settings, "build_type",
             build && strncasecmp(build, "debug", strlen("debug")) == 0);
    set_flag(facts, FACT_LACKS_AVX, settings, "isa", text_equal(json_text(settings, "isa"), "portable"));
    set_flag(facts, FACT_CPU_ON_PURPOSE, settings, "backend",
             text_equal(json_text(settings, "backend"), "cpu"));
    double on_gpu = json_number(settings, "gpu_layers", NAN),
           layers = on_gpu + json_number(settings, "cpu_layers", NAN),
           vram = json_number(settings, "size_vram", NAN), size = json_number(settings, "size", NAN);
    set_if_known(facts, FACT_GPU_LAYERS, isnan(layers) ? NAN : on_gpu);
    set_if_known(facts, FACT_LAYERS, layers);
    if (isnan(fact(facts, FACT_GPU_LAYERS)) && vram >= 0) {
        set_if_known(facts, FACT_GPU_WEIGHTS, vram / MIB);
        set_if_known(facts, FACT_CPU_WEIGHTS, (size - vram) / MIB);
    }
}

/* If an engine does not say how it was built, its build or start command may still show a debug build. */
static void read_commands(Facts *facts, const TargetInfo *info) {
    static const char *const SIGNS[] = {"BUILD_TYPE=Debug", "target/debug/", " -O0", "=-O0"};
    const char *commands[] = {info->build, info->start};
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        for (size_t j = 0; commands[i] && j < COUNT_OF(SIGNS); j++)
            if (strstr(commands[i], SIGNS[j]) && !(fact(facts, FACT_DEBUG_BUILD) > 0))
                facts_set(facts, FACT_DEBUG_BUILD, 1, commands[i]);
}

static void read_machine(Facts *facts) {
    const Host *host = &facts->run->host;
    facts_set(facts, FACT_CPUS, (double)host_threads_within(host->allowed_cpus, host->limits), NULL);
    facts_set(facts, FACT_CPU_HAS_AVX, strstr(host->cpu_features, "avx") != NULL, NULL);
}

static void read_gpus(Facts *facts) {
    const Timing *timing = facts->timings.greedy ? facts->timings.greedy : facts->timings.items;
    const WindowSummary *window_summary = timing ? timing->result->window_summary : NULL;
    if (!window_summary || !*window_summary->devices)
        return;
    set_if_known(facts, FACT_GPUS, fmax(fact(facts, FACT_GPUS), 1));
    set_if_known(facts, FACT_GPU_UTIL_PCT,
                 isnan(window_summary->values[PART_WHOLE][CHANNEL_GPU_UTIL].value)
                     ? NAN
                     : fmax(window_summary->rise_pct, 0));
    set_if_known(facts, FACT_CPU_UTIL_PCT, timing->result->figures[METRIC_CPU_UTIL_PCT].value);
}

/* An estimate from the buffers in the log is kept, because this one assumes llama.cpp's defaults. It would
 * also count experts that are kept on the CPU, and only those buffers tell how many that is. */
static void estimate_fitting_layers(Facts *facts, const RunningTarget *side, const char *model_path) {
    if (!model_path || !side->measuring->telemetry || !isnan(fact(facts, FACT_FITTING_LAYERS)) ||
        fact(facts, FACT_EXPERTS_ON_CPU) == 1)
        return;
    TelemetrySite site = telemetry_site_of(side);
    double free_mib = telemetry_free_mib(side->measuring->telemetry, &site);
    if (isnan(free_mib)) /* there is no GPU, or its memory is not known */
        return;
    double context = json_number(facts->settings, "n_ctx", json_number(facts->settings, "context", 0));
    size_t fitting, layers;
    Error ignored;
    if (!vram_fitting_layers(model_path, free_mib, context > 0 && context < 1e9 ? (size_t)context : 0,
                             &fitting, &layers, &ignored))
        return;
    if (isnan(fact(facts, FACT_LAYERS)))
        facts_set(facts, FACT_LAYERS, (double)layers, NULL);
    /* Some engines do not count the output as a layer. */
    facts_set(facts, FACT_FITTING_LAYERS, fmin((double)fitting, fact(facts, FACT_LAYERS)), NULL);
}

static void read_log(Facts *facts, const RunningTarget *side) {
    Buf log = {0};
    log_read(&side->target->log, &log);
    log_read_facts(facts, buf_text(&log), log.length);
    buf_release(&log);
}

void placement_from_log(const RunningTarget *side, Placement *placement) {
    Facts facts;
    facts_init(&facts);
    facts.engine = preset_of_engine(side->measuring->run->targets[side->target_index].engine);
    read_log(&facts, side);
    /* A build without a GPU back end still reports the layers that it was asked to offload. */
    placement->amounts[PLACED_LAYERS] = nothing_is_offloaded(&facts) ? 0 : fact(&facts, FACT_GPU_LAYERS);
    placement->amounts[PLACED_WEIGHTS_MB] = fact(&facts, FACT_GPU_WEIGHTS) * MIB / 1e6;
    placement->amounts[PLACED_CACHE_MB] = fact(&facts, FACT_GPU_KV) * MIB / 1e6;
    facts_release(&facts);
}

void collect_facts(Facts *facts, const RunningTarget *side, const char *model_path) {
    const Run *run = side->measuring->run;
    const TargetInfo *info = &run->targets[side->target_index];
    facts_init(facts);
    facts->engine = preset_of_engine(info->engine);
    facts->run = run;
    facts->target_index = side->target_index;
    facts->timings = timings_of(run, side->target_index);
    facts->contention = contention_of(run, side->target_index);
    read_log(facts, side);
    read_settings(facts, info->settings);
    read_description(facts, info->settings);
    read_commands(facts, info);
    if (telemetry_site_of(side).is_local)
        read_machine(facts);
    read_gpus(facts);
    estimate_fitting_layers(facts, side, model_path);
}
