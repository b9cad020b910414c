/* A gate's result for people: its comment, its job summary and its terminal output. */
#include <string.h>

#include "common/util/alloc.h"
#include "reports/gate/gate_report.h"
#include "reports/render/wording.h"
#include "reports/run/evidence.h"
#include "reports/run/guard_wording.h"

/* A page's level of detail is `most`: the most rows, notes or other items of one kind that it shows. It
 * starts at FULL_DETAIL, and is halved until the page fits. The longest text allowed shrinks with it. */
enum { FULL_DETAIL = 40, TEXT_BYTES_PER_ITEM = 60, SHORTEST_TEXT_BYTES = 200, MOST_LOG_LINES = 24 };

/* Adds the last `most` lines of `text` as a code block. */
static void add_last_lines(Page *page, const char *text, size_t most) {
    Strings lines = {0};
    strings_split(&lines, text, "\n");
    size_t shown = MIN(lines.count, most);
    if (shown) {
        Strings *cells = page_add_block(page, BLOCK_CODE, 0, 0);
        for (size_t i = lines.count - shown; i < lines.count; i++)
            strings_add(cells, lines.items[i]);
    }
    strings_release(&lines);
}

/* Quotes both sides' values of each key that the change alters. Returns how many keys were left out. */
static size_t add_changed_keys(Page *page, const GateDetails *gate, size_t most) {
    size_t shown = MIN(gate->changed_key_count, most);
    if (!shown)
        return gate->changed_key_count;
    strings_add(page_add_block(page, BLOCK_LINES, 0, 0),
                "This change alters how its own side is built or started, so check that it is still "
                "the same engine:");
    Strings *lines = page_add_block(page, BLOCK_CODE, 0, 0);
    for (const ChangedKey *change = gate->changed_keys; change < gate->changed_keys + shown; change++) {
        if (change->base)
            strings_adopt(lines, xprintf("base: %s = %s", change->key, change->base));
        if (change->head)
            strings_adopt(lines, xprintf("head: %s = %s", change->key, change->head));
    }
    return gate->changed_key_count - shown;
}

/* The line that names the two commits, the model and the machine. */
static char *setup_line(const GateResult *result) {
    Buf line = {0};
    buf_printf(&line, "Base %.12s, head %.12s", result->gate.base, result->gate.head);
    if (*result->model)
        buf_printf(&line, ", with %s", result->model);
    if (*result->cpu)
        buf_printf(&line, ", on %s", result->cpu);
    buf_putc(&line, '.');
    return buf_take(&line);
}

static void shorten_all_cells(Page *page, size_t longest) {
    for (Block *block = page->blocks; block < page->blocks + page->block_count; block++)
        for (size_t i = 0; i < block->cells.count; i++)
            shorten(block->cells.items[i], longest);
}

static void add_method(Page *page, const GateResult *result, size_t most) {
    char *excerpt = most ? excerpt_text(result->excerpts, false) : NULL;
    if (!excerpt && !*result->gate.base)
        return;
    Strings *lines = page_add_block(page, BLOCK_LINES, 0, 0);
    if (*result->gate.base)
        strings_adopt(lines, setup_line(result));
    if (excerpt)
        strings_adopt(lines, excerpt);
    add_last_lines(page, result->gate.reproduce, MIN(most, 2));
}

static Page gate_page(const GateResult *result, size_t most) {
    Page page = {0};
    Evidence evidence = {result, &result->profile, .most = most};
    gate_add_answer(&page, result);
    /* The headline has an error's first line. The rest is usually the end of a build's log. */
    add_last_lines(&page, result->error + strcspn(result->error, "\n"), MIN(most, MOST_LOG_LINES));
    evidence_add_moved_rows(&evidence, &page);
    evidence.left_out += add_changed_keys(&page, &result->gate, most);
    evidence_add_lines(&evidence, &page, &result->gate.notes);
    evidence_add_folds(&evidence, &page);
    page_add_fold(&page, xstrdup(*result->gate.reproduce ? "How it was measured, and how to repeat it"
                                                         : "How it was measured"));
    if (evidence.left_out)
        strings_adopt(page_add_block(&page, BLOCK_LINES, 0, 0),
                      xprintf("%zu more rows and findings are in the JSON result.", evidence.left_out));
    add_method(&page, result, most);
    page_drop_empty_fold(&page);
    shorten_all_cells(&page, SHORTEST_TEXT_BYTES + TEXT_BYTES_PER_ITEM * most);
    return page;
}

void report_gate(const ReportFormat *format, const GateResult *result, size_t limit, Buf *out) {
    if (!format->lay_out) {
        json_emit(out, cJSON_Duplicate(result->json, true));
        return;
    }
    Buf text = {0};
    for (size_t most = FULL_DETAIL;; most /= 2) {
        Page page = gate_page(result, most);
        buf_clear(&text);
        page_emit(&page, format, &text);
        if (text.length <= limit || !most)
            break;
    }
    buf_puts(out, buf_text(&text));
    buf_release(&text);
}
