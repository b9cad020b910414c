/* The timing lines of llama.cpp, llama-server and all that embed them. The name before a line has changed
 * many times, and is not read. */
#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "results/import/importer.h"
#include "results/text/scan.h"

enum { MOST_SLOTS = 256, LONGEST_TAG = 48, LONGEST_TAIL = 200 };

/* A prompt's line that waits for its generation's. */
typedef struct {
    const char *end; /* NULL once it has it, or its request has ended */
    double task;
    size_t entry;
} Prompt;

/* llama-server's task, named just before the line at `start` or, in 2024, after it. NaN if there is none. */
static double task_of(const char *text, const char *start) {
    double task = 0;
    for (const char *at = start - MIN(start - text, LONGEST_TAG); at < start; at++) {
        const char *end = scan(at, "task % | ", &task);
        if (end && (end == start || scan(end, "prompt ", NULL) == start))
            return task;
    }
    for (const char *at = start; *at && *at != '\n' && at - start < LONGEST_TAIL; at++)
        if (scan(at, "id_task=%", &task))
            return task;
    return NAN;
}

static bool ends_request(const char *from, const char *to) {
    size_t length = (size_t)(to - from);
    return memmem(from, length, "total time", 10) || memmem(from, length, "load time", 9);
}

/* The prompt of the generation at `start`, or NULL. `prompts` is a ring, to which `count` were added. */
static Prompt *find_prompt(Prompt *prompts, size_t count, double task, const char *start) {
    for (size_t back = 1; back <= MIN(count, MOST_SLOTS); back++) {
        Prompt *prompt = &prompts[(count - back) % MOST_SLOTS];
        if (prompt->task == task)
            return prompt->end ? prompt : NULL;
        if (back == 1 && isnan(task + prompt->task)) {
            if (prompt->end && ends_request(prompt->end, start))
                prompt->end = NULL;
            return prompt->end ? prompt : NULL;
        }
    }
    return NULL;
}

static void read_phases(SummaryTable *summary, const char *text, const char *lower) {
    Prompt prompts[MOST_SLOTS] = {0};
    size_t count = 0;
    const char *start = NULL;
    double line[2];
    for (const char *at = lower; (at = scan_find(at, "eval time = # ms / % ", line, &start));) {
        const char *rest = scan(at, *at == 'r' ? "runs" : "tokens", NULL);
        if (!rest)
            continue;
        /* The rate came in mid-2023. */
        double rates[2];
        double printed = scan(rest, " ( # ms per token , # tokens", rates) ? rates[1] : NAN;
        bool prompt = importer_is_prompt(text, text + (start - lower));
        double task = task_of(lower, start);
        Prompt *own = prompt ? NULL : find_prompt(prompts, count, task, start);
        SummaryResult *entry =
            own ? &summary->entries[own->entry] : importer_add(summary, "llama.cpp", (size_t)(start - lower));
        importer_set_phase(entry, prompt ? METRIC_PROMPT_TPS : METRIC_GEN_TPS, line[1],
                           importer_rate(printed, line[1], line[0]));
        if (own)
            own->end = NULL;
        if (prompt)
            prompts[count++ % MOST_SLOTS] = (Prompt){at, task, summary->count - 1};
    }
}

static void read_text(SummaryTable *summary, const char *text) {
    char *lower = xstrdup(text);
    text_lower(lower);
    read_phases(summary, text, lower);
    free(lower);
    /* The first versions had one time for all tokens. */
    const char *start = NULL;
    double line[2];
    for (const char *at = text; (at = scan_find(at, "predict time = # ms / # ms per token", line, &start));)
        importer_set_phase(importer_add(summary, "llama.cpp", (size_t)(start - text)), METRIC_GEN_TPS, NAN,
                           1000 / line[1]);
}

const Importer LLAMA_TIMINGS = {"llama.cpp timing lines", .read_text = read_text};
