#include "harness/explain/logs/reading.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "common/base/utf8.h"
#include "results/formats/scan.h"

enum { LONGEST_QUOTE = 160, MOST_QUOTES = 16, MOST_DEVICES = 64 };

static bool has_home_path(const char *from, const char *to) {
    return memmem(from, (size_t)(to - from), "/home/", 6) || memmem(from, (size_t)(to - from), "Users", 5);
}

const char *reading_quote(LogReading *reading, const Hit *hit) {
    const char *from = hit->start, *to = hit->end;
    while (from > reading->text && from[-1] != '\n' && to - from <= LONGEST_QUOTE)
        from--;
    while (*to && *to != '\n' && to[-1] != '\n' && to - from <= LONGEST_QUOTE)
        to++;
    if (to - from > LONGEST_QUOTE || has_home_path(from, to)) {
        from = hit->start;
        to = hit->end;
    }
    /* A long hit has what matters at its two ends. */
    size_t length = (size_t)(to - from), head = length > LONGEST_QUOTE ? LONGEST_QUOTE / 2 : length;
    Buf *quote = &reading->quote;
    buf_clear(quote);
    buf_add(quote, from, utf8_valid_length(from, head));
    if (head < length) {
        for (from = to - head; (*from & 0xC0) == 0x80;)
            from++;
        buf_printf(quote, " ... %.*s", (int)(to - from), from);
    }
    for (char *at = quote->data; (at = strchr(at, '\n'));)
        *at = ' ';
    return text_trim(quote->data);
}

void reading_set(LogReading *reading, const Hit *hit, FactName name, double value) {
    facts_set(&reading->facts, name, value, reading_quote(reading, hit));
}

static void add(LogReading *reading, const Hit *hit, FactName name, double value) {
    bool room = reading->facts.facts[name].quotes.count < MOST_QUOTES;
    facts_add(&reading->facts, name, value, room ? reading_quote(reading, hit) : NULL);
}

void reading_forget(LogReading *reading, FactName name) {
    facts_set(&reading->facts, name, NAN, NULL);
}

void reading_set_number(LogReading *reading, const char *setting, double value) {
    cJSON_DeleteItemFromObjectCaseSensitive(reading->facts.settings, setting);
    cJSON_AddNumberToObject(reading->facts.settings, setting, value);
}

void reading_set_text(LogReading *reading, const char *setting, const char *text) {
    cJSON_DeleteItemFromObjectCaseSensitive(reading->facts.settings, setting);
    json_add_text(reading->facts.settings, setting, text);
}

bool device_is_host(const char *name) {
    return strncasecmp(name, "CPU", 3) == 0 || strstr(name, "Host") || strstr(name, "BLAS") ||
           strstr(name, "AMX") || strstr(name, "Accelerate");
}

void reading_list_device(LogReading *reading, const Hit *hit, const char *name, double free_mib) {
    if (reading->listing != hit->shape || strings_contain(&reading->listed, name) ||
        reading->listed.count == MOST_DEVICES) {
        strings_release(&reading->listed);
        reading_forget(reading, FACT_VRAM_FREE);
    }
    reading->listing = hit->shape;
    strings_add(&reading->listed, name);
    add(reading, hit, FACT_VRAM_FREE, free_mib);
    /* What is behind an RPC device may be a CPU, and on another machine. */
    double gpus = 0;
    for (size_t i = 0; i < reading->listed.count; i++)
        gpus += !text_after(reading->listed.items[i], "RPC");
    if (gpus > 0 && !(fact(&reading->facts, FACT_GPUS) >= gpus))
        reading_set(reading, hit, FACT_GPUS, gpus);
}

static void forget_context(LogReading *reading) {
    reading_forget(reading, FACT_CPU_KV);
    reading_forget(reading, FACT_GPU_KV);
    reading->load.cpu_compute = reading->load.gpu_compute = 0;
}

void reading_add_buffer(LogReading *reading, const Hit *hit, BufferKind kind, const char *device,
                        double mib) {
    const Facts *facts = &reading->facts;
    ModelLoad *load = &reading->load;
    bool host = device_is_host(device);
    bool has_kv = fact(facts, FACT_CPU_KV) >= 0 || fact(facts, FACT_GPU_KV) >= 0;
    reading->unified_memory |= text_after(device, "Metal") || text_after(device, "MTL");
    /* They come in the order of their kinds, so a step back is a new start whose first line is missing. */
    if (kind == BUFFER_WEIGHTS) {
        if (has_kv)
            take_new_load(reading, NULL);
        add(reading, hit, host ? FACT_CPU_WEIGHTS : FACT_GPU_WEIGHTS, mib);
    } else if (kind == BUFFER_KV) {
        if (load->cpu_compute + load->gpu_compute > 0)
            forget_context(reading);
        add(reading, hit, host ? FACT_CPU_KV : FACT_GPU_KV, mib);
    } else
        *(host ? &load->cpu_compute : &load->gpu_compute) += mib;
}

void take_fact(LogReading *reading, Hit *hit) {
    reading_set(reading, hit, hit->shape->fact, hit->values[0]);
    if (hit->shape->setting)
        reading_set_number(reading, hit->shape->setting, hit->values[0]);
}

void take_chosen(LogReading *reading, Hit *hit) {
    if (hit->values[0] > 0)
        (hit->shape->fact == FACT_COUNT ? take_setting : take_fact)(reading, hit);
}

void take_asked_layers(LogReading *reading, Hit *hit) {
    double asked;
    if (scan_whole(hit->word, "%", &asked))
        reading_set(reading, hit, FACT_ASKED_GPU_LAYERS, asked);
    else
        reading_forget(reading, FACT_ASKED_GPU_LAYERS);
}

void take_yes(LogReading *reading, Hit *hit) {
    reading_set(reading, hit, hit->shape->fact, 1);
}

void take_no(LogReading *reading, Hit *hit) {
    reading_set(reading, hit, hit->shape->fact, 0);
}

void take_setting(LogReading *reading, Hit *hit) {
    if (*hit->word)
        reading_set_text(reading, hit->shape->setting, hit->word);
    else
        reading_set_number(reading, hit->shape->setting, hit->values[0]);
}

void take_switch(LogReading *reading, Hit *hit) {
    text_lower(hit->word);
    bool on = text_equal(hit->word, "enabled");
    if (on || text_equal(hit->word, "disabled") || text_to_flag(hit->word, &on))
        reading_set_text(reading, hit->shape->setting, on ? "on" : "off");
    else if (text_equal(hit->word, "auto"))
        take_setting(reading, hit);
}

void take_gpu(LogReading *reading, Hit *hit) {
    if (!(fact(&reading->facts, FACT_GPUS) > 0))
        reading_set(reading, hit, FACT_GPUS, 1);
}

void take_new_load(LogReading *reading, Hit *hit) {
    (void)hit;
    static const FactName OF_A_LOAD[] = {
        FACT_GPU_LAYERS, FACT_LAYERS,    FACT_CPU_WEIGHTS, FACT_GPU_WEIGHTS,   FACT_CPU_KV,       FACT_GPU_KV,
        FACT_PROMPT_MS,  FACT_DECODE_MS, FACT_SAMPLE_MS,   FACT_MEMORY_NEEDED, FACT_OUT_OF_MEMORY};
    for (size_t i = 0; i < COUNT_OF(OF_A_LOAD); i++)
        reading_forget(reading, OF_A_LOAD[i]);
    reading->load = (ModelLoad){0};
}
