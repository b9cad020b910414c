#include "results/import/llama_banner.h"

#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "results/text/scan.h"

enum { SHORTEST_COMMIT = 7, LONGEST_COMMIT = 40, LONGEST_FACT = 300 };

typedef enum { BUILD, MODEL, SERVED_MODEL, DRAFT, GPU } Fact;

/* The value follows the pattern, and ends before `end`. A build's pattern has its number, and a GPU's its
 * index. `backends` are llama-bench's names for those that print a GPU so. */
static const struct {
    Fact fact;
    const char *pattern, *end, *backends[4];
} CLUES[] = {
    {BUILD, "build = % (", ")", {0}},
    {BUILD, "build : % (", ")", {0}},
    {BUILD, "build : b%-", "\n", {0}},
    {BUILD, "build_info: b%-", "\n", {0}},
    {BUILD, "version: % (", ")", {0}},
    {MODEL, "tensors from ", " (version", {0}},
    {MODEL, "loading model from ", "\n", {0}},
    {SERVED_MODEL, "loading model '", "'", {0}},
    {DRAFT, "loading draft model", "", {0}},
    {MODEL, "model : ", "\nmodalities", {0}},
    {GPU, "Device %: ", ", ", {"CUDA", "ROCm", "HIP", "MUSA"}},
    {GPU, "ggml_vulkan: % = ", " |", {"Vulkan"}},
    {GPU, "GPU name: ", "\n", {"Metal", "MTL"}},
};

typedef struct {
    const char *start, *value; /* NULL if there is no further match */
    double number;
} Match;

typedef struct {
    SummaryResult entry;
    size_t gpu_clue;
    bool drafting; /* the model that is being loaded is a draft */
} Known;

void banner_set_build(SummaryResult *entry, double number, const char *commit) {
    size_t length = commit ? strspn(commit, "0123456789abcdef") : 0;
    if (length < SHORTEST_COMMIT || length > LONGEST_COMMIT || entry->version)
        return;
    entry->version = xprintf("b%.0f-%.*s", number, (int)length, commit);
    entry->revision.commit = xstrndup(commit, length);
}

static void advance(Match *match, size_t clue, const char *from) {
    match->value = scan_find(from, CLUES[clue].pattern, &match->number, &match->start);
}

static void learn(Known *all_known, size_t clue, const Match *match) {
    Fact fact = CLUES[clue].fact;
    all_known->drafting = fact == DRAFT || (all_known->drafting && (fact == MODEL || fact == GPU));
    if (all_known->drafting && fact != GPU)
        return;
    SummaryResult *known = &all_known->entry;
    char *value = xstrndup(match->value, strnlen(match->value, LONGEST_FACT));
    char *end = strstr(value, CLUES[clue].end);
    if (fact == BUILD) {
        free(known->version);
        known->version = NULL;
        revision_release(&known->revision);
        banner_set_build(known, match->number, value);
    } else if (end && !memchr(value, '\n', (size_t)(end - value))) {
        *end = '\0';
        /* Joined lines leave the next one behind a file's name. */
        if ((end = strstr(value, ".gguf")) || (end = strstr(value, ".bin")))
            end[end[1] == 'g' ? 5 : 4] = '\0';
        bool further = match->number > 0 && known->hardware && strlen(known->hardware) < LONGEST_FACT;
        char *all = xprintf("%s%s%s", further ? known->hardware : "", further ? ", " : "",
                            text_trim(value + (*value == '\'')));
        all_known->gpu_clue = fact == GPU ? clue : all_known->gpu_clue;
        summary_result_set_text(fact == GPU ? &known->hardware : &known->model, all);
        free(all);
    }
    free(value);
}

/* A table of another back end is from another build, and so perhaps from another machine. */
static bool may_use_gpu(const SummaryResult *entry, size_t clue) {
    const char *used = json_text(entry->settings, "backends");
    for (size_t i = 0; used && i < COUNT_OF(CLUES[clue].backends); i++)
        if (CLUES[clue].backends[i] && strstr(used, CLUES[clue].backends[i]))
            return true;
    return !used;
}

static void describe(SummaryResult *entry, const SummaryResult *known, size_t gpu_clue) {
    if (!text_after(entry->name, "llama"))
        return;
    summary_result_set_text(&entry->model, entry->model ? NULL : known->model);
    summary_result_set_text(&entry->hardware,
                            entry->hardware || !may_use_gpu(entry, gpu_clue) ? NULL : known->hardware);
    /* llama-bench names its build after its results. */
    if (!entry->version && !text_equal(entry->name, "llama-bench")) {
        summary_result_set_text(&entry->version, known->version);
        summary_result_set_text(&entry->revision.commit, known->revision.commit);
    }
}

void banner_describe(SummaryTable *summary, const char *text) {
    Match matches[COUNT_OF(CLUES)] = {0};
    for (size_t i = 0; i < COUNT_OF(CLUES); i++)
        advance(&matches[i], i, text);
    Known known = {0};
    for (size_t done = 0; done < summary->count;) {
        Match *next = NULL;
        for (Match *each = matches; each < matches + COUNT_OF(CLUES); each++)
            if (each->value && each->start < (next ? next->start : text + summary->entries[done].at))
                next = each;
        if (next) {
            learn(&known, (size_t)(next - matches), next);
            advance(next, (size_t)(next - matches), next->value);
        } else {
            describe(&summary->entries[done++], &known.entry, known.gpu_clue);
            known.drafting = false;
        }
    }
    summary_result_release(&known.entry);
}
