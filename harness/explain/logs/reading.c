#include "harness/explain/logs/reading.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "common/util/utf8.h"
#include "results/text/scan.h"

enum { LONGEST_QUOTE = 160, MOST_QUOTES = 16, MOST_DEVICES = 64 };

static bool has_home_path(const char *from, const char *to) {
    return memmem(from, (size_t)(to - from), "/home/", 6) || memmem(from, (size_t)(to - from), "Users", 5);
}

const char *reading_quote(LogReading *reading, const LogMatch *match) {
    const char *from = match->start, *to = match->end;
    while (from > reading->text && from[-1] != '\n' && to - from <= LONGEST_QUOTE)
        from--;
    while (*to && *to != '\n' && to[-1] != '\n' && to - from <= LONGEST_QUOTE)
        to++;
    if (to - from > LONGEST_QUOTE || has_home_path(from, to)) {
        from = match->start;
        to = match->end;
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

void reading_set(LogReading *reading, const LogMatch *match, FactName name, double value) {
    facts_set(&reading->facts, name, value, reading_quote(reading, match));
}

static void add(LogReading *reading, const LogMatch *match, FactName name, double value) {
    bool room = reading->facts.facts[name].quotes.count < MOST_QUOTES;
    facts_add(&reading->facts, name, value, room ? reading_quote(reading, match) : NULL);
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

void reading_list_device(LogReading *reading, const LogMatch *match, const char *name, double free_mib) {
    if (reading->listing != match->pattern_row || strings_contain(&reading->listed, name) ||
        reading->listed.count == MOST_DEVICES) {
        strings_release(&reading->listed);
        reading_forget(reading, FACT_VRAM_FREE);
    }
    reading->listing = match->pattern_row;
    strings_add(&reading->listed, name);
    add(reading, match, FACT_VRAM_FREE, free_mib);
    /* What is behind an RPC device may be a CPU, and on another machine. */
    double gpus = 0;
    for (size_t i = 0; i < reading->listed.count; i++)
        gpus += !text_after(reading->listed.items[i], "RPC");
    if (gpus > 0 && !(fact(&reading->facts, FACT_GPUS) >= gpus))
        reading_set(reading, match, FACT_GPUS, gpus);
}

static void forget_context(LogReading *reading) {
    reading_forget(reading, FACT_CPU_KV);
    reading_forget(reading, FACT_GPU_KV);
    reading->load.cpu_compute = reading->load.gpu_compute = 0;
}

void reading_add_buffer(LogReading *reading, const LogMatch *match, BufferKind kind, const char *device,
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
        add(reading, match, host ? FACT_CPU_WEIGHTS : FACT_GPU_WEIGHTS, mib);
    } else if (kind == BUFFER_KV) {
        if (load->cpu_compute + load->gpu_compute > 0)
            forget_context(reading);
        add(reading, match, host ? FACT_CPU_KV : FACT_GPU_KV, mib);
    } else
        *(host ? &load->cpu_compute : &load->gpu_compute) += mib;
}

void take_fact(LogReading *reading, LogMatch *match) {
    reading_set(reading, match, match->pattern_row->fact, match->values[0]);
    if (match->pattern_row->setting)
        reading_set_number(reading, match->pattern_row->setting, match->values[0]);
}

void take_chosen(LogReading *reading, LogMatch *match) {
    if (match->values[0] > 0)
        (match->pattern_row->fact == FACT_COUNT ? take_setting : take_fact)(reading, match);
}

void take_asked_layers(LogReading *reading, LogMatch *match) {
    double asked;
    if (scan_whole(match->word, "%", &asked))
        reading_set(reading, match, FACT_ASKED_GPU_LAYERS, asked);
    else
        reading_forget(reading, FACT_ASKED_GPU_LAYERS);
}

void take_yes(LogReading *reading, LogMatch *match) {
    reading_set(reading, match, match->pattern_row->fact, 1);
}

void take_no(LogReading *reading, LogMatch *match) {
    reading_set(reading, match, match->pattern_row->fact, 0);
}

void take_setting(LogReading *reading, LogMatch *match) {
    if (*match->word)
        reading_set_text(reading, match->pattern_row->setting, match->word);
    else
        reading_set_number(reading, match->pattern_row->setting, match->values[0]);
}

void take_switch(LogReading *reading, LogMatch *match) {
    text_lower(match->word);
    bool on = text_equal(match->word, "enabled");
    if (on || text_equal(match->word, "disabled") || text_to_flag(match->word, &on))
        reading_set_text(reading, match->pattern_row->setting, on ? "on" : "off");
    else if (text_equal(match->word, "auto"))
        take_setting(reading, match);
}

void take_gpu(LogReading *reading, LogMatch *match) {
    if (!(fact(&reading->facts, FACT_GPUS) > 0))
        reading_set(reading, match, FACT_GPUS, 1);
}

void take_new_load(LogReading *reading, LogMatch *match) {
    (void)match;
    static const FactName OF_A_LOAD[] = {
        FACT_GPU_LAYERS, FACT_LAYERS,    FACT_CPU_WEIGHTS, FACT_GPU_WEIGHTS,   FACT_CPU_KV,       FACT_GPU_KV,
        FACT_PROMPT_MS,  FACT_DECODE_MS, FACT_SAMPLE_MS,   FACT_MEMORY_NEEDED, FACT_OUT_OF_MEMORY};
    for (size_t i = 0; i < COUNT_OF(OF_A_LOAD); i++)
        reading_forget(reading, OF_A_LOAD[i]);
    reading->load = (ModelLoad){0};
}
