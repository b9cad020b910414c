/* The actions for the lines that say which devices a machine has, and how much memory they have. */
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/explain/logs/actions.h"

enum {
    LONGEST_DEVICE = 160, /* the most bytes that a device's name and description take */
    MOST_HARDWARE = 8,
};

bool device_is_host(const char *name) {
    return strncasecmp(name, "CPU", 3) == 0 || strstr(name, "Host") || strstr(name, "BLAS") ||
           strstr(name, "AMX") || strstr(name, "Accelerate");
}

Device *device_named(OpenRun *open, const char *name) {
    for (Device *device = open->devices; device < open->devices + open->device_count; device++)
        if (text_equal(device->name, name))
            return device;
    if (open->device_count == MOST_DEVICES)
        return NULL;
    Device *device = PUSH(open->devices, open->device_count);
    snprintf(device->name, sizeof device->name, "%s", name);
    return device;
}

static void show_gpus(LogParser *parser, const LogMatch *match, double count) {
    OpenRun *open = parser_run(parser);
    if (open->inherits_gpus || !(parser_fact(parser, FACT_GPUS) >= count))
        parser_set(parser, match, FACT_GPUS, count);
    open->inherits_gpus = false;
}

void on_gpu(LogParser *parser, LogMatch *match) {
    show_gpus(parser, match, 1);
}

/* A search that ended without a GPU was another one, as when someone shows a log before and after a fix. */
static void on_gpu_found(LogParser *parser, LogMatch *match) {
    if (parser_fact(parser, FACT_FOUND_NO_GPU) == 1)
        parser_begin_load(parser);
    on_gpu(parser, match);
    parser_forget(parser, FACT_GPU_SKIPPED);
    parser_forget(parser, FACT_FOUND_NO_GPU);
}

/* An engine may try several back ends, so one that works makes up for those that did not. */
static void on_gpu_count(LogParser *parser, LogMatch *match) {
    if (match->values[0] > 0) {
        show_gpus(parser, match, match->values[0]);
        parser_set(parser, match, FACT_GPU_BACK_END, 1);
        parser_forget(parser, FACT_GPU_UNUSABLE);
    }
}

/* Adds a device to the current list. A repeated name, or another pattern, starts a new list. */
static void list_device(LogParser *parser, const LogMatch *match, const char *name, double free_mib) {
    if (parser->device_pattern != match->pattern || strings_contain(&parser->devices, name) ||
        parser->devices.count == MOST_DEVICES) {
        strings_release(&parser->devices);
        parser_forget(parser, FACT_VRAM_FREE);
    }
    parser->device_pattern = match->pattern;
    strings_add(&parser->devices, name);
    parser_add(parser, parser_facts(parser), match, FACT_VRAM_FREE, free_mib);
    Device *device = device_named(parser_run(parser), name);
    if (device)
        device->free = free_mib;
    /* An RPC device does not count as a GPU: it may be a CPU, and on another machine. */
    double gpus = 0;
    for (size_t i = 0; i < parser->devices.count; i++)
        if (!text_after(parser->devices.items[i], "RPC"))
            gpus++;
    if (gpus > 0) {
        show_gpus(parser, match, gpus);
        parser_forget(parser, FACT_GPU_SKIPPED);
        parser_forget(parser, FACT_FOUND_NO_GPU);
    }
}

static void on_device(LogParser *parser, LogMatch *match) {
    if (!device_is_host(match->word))
        list_device(parser, match, match->word, match->values[0]);
}

/* The line is "- NAME : DESCRIPTION (TOTAL MiB, FREE MiB free)". The match starts at the first "MiB", because
 * the line has no earlier literal text to search for. */
static void on_listed_device(LogParser *parser, LogMatch *match) {
    static LogPattern line_start = {.regex = "(?s).*-\\s+(?<word>[^\\s:]{1,63}) :.*\\({count} MiB[^(]*$"};
    const char *earliest = match->start - MIN(match->start - parser->text, LONGEST_DEVICE);
    LogMatch device;
    if (!log_pattern_match(&line_start, earliest, match->end, &device) || device.values[0] == 0)
        return;
    match->start = device.word_start;
    if (text_equal(device.word, "CPU"))
        parser_set(parser, match, FACT_MEMORY, device.values[0]);
    else if (!device_is_host(device.word))
        list_device(parser, match, device.word, match->values[0]);
}

