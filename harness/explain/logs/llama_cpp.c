/* What llama.cpp and llama-server say of their build, devices, threads and timers. */
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/explain/logs/reading.h"
#include "results/text/scan.h"

/* A device's name and description take less than this. */
enum { LONGEST_DEVICE = 160 };

static void take_build(LogReading *reading, LogMatch *match) {
    char *build = xprintf("%.0f (%s)", match->values[0], match->word);
    reading_set_text(reading, "build", build);
    free(build);
}

/* The line ends "with COMPILER for TARGET", and then "(debug)" if assertions are on. */
static void take_build_line(LogReading *reading, LogMatch *match) {
    take_build(reading, match);
    const char *compiler = strstr(match->start, "with") + strlen("with"), *target = match->end;
    char *text = xstrndup(compiler, (size_t)(target - compiler) - strlen("for"));
    reading_set_text(reading, "compiler", text_trim(text));
    free(text);
    const char *system = scan(target, " Linux", NULL);
    system = system ? system : target;
    reading->x86 = scan(system, " x86", NULL) || scan(system, " x64", NULL);
    system += strspn(system, " ");
    match->end = system + strcspn(system, " \n");
    const char *debug = scan(match->end, " (debug)", NULL);
    match->end = debug ? debug : match->end;
    if (debug || scan(match->start, "build:", NULL))
        reading_set(reading, match, FACT_DEBUG_BUILD, debug != NULL);
}

static void set_threads(LogReading *reading, const LogMatch *match, double cpus) {
    if (match->values[0] > 0) {
        reading_set(reading, match, FACT_THREADS, match->values[0]);
        reading_set_number(reading, "n_threads", match->values[0]);
    }
    if (cpus > 0)
        reading_set(reading, match, FACT_CPUS, cpus);
}

static void take_threads(LogReading *reading, LogMatch *match) {
    set_threads(reading, match, match->values[1]);
}

static void take_both_threads(LogReading *reading, LogMatch *match) {
    set_threads(reading, match, match->values[2]);
    reading_set_number(reading, "n_threads_batch", match->values[1]);
}

static void take_gpu_count(LogReading *reading, LogMatch *match) {
    if (match->values[0] > 0) {
        reading_set(reading, match, FACT_GPUS, match->values[0]);
        reading_forget(reading, FACT_GPU_UNUSABLE);
    }
}

/* The end of "- NAME : DESCRIPTION (TOTAL MiB, FREE MiB free)". */
static void take_listed_device(LogReading *reading, LogMatch *match) {
    const char *first = match->start - MIN(match->start - reading->text, LONGEST_DEVICE);
    const char *bracket = memrchr(first, '(', (size_t)(match->start - first));
    double total = 0;
    if (!bracket || !scan(bracket, "(% MiB", &total) || total == 0)
        return;
    for (const char *at = bracket; at-- > first;) {
        const char *name = scan(at, "- ", NULL);
        size_t length = name && name > at + 1 ? strcspn(name, " :\n") : 0;
        if (!length || length >= sizeof match->word || !scan(name + length, " :", NULL))
            continue;
        memcpy(match->word, name, length);
        match->start = name;
        if (text_equal(match->word, "CPU"))
            reading_set(reading, match, FACT_MEMORY, total);
        else if (!device_is_host(match->word))
            reading_list_device(reading, match, match->word, match->values[0]);
        return;
    }
}

static void take_host_memory(LogReading *reading, LogMatch *match) {
    reading_set(reading, match, FACT_MEMORY_NEEDED, match->values[0]);
    reading_set(reading, match, FACT_MEMORY, match->values[1]);
}

/* Ollama finds what fits by trying, so for it this is routine. */
static void take_gpu_full(LogReading *reading, LogMatch *match) {
    if (reading->facts.family != FAMILY_OLLAMA)
        reading_set(reading, match, FACT_OUT_OF_MEMORY, 1);
}

static void take_draft(LogReading *reading, LogMatch *match) {
    reading->in_draft = strstr(match->pattern_row->pattern, "draft");
}

