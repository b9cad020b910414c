#include "harness/explain/logs/parser.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "common/util/utf8.h"

enum { LONGEST_EVIDENCE = 160, MOST_LINES_PER_FACT = 16, MOST_DEVICES = 64 };

static bool has_home_path(const char *from, const char *to) {
    return memmem(from, (size_t)(to - from), "/home/", 6) || memmem(from, (size_t)(to - from), "Users", 5);
}

const char *parser_evidence(LogParser *parser, const LogMatch *match) {
    const char *from = match->start, *to = match->end;
    while (from > parser->text && from[-1] != '\n' && to - from <= LONGEST_EVIDENCE)
        from--;
    while (*to && *to != '\n' && to[-1] != '\n' && to - from <= LONGEST_EVIDENCE)
        to++;
    if (to - from > LONGEST_EVIDENCE || has_home_path(from, to)) {
        from = match->start;
        to = match->end;
    }
    /* A long match has what matters at its two ends, so its middle is left out. */
    size_t length = (size_t)(to - from), head = length > LONGEST_EVIDENCE ? LONGEST_EVIDENCE / 2 : length;
    Buf *evidence = &parser->evidence;
    buf_clear(evidence);
    buf_add(evidence, from, utf8_valid_length(from, head));
    if (head < length) {
        from = to - head;
        while ((*from & 0xC0) == 0x80) /* in the middle of a UTF-8 character */
            from++;
        buf_printf(evidence, " ... %.*s", (int)(to - from), from);
    }
    for (char *at = strchr(evidence->data, '\n'); at; at = strchr(at, '\n'))
        *at = ' ';
    return text_trim(evidence->data);
}

void parser_set(LogParser *parser, const LogMatch *match, FactName name, double value) {
    facts_set(&parser->facts, name, value, parser_evidence(parser, match));
}

static void add_to_fact(LogParser *parser, const LogMatch *match, FactName name, double value) {
    bool room = parser->facts.facts[name].log_lines.count < MOST_LINES_PER_FACT;
    facts_add(&parser->facts, name, value, room ? parser_evidence(parser, match) : NULL);
}

void parser_forget(LogParser *parser, FactName name) {
    facts_set(&parser->facts, name, NAN, NULL);
}

void parser_set_number(LogParser *parser, const char *setting, double value) {
    cJSON_DeleteItemFromObjectCaseSensitive(parser->facts.settings, setting);
    cJSON_AddNumberToObject(parser->facts.settings, setting, value);
}

void parser_set_text(LogParser *parser, const char *setting, const char *text) {
    cJSON_DeleteItemFromObjectCaseSensitive(parser->facts.settings, setting);
    json_add_text(parser->facts.settings, setting, text);
}

bool device_is_host(const char *name) {
    return strncasecmp(name, "CPU", 3) == 0 || strstr(name, "Host") || strstr(name, "BLAS") ||
           strstr(name, "AMX") || strstr(name, "Accelerate");
}

void parser_list_device(LogParser *parser, const LogMatch *match, const char *name, double free_mib) {
    if (parser->device_pattern != match->pattern || strings_contain(&parser->devices, name) ||
        parser->devices.count == MOST_DEVICES) {
        strings_release(&parser->devices);
        parser_forget(parser, FACT_VRAM_FREE);
    }
    parser->device_pattern = match->pattern;
    strings_add(&parser->devices, name);
    add_to_fact(parser, match, FACT_VRAM_FREE, free_mib);
    /* An RPC device does not count as a GPU: it may be a CPU, and on another machine. */
    double gpus = 0;
    for (size_t i = 0; i < parser->devices.count; i++)
        if (!text_after(parser->devices.items[i], "RPC"))
            gpus++;
    if (gpus > 0 && !(fact(&parser->facts, FACT_GPUS) >= gpus))
        parser_set(parser, match, FACT_GPUS, gpus);
}

static void forget_context(LogParser *parser) {
    parser_forget(parser, FACT_CPU_KV);
    parser_forget(parser, FACT_GPU_KV);
    parser->load.cpu_compute = parser->load.gpu_compute = 0;
}

