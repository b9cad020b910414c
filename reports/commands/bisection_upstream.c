#include "reports/commands/bisection_upstream.h"

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "reports/commands/bisection_tables.h"
#include "reports/render/wording.h"

void bisection_add_next_steps(const Bisection *bisection, const ReportFormat *format, Buf *out) {
    for (size_t i = 0; i < bisection->culprit_count; i++) {
        const Culprit *culprit = &bisection->culprits[i];
        for (const NextSearch *next = culprit->next; next < culprit->next + culprit->next_count; next++) {
            buf_printf(out, "\nTo go on from %s and %s into %s:\n", culprit->good, culprit->commit,
                       next->into);
            buf_printf(out, text_equal(format->name, "md") ? "\n    %s\n" : "  %s\n", next->command);
        }
    }
}

static const char *how_known(CulpritKind kind) {
    if (kind == CULPRIT_COMMIT)
        return "one step";
    if (kind == CULPRIT_HIDDEN)
        return "none between them runs";
    return kind == CULPRIT_DRIFT ? "gradual" : "not narrowed further";
}

static void add_row(Page *page, Strings *cells, const Bisection *bisection, const Culprit *culprit,
                    const CulpritEffect *effect) {
    const BisectStep *row = &bisection->rows[effect->row].step;
    strings_adopt(cells, xprintf("%.12s to %.12s", culprit->good, culprit->commit));
    page_link(page, xstrdup(culprit->changes_url));
    strings_add(cells, culprit->subject ? culprit->subject : how_known(culprit->kind));
    strings_add(cells, row->case_name);
    strings_add(cells, metric_plain_name(row->metric));
    change_add_cells(cells, bisection_effect_change(bisection, effect));
}

void bisection_add_bug_report(Page *page, const Bisection *bisection) {
    static const char *const HEADINGS[] = {"changes", "found", "case", "metric", "change", "interval", NULL};
    const Culprit *end = bisection->culprits + bisection->culprit_count;
    Strings *cells = page_add_table(page, HEADINGS, 6);
    for (const Culprit *culprit = bisection->culprits; culprit < end; culprit++)
        for (size_t i = 0; i < culprit->effect_count; i++)
            add_row(page, cells, bisection, culprit, &culprit->effects[i]);
    Strings *lines = page_add_block(page, BLOCK_LINES, 0, 0);
    strings_add_all(lines, &bisection->setup);
    bisection_add_doubts(lines, bisection);
    notes_add_findings(lines, &bisection->findings);
    Strings *commands = page_add_block(page, BLOCK_CODE, 0, 0);
    for (const Culprit *culprit = bisection->culprits; culprit < end; culprit++)
        strings_add(commands, culprit->reproduce);
}
