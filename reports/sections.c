#include "reports/sections.h"

#include <math.h>

#include "common/base/alloc.h"
#include "common/base/text.h"

Strings *page_add_block(Page *page, BlockKind kind, size_t columns, size_t text_columns) {
    Block *block = PUSH(page->blocks, page->block_count);
    *block = (Block){.kind = kind, .columns = columns, .text_columns = text_columns};
    return &block->cells;
}

Strings *page_add_table(Page *page, const char *const *headings, size_t text_columns) {
    Strings *cells = page_add_block(page, BLOCK_TABLE, 0, text_columns);
    for (; *headings; headings++)
        strings_add(cells, *headings);
    page->blocks[page->block_count - 1].columns = cells->count;
    return cells;
}

void page_link(Page *page, char *url) {
    Block *block = &page->blocks[page->block_count - 1];
    while (block->links.count + 1 < block->cells.count)
        strings_adopt(&block->links, NULL);
    strings_adopt(&block->links, url);
}

Strings *page_add_chart(Page *page, Chart *chart) {
    Strings *caption = page_add_block(page, BLOCK_CHART, 0, 0);
    page->blocks[page->block_count - 1].chart = chart;
    strings_add(caption, chart->title);
    return caption;
}

static void add_engine_line(Strings *lines, const Subject *subject) {
    enum { MOST_SETTINGS = 8 };
    Buf line = {0};
    buf_printf(&line, "%s%s%s", subject->engine ? subject->engine : "unnamed engine",
               subject->version ? " " : "", subject->version ? subject->version : "");
    size_t shown = 0;
    const cJSON *setting = NULL;
    cJSON_ArrayForEach(setting, subject->settings) {
        char *value = cJSON_IsString(setting) ? xstrdup(setting->valuestring) : json_print(setting);
        if (shown++ < MOST_SETTINGS)
            buf_printf(&line, "%s%s=%.40s", shown == 1 ? ": " : " ", setting->string, value);
        free(value);
    }
    buf_puts(&line, shown > MOST_SETTINGS ? " ..." : "");
    strings_adopt(lines, buf_take(&line));
}

void page_add_title(Page *page, const Subject *subject, const char *role) {
    Strings *title = page_add_block(page, BLOCK_TITLE, 0, 0);
    strings_adopt(title, xprintf("%s%s%s%s", role, subject->label, subject->model ? " on " : "",
                                 subject->model ? subject->model : ""));
    add_engine_line(title, subject);
}

static bool paired_alike(const Measurement *a, const Measurement *b) {
    return a->complete && b->complete && a->method.pairing == b->method.pairing &&
           text_equal(a->method.reason, b->method.reason);
}

void notes_add_pairings(Strings *notes, const Run *run) {
    const Measurement *end = run->measurements + run->measurement_count;
    for (const Measurement *each = run->measurements; each < end; each++) {
        Strings names = {0};
        for (const Measurement *other = run->measurements;
             other < end && (other >= each || !paired_alike(each, other)); other++)
            if (paired_alike(each, other))
                strings_add(&names, other->spec.name);
        char *cases = strings_join(&names, ", ");
        if (names.count)
            strings_adopt(notes, xprintf("Pairing%s%s: %s, since %s.",
                                         names.count < run->measurement_count ? " for " : "",
                                         names.count < run->measurement_count ? cases : "",
                                         pairing_name(each->method.pairing), each->method.reason));
        free(cases);
        strings_release(&names);
    }
}

char *finding_text(const Finding *finding) {
    if (!finding->is_cause)
        return xprintf("Warning (%s): %s. %s", finding->code, finding->evidence, finding->remedy);
    char *cost =
             !(finding->cost_pct >= 0.5) ? xstrdup("") : xprintf(", %.0f%% of the time", finding->cost_pct),
         *text = xprintf("Cause (%s, %s%s): %s. %s", finding->code, finding->proven ? "proven" : "suspected",
                         cost, finding->evidence, finding->remedy);
    free(cost);
    return text;
}

void notes_add_findings(Strings *notes, const Findings *findings) {
    for (size_t i = 0; i < findings->count; i++)
        strings_adopt(notes, finding_text(&findings->items[i]));
}

char *number_text(double value) {
    if (isnan(value) || value == 0)
        return xstrdup(value == 0 ? "0" : "-");
    double size = fabs(value);
    return xprintf("%.*f", size >= 100 ? 0 : size >= 10 ? 1 : size >= 1 ? 2 : size >= 0.1 ? 3 : 4, value);
}

char *duration_text(double seconds) {
    if (seconds <= 170)
        return xprintf("%.0fs", seconds <= 10 ? ceil(seconds) : 10 * ceil(seconds / 10));
    return seconds <= 7200 ? xprintf("%.0fm", ceil(seconds / 60)) : xprintf("%.0fh", ceil(seconds / 3600));
}