void parser_add_buffer(LogParser *parser, const LogMatch *match, BufferKind kind, const char *device,
                       double mib) {
    const Facts *facts = &parser->facts;
    ModelLoad *load = &parser->load;
    bool host = device_is_host(device);
    bool has_kv = fact(facts, FACT_CPU_KV) >= 0 || fact(facts, FACT_GPU_KV) >= 0;
    parser->unified_memory |= text_after(device, "Metal") || text_after(device, "MTL");
    /* An engine logs its weights, then its KV cache, then its compute buffers. A step back in that order
     * means that it has started again, and that the line which said so is missing. */
    if (kind == BUFFER_WEIGHTS) {
        if (has_kv)
            on_new_load(parser, NULL);
        add_to_fact(parser, match, host ? FACT_CPU_WEIGHTS : FACT_GPU_WEIGHTS, mib);
    } else if (kind == BUFFER_KV) {
        if (load->cpu_compute + load->gpu_compute > 0)
            forget_context(parser);
        add_to_fact(parser, match, host ? FACT_CPU_KV : FACT_GPU_KV, mib);
    } else if (host) {
        load->cpu_compute += mib;
    } else {
        load->gpu_compute += mib;
    }
}

void on_fact(LogParser *parser, LogMatch *match) {
    parser_set(parser, match, match->pattern->fact, match->values[0]);
    if (match->pattern->setting)
        parser_set_number(parser, match->pattern->setting, match->values[0]);
}

void on_nonzero_fact(LogParser *parser, LogMatch *match) {
    if (match->values[0] > 0)
        on_fact(parser, match);
}

void on_nonzero_setting(LogParser *parser, LogMatch *match) {
    if (match->values[0] > 0)
        on_setting(parser, match);
}

void on_asked_layers(LogParser *parser, LogMatch *match) {
    static LogPattern whole_count = {.regex = COUNT "$"};
    LogMatch asked;
    if (log_pattern_match(&whole_count, match->word, match->word + strlen(match->word), &asked))
        parser_set(parser, match, FACT_ASKED_GPU_LAYERS, asked.values[0]);
    else
        parser_forget(parser, FACT_ASKED_GPU_LAYERS);
}

void on_yes(LogParser *parser, LogMatch *match) {
    parser_set(parser, match, match->pattern->fact, 1);
}

void on_no(LogParser *parser, LogMatch *match) {
    parser_set(parser, match, match->pattern->fact, 0);
}

void on_setting(LogParser *parser, LogMatch *match) {
    if (*match->word)
        parser_set_text(parser, match->pattern->setting, match->word);
    else
        parser_set_number(parser, match->pattern->setting, match->values[0]);
}

void on_switch(LogParser *parser, LogMatch *match) {
    text_lower(match->word);
    bool on = text_equal(match->word, "enabled");
    if (on || text_equal(match->word, "disabled") || text_to_flag(match->word, &on))
        parser_set_text(parser, match->pattern->setting, on ? "on" : "off");
    else if (text_equal(match->word, "auto"))
        on_setting(parser, match);
}

void on_gpu(LogParser *parser, LogMatch *match) {
    if (!(fact(&parser->facts, FACT_GPUS) > 0))
        parser_set(parser, match, FACT_GPUS, 1);
}

void on_new_load(LogParser *parser, LogMatch *match) {
    (void)match;
    static const FactName PER_LOAD[] = {
        FACT_GPU_LAYERS, FACT_LAYERS,    FACT_CPU_WEIGHTS, FACT_GPU_WEIGHTS,   FACT_CPU_KV,       FACT_GPU_KV,
        FACT_PROMPT_MS,  FACT_DECODE_MS, FACT_SAMPLE_MS,   FACT_MEMORY_NEEDED, FACT_OUT_OF_MEMORY};
    for (size_t i = 0; i < COUNT_OF(PER_LOAD); i++)
        parser_forget(parser, PER_LOAD[i]);
    parser->load = (ModelLoad){0};
}
