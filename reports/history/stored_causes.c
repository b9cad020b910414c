/* What a stored comparison says about why it was slower: its findings, the functions that grew, and a
 * differential flame graph of each phase. */
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "reports/charts/flame_graph.h"
#include "reports/history/report.h"
#include "reports/render/wording.h"
#include "reports/run/profile_section.h"
#include "results/store/profiles.h"
#include "results/store/sql_functions.h"

/* It points into the row. */
static Finding finding_of(const SqlRow *row) {
    return (Finding){.code = column_text(row, "code"),
                     .evidence = (char *)column_text(row, "evidence"),
                     .remedy = (char *)column_text(row, "remedy"),
                     .is_cause = column_flag(row, "cause"),
                     .is_tip = column_flag(row, "tip"),
                     .about = about_parse(column_text(row, "about")),
                     .proven = column_flag(row, "proven"),
                     .cost_pct = column_number(row, "cost_pct"),
                     .share =
                         share_of(column_text(row, "case_name"), column_text(row, "metric"),
                                  column_number(row, "share_pct"), column_number(row, "unexplained_pct"))};
}

void add_cause_facts(Report *report, const char *run_id) {
    SqlRows rows = report_rows(report, "findings", report_scope_of_run(report, run_id));
    for (size_t i = 0; i < rows.count; i++) {
        Finding finding = finding_of(&rows.items[i]);
        if (finding.is_cause)
            page_add_fact(report->page, "Why", finding_text(&finding));
    }
    sql_rows_release(&rows);
}

void add_warnings(Report *report, const char *run_id) {
    SqlRows rows = report_rows(report, "findings", report_scope_of_run(report, run_id));
    Strings lines = {0};
    for (size_t i = 0; i < rows.count; i++) {
        Finding finding = finding_of(&rows.items[i]);
        if (!finding.is_cause)
            strings_adopt(&lines, finding_text(&finding));
    }
    if (lines.count) {
        page_open_group(report->page, GROUP_FOLD, xprintf("Warnings and tips (%zu)", lines.count));
        *page_add_block(report->page, BLOCK_LINES, 0, 0) = lines;
        page_close_group(report->page);
    }
    sql_rows_release(&rows);
}

PairedProfile read_profile(Report *report, const char *run_id) {
    PairedProfile profile = {0};
    if (!report->failed)
        report->failed = !stored_profile_read(report->store, run_id, &profile, report->err);
    /* Only what is sure is ever shown. */
    for (size_t i = 0; i < profile.growths.count; i++)
        profile.growths.items[i].sure &=
            list_chooses(report->scope.cases, profile.growths.items[i].case_name);
    return profile;
}

void page_add_where(Page *page, const PairedProfile *profile) {
    char *where = profile_where_text(profile, page);
    if (where)
        page_add_fact(page, "Where", where);
}

static bool grew_in(const PairedProfile *profile, const SqlRow *stacks) {
    for (size_t i = 0; i < profile->growths.count; i++) {
        const Growth *growth = &profile->growths.items[i];
        if (growth->sure && text_equal(growth->case_name, column_text(stacks, "case_name")) &&
            text_equal(profile_phase_name(growth->phase), column_text(stacks, "phase")))
            return true;
    }
    return false;
}

static void add_flame_graph(Page *page, const SqlRow *stacks, bool is_folded) {
    char *svg = flame_graph_svg(column_text(stacks, "stacks"));
    if (!svg)
        return;
    char *title = xprintf("Flame graph of the %s in %s", column_text(stacks, "phase"),
                          column_text(stacks, "case_name"));
    page_add_picture(page, svg, title);
    strings_adopt(
        &page->blocks[page->block_count - 1].cells,
        xprintf("Each box is a function, below its caller, and as wide as its time. \u25B2 marks one whose "
                "own time grew from %s to %s, and \u25BC one whose time shrank.",
                column_text(stacks, "base"), column_text(stacks, "head")));
    page->blocks[page->block_count - 1].markup.opens = is_folded ? GROUP_FOLD : GROUP_NONE;
    if (is_folded)
        page_close_group(page);
}

/* Only the first graph in which something surely grew is open. */
void add_profile(Report *report, const char *run_id, const PairedProfile *profile) {
    SqlRows rows = {0};
    if (!report->failed)
        report->failed = !stored_profile_stacks(report->store, run_id, &rows, report->err);
    section_profile(report->page, profile, MOST_FUNCTIONS_SHOWN);
    size_t shown = 0;
    for (size_t i = 0; i < rows.count; i++) {
        const SqlRow *stacks = &rows.items[i];
        if (list_chooses(report->scope.cases, column_text(stacks, "case_name")))
            add_flame_graph(report->page, stacks, !grew_in(profile, stacks) || shown++);
    }
    sql_rows_release(&rows);
}
