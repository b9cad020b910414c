/* The order of the report's parts. */
#include "common/util/alloc.h"
#include "reports/history/history.h"

static char *release_name(const History *history, const char *id) {
    size_t place = string_table_find(&history->ids, id);
    return point_name(history, &(RunSource){.version = id, .place = place});
}

static char *period_text(const History *history) {
    char *from = history->from    ? release_name(history, history->from)
                 : history->since ? xprintf("%.10s", history->since)
                                  : NULL,
         *to = history->to      ? release_name(history, history->to)
               : history->until ? xprintf("%.10s", history->until)
                                : NULL,
         *text = xprintf("Inference speed%s%s%s%s", from ? (to ? " from " : " since ") : "", from ? from : "",
                         to ? " to " : "", to ? to : "");
    free(to);
    free(from);
    return text;
}

bool overview_page(Page *page, Store *store, const History *history, size_t limit, Error *err) {
    Strings *title = page_add_block(page, BLOCK_TITLE, 0, 0);
    strings_adopt(title, period_text(history));
    strings_adopt(title, xprintf("Made by tokpace on %.10s, from %zu series.", clock_timestamp().text,
                                 history->series_count));
    if (history->series_count) {
        section_regressions(page, history);
        section_trends(page, history);
        section_other_changes(page, history);
        section_versions(page, history);
    } else {
        strings_add(title, "'tokpace track', 'run' and 'import' fill the history.");
    }
    return section_runs(page, store, history, limit, err) && section_curves(page, store, history, err) &&
           section_gpu_timelines(page, store, history, err);
}
