/* A gate's result for people: its comment, its job summary and its terminal output. */
#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "reports/gate/gate_report.h"
#include "reports/render/page.h"
#include "reports/render/wording.h"
#include "reports/run/guard_wording.h"
#include "reports/run/profile_section.h"

/* A page's level of detail is `most`: the most rows, notes or other items of one kind that it shows. It
 * starts at FULL_DETAIL, and is halved until the page fits. The longest text allowed shrinks with it. */
enum { FULL_DETAIL = 24, TEXT_BYTES_PER_ITEM = 100 };

char *gate_headline(const GateResult *result) {
    static const char *const ERROR_OPENINGS[] = {
        [GATE_FAULT_NONE] = "Error",
        [GATE_FAULT_BASE] = "Error in the base, and not in this change",
        [GATE_FAULT_HEAD] = "Error in this change",
    };
    const GateDetails *gate = &result->gate;
    switch (gate_outcome(result)) {
    case GATE_ERROR:
        return xprintf("%s: %.*s", ERROR_OPENINGS[gate->fault], (int)strcspn(result->error, "\n"),
                       result->error);
    case GATE_SKIPPED:
        return xprintf("Skipped: %s.", gate->skip_reason);
    case GATE_ACCEPTED:
        return xprintf("Accepted by %s: %s. %s", gate->accepted_by, gate->accept_reason, result->summary);
    default:
        return xstrdup(result->summary);
    }
}

char *gate_row_text(const GateRow *row) {
    if (!row->has_verdict || isnan(row->slowdown.pct))
        return xprintf("%s in %s could not be compared", row->metric_name, row->case_name);
    char *interval = interval_text(row->slowdown);
    char *text = xprintf("%s in %s is %s: %+.1f%% (%s)", row->metric_name, row->case_name,
                         verdict_name(row->verdict), row->slowdown.pct, interval);
    free(interval);
    return text;
}

char *gate_culprit_text(GateCulprit culprit) {
    const char *in = *culprit.within ? " in " : "";
    const char *since = culprit.slowdown_pct < 0 ? "Faster since" : "Since";
    if (culprit.is_one_commit)
        return xprintf("%s %.12s%s%s (%+.1f%%): %s", since, culprit.commit, in, culprit.within,
                       culprit.slowdown_pct, culprit.subject);
    return xprintf("%s the commits %.12s..%.12s%s%s (%+.1f%%), of which no single one could be named.", since,
                   culprit.good, culprit.commit, in, culprit.within, culprit.slowdown_pct);
}

static void add_row(Strings *cells, const GateRow *row) {
    strings_add(cells, row->case_name);
    strings_add(cells, row->metric_name);
    strings_adopt(cells, number_text(row->base));
    strings_adopt(cells, number_text(row->head));
    strings_adopt(cells, change_text(row->slowdown.pct));
    strings_adopt(cells, interval_text(row->slowdown));
    strings_adopt(cells, threshold_text(row->threshold_pct));
    strings_adopt(cells, xprintf(row->gated ? "%s" : "(%s)", verdict_name(row->verdict)));
}

/* The table has the gated rows. It also has memory and start-up times when they could not be gated. */
static bool is_in_table(const GateRow *row) {
    bool is_footprint = row->metric != METRIC_COUNT && (FOOTPRINT_METRICS & METRIC_BIT(row->metric));
    return row->has_verdict && (row->gated || is_footprint) && !guard_is_hidden(row->metric, row->verdict);
}

/* Lists the worst verdicts first. Returns how many rows were left out. */
static size_t add_table(Page *page, const GateResult *result, size_t most) {
    static const char *const HEADINGS[] = {"case",     "metric",    "base",    "head", "slowdown",
                                           "interval", "threshold", "verdict", NULL};
    Strings *cells = NULL;
    size_t shown = 0, left_out = 0;
    for (int verdict = VERDICT_BROKEN; verdict >= VERDICT_SAME; verdict--)
        for (const GateRow *row = result->rows; row < result->rows + result->row_count; row++) {
            if (!is_in_table(row) || row->verdict != (Verdict)verdict)
                continue;
            if (shown == most) {
                left_out++;
                continue;
            }
            if (!cells)
                cells = page_add_table(page, HEADINGS, 2);
            add_row(cells, row);
            shown++;
        }
    return left_out;
}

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

/* Returns how many of `count` items to show, and adds the rest to `*left_out`. */
static size_t show_at_most(size_t count, size_t most, size_t *left_out) {
    size_t shown = MIN(count, most);
    *left_out += count - shown;
    return shown;
}

/* Adds the culprits, the findings, what was not checked, and the gate's notes. Returns how many were left
 * out. */
static size_t add_notes(Strings *lines, const GateResult *result, size_t most) {
    size_t left_out = 0;
    size_t culprits = show_at_most(result->culprit_count, most, &left_out);
    size_t findings = show_at_most(result->findings.count, most / 2, &left_out);
    size_t unchecked = show_at_most(result->not_checked.count, most, &left_out);
    size_t notes = show_at_most(result->gate.notes.count, most, &left_out);
    for (size_t i = 0; i < culprits; i++)
        strings_adopt(lines, gate_culprit_text(result->culprits[i]));
    for (size_t i = 0; i < findings; i++)
        strings_adopt(lines, finding_text(&result->findings.items[i]));
    for (size_t i = 0; i < unchecked; i++)
        strings_adopt(lines, unchecked_text(result->not_checked.items[i]));
    for (size_t i = 0; i < notes; i++)
        strings_add(lines, result->gate.notes.items[i]);
    return left_out;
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

static Page gate_page(const GateResult *result, size_t most) {
    Page page = {0};
    strings_adopt(page_add_block(&page, BLOCK_VERDICT, 0, 0), gate_headline(result));
    /* The headline has an error's first line. The rest is usually the end of a build's log. */
    add_last_lines(&page, result->error + strcspn(result->error, "\n"), most);
    size_t left_out = add_changed_keys(&page, &result->gate, most);
    left_out += add_table(&page, result, most);
    section_profile(&page, &result->profile, MIN(most, MOST_FUNCTIONS_SHOWN));

    Strings lines = {0};
    if (gate_outcome(result) == GATE_UNSURE && result->has_gate && !result->gate.fail_on_unsure)
        strings_adopt(&lines,
                      xprintf("It does not pass, since a slowdown of %g%% or more could not be ruled out.",
                              LARGE_SLOWDOWN_PCT));
    if (most)
        notes_add_excerpt(&lines, result->excerpts);
    left_out += add_notes(&lines, result, most);
    if (left_out)
        strings_adopt(&lines, xprintf("%zu more rows and findings are in the JSON result.", left_out));
    if (*result->gate.base)
        strings_adopt(&lines, setup_line(result));
    if (lines.count)
        *page_add_block(&page, BLOCK_LINES, 0, 0) = lines;

    add_last_lines(&page, result->gate.reproduce, MIN(most, 2));
    shorten_all_cells(&page, TEXT_BYTES_PER_ITEM * (most + 2));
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
