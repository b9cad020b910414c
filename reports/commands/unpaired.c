/* An unpaired comparison as a page and as JSON. Users' scripts rely on the JSON members, so none may be
 * removed or renamed. */
#include "reports/commands/unpaired.h"

#include <math.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "reports/commands/import.h"
#include "reports/run/sections.h"

static void write_json(const Unpaired *result, Buf *out) {
    cJSON *root = cJSON_CreateObject();
    json_add_text(root, "verdict", verdict_name(result->verdict));
    cJSON *rows = cJSON_AddArrayToObject(root, "rows");
    for (const UnpairedRow *row = result->rows; row < result->rows + result->row_count; row++) {
        cJSON *object = json_push_object(rows);
        summary_result_add_json(object, row->sides[HEAD]);
        json_add_text(object, "base_case", row->sides[BASE]->case_name);
        json_add_text(object, "metric", METRICS[row->metric].name);
        json_add_text(object, "unit", METRICS[row->metric].unit);
        cJSON_AddNumberToObject(object, "base", row->levels[BASE]);
        cJSON_AddNumberToObject(object, "head", row->levels[HEAD]);
        cJSON_AddNumberToObject(object, "slowdown_pct", row->slowdown.pct);
        cJSON_AddNumberToObject(object, "low", row->slowdown.low);
        cJSON_AddNumberToObject(object, "high", row->slowdown.high);
        cJSON_AddNumberToObject(object, "threshold_pct", row->threshold_pct);
        json_add_text(object, "verdict", verdict_name(row->verdict));
        cJSON_AddTrueToObject(object, "gated");
    }
    json_add_text(root, "pairing", UNPAIRED);
    findings_to_json(&result->notes.findings, root);
    json_emit(out, root);
}

static Change change_of_row(const UnpairedRow *row) {
    return change_of(row->metric, row->slowdown, row->levels[BASE], row->levels[HEAD], NAN);
}

static void add_row(Strings *cells, const UnpairedRow *row, bool with_target) {
    const SummaryResult *head = row->sides[HEAD];
    Buf name = {0};
    buf_puts(&name, row->same_case ? head->case_name : "various");
    if (with_target)
        buf_printf(&name, " (%s%s%s)", head->label, head->model ? " on " : "",
                   head->model ? head->model : "");
    strings_adopt(cells, buf_take(&name));
    strings_add(cells, metric_plain_name(row->metric));
    Change change = change_of_row(row);
    strings_adopt(cells, change_values_text(change));
    strings_adopt(cells, change_size_text(change));
    strings_adopt(cells, row->same_work ? change_interval_text(change) : xstrdup("other work"));
    strings_add(cells, change_verdict_name(row->metric, row->verdict));
}

/* It names the largest change among the rows that have the result's verdict. */
static char *headline(const Unpaired *result) {
    const UnpairedRow *largest = NULL;
    for (const UnpairedRow *row = result->rows; row < result->rows + result->row_count; row++)
        if (row->verdict == result->verdict &&
            (!largest || fabs(row->slowdown.pct) > fabs(largest->slowdown.pct)))
            largest = row;
    const char *opening = verdict_opening(result->verdict);
    if (!largest || result->verdict == VERDICT_UNSURE)
        return xprintf("%s: these figures neither show a slowdown nor rule one out.", opening);
    char *clause =
        change_clause(change_of_row(largest), largest->same_case ? largest->sides[HEAD]->case_name : NULL);
    char *text =
        xprintf("%s: %s. That is more than drift would explain, if nothing else differed.", opening, clause);
    free(clause);
    return text;
}

void report_unpaired(const ReportFormat *format, const Unpaired *result, char *const names[2], Buf *out) {
    if (!format->lay_out) {
        write_json(result, out);
        return;
    }
    Page page = {0};
    strings_adopt(page_add_block(&page, BLOCK_VERDICT, 0, 0), headline(result));
    for (size_t side = BASE; side <= HEAD; side++)
        strings_adopt(page_add_block(&page, BLOCK_TITLE, 0, 0),
                      xprintf("%s: %s", side_name(side), names[side]));
    bool several_targets = false;
    const SummaryResult *first = result->rows->sides[HEAD];
    for (size_t i = 0; i < result->row_count; i++)
        several_targets |= !text_equal(result->rows[i].sides[HEAD]->label, first->label) ||
                           !text_equal(result->rows[i].sides[HEAD]->model, first->model);
    Strings *cells = page_add_table(
        &page, (const char *const[]){"case", "metric", "base → head", "change", "interval", "verdict", NULL},
        6);
    for (size_t i = 0; i < result->row_count; i++)
        add_row(cells, &result->rows[i], several_targets);
    notes_add_findings(page_add_block(&page, BLOCK_LINES, 0, 0), &result->notes.findings);
    page_emit(&page, format, out);
}
