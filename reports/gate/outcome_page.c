/* A result for people: the gate's comment, its job summary and its terminal output. */
#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "reports/gate/outcome.h"
#include "reports/render/page.h"
#include "reports/render/wording.h"
#include "reports/run/guard_wording.h"

/* The most items of one kind. A text gets a hundred bytes for each. */
enum { FULL_DETAIL = 24, BYTES_PER_ITEM = 100 };

static const char *text_of(const cJSON *object, const char *path) {
    const char *text = cJSON_GetStringValue(json_find(object, path));
    return text ? text : "";
}

static Slowdown slowdown_of(const cJSON *row) {
    return (Slowdown){json_number(row, "slowdown_pct", NAN), json_number(row, "low", NAN),
                      json_number(row, "high", INFINITY)};
}

char *outcome_headline(const cJSON *result) {
    const char *error = text_of(result, "error"), *fault = text_of(result, "gate.fault");
    switch (outcome_of(result)) {
    case OUTCOME_ERROR:
        return xprintf("%s: %.*s",
                       text_equal(fault, "base")   ? "Error in the base, and not in this change"
                       : text_equal(fault, "head") ? "Error in this change"
                                                   : "Error",
                       (int)strcspn(error, "\n"), error);
    case OUTCOME_SKIPPED:
        return xprintf("Skipped: %s.", text_of(result, "gate.skipped"));
    case OUTCOME_ACCEPTED:
        return xprintf("Accepted by %s: %s. %s", text_of(result, "gate.accepted.by"),
                       text_of(result, "gate.accepted.reason"), text_of(result, "summary"));
    default:
        return xstrdup(text_of(result, "summary"));
    }
}

char *outcome_row_text(const cJSON *row) {
    Slowdown slowdown = slowdown_of(row);
    char *interval = interval_text(slowdown),
         *text = isnan(slowdown.pct)
                     ? xprintf("%s in %s could not be compared", text_of(row, "metric"), text_of(row, "case"))
                     : xprintf("%s in %s is %s: %+.1f%% (%s)", text_of(row, "metric"), text_of(row, "case"),
                               text_of(row, "verdict"), slowdown.pct, interval);
    free(interval);
    return text;
}

static void add_cells(Strings *cells, const cJSON *row) {
    Slowdown slowdown = slowdown_of(row);
    strings_add(cells, text_of(row, "case"));
    strings_add(cells, text_of(row, "metric"));
    strings_adopt(cells, number_text(json_number(row, "base", NAN)));
    strings_adopt(cells, number_text(json_number(row, "head", NAN)));
    strings_adopt(cells, change_text(slowdown.pct));
    strings_adopt(cells, interval_text(slowdown));
    strings_adopt(cells, threshold_text(json_number(row, "threshold_pct", NAN)));
    strings_adopt(cells, xprintf(json_flag(row, "gated", false) ? "%s" : "(%s)", text_of(row, "verdict")));
}

/* The footprint is shown even where it could not be judged. */
static bool is_listed(const cJSON *row) {
    Metric metric;
    bool of_footprint = metric_parse(text_of(row, "metric"), &metric, &(Error){0}) &&
                        (FOOTPRINT_METRICS & METRIC_BIT(metric));
    return (json_flag(row, "gated", false) || of_footprint) &&
           !guard_is_quiet(text_of(row, "metric"), text_of(row, "verdict"));
}

/* The gated rows, worst verdict first. Returns how many were left out. */
static size_t add_table(Page *page, const cJSON *result, size_t most) {
    static const char *const HEADINGS[] = {"case",     "metric",    "base",    "head", "slowdown",
                                           "interval", "threshold", "verdict", NULL};
    Strings *cells = NULL;
    size_t count = 0;
    const cJSON *row = NULL;
    for (int verdict = VERDICT_BROKEN; verdict >= 0; verdict--)
        cJSON_ArrayForEach(row, json_get(result, "rows")) {
            if (is_listed(row) && text_equal(text_of(row, "verdict"), verdict_name((Verdict)verdict)) &&
                count++ < most)
                add_cells(cells = cells ? cells : page_add_table(page, HEADINGS, 2), row);
        }
    return count - MIN(count, most);
}

char *outcome_culprit_text(const cJSON *culprit) {
    double pct = json_number(culprit, "slowdown_pct", NAN);
    const char *within = text_of(culprit, "within"), *in = *within ? " in " : "";
    if (text_equal(text_of(culprit, "kind"), "commit"))
        return xprintf("Since %.12s%s%s (%+.1f%%): %s", text_of(culprit, "commit"), in, within, pct,
                       text_of(culprit, "subject"));
    return xprintf("Since the commits %.12s..%.12s%s%s (%+.1f%%), of which no single one could be named.",
                   text_of(culprit, "good"), text_of(culprit, "commit"), in, within, pct);
}

