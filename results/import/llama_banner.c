#include "results/import/llama_banner.h"

#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "results/text/decimal.h"

enum { SHORTEST_COMMIT = 7, LONGEST_COMMIT = 40, LONGEST_GPU_LIST = 300 };

typedef enum {
    BANNER_BUILD,
    BANNER_MODEL,        /* any model that is loaded, which may be a draft model */
    BANNER_SERVED_MODEL, /* the model that llama-server answers with */
    BANNER_DRAFT_START,  /* the next model that is loaded is a draft model */
    BANNER_GPU,
} BannerFact;

/* In each pattern, the first group is a build's number or a GPU's index, and the second is the value. */
enum { NUMBER_GROUP = 1, VALUE_GROUP = 2 };
#define NO_NUMBER "()"
#define COMMIT "([0-9a-f]*+)"
#define VALUE "\\s*+([^\n]{0,300}?)"

typedef struct BannerLine {
    BannerFact fact;
    Regex regex;
    const char *backends[4]; /* for a GPU: llama-bench's names for the back ends that print this line */
} BannerLine;

static BannerLine banner_lines[] = {
    {BANNER_BUILD, {.pattern = "(?:build\\s*+[=:]|version:)\\s*+" PRINTED_COUNT "\\s*+\\(" COMMIT}, {0}},
    {BANNER_BUILD, {.pattern = "build(?:_info)?\\s*+:\\s*+b" PRINTED_COUNT "-" COMMIT}, {0}},
    {BANNER_MODEL, {.pattern = "tensors\\s*+from" NO_NUMBER VALUE " \\(version"}, {0}},
    {BANNER_MODEL, {.pattern = "loading\\s*+model\\s*+from" NO_NUMBER VALUE "\n"}, {0}},
    {BANNER_MODEL, {.pattern = "model\\s*+:" NO_NUMBER VALUE "\nmodalities"}, {0}},
    {BANNER_SERVED_MODEL, {.pattern = "loading\\s*+model\\s*+'" NO_NUMBER VALUE "'"}, {0}},
    {BANNER_DRAFT_START, {.pattern = "loading\\s*+draft\\s*+model" NO_NUMBER "()"}, {0}},
    {BANNER_GPU, {.pattern = "Device\\s*+" PRINTED_COUNT ":" VALUE ", "}, {"CUDA", "ROCm", "HIP", "MUSA"}},
    {BANNER_GPU, {.pattern = "ggml_vulkan:\\s*+" PRINTED_COUNT "\\s*+=" VALUE " \\|"}, {"Vulkan"}},
    /* Since 2026 the name is "MTL0", which later builds follow with the chip in brackets. */
    {BANNER_GPU,
     {.pattern =
          "GPU\\s*+name:" NO_NUMBER "\\s*+(?|MTL\\d++ \\(([^\n]{1,300})\\)\n|MTL\\d++()|([^\n]{0,300}+)\n)"},
     {"Metal", "MTL"}},
    {BANNER_GPU,
     {.pattern = "using\\s*+device\\s*+(?:MTL0|Metal)\\s*+\\(" NO_NUMBER VALUE "\\)\\s*+[-(]"},
     {"Metal", "MTL"}},
    {BANNER_GPU, {.pattern = "picking\\s*+default\\s*+device:" NO_NUMBER VALUE "\n"}, {"Metal", "MTL"}},
    {BANNER_GPU, {.pattern = "MTL0\\s*+:" NO_NUMBER VALUE " \\(\\d++ MiB,"}, {"Metal", "MTL"}},
};

void llama_banner_set_build(SummaryResult *result, double number, const char *commit) {
    size_t length = commit ? strspn(commit, "0123456789abcdef") : 0;
    if (length < SHORTEST_COMMIT || length > LONGEST_COMMIT || result->version)
        return;
    result->version = xprintf("b%.0f-%.*s", number, (int)length, commit);
    result->revision.commit = xstrndup(commit, length);
}

static void replace_build(SummaryResult *known, double number, const char *commit) {
    free(known->version);
    known->version = NULL;
    revision_release(&known->revision);
    llama_banner_set_build(known, number, commit);
}

static void replace_model(SummaryResult *known, char *path) {
    /* Where lines were joined, the next line follows the file's name. */
    static const char *const EXTENSIONS[] = {".gguf", ".bin"};
    for (size_t i = 0; i < COUNT_OF(EXTENSIONS); i++) {
        char *extension = strstr(path, EXTENSIONS[i]);
        if (extension) {
            extension[strlen(EXTENSIONS[i])] = '\0';
            break;
        }
    }
    summary_result_set_text(&known->model, *path == '\'' ? path + 1 : path);
}