static void take_timer(LogReading *reading, LogMatch *match) {
    if (match->values[0] > 0 && match->values[1] > 0)
        reading_set(reading, match, match->pattern_row->fact, match->values[0] / match->values[1]);
}

/* Its own count of runs includes the prompt's tokens, which are not sampled. */
static void take_sampling(LogReading *reading, LogMatch *match) {
    reading->load.sampling_ms = match->values[0];
    reading_forget(reading, FACT_SAMPLE_MS);
    if (match->values[0] > 0)
        strings_add(&reading->facts.facts[FACT_SAMPLE_MS].quotes, reading_quote(reading, match));
}

static void take_decode(LogReading *reading, LogMatch *match) {
    take_timer(reading, match);
    /* The first token is sampled after the prompt, with no run of its own. */
    if (reading->load.sampling_ms > 0)
        reading->facts.facts[FACT_SAMPLE_MS].value = reading->load.sampling_ms / (match->values[1] + 1);
    reading->load.sampling_ms = 0;
}

static const LogPattern PATTERNS[] = {
    {"build: % (@) with*for", .take = take_build_line},
    {"build % (@) with*for", .take = take_build_line, .weak = true},
    {"main: build = % (@)", .take = take_build},
    {"warning: asserts enabled, performance", take_yes, .fact = FACT_DEBUG_BUILD},
    {"warning: debug build, performance", take_yes, .fact = FACT_DEBUG_BUILD},
    {"warning: sanitizer enabled, performance", take_yes, .fact = FACT_DEBUG_BUILD},

    {"system_info: n_threads = % (n_threads_batch = %) / %", .take = take_both_threads},
    {"system_info: n_threads = % / %", .take = take_threads},
    {"n_threads = %, n_threads_batch = %, total_threads = %", .take = take_both_threads},
    {"n_threads=% n_threads_batch=*total_threads=%", .take = take_threads},
    {"n_threads\":%,\"n_threads_batch\":*total_threads\":%", .take = take_threads},

    {"ggml_cuda_init: found % @ devices", .take = take_gpu_count},
    {"ggml_init_cublas: found % @ devices", .take = take_gpu_count},
    {"ggml_vulkan: Found % Vulkan devices", .take = take_gpu_count},
    {"Found % SYCL devices", .take = take_gpu_count, .weak = true},
    {"ggml_metal_init: found device", .take = take_gpu},
    {"ggml_metal_device_init: GPU name", .take = take_gpu},
    {"MiB, % MiB free)", .take = take_listed_device, .weak = true},
    {"ggml_cuda_init: failed to initialize @", take_yes, .fact = FACT_GPU_UNUSABLE},
    {"warning: no usable GPU found", take_yes, .fact = FACT_GPU_UNUSABLE},
    {"warning: not compiled with GPU offload support", take_yes, .fact = FACT_GPU_UNUSABLE},
    {"projected to use % MiB of host memory vs. % MiB of total", .take = take_host_memory},

    {"loading draft model", .take = take_draft, .weak = true},
    {"load_model: loading model", .take = take_draft},
    {"initializing slots, n_slots = %", take_setting, .setting = "n_slots"},
    {"new slot, n_ctx = %", take_setting, .setting = "n_ctx_slot"},

    {"cudaMalloc failed: out of memory", .take = take_gpu_full},
    {"CUDA error: out of memory", .take = take_gpu_full},
    {"CUDA error % at*: out of memory", .take = take_gpu_full},
    {"retrying without pipeline parallelism", take_no, .fact = FACT_OUT_OF_MEMORY},

    {"prompt eval time = # ms / % tokens", take_timer, .fact = FACT_PROMPT_MS},
    {"eval time = # ms / % runs", take_decode, .fact = FACT_DECODE_MS},
    {"eval time = # ms / % tokens", take_decode, .fact = FACT_DECODE_MS},
    {"sample time = # ms / % runs", take_timer, .fact = FACT_SAMPLE_MS},
    {"sampling time = # ms", .take = take_sampling, .weak = true},
    {0},
};

const LogFormat LLAMA_CPP_READER = {FAMILY_LLAMA_CPP, .patterns = PATTERNS};
