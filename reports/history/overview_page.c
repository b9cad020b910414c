/* The page that `report` writes: its title, and the order of its sections. */
#include "common/util/alloc.h"
#include "reports/history/history.h"

static char *release_name(const History *history, const char *id) {
    size_t place = string_table_find(&history->ids, id);
    return point_name(history, &(RunSource){.version = id, .place = place});
}

/* One end of the period, which is given as a version or as a time; NULL if it is neither. */
static char *bound_text(const History *history, const char *version, const char *time) {
    if (version)
        return release_name(history, version);
    return time ? xprintf("%.10s", time) : NULL;
}

static char *period_text(const History *history) {
    char *from = bound_text(history, history->from, history->since);
    char *to = bound_text(history, history->to, history->until);
    Buf text = {0};
    buf_puts(&text, "Inference speed");
    if (from)
        buf_printf(&text, " %s %s", to ? "from" : "since", from);
    if (to)
        buf_printf(&text, " to %s", to);
    free(to);
    free(from);
    return buf_take(&text);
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
           section_load_curves(page, store, history, limit, err) &&
           section_gpu_timelines(page, store, history, err);
}