/* The GPU with index 0 starts a new list. An empty name leaves the hardware unknown. */
static void add_gpu(SummaryResult *known, double index, const char *name) {
    bool continues = index > 0 && known->hardware && strlen(known->hardware) < LONGEST_GPU_LIST;
    char *list = continues ? xprintf("%s, %s", known->hardware, name) : xstrdup(name);
    free(known->hardware);
    known->hardware = NULL;
    summary_result_set_text(&known->hardware, list);
    free(list);
}

static void read_line(LlamaBanner *banner, const BannerLine *line, const RegexMatch *match) {
    double number = printed_number(match, NUMBER_GROUP);
    char *copy = regex_group_copy(match, VALUE_GROUP), *value = text_trim(copy);
    switch (line->fact) {
    case BANNER_BUILD:
        banner->is_loading_draft = false;
        replace_build(&banner->known, number, value);
        break;
    case BANNER_MODEL:
        if (!banner->is_loading_draft)
            replace_model(&banner->known, value);
        break;
    case BANNER_SERVED_MODEL:
        banner->is_loading_draft = false;
        replace_model(&banner->known, value);
        break;
    case BANNER_DRAFT_START:
        banner->is_loading_draft = true;
        break;
    case BANNER_GPU:
        banner->gpu_line = line;
        add_gpu(&banner->known, number, value);
        break;
    }
    free(copy);
}

/* A table whose back end did not print the GPU's line is from another build, and perhaps another machine. */
static bool may_have_used_gpus(const SummaryResult *result, const BannerLine *gpu_line) {
    const char *used = json_text(result->settings, "backends");
    if (!used)
        return true;
    for (size_t i = 0; i < COUNT_OF(gpu_line->backends); i++)
        if (gpu_line->backends[i] && strstr(used, gpu_line->backends[i]))
            return true;
    return false;
}

static void describe(SummaryResult *result, const LlamaBanner *banner) {
    /* koboldcpp embeds llama.cpp, and has versions of its own. */
    bool is_llama_cpp = text_after(result->name, "llama") != NULL;
    if (!is_llama_cpp && !text_equal(result->name, "koboldcpp"))
        return;
    const SummaryResult *known = &banner->known;
    if (!result->model)
        summary_result_set_text(&result->model, known->model);
    if (!result->hardware && banner->gpu_line && may_have_used_gpus(result, banner->gpu_line))
        summary_result_set_text(&result->hardware, known->hardware);
    /* llama-bench names its build after its results, so an earlier build line is another program's. */
    if (is_llama_cpp && !result->version && !text_equal(result->name, "llama-bench")) {
        summary_result_set_text(&result->version, known->version);
        summary_result_set_text(&result->revision.commit, known->revision.commit);
    }
}

/* If there is no further match, `match->start` becomes SIZE_MAX. */
static void find_next(BannerLine *line, const char *text, size_t length, size_t from, RegexMatch *match) {
    if (!regex_find(&line->regex, text, length, from, match))
        match->start = SIZE_MAX;
}

static size_t earliest_match(const RegexMatch *matches, size_t count) {
    size_t earliest = 0;
    for (size_t i = 1; i < count; i++)
        if (matches[i].start < matches[earliest].start)
            earliest = i;
    return earliest;
}

void llama_banner_describe(LlamaBanner *banner, SummaryTable *summary, size_t first, const char *text) {
    size_t length = strlen(text);
    RegexMatch next[COUNT_OF(banner_lines)]; /* the next match of each kind of line */
    for (size_t i = 0; i < COUNT_OF(banner_lines); i++)
        find_next(&banner_lines[i], text, length, 0, &next[i]);
    for (size_t described = first;;) {
        size_t i = earliest_match(next, COUNT_OF(next));
        size_t result_at = described < summary->count ? summary->entries[described].at : SIZE_MAX;
        if (next[i].start < result_at) {
            read_line(banner, &banner_lines[i], &next[i]);
            find_next(&banner_lines[i], text, length, next[i].end, &next[i]);
        } else if (described < summary->count) {
            describe(&summary->entries[described++], banner);
            banner->is_loading_draft = false;
        } else {
            return;
        }
    }
}

void llama_banner_release(LlamaBanner *banner) {
    summary_result_release(&banner->known);
}
