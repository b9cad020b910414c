/* The lines in which llama.cpp and llama-server describe their build, devices, threads and timers. */
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/explain/logs/parser.h"

/* The most bytes that a device's name and description take. */
enum { LONGEST_DEVICE = 160 };

static void on_build(LogParser *parser, LogMatch *match) {
    char *build = xprintf("%.0f (%s)", match->values[0], match->word);
    parser_set_text(parser, "build", build);
    free(build);
}

/* The match ends "with COMPILER for". The target platform follows, and then "(debug)" if assertions are on.
 */
static void on_build_line(LogParser *parser, LogMatch *match) {
    static LogPattern platform = {.regex = "(?: Linux)?+\\s*+\\S*+"};
    static LogPattern x86 = {.regex = "(?: Linux)? x(?:86|64)"};
    static LogPattern debug = {.regex = " \\(debug\\)"};
    on_build(parser, match);
    const char *compiler = strstr(match->start, "with") + strlen("with");
    char *text = xstrndup(compiler, (size_t)(match->end - compiler) - strlen("for"));
    parser_set_text(parser, "compiler", text_trim(text));
    free(text);
    LogMatch next;
    parser->x86 = log_pattern_match(&x86, match->end, parser->text_end, &next);
    if (log_pattern_match(&platform, match->end, parser->text_end, &next))
        match->end = next.end;
    if (log_pattern_match(&debug, match->end, parser->text_end, &next)) {
        match->end = next.end;
        parser_set(parser, match, FACT_DEBUG_BUILD, 1);
    } else if (text_after(match->start, "build:")) {
        /* Only this form of the line is known to say "(debug)" for a debug build. */
        parser_set(parser, match, FACT_DEBUG_BUILD, 0);
    }
}

static void set_threads(LogParser *parser, const LogMatch *match, double cpus) {
    if (match->values[0] > 0) {
        parser_set(parser, match, FACT_THREADS, match->values[0]);
        parser_set_number(parser, "n_threads", match->values[0]);
    }
    if (cpus > 0)
        parser_set(parser, match, FACT_CPUS, cpus);
}

static void on_threads(LogParser *parser, LogMatch *match) {
    set_threads(parser, match, match->values[1]);
}

static void on_both_threads(LogParser *parser, LogMatch *match) {
    set_threads(parser, match, match->values[2]);
    parser_set_number(parser, "n_threads_batch", match->values[1]);
}

static void on_gpu_count(LogParser *parser, LogMatch *match) {
    if (match->values[0] > 0) {
        parser_set(parser, match, FACT_GPUS, match->values[0]);
        parser_forget(parser, FACT_GPU_UNUSABLE);
    }
}

/* The line is "- NAME : DESCRIPTION (TOTAL MiB, FREE MiB free)". The match starts at the first "MiB", because
 * the line has no earlier literal text to search for. */
static void on_listed_device(LogParser *parser, LogMatch *match) {
    static LogPattern line_start = {.regex = "(?s).*-\\s+(?<word>[^\\s:]{1,63}) :.*\\(" COUNT " MiB[^(]*$"};
    const char *earliest = match->start - MIN(match->start - parser->text, LONGEST_DEVICE);
    LogMatch device;
    if (!log_pattern_match(&line_start, earliest, match->end, &device) || device.values[0] == 0)
        return;
    match->start = device.word_start;
    if (text_equal(device.word, "CPU"))
        parser_set(parser, match, FACT_MEMORY, device.values[0]);
    else if (!device_is_host(device.word))
        parser_list_device(parser, match, device.word, match->values[0]);
}

static void on_host_memory(LogParser *parser, LogMatch *match) {
    parser_set(parser, match, FACT_MEMORY_NEEDED, match->values[0]);
    parser_set(parser, match, FACT_MEMORY, match->values[1]);
}

/* Ollama finds out how much fits by trying to allocate it, so in its log a failed allocation is routine. */
static void on_gpu_full(LogParser *parser, LogMatch *match) {
    if (!preset_is(parser->facts.engine, "ollama"))
        parser_set(parser, match, FACT_OUT_OF_MEMORY, 1);
}

static void on_draft_model(LogParser *parser, LogMatch *match) {
    (void)match;
    parser->in_draft = true;
}

static void on_main_model(LogParser *parser, LogMatch *match) {
    (void)match;
    parser->in_draft = false;
}

static void on_timer(LogParser *parser, LogMatch *match) {
    if (match->values[0] > 0 && match->values[1] > 0)
        parser_set(parser, match, match->pattern->fact, match->values[0] / match->values[1]);
}

/* This line's count of runs includes the prompt's tokens, which are not sampled. So on_decode divides the
 * total by its own count. */