/* Old versions of Ollama give the CPU an id like a GPU's, so only the library tells them apart. */
static void on_ollama_device(LogParser *parser, LogMatch *match) {
    static LogPattern cpu = {.regex = "{skip}library=(?i:cpu)"},
                      metal = {.regex = "{skip}library=(?i:metal)"};
    LogMatch library;
    if (log_pattern_match(&cpu, match->start, match->end, &library)) {
        parser_set(parser, match, FACT_MEMORY, match->values[0]);
        parser_set(parser, match, FACT_FOUND_NO_GPU, 1);
        return;
    }
    on_gpu_found(parser, match);
    if (log_pattern_match(&metal, match->start, match->end, &library))
        parser_set(parser, match, FACT_UNIFIED_MEMORY, 1);
    list_device(parser, match, match->word, match->values[1]);
}

/* The word names the back end that the engine chose for this load. */
static void on_back_end(LogParser *parser, LogMatch *match) {
    static Regex gpu = {.pattern = "^(?:cuda|cublas|rocm|hip|metal|vulkan|xpu|oneapi|sycl|clblast)"};
    static Regex cpu = {.pattern = "^(?:cpu|default|openblas|noavx2|failsafe)"};
    match->word[strcspn(match->word, ".")] = '\0';
    text_lower(match->word);
    on_setting(parser, match);
    if (regex_search(&gpu, match->word, NULL)) {
        on_gpu(parser, match);
    } else if (regex_search(&cpu, match->word, NULL)) {
        parser_set(parser, match, FACT_CPU_ONLY, 1);
        parser_set(parser, match, FACT_GPU_LAYERS, 0);
    }
}

/* One row of nvidia-smi's table. The same table is often pasted several times, so only the largest GPU is
 * kept. */
static void on_gpu_size(LogParser *parser, LogMatch *match) {
    if (match->values[0] > 0 && !(parser_fact(parser, FACT_VRAM_TOTAL) >= match->values[0]))
        parser_set(parser, match, FACT_VRAM_TOTAL, match->values[0]);
}

/* The whole match is the name of a processor. */
static void on_hardware(LogParser *parser, LogMatch *match) {
    static Regex spaces = {.pattern = "\\s+"};
    char *matched = xstrndup(match->start, (size_t)(match->end - match->start));
    char *name = regex_replace(&spaces, matched, " ");
    if (parser->hardware.count < MOST_HARDWARE && !strings_contain(&parser->hardware, text_trim(name)))
        strings_add(&parser->hardware, text_trim(name));
    if (match->pattern->fact != FACT_COUNT && isnan(parser_fact(parser, match->pattern->fact))) {
        parser_set(parser, match, match->pattern->fact, 1);
        settings_set_text(parser_facts(parser), "gpu", text_trim(name));
    }
    free(name);
    free(matched);
}

/* The numbers are the memory that is needed and the memory that there is. */
static void on_host_projection(LogParser *parser, LogMatch *match) {
    parser_set(parser, match, FACT_MEMORY_NEEDED, match->values[0]);
    parser_set(parser, match, FACT_MEMORY, match->values[1]);
}

static void on_device_projection(LogParser *parser, LogMatch *match) {
    parser_set(parser, match, FACT_PLANNED_SIZE, match->values[0]);
    parser_set(parser, match, FACT_PLANNED_ROOM, match->values[1]);
}

/* A row of llama.cpp's breakdown of memory. The numbers are the device's size and what the engine has on it.
 */
static void on_breakdown(LogParser *parser, LogMatch *match) {
    double total = match->values[0], used = match->values[1];
    if (parser_fact(parser, FACT_FITTING) == 1 || !(total > 0) ||
        used - total <= parser_fact(parser, FACT_DEVICE_USED) - parser_fact(parser, FACT_DEVICE_ROOM))
        return;
    parser_set(parser, match, FACT_DEVICE_USED, used);
    parser_set(parser, match, FACT_DEVICE_ROOM, total);
}

const NamedAction DEVICE_ACTIONS[] = {
    {"gpu", on_gpu},
    {"gpu-found", on_gpu_found},
    {"gpu-count", on_gpu_count},
    {"device", on_device},
    {"listed-device", on_listed_device},
    {"ollama-device", on_ollama_device},
    {"back-end", on_back_end},
    {"gpu-size", on_gpu_size},
    {"hardware", on_hardware},
    {"host-projection", on_host_projection},
    {"device-projection", on_device_projection},
    {"breakdown", on_breakdown},
    {0},
};
