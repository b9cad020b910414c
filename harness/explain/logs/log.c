#include "harness/explain/logs/log.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/explain/logs/derived_facts.h"
#include "harness/explain/logs/excerpt.h"
#include "results/text/paste.h"

/* A log of more bytes than this is cut down to an excerpt first. */
enum { LARGEST_WHOLE_LOG = 256 << 10 };

/* The first format that matches names the engine, so a wrapper comes before the engine that it is built on.
 */
const LogFormat *const LOG_FORMATS[] = {
    &LOCALAI_LOG,   &OLLAMA_LOG,     &LLAMA_CPP_PYTHON_LOG, &MISTRAL_RS_LOG, &VLLM_LOG,
    &LLAMA_CPP_LOG, &LLAMA_LOAD_LOG, &CPU_FEATURES_LOG,     &MACHINE_LOG,    NULL};

/* Returns the format of the engine that wrote the log, or NULL. `bytes` is the log before its repair. */
static const LogFormat *identify_engine(const LogMatch *matches, size_t count, const char *bytes,
                                        size_t size) {
    for (const LogFormat *const *each = LOG_FORMATS; *each; each++) {
        const LogFormat *format = *each;
        if (!format->preset)
            continue;
        if (count && format->prefix && memmem(bytes, size, format->prefix, strlen(format->prefix)))
            return format;
        for (size_t i = 0; i < count; i++)
            if (matches[i].format == format && !matches[i].pattern->ambiguous)
                return format;
    }
    return NULL;
}

static bool format_applies(const LogParser *parser, const LogFormat *format, const LogFormat *engine) {
    if (format == &LLAMA_LOAD_LOG && parser->in_draft)
        return false;
    if (!format->preset || text_equal(format->preset, engine->preset))
        return true;
    return engine->wraps_llama_cpp && text_equal(format->preset, LLAMA_CPP_LOG.preset);
}

/* Moves the known facts of `found` into `facts`. Those that they replace go to `found`, to be released. */
static void merge_facts(Facts *facts, Facts *found) {
    for (FactName name = 0; name < FACT_COUNT; name++)
        if (!isnan(fact(found, name))) {
            Fact former = facts->facts[name];
            facts->facts[name] = found->facts[name];
            found->facts[name] = former;
        }
    json_merge(facts->settings, found->settings);
    if (facts->engine == preset_unknown())
        facts->engine = found->engine;
}

static void run_handlers(Facts *facts, const LogFormat *engine, const char *text, LogMatch *matches,
                         size_t count) {
    LogParser parser = {.text = text, .text_end = text + strlen(text), .vram_total.value = NAN};
    facts_init(&parser.facts);
    parser.facts.engine = preset_of_engine(engine->preset);
    const char *consumed = text;
    for (LogMatch *match = matches; match < matches + count; match++)
        if (match->start >= consumed && match->pattern->handler &&
            format_applies(&parser, match->format, engine)) {
            match->pattern->handler(&parser, match);
            consumed = match->end;
        }
    derive_facts(&parser);
    merge_facts(facts, &parser.facts);
    facts_release(&parser.facts);
    strings_release(&parser.devices);
    strings_release(&parser.vram_total.log_lines);
    buf_release(&parser.evidence);
}

static bool ends_in_digit(const char *bytes, size_t size) {
    while (size && !bytes[size - 1])
        size--;
    return size && isdigit((unsigned char)bytes[size - 1]);
}

bool log_read_facts(Facts *facts, const char *bytes, size_t size) {
    char *excerpt = size > LARGEST_WHOLE_LOG ? log_excerpt(LOG_FORMATS, bytes, size) : NULL;
    if (excerpt) {
        bytes = excerpt;
        size = strlen(excerpt);
    }
    char *text = paste_repair(bytes, size);
    /* paste_repair ends the last line with a line break, which would hide that it was cut within a number. */
    char *last_break = strrchr(text, '\n');
    if (last_break && !last_break[1] && ends_in_digit(bytes, size))
        *last_break = '\0';
    size_t count;
    LogMatch *matches = log_patterns_find(LOG_FORMATS, text, &count);
    const LogFormat *engine = identify_engine(matches, count, bytes, size);
    if (engine)
        run_handlers(facts, engine, text, matches, count);
    free(matches);
    free(text);
    free(excerpt);
    return engine != NULL;
}
