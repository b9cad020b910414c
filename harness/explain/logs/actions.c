/* The actions that only copy what a line says into the fact or the setting that its pattern names. */
#include "harness/explain/logs/actions.h"

#include <stdio.h>

#include "common/util/alloc.h"
#include "common/util/text.h"

void on_setting(LogParser *parser, LogMatch *match) {
    if (!match->pattern->setting)
        return;
    if (*match->word)
        settings_set_text(parser_facts(parser), match->pattern->setting, match->word);
    else
        settings_set_number(parser_facts(parser), match->pattern->setting, match->values[0]);
}

static void set_fact(LogParser *parser, const LogMatch *match, double value) {
    if (match->pattern->fact != FACT_COUNT)
        parser_set(parser, match, match->pattern->fact, value);
}

/* In a log, 0 leaves the choice to the engine, or stands for a size that it could not find out. */
static void on_value(LogParser *parser, LogMatch *match) {
    if (!(match->values[0] > 0))
        return;
    set_fact(parser, match, match->values[0]);
    on_setting(parser, match);
}

/* The first warning of a kind gives the advice. A warning of another kind is only quoted. */
static void on_yes(LogParser *parser, LogMatch *match) {
    FactName name = match->pattern->fact;
    if (name == FACT_COUNT || parser_fact(parser, name) != 1)
        set_fact(parser, match, 1);
    else if (parser_facts(parser)->facts[name].meaning != match->pattern->meaning)
        parser_add(parser, parser_facts(parser), match, name, 0);
}

static void on_no(LogParser *parser, LogMatch *match) {
    set_fact(parser, match, 0);
}

static void on_positive(LogParser *parser, LogMatch *match) {
    if (match->values[0] > 0)
        on_yes(parser, match);
}

static void on_count(LogParser *parser, LogMatch *match) {
    if (match->pattern->fact != FACT_COUNT)
        parser_add(parser, parser_facts(parser), match, match->pattern->fact, 1);
}

static void on_switch(LogParser *parser, LogMatch *match) {
    text_lower(match->word);
    bool on = text_equal(match->word, "enabled");
    if (on || text_equal(match->word, "disabled") || text_to_flag(match->word, &on))
        snprintf(match->word, sizeof match->word, "%s", on ? "on" : "off");
    else if (!text_equal(match->word, "auto"))
        return;
    on_setting(parser, match);
    if (text_equal(match->word, "on"))
        on_yes(parser, match);
}

static const NamedAction PLAIN_ACTIONS[] = {
    {"setting", on_setting},   {"value", on_value},   {"yes", on_yes},     {"no", on_no},
    {"positive", on_positive}, {"switch", on_switch}, {"count", on_count}, {0},
};

LogAction *log_action_named(const char *name) {
    static const NamedAction *const LISTS[] = {PLAIN_ACTIONS,     BUILD_ACTIONS,   DEVICE_ACTIONS,
                                               PLACEMENT_ACTIONS, REQUEST_ACTIONS, RELOAD_ACTIONS};
    for (size_t i = 0; i < COUNT_OF(LISTS); i++)
        for (const NamedAction *each = LISTS[i]; each->name; each++)
            if (text_equal(each->name, name))
                return each->action;
    return NULL;
}
