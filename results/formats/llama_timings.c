/* The timing lines of llama.cpp, llama-server and all that embed them. The name before a line has changed
 * many times, and is not read. */
#include <math.h>
#include <string.h>

#include "results/formats/importer.h"
#include "results/formats/scan.h"

static bool ends_request(const char *from, const char *to) {
    size_t length = (size_t)(to - from);
    return memmem(from, length, "total time", 10) || memmem(from, length, "load time", 9);
}

static void read_phases(Sheet *sheet, const char *text) {
    const char *prompt_end = NULL, *start = NULL;
    double line[2];
    for (const char *at = text; (at = scan_find(at, "eval time = # ms / % ", line, &start));) {
        const char *rest = scan(at, *at == 'r' ? "runs" : "tokens", NULL);
        if (!rest)
            continue;
        /* The rate came in mid-2023. */
        double rates[2];
        double printed = scan(rest, " ( # ms per token , # tokens", rates) ? rates[1] : NAN;
        bool prompt = scan_follows(text, start, "prompt");
        if (prompt || !prompt_end || ends_request(prompt_end, start))
            sheet_add(sheet, "llama.cpp", (size_t)(start - text));
        importer_set_phase(&sheet->entries[sheet->count - 1], prompt ? METRIC_PROMPT_TPS : METRIC_GEN_TPS,
                           line[1], importer_rate(printed, line[1], line[0]));
        prompt_end = prompt ? at : NULL;
    }
}

static void read_text(Sheet *sheet, const char *text) {
    read_phases(sheet, text);
    /* The first versions had one time for all tokens. */
    const char *start = NULL;
    double line[2];
    for (const char *at = text; (at = scan_find(at, "predict time = # ms / # ms per token", line, &start));)
        importer_set_phase(sheet_add(sheet, "llama.cpp", (size_t)(start - text)), METRIC_GEN_TPS, NAN,
                           1000 / line[1]);
}

const Importer LLAMA_TIMINGS = {"llama.cpp timing lines", .read_text = read_text};