static void on_sampling(LogParser *parser, LogMatch *match) {
    parser->load.sampling_ms = match->values[0];
    parser_forget(parser, FACT_SAMPLE_MS);
    if (match->values[0] > 0)
        strings_add(&parser->facts.facts[FACT_SAMPLE_MS].log_lines, parser_evidence(parser, match));
}

static void on_decode(LogParser *parser, LogMatch *match) {
    on_timer(parser, match);
    /* One more token is sampled than decoded: the first is sampled straight after the prompt. */
    if (parser->load.sampling_ms > 0)
        parser->facts.facts[FACT_SAMPLE_MS].value = parser->load.sampling_ms / (match->values[1] + 1);
    parser->load.sampling_ms = 0;
}

static LogPattern PATTERNS[] = {
    {"build: " COUNT " \\(" WORD "\\) with" SKIP_TO("for"), .handler = on_build_line},
    {"build " COUNT " \\(" WORD "\\) with" SKIP_TO("for"), .handler = on_build_line, .ambiguous = true},
    {"main: build = " COUNT " \\(" WORD "\\)", .handler = on_build},
    {"warning: asserts enabled, performance", on_yes, .fact = FACT_DEBUG_BUILD},
    {"warning: debug build, performance", on_yes, .fact = FACT_DEBUG_BUILD},
    {"warning: sanitizer enabled, performance", on_yes, .fact = FACT_DEBUG_BUILD},

    {"system_info: n_threads = " COUNT " \\(n_threads_batch = " COUNT "\\) / " COUNT,
     .handler = on_both_threads},
    {"system_info: n_threads = " COUNT " / " COUNT, .handler = on_threads},
    {"n_threads = " COUNT ", n_threads_batch = " COUNT ", total_threads = " COUNT,
     .handler = on_both_threads},
    {"n_threads=" COUNT " n_threads_batch=" SKIP_TO("total_threads=" COUNT), .handler = on_threads},
    {"n_threads\":" COUNT ",\"n_threads_batch\":" SKIP_TO("total_threads\":" COUNT), .handler = on_threads},

    {"ggml_cuda_init: found " COUNT " " WORD " devices", .handler = on_gpu_count},
    {"ggml_init_cublas: found " COUNT " " WORD " devices", .handler = on_gpu_count},
    {"ggml_vulkan: Found " COUNT " Vulkan devices", .handler = on_gpu_count},
    {"Found " COUNT " SYCL devices", .handler = on_gpu_count, .ambiguous = true},
    {"ggml_metal_init: found device", .handler = on_gpu},
    {"ggml_metal_device_init: GPU name", .handler = on_gpu},
    {"MiB, " COUNT " MiB free\\)", .handler = on_listed_device, .ambiguous = true},
    {"ggml_cuda_init: failed to initialize " WORD, on_yes, .fact = FACT_GPU_UNUSABLE},
    {"warning: no usable GPU found", on_yes, .fact = FACT_GPU_UNUSABLE},
    {"warning: not compiled with GPU offload support", on_yes, .fact = FACT_GPU_UNUSABLE},
    {"projected to use " COUNT " MiB of host memory vs\\. " COUNT " MiB of total", .handler = on_host_memory},

    {"loading draft model", .handler = on_draft_model, .ambiguous = true},
    {"load_model: loading model", .handler = on_main_model},
    {"initializing slots, n_slots = " COUNT, on_setting, .setting = "n_slots"},
    {"new slot, n_ctx = " COUNT, on_setting, .setting = "n_ctx_slot"},

    {"cudaMalloc failed: out of memory", .handler = on_gpu_full},
    {"CUDA error: out of memory", .handler = on_gpu_full},
    {"CUDA error " COUNT " at" SKIP_TO(": out of memory"), .handler = on_gpu_full},
    {"retrying without pipeline parallelism", on_no, .fact = FACT_OUT_OF_MEMORY},

    {"prompt eval time = " REAL " ms / " COUNT " tokens", on_timer, .fact = FACT_PROMPT_MS},
    {"eval time = " REAL " ms / " COUNT " runs", on_decode, .fact = FACT_DECODE_MS},
    {"eval time = " REAL " ms / " COUNT " tokens", on_decode, .fact = FACT_DECODE_MS},
    {"sample time = " REAL " ms / " COUNT " runs", on_timer, .fact = FACT_SAMPLE_MS},
    {"sampling time = " REAL " ms", .handler = on_sampling, .ambiguous = true},
    {0},
};

const LogFormat LLAMA_CPP_LOG = {.preset = "llama.cpp", .patterns = PATTERNS};