char *outcome_finding_text(const cJSON *finding) {
    return finding_text(&(Finding){text_of(finding, "code"), (char *)text_of(finding, "evidence"),
                                   (char *)text_of(finding, "remedy"), json_flag(finding, "cause", false),
                                   text_equal(text_of(finding, "certainty"), "proven"),
                                   .cost_pct = json_number(finding, "cost_pct", NAN)});
}

static char *note_line(const cJSON *note) {
    return xstrdup(cJSON_IsString(note) ? note->valuestring : "");
}

static char *unchecked_line(const cJSON *what) {
    return unchecked_text(cJSON_IsString(what) ? what->valuestring : "");
}

/* Returns how many were left out. */
static size_t add_lines(Strings *lines, const cJSON *list, char *(*line_of)(const cJSON *), size_t most) {
    size_t count = 0;
    const cJSON *item = NULL;
    cJSON_ArrayForEach(item, list) {
        if (count++ < most)
            strings_adopt(lines, line_of(item));
    }
    return count - MIN(count, most);
}

static void add_code(Page *page, const char *text, size_t most) {
    Strings lines = {0};
    strings_split(&lines, text, "\n");
    Strings *cells = lines.count && most ? page_add_block(page, BLOCK_CODE, 0, 0) : NULL;
    for (size_t i = lines.count - MIN(lines.count, most); i < lines.count; i++)
        strings_add(cells, lines.items[i]);
    strings_release(&lines);
}

/* As a diff of the two files. Returns how many were left out. */
static size_t add_changed_keys(Page *page, const cJSON *changes, size_t most) {
    size_t count = 0;
    Strings *lines = NULL;
    const cJSON *change = NULL;
    cJSON_ArrayForEach(change, changes) {
        if (count++ >= most)
            continue;
        if (!lines) {
            strings_add(page_add_block(page, BLOCK_LINES, 0, 0),
                        "This change alters how its own side is built or started, so check that it is still "
                        "the same engine:");
            lines = page_add_block(page, BLOCK_CODE, 0, 0);
        }
        for (size_t side = BASE; side <= HEAD; side++)
            if (json_text(change, side_name(side)))
                strings_adopt(lines, xprintf("%s: %s = %s", side_name(side), text_of(change, "key"),
                                             text_of(change, side_name(side))));
    }
    return count - MIN(count, most);
}

static Page page_of_outcome(const cJSON *result, size_t most) {
    Page page = {0};
    const cJSON *gate = json_get(result, "gate");
    strings_adopt(page_add_block(&page, BLOCK_VERDICT, 0, 0), outcome_headline(result));
    const char *error = text_of(result, "error");
    add_code(&page, error + strcspn(error, "\n"), most);
    size_t left_out = add_changed_keys(&page, json_get(gate, "changed_keys"), most);
    left_out += add_table(&page, result, most);
    Strings lines = {0};
    if (outcome_of(result) == OUTCOME_UNSURE && gate && !json_flag(gate, "fail_on_unsure", false))
        strings_adopt(&lines,
                      xprintf("It does not pass, since a slowdown of %g%% or more could not be ruled out.",
                              LARGE_SLOWDOWN_PCT));
    notes_add_excerpt(&lines, most ? json_get(result, "outputs") : NULL);
    left_out += add_lines(&lines, json_get(result, "culprits"), outcome_culprit_text, most);
    left_out += add_lines(&lines, json_get(result, "findings"), outcome_finding_text, most / 2);
    left_out += add_lines(&lines, json_get(result, "not_checked"), unchecked_line, most);
    left_out += add_lines(&lines, json_get(gate, "notes"), note_line, most);
    if (left_out)
        strings_adopt(&lines, xprintf("%zu more rows and findings are in the JSON result.", left_out));
    if (*text_of(gate, "base"))
        strings_adopt(
            &lines, xprintf("Base %.12s, head %.12s%s%s%s%s.", text_of(gate, "base"), text_of(gate, "head"),
                            *text_of(result, "rows.model") ? ", with " : "", text_of(result, "rows.model"),
                            *text_of(result, "machine.cpu") ? ", on " : "", text_of(result, "machine.cpu")));
    if (lines.count)
        *page_add_block(&page, BLOCK_LINES, 0, 0) = lines;
    add_code(&page, text_of(gate, "reproduce"), MIN(most, 2));
    size_t longest = BYTES_PER_ITEM * (most + 2);
    for (Block *block = page.blocks; block < page.blocks + page.block_count; block++)
        for (char **cell = block->cells.items; cell < block->cells.items + block->cells.count; cell++)
            shorten(*cell, longest);
    return page;
}

void report_outcome(const ReportFormat *format, const cJSON *result, size_t limit, Buf *out) {
    if (!format->lay_out) {
        json_emit(out, cJSON_Duplicate(result, true));
        return;
    }
    Buf text = {0};
    for (size_t most = FULL_DETAIL;; most /= 2) {
        Page page = page_of_outcome(result, most);
        buf_clear(&text);
        page_emit(&page, format, &text);
        if (text.length <= limit || !most)
            break;
    }
    buf_puts(out, buf_text(&text));
    buf_release(&text);
}
