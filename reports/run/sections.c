#include "reports/run/sections.h"

#include "common/util/alloc.h"
#include "common/util/text.h"

static void add_engine_line(Strings *lines, const TargetInfo *info) {
    enum { MOST_SETTINGS = 8, LONGEST_VALUE = 40 };
    Buf line = {0};
    buf_printf(&line, "%s%s%s", info->engine ? info->engine : "unnamed engine", info->version ? " " : "",
               info->version ? info->version : "");
    size_t shown = 0;
    const cJSON *setting = NULL;
    cJSON_ArrayForEach(setting, info->settings) {
        char *value = json_to_text(setting);
        shorten(value, LONGEST_VALUE);
        if (shown++ < MOST_SETTINGS)
            buf_printf(&line, "%s%s=%s", shown == 1 ? ": " : " ", setting->string, value);
        free(value);
    }
    buf_puts(&line, shown > MOST_SETTINGS ? " ..." : "");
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

void notes_add_pairings(Strings *notes, const Run *run) {
    const Measurement *end = run->measurements + run->measurement_count;
    for (const Measurement *each = run->measurements; each < end; each++) {
        Strings names = {0};
        for (const Measurement *other = run->measurements;
             other < end && (other >= each || !paired_alike(each, other)); other++)
            if (paired_alike(each, other))
                strings_add(&names, other->spec.name);
        char *cases = strings_join(&names, ", ");
        if (names.count)
            strings_adopt(notes, xprintf("Pairing%s%s: %s, since %s.",
                                         names.count < run->measurement_count ? " for " : "",
                                         names.count < run->measurement_count ? cases : "",
                                         pairing_name(each->method.pairing), each->method.reason));
        free(cases);
        strings_release(&names);
    }
}
