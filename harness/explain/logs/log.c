#include "harness/explain/logs/log.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "harness/explain/logs/derive.h"
#include "results/text/paste.h"

/* Up to this size, all of the text is repaired. */
enum { LARGEST_WHOLE = 256 << 10 };

/* An engine comes before the one that it is built on. */
static const LogFormat *const READERS[] = {
    &LOCALAI_READER,   &OLLAMA_READER,     &LLAMA_CPP_PYTHON_READER, &MISTRAL_RS_READER, &VLLM_READER,
    &LLAMA_CPP_READER, &LLAMA_LOAD_READER, &CPU_FEATURES_READER,     &MACHINE_READER,    NULL};

static EngineFamily whose(const LogMatch *matches, size_t count, const char *bytes, size_t size) {
    for (const LogFormat *const *each = READERS; *each; each++) {
        const LogFormat *reader = *each;
        if (count && reader->prefix && memmem(bytes, size, reader->prefix, strlen(reader->prefix)))
            return reader->family;
        for (size_t i = 0; i < count; i++)
            if (matches[i].reader == reader && !matches[i].pattern_row->weak)
                return reader->family;
    }
    return FAMILY_UNKNOWN;
}

static bool applies(const LogReading *reading, const LogFormat *reader) {
    EngineFamily family = reading->facts.family;
    bool on_llama_cpp =
        family == FAMILY_OLLAMA || family == FAMILY_LOCALAI || family == FAMILY_LLAMA_CPP_PYTHON;
    if (reader == &LLAMA_LOAD_READER && reading->in_draft)
        return false;
    return reader->family == family || reader->family == FAMILY_UNKNOWN ||
           (reader->family == FAMILY_LLAMA_CPP && on_llama_cpp);
}

static void hand_over(Facts *facts, Facts *found) {
    for (FactName name = 0; name < FACT_COUNT; name++)
        if (!isnan(fact(found, name))) {
            Fact former = facts->facts[name];
            facts->facts[name] = found->facts[name];
            found->facts[name] = former;
        }
    json_merge(facts->settings, found->settings);
    if (facts->family == FAMILY_UNKNOWN)
        facts->family = found->family;
}

static void read_hits(Facts *facts, EngineFamily family, const char *text, LogMatch *matches, size_t count) {
    LogReading reading = {.text = text, .vram_total.value = NAN};
    facts_init(&reading.facts);
    reading.facts.family = family;
    const char *used = text;
    for (LogMatch *match = matches; match < matches + count; match++)
        if (match->start >= used && match->pattern_row->take && applies(&reading, match->reader)) {
            match->pattern_row->take(&reading, match);
            used = match->end;
        }
    reading_derive(&reading);
    hand_over(facts, &reading.facts);
    facts_release(&reading.facts);
    strings_release(&reading.listed);
    strings_release(&reading.vram_total.quotes);
    buf_release(&reading.quote);
}

static bool ends_in_digit(const char *bytes, size_t size) {
    while (size && !bytes[size - 1])
        size--;
    return size && isdigit((unsigned char)bytes[size - 1]);
}

bool log_read_facts(Facts *facts, const char *bytes, size_t size) {
    char *narrowed = size > LARGEST_WHOLE ? log_patterns_narrow(READERS, bytes, size) : NULL;
    if (narrowed) {
        bytes = narrowed;
        size = strlen(narrowed);
    }
    char *text = paste_repair(bytes, size);
    /* Repair ends every line, which would hide that the last may have been cut within a number. */
    char *last_break = strrchr(text, '\n');
    if (last_break && !last_break[1] && ends_in_digit(bytes, size))
        *last_break = '\0';
    size_t count;
    LogMatch *matches = log_patterns_find(READERS, text, &count);
    EngineFamily family = whose(matches, count, bytes, size);
    if (family != FAMILY_UNKNOWN)
        read_hits(facts, family, text, matches, count);
    free(matches);
    free(text);
    free(narrowed);
    return family != FAMILY_UNKNOWN;
}
