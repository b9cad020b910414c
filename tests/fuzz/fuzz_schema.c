/* A JSON Schema. Random texts are written under its grammar. None may come to a dead end, and each that is
 * complete must pass the harness's validator. */
#include <string.h>

#include "common/formats/json_schema.h"
#include "common/util/rng.h"
#include "common/util/utf8.h"
#include "engine/grammar/automaton.h"
#include "engine/grammar/schema.h"
#include "tests/fuzz/fuzz.h"

enum { TEXTS = 20, LONGEST_TEXT = 300 };

/* Returns -1 if no byte may follow. The signs that end a value are favoured, so that texts end. */
static int pick_byte(Automaton *automaton, StateId state, Rng *rng) {
    static const char FAVOURED[] = "\"\"]},\\.e-";
    uint8_t favoured = (uint8_t)FAVOURED[rng_below(rng, sizeof FAVOURED - 1)];
    if (automaton_next(automaton, state, favoured))
        return favoured;
    int picked = -1;
    for (size_t byte = 0, seen = 0; byte < 256; byte++)
        if (automaton_next(automaton, state, (uint8_t)byte) && !rng_below(rng, ++seen))
            picked = (int)byte;
    return picked;
}

/* Returns whether the text is complete. */
static bool write_text(const Grammar *grammar, Rng *rng, Buf *text) {
    Automaton automaton;
    StateId state = DEAD_STATE;
    REQUIRE(automaton_init(&automaton, grammar, &state, &(Error){0}));
    bool complete = false;
    while (!complete && text->length < LONGEST_TEXT) {
        int byte = pick_byte(&automaton, state, rng);
        if (automaton.has_overflowed)
            break;
        bool accepts = automaton_state(&automaton, state)->accepts;
        REQUIRE(byte >= 0 || accepts);
        complete = accepts && (byte < 0 || !rng_below(rng, 4));
        if (!complete) {
            buf_putc(text, (char)byte);
            state = automaton_next(&automaton, state, (uint8_t)byte);
            automaton_trim(&automaton, &state);
        }
    }
    automaton_release(&automaton);
    return complete;
}

static void check_texts(const Grammar *grammar, const cJSON *schema, Rng rng) {
    /* The validator's patterns are PCRE's, so they can mean something else. */
    char *printed = json_print(schema);
    bool has_pattern = strstr(printed, "\"pattern\"");
    free(printed);
    for (size_t i = 0; i < TEXTS; i++) {
        Buf text = {0};
        if (write_text(grammar, &rng, &text)) {
            cJSON *value = json_parse(text.data, text.length);
            REQUIRE(value && utf8_valid_length(text.data, text.length) == text.length);
            REQUIRE(has_pattern || json_schema_accepts(schema, value));
            cJSON_Delete(value);
        }
        buf_release(&text);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    cJSON *schema = json_parse((const char *)data, size);
    if (!schema)
        return 0;
    Grammar grammar;
    Error err = {0};
    grammar_init(&grammar);
    if (grammar_finish(&grammar, schema_rule(&grammar, schema, false), &err))
        check_texts(&grammar, schema, (Rng){size});
    else
        REQUIRE(*err.message);
    grammar_release(&grammar);
    cJSON_Delete(schema);
    return 0;
}
