/* The line that llama-cli prints after each answer, which has no token counts. */
#include <math.h>

#include "results/import/importer.h"
#include "results/text/scan.h"

static void read_text(SummaryTable *summary, const char *text) {
    const char *start = NULL;
    double rates[2];
    for (const char *at = text; (at = scan_find(at, "Prompt: # t/s | Generation: # t/s", rates, &start));) {
        SummaryResult *entry = importer_add(summary, "llama.cpp", (size_t)(start - text));
        importer_set_phase(entry, METRIC_PROMPT_TPS, NAN, rates[0]);
        /* An answer of one token gets a million. */
        importer_set_phase(entry, METRIC_GEN_TPS, NAN, importer_rate(rates[1], 1, 1000 / rates[1]));
    }
}

const Importer LLAMA_CLI = {"llama-cli's summary", .read_text = read_text};
