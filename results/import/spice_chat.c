/* Imports the line that `spice chat` prints after each answer. It has no time for the prompt alone.
 *
 *     Time: 3.50s (first token 0.30s). Tokens: 120. Prompt: 40. Completion: 80
 * (25.00/s). */
#include <string.h>

#include "results/import/importer.h"
#include "results/text/decimal.h"

static void read_text(SummaryTable *summary, const char *text) {
    static Regex line = {.pattern = "Time:\\s*" PRINTED_REAL "s\\s*\\(first\\s*token\\s*" PRINTED_REAL
                                    "s\\)\\.\\s*Tokens:\\s*\\d+\\.\\s*Prompt:\\s*" PRINTED_COUNT
                                    "\\.\\s*Completion:\\s*" PRINTED_COUNT "\\s*\\(" PRINTED_REAL "/s"};
    enum { TOTAL_S = 1, FIRST_TOKEN_S, PROMPT_TOKENS, TOKENS, RATE };
    size_t length = strlen(text);
    RegexMatch match;
    for (size_t from = 0; regex_find(&line, text, length, from, &match); from = match.end) {
        SummaryResult *result = importer_add(summary, "spice", match.start);
        summary_result_set_dimensions(result,
                                      (CaseDimensions){.prompt_tokens = printed_number(&match, PROMPT_TOKENS),
                                                       .tokens = printed_number(&match, TOKENS)});
        summary_result_set(result, METRIC_GEN_TPS, printed_number(&match, RATE));
        summary_result_set(result, METRIC_TTFT_MS, 1000 * printed_number(&match, FIRST_TOKEN_S));
        summary_result_set(result, METRIC_E2E_MS, 1000 * printed_number(&match, TOTAL_S));
    }
}

const Importer SPICE_CHAT = {"spice chat", .read_text = read_text};
