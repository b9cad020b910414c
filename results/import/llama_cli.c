/* Imports the line that llama-cli prints after each answer, which has no token counts:
 *
 *     [ Prompt: 412.6 t/s | Generation: 27.9 t/s ]
 */
#include <math.h>
#include <string.h>

#include "results/import/importer.h"
#include "results/text/decimal.h"

static void read_text(SummaryTable *summary, const char *text) {
    static Regex line = {.pattern = "Prompt:\\s*" PRINTED_REAL
                                    "\\s*t/s\\s*\\|\\s*Generation:\\s*" PRINTED_REAL "\\s*t/s"};
    size_t length = strlen(text);
    RegexMatch match;
    for (size_t from = 0; regex_find(&line, text, length, from, &match); from = match.end) {
        SummaryResult *result = importer_add(summary, "llama.cpp", match.start);
        importer_set_phase(result, METRIC_PROMPT_TPS, NAN, printed_number(&match, 1));
        /* llama-cli prints a rate of a million for an answer of one token, and importer_rate rejects that. */
        double rate = printed_number(&match, 2);
        importer_set_phase(result, METRIC_GEN_TPS, NAN, importer_rate(rate, 1, 1000 / rate));
    }
}

const Importer LLAMA_CLI = {"llama-cli's summary", .read_text = read_text};
