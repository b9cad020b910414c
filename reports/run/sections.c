/* What the sections of a run's page have in common: the titles, and the notes on pairing. */
#include "reports/run/sections.h"

#include "common/util/alloc.h"
#include "common/util/text.h"

static void add_engine_line(Strings *lines, const TargetInfo *info) {
    enum { MOST_SETTINGS = 8, LONGEST_VALUE = 40 };
    Buf line = {0};
    buf_printf(&line, "%s%s%s", info->engine ? info->engine : "unnamed engine", info->version ? " " : "",
               info->version ? info->version : "");
    size_t count = 0;
    const cJSON *setting = NULL;
    cJSON_ArrayForEach(setting, info->settings) {
        char *value = json_to_text(setting);
        shorten(value, LONGEST_VALUE);
        if (count < MOST_SETTINGS)
            buf_printf(&line, "%s%s=%s", count ? " " : ": ", setting->string, value);
        count++;
        free(value);
    }
    if (count > MOST_SETTINGS)
        buf_puts(&line, " ...");
    strings_adopt(lines, buf_take(&line));
}

void page_add_title(Page *page, const TargetInfo *info, const char *role) {
    Strings *title = page_add_block(page, BLOCK_TITLE, 0, 0);
    strings_adopt(title, xprintf("%s%s%s%s", role, info->label, info->model ? " on " : "",
                                 info->model ? info->model : ""));
    add_engine_line(title, info);
}

static bool paired_alike(const Measurement *a, const Measurement *b) {
    return a->complete && b->complete && a->method.pairing == b->method.pairing &&
           text_equal(a->method.reason, b->method.reason);
}

/* Whether the case is complete, and no earlier one was paired in the same way for the same reason. */
static bool is_first_of_its_pairing(const Run *run, const Measurement *measurement) {
    for (const Measurement *earlier = run->measurements; earlier < measurement; earlier++)
        if (paired_alike(measurement, earlier))
            return false;
    return measurement->complete;
}

void notes_add_pairings(Strings *notes, const Run *run) {
    const Measurement *end = run->measurements + run->measurement_count;
    for (const Measurement *each = run->measurements; each < end; each++) {
        if (!is_first_of_its_pairing(run, each))
            continue;
        Strings names = {0};
        for (const Measurement *other = each; other < end; other++)
            if (paired_alike(each, other))
                strings_add(&names, other->spec.name);
        char *cases = strings_join(&names, ", ");
        const char *pairing = pairing_name(each->method.pairing);
        if (names.count < run->measurement_count)
            strings_adopt(notes,
                          xprintf("Pairing for %s: %s, since %s.", cases, pairing, each->method.reason));
        else
            strings_adopt(notes, xprintf("Pairing: %s, since %s.", pairing, each->method.reason));
        free(cases);
        strings_release(&names);
    }
}
