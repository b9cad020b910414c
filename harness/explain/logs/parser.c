#include "harness/explain/logs/parser.h"

#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "common/util/utf8.h"
#include "harness/explain/logs/formats.h"

enum { LONGEST_EVIDENCE = 160, MOST_LINES_PER_FACT = 8 };

/* What one load shows about the later loads of the same start. */
static const FactName FACTS_OF_A_START[] = {
    FACT_THREADS,        FACT_CPUS,          FACT_LACKS_AVX,    FACT_LACKS_AVX2,
    FACT_CPU_HAS_AVX,    FACT_CPU_HAS_AVX2,  FACT_X86,          FACT_DEBUG_BUILD,
    FACT_GPUS,           FACT_GPU_SKIPPED,   FACT_FOUND_NO_GPU, FACT_CPU_ON_PURPOSE,
    FACT_UNIFIED_MEMORY, FACT_MEMORY,        FACT_VRAM_FREE,    FACT_VRAM_TOTAL,
    FACT_SOFTWARE_GPU,   FACT_EXPERTS_ON_CPU};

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
    Facts *facts = parser_facts(parser);
    facts_set(facts, name, value, parser_evidence(parser, match));
    facts->facts[name].meaning = match->pattern->meaning;
    facts->facts[name].advice = match->pattern->advice;
}

void parser_add(LogParser *parser, Facts *facts, const LogMatch *match, FactName name, double value) {
    bool room = facts->facts[name].log_lines.count < MOST_LINES_PER_FACT;
    facts_add(facts, name, value, room ? parser_evidence(parser, match) : NULL);
}

void parser_forget(LogParser *parser, FactName name) {
    facts_set(parser_facts(parser), name, NAN, NULL);
}

void settings_set_number(Facts *facts, const char *setting, double value) {
    cJSON_DeleteItemFromObjectCaseSensitive(facts->settings, setting);
    cJSON_AddNumberToObject(facts->settings, setting, value);
}

void settings_set_text(Facts *facts, const char *setting, const char *text) {
    cJSON_DeleteItemFromObjectCaseSensitive(facts->settings, setting);
    json_add_text(facts->settings, setting, text);
}

static OpenRun *add_run(LogParser *parser, size_t start) {
    OpenRun *open = PUSH(parser->runs, parser->run_count);
    facts_init(&open->run.facts);
    open->run.start = start;
    open->reusable_tokens = NAN;
    parser->device_pattern = NULL;
    return open;
}

void parser_init(LogParser *parser, const char *text) {
    *parser = (LogParser){.text = text, .text_end = text + strlen(text)};
    parser->seen_in = xcalloc(log_patterns().count, sizeof *parser->seen_in);
    facts_init(&parser->reloads);
    add_run(parser, 1);
}

bool run_is_trial(const OpenRun *open) {
    const Facts *facts = &open->run.facts;
    return fmax(fact(facts, FACT_GPU_WEIGHTS), fact(facts, FACT_CPU_WEIGHTS)) == 0 &&
           !open->run.request_count;
}

void parser_begin_load(LogParser *parser) {
    static const char *const KEPT_SETTINGS[] = {"version", "build", "compiler", "cpu_features", "n_threads"};
    OpenRun *next = add_run(parser, parser_run(parser)->run.start);
    const OpenRun *former = next - 1;
    for (size_t i = 0; i < COUNT_OF(FACTS_OF_A_START); i++)
        facts_copy(&next->run.facts, FACTS_OF_A_START[i], &former->run.facts.facts[FACTS_OF_A_START[i]]);
    for (size_t i = 0; i < COUNT_OF(KEPT_SETTINGS); i++) {
        const cJSON *setting = json_get(former->run.facts.settings, KEPT_SETTINGS[i]);
        if (setting)
            json_add_copy(next->run.facts.settings, KEPT_SETTINGS[i], setting);
    }
    next->format = former->format;
    /* The real load follows a trial in the same process. */
    next->inherits_gpus = former->inherits_gpus || !run_is_trial(former);
}

/* Gives the latest run that has content what its server's loads showed together. */
static void end_server(LogParser *parser) {
    OpenRun *last = parser_run(parser);
    while (last > parser->runs && !last->has_content)
        last--;
    for (FactName name = 0; name < FACT_COUNT; name++)
        if (!isnan(fact(&parser->reloads, name))) {
            facts_copy(&last->run.facts, name, &parser->reloads.facts[name]);
            facts_set(&parser->reloads, name, NAN, NULL);
        }
    parser->load_count = 0;
}

/* An engine prints several lines as it starts, and as it begins to load. Only the first is a boundary. */
static void cross_boundary(LogParser *parser, const LogPattern *pattern) {
    const OpenRun *open = parser_run(parser);
    size_t *seen_in = &parser->seen_in[pattern - log_patterns().items];
    bool of_start = pattern->begins == BEGINS_START;
    bool repeated = pattern->once && *seen_in == (of_start ? open->run.start : parser->run_count);
    if ((open->loaded || repeated) && of_start) {
        /* A wrapper starts a process of the inner engine for each load, so only its own lines end it. */
        if (pattern->format->wraps)
            end_server(parser);
        add_run(parser, open->run.start + 1);
    } else if (open->loaded || repeated) {
        parser_begin_load(parser);
    }
    *seen_in = of_start ? parser_run(parser)->run.start : parser->run_count;
}

static bool is_engine(const LogFormat *format) {
    return format->engine != preset_unknown();
}

/* Whether the line cannot be from the process that printed the run's earlier lines. */
static bool is_of_another_engine(const OpenRun *open, const LogPattern *pattern) {
    const LogFormat *format = pattern->format;
    return !pattern->ambiguous && is_engine(format) && open->format && open->has_content &&
           format != open->format && format != open->format->wraps && format->wraps != open->format;
}

void parser_apply(LogParser *parser, LogMatch *match) {
    const LogPattern *pattern = match->pattern;
    if (pattern->main_model_only && parser_run(parser)->in_draft)
        return;
    if (is_of_another_engine(parser_run(parser), pattern)) {
        end_server(parser);
        add_run(parser, parser_run(parser)->run.start + 1);
    }
    if (pattern->begins)
        cross_boundary(parser, pattern);
    if (pattern->action)
        pattern->action(parser, match);
    OpenRun *open = parser_run(parser);
    if (pattern->ambiguous)
        return;
    open->has_content |= pattern->action != NULL;
    if (is_engine(pattern->format) && (!open->format || open->format->wraps != pattern->format))
        open->format = pattern->format;
}

void parser_finish(LogParser *parser) {
    end_server(parser);
}

void log_run_release(LogRun *run) {
    facts_release(&run->facts);
    free(run->requests);
    *run = (LogRun){0};
}

void parser_release(LogParser *parser) {
    for (OpenRun *open = parser->runs; open < parser->runs + parser->run_count; open++) {
        log_run_release(&open->run);
        free(open->devices);
        strings_release(&open->sample_line);
        strings_release(&open->reusable_line);
    }
    free(parser->runs);
    free(parser->seen_in);
    facts_release(&parser->reloads);
    strings_release(&parser->devices);
    strings_release(&parser->hardware);
    buf_release(&parser->evidence);
}
