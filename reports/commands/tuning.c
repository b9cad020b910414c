/* The page of `tokpace tune`: the ranking, what was skipped, and the settings to use. */
#include "reports/commands/tuning.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "reports/run/sections.h"
#include "results/stats/compare/race.h"

/* Of a skipped combination's message, the page shows the first line and this many from the end of its log. */
enum { LOG_LINES = 5 };

static const char *label_of(const Run *run, const RankedTarget *ranked) {
    return run->targets[ranked->target_index].label;
}

static void add_title(Page *page, const Run *run, const Tuning *tuning) {
    Buf title = {0};
    buf_printf(&title, "%zu combinations, raced on ", tuning->ranked_count);
    for (size_t i = 0; i < tuning->case_count; i++)
        buf_printf(&title, "%s%s in %s", i ? ", " : "", metric_plain_name(tuning->metrics[i]),
                   run->measurements[i].spec.name);
    strings_adopt(page_add_block(page, BLOCK_TITLE, 0, 0), buf_take(&title));
}

static char *gap_text(Change change) {
    bool is_known = change.slowdown.high < HUGE_PCT || change.slowdown.low > 0;
    return is_known ? change_interval_text(change) : xstrdup("too few rounds");
}

static void add_ranking(Page *page, const Run *run, const Tuning *tuning) {
    const char *level = tuning->case_count == 1 ? METRICS[tuning->metrics[0]].title : NULL;
    Strings *cells = page_add_table(
        page,
        (const char *const[]){"target", "standing", "rounds", "against the best", "interval", level, NULL},
        2);
    for (const RankedTarget *each = tuning->ranking; each < tuning->ranking + tuning->ranked_count; each++) {
        strings_add(cells, label_of(run, each));
        strings_add(cells, standing_name(each->standing));
        strings_adopt(cells, xprintf("%zu", each->rounds));
        Change change = change_of_slowdown(tuning->metrics[0], each->slowdown);
        strings_adopt(cells, each == tuning_best(tuning) ? xstrdup("-") : change_size_text(change));
        strings_adopt(cells, each->reason ? xstrdup("-") : gap_text(change));
        if (level)
            strings_adopt(cells, number_text(tuning_level(tuning, run, each)));
    }
}

static void add_skipped(Strings *notes, const Tuning *tuning) {
    for (const RankedTarget *each = tuning->ranking; each < tuning->ranking + tuning->ranked_count; each++) {
        Strings lines = {0};
        strings_split(&lines, each->reason ? each->reason : "", "\n");
        for (size_t i = 0; i < lines.count; i++)
            if (i < 2 || i + LOG_LINES >= lines.count)
                strings_adopt(notes, xprintf("%s%s", i ? "  " : "Skipped: ", lines.items[i]));
        strings_release(&lines);
    }
}

/* Whether the text has the label as a whole, and not just as the beginning of a longer one. */
static bool mentions(const char *text, const char *label) {
    const char *at = strstr(text, label);
    return at && strchr(" :", at[strlen(label)]);
}

/* Most findings repeat for every combination, so the page leaves out those about the others than the first.
 */
static void add_findings(Strings *notes, const Run *run, const Tuning *tuning) {
    for (const Finding *each = run->findings.items; each < run->findings.items + run->findings.count;
         each++) {
        bool is_about_other = false;
        for (size_t i = 1; i < tuning->ranked_count; i++)
            is_about_other |= mentions(each->evidence, label_of(run, &tuning->ranking[i]));
        if (!is_about_other)
            strings_adopt(notes, finding_text(each));
    }
}

static void add_race_notes(Strings *notes, const Tuning *tuning) {
    strings_add(notes, "Each interval says how far that combination is behind the truly best one. With a "
                       "chance of 95%, all of them hold.");
    Buf line = {0};
    buf_printf(&line, "The race took %.1f s for %zu starts.", tuning->elapsed_s, tuning->starts);
    if (tuning->full_s > tuning->elapsed_s)
        buf_printf(&line, " Dropping nothing would have taken about %.1f s.", tuning->full_s);
    strings_adopt(notes, buf_take(&line));
}

static void add_notes(Strings *notes, const RunReport *report, const Tuning *tuning) {
    const Run *run = report->run;
    if (tuning_best(tuning))
        add_race_notes(notes, tuning);
    if (tuning->why_alone)
        strings_adopt(notes, xprintf("One combination was loaded at a time, since %s.", tuning->why_alone));
    add_skipped(notes, tuning);
    add_findings(notes, run, tuning);
    if (report->store_path)
        strings_adopt(notes, xprintf("Stored in %s as run %.8s, with seed %" PRId64 ".", report->store_path,
                                     run->id, run->seed));
}

static char *conclusion(const Run *run, const Tuning *tuning) {
    const RankedTarget *best = tuning_best(tuning);
    size_t ties = 0;
    for (size_t i = 0; i < tuning->ranked_count; i++)
        if (tuning->ranking[i].standing == STANDING_TIE)
            ties++;
    Buf text = {0};
    buf_printf(&text, "%s: %s.", tuning->settled ? "Best" : "Best so far", label_of(run, best));
    if (!ties)
        buf_puts(&text, " Every other combination is proven worse, or was skipped.");
    else if (ties == 1)
        buf_printf(&text, " Its tie, %s, was not proven worse.", label_of(run, best + 1));
    else
        buf_printf(&text, " Its %zu ties were not proven worse.", ties);
    if (ties && best->slowdown.high < HUGE_PCT) {
        char *loss = change_size_text(
            change_of_slowdown(tuning->metrics[0], (Slowdown){best->slowdown.high, NAN, NAN}));
        buf_printf(&text, " At worst, it is %s against the truly best.", loss);
        free(loss);
    }
    if (!tuning->settled && tuning->rounds < RACE_MOST_ROUNDS) {
        char *longer = duration_text(3 * tuning->elapsed_s / (double)tuning->case_count);
        buf_printf(&text, " To narrow that down, race again with --budget %s.", longer);
        free(longer);
    }
    return buf_take(&text);
}

static void add_advice(Page *page, const Run *run, const Tuning *tuning) {
    char *command = tuning_start_command(&run->targets[tuning_best(tuning)->target_index]);
    strings_adopt(page_add_block(page, BLOCK_VERDICT, 0, 0), conclusion(run, tuning));
    if (!command)
        return;
    strings_add(page_add_block(page, BLOCK_LINES, 0, 0),
                strstr(command, "{port}") ? "This starts it, with a port of your choice in place of {port}:"
                                          : "This starts it:");
    strings_adopt(page_add_block(page, BLOCK_CODE, 0, 0), command);
}

void report_tuning(const ReportFormat *format, const RunReport *report, const Tuning *tuning, Buf *out) {
    if (!format->lay_out) {
        json_emit(out, tuning_json(report, tuning));
        return;
    }
    Page page = {0};
    add_title(&page, report->run, tuning);
    add_ranking(&page, report->run, tuning);
    add_notes(page_add_block(&page, BLOCK_LINES, 0, 0), report, tuning);
    if (!report->failure)
        add_advice(&page, report->run, tuning);
    else if (tuning_best(tuning))
        strings_add(page_add_block(&page, BLOCK_VERDICT, 0, 0),
                    "Not finished: this is the ranking after the last whole round.");
    page_emit(&page, format, out);
}
