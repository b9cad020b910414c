/* The line that `spice chat` prints after each answer. It does not time the prompt alone. */
#include "results/import/importer.h"
#include "results/text/scan.h"

static void read_text(SummaryTable *summary, const char *text) {
    static const char LINE[] = "Time: #s (first token #s). Tokens: %. Prompt: %. Completion: % (#/s";
    enum { TOTAL_S, FIRST_S, ALL_TOKENS, PROMPT_TOKENS, TOKENS, RATE, NUMBERS };
    const char *start = NULL;
    double line[NUMBERS];
    for (const char *at = text; (at = scan_find(at, LINE, line, &start));) {
        SummaryResult *entry = importer_add(summary, "spice", (size_t)(start - text));
        summary_result_set_dimensions(
            entry, (CaseDimensions){.prompt_tokens = line[PROMPT_TOKENS], .tokens = line[TOKENS]});
        summary_result_set(entry, METRIC_GEN_TPS, line[RATE]);
        summary_result_set(entry, METRIC_TTFT_MS, 1000 * line[FIRST_S]);
        summary_result_set(entry, METRIC_E2E_MS, 1000 * line[TOTAL_S]);
    }
}

const Importer SPICE_CHAT = {"spice chat", .read_text = read_text};
