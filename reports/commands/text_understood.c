#include "reports/commands/text_understood.h"

#include <math.h>

#include "common/util/alloc.h"
#include "reports/render/wording.h"

/* The JSON has all the rows. */
enum { MOST_ROWS = 16 };

void text_understood_to_json(const Explanation *explanation, cJSON *root) {
    json_add_texts(root, "hardware", &explanation->hardware);
    cJSON *runs = cJSON_AddArrayToObject(root, "runs"), *figures = cJSON_AddArrayToObject(root, "figures");
    for (const TextRun *run = explanation->runs; run < explanation->runs + explanation->run_count; run++) {
        cJSON *object = json_push_object(runs);
        json_add_text(object, "name", run->name);
        json_add_text(object, "engine", run->engine);
        json_add_text(object, "version", run->version);
        json_add_text(object, "gpu", run->gpu);
        json_add_text(object, "placement", run->placement);
        json_add_size(object, "requests", run->requests);
        json_add_texts(object, "codes", &run->codes);
    }
    for (const TextFigures *each = explanation->figures;
         each < explanation->figures + explanation->figure_count; each++) {
        cJSON *object = json_push_object(figures);
        json_add_text(object, "name", each->name);
        cJSON_AddNumberToObject(object, "load_ms", each->load_ms);
        cJSON_AddNumberToObject(object, "prompt_tokens", each->prompt_tokens);
        cJSON_AddNumberToObject(object, "prompt_tps", each->prompt_tps);
        cJSON_AddNumberToObject(object, "tokens", each->tokens);
        cJSON_AddNumberToObject(object, "gen_tps", each->gen_tps);
    }
    json_add_texts(root, "stated_rates", &explanation->stated_rates);
}

static void add_list(Page *page, const char *label, const Strings *items) {
    if (!items->count)
        return;
    char *list = strings_join(items, ", ");
    strings_adopt(page_add_block(page, BLOCK_LINES, 0, 0), xprintf("%s: %s.", label, list));
    free(list);
}

static void note_rest(Page *page, size_t count) {
    if (count > MOST_ROWS)
        strings_adopt(page_add_block(page, BLOCK_LINES, 0, 0),
                      xprintf("--format json has the other %zu rows.", count - MOST_ROWS));
}

static const char *or_dash(const char *text) {
    return text && *text ? text : "-";
}

static void add_runs(Page *page, const Explanation *explanation) {
    static const char *const HEADINGS[] = {"run", "engine", "version", "GPU", "model", "findings", NULL};
    Strings *cells = page_add_table(page, HEADINGS, 6);
    for (size_t i = 0; i < MIN(explanation->run_count, MOST_ROWS); i++) {
        const TextRun *run = &explanation->runs[i];
        char *codes = strings_join(&run->codes, ", ");
        const char *row[] = {run->name, run->engine, run->version, run->gpu, run->placement, codes};
        for (size_t column = 0; column < COUNT_OF(row); column++)
            strings_add(cells, or_dash(row[column]));
        free(codes);
    }
    note_rest(page, explanation->run_count);
}

static char *count_text(double count) {
    return isnan(count) ? xstrdup("-") : xprintf("%.0f", count);
}

static void add_figures(Page *page, const Explanation *explanation) {
    static const char *const HEADINGS[] = {"timings",   "load ms", "prompt", "tok/s",
                                           "generated", "tok/s",   NULL};
    Strings *cells = page_add_table(page, HEADINGS, 1);
    for (size_t i = 0; i < MIN(explanation->figure_count, MOST_ROWS); i++) {
        const TextFigures *each = &explanation->figures[i];
        strings_add(cells, each->name);
        strings_adopt(cells, number_text(each->load_ms));
        strings_adopt(cells, count_text(each->prompt_tokens));
        strings_adopt(cells, number_text(each->prompt_tps));
        strings_adopt(cells, count_text(each->tokens));
        strings_adopt(cells, number_text(each->gen_tps));
    }
    note_rest(page, explanation->figure_count);
}

void text_understood_to_page(const Explanation *explanation, Page *page) {
    const TextRun *runs = explanation->runs;
    add_list(page, "Hardware", &explanation->hardware);
    add_list(page, "Speeds that it states", &explanation->stated_rates);
    if (explanation->run_count > 1 || (explanation->run_count && (runs->version || runs->placement)))
        add_runs(page, explanation);
    if (explanation->figure_count)
        add_figures(page, explanation);
}
