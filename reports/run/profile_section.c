#include "reports/run/profile_section.h"

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "reports/render/wording.h"

enum { LONGEST_NAME_IN_TABLE = 44 };

static const char *token_of(const Growth *growth) {
    return growth->phase == PROFILED_PROMPT ? "prompt token" : "generated token";
}

/* "GROWTH ms more (LOW to HIGH)", with each multiplied by `scale`. */
static void add_growth(Buf *text, const Growth *growth, double scale) {
    char *numbers[] = {number_text(scale * growth->growth_ms), number_text(scale * growth->low),
                       number_text(scale * growth->high)};
    buf_printf(text, "%s ms more (%s to %s)", numbers[0], numbers[1], numbers[2]);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        free(numbers[i]);
}

char *function_growth_text(const Growth *growth) {
    Buf text = {0};
    buf_printf(&text, "%s takes ", growth->name);
    add_growth(&text, growth, 1);
    buf_printf(&text, " for each %s of %s", token_of(growth), growth->case_name);
    if (growth->mostly_in)
        buf_printf(&text, ", mostly in %s", growth->mostly_in);
    buf_putc(&text, '.');
    return buf_take(&text);
}

static void add_row(Strings *cells, const Growth *growth) {
    char *name = xstrdup(growth->name), *ms = number_text(growth->growth_ms), *low = number_text(growth->low),
         *high = number_text(growth->high);
    shorten(name, LONGEST_NAME_IN_TABLE);
    strings_adopt(cells, name);
    strings_add(cells, growth->case_name);
    strings_add(cells, token_of(growth));
    strings_adopt(cells, number_text(growth->base_ms));
    strings_adopt(cells, number_text(growth->head_ms));
    strings_adopt(cells, xprintf("+%s", ms));
    strings_adopt(cells, xprintf("%s to %s", low, high));
    free(high);
    free(low);
    free(ms);
}

/* What the table has no room for. A function that grew in several cases gets one such line. */
static void add_details(Strings *lines, const Growth *growth) {
    Strings parts = {0};
    if (growth->replaces)
        strings_adopt(&parts, xprintf("runs in place of %s", growth->replaces));
    if (growth->mostly_in)
        strings_adopt(&parts, xprintf("grew mostly in %s", growth->mostly_in));
    if (growth->callers.count && !growth->file)
        strings_adopt(&parts, xprintf("is called by %s", growth->callers.items[0]));
    if (growth->file)
        strings_adopt(&parts, xprintf("leads to the change at %s:%zu%s%s", growth->file, growth->line,
                                      growth->changed_function ? ", in " : "",
                                      growth->changed_function ? growth->changed_function : ""));
    char *joined = strings_join(&parts, ", and "), *line = xprintf("%s %s.", growth->name, joined);
    if (parts.count && !strings_contain(lines, line))
        strings_add(lines, line);
    free(line);
    free(joined);
    strings_release(&parts);
}

/* Whether the profile shows that the functions and the kernel grew by little beside `wait`. A profile that
 * was read back has only the sure ones. */
static bool does_no_more_work(const PairedProfile *profile, const Growth *wait) {
    return paired_profile_sum_ms(profile, wait->case_name, wait->phase, TIME_FUNCTION, true) == 0 &&
           paired_profile_sum_ms(profile, wait->case_name, wait->phase, TIME_KERNEL, true) <
               wait->growth_ms / 4 &&
           paired_profile_sum_ms(profile, wait->case_name, wait->phase, TIME_FUNCTION, false) <
               wait->growth_ms / 4;
}

static char *wait_text(const PairedProfile *profile, const Growth *wait) {
    static const char *const VERBS[TIME_KIND_COUNT] = {[TIME_SPINNING] = "spins",
                                                       [TIME_KERNEL] = "is in the kernel",
                                                       [TIME_OFF_CPU] = "waits",
                                                       [TIME_GPU_IDLE] = "leaves the GPU idle"};
    bool is_prompt = wait->phase == PROFILED_PROMPT;
    Buf text = {0};
    buf_printf(&text, "In %s, head %s ", wait->case_name, VERBS[wait->kind]);
    add_growth(&text, wait, is_prompt ? wait->tokens : 1);
    buf_puts(&text, is_prompt ? " before the first token" : " for each generated token");
    if (!text_equal(wait->name, time_kind_name(wait->kind)))
        buf_printf(&text, ", mostly in %s", wait->name);
    bool is_idle =
        wait->kind != TIME_KERNEL && wait->kind != TIME_GPU_IDLE && does_no_more_work(profile, wait);
    buf_puts(&text, is_idle ? ", and does no more work on the CPU." : ".");
    return buf_take(&text);
}

static char *function_where_text(const Growth *growth, Page *page) {
    char *place = growth->file ? xprintf("%s:%zu", growth->file, growth->line) : NULL,
         *ms = number_text(growth->growth_ms);
    const char *changed = growth->changed_function;
    bool is_elsewhere = place && changed && !text_equal(changed, growth->name);
    Buf text = {0};
    if (is_elsewhere)
        buf_printf(&text, "The change at %s, in %s. %s takes", place, changed, growth->name);
    else if (place)
        buf_printf(&text, "%s, changed at %s. It takes", growth->name, place);
    else
        buf_printf(&text, "%s takes", growth->name);
    buf_printf(&text, " %s ms more for each %s of %s", ms, token_of(growth), growth->case_name);
    if (growth->replaces)
        buf_printf(&text, " than %s, which it replaces", growth->replaces);
    if (growth->mostly_in)
        buf_printf(&text, ", mostly in %s", growth->mostly_in);
    buf_putc(&text, '.');
    const char *names[] = {growth->name, place, changed, growth->replaces, growth->mostly_in};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (names[i])
            page_mark_name(page, names[i]);
    free(ms);
    free(place);
    return buf_take(&text);
}

char *profile_where_text(const PairedProfile *profile, Page *page) {
    const Growth *largest = NULL;
    for (size_t i = 0; i < profile->growths.count; i++) {
        const Growth *growth = &profile->growths.items[i];
        /* Threads spin while they wait for a slower function, so the function says more. */
        bool says_more = !largest || (largest->kind == TIME_SPINNING && growth->kind == TIME_FUNCTION);
        if (growth->sure && says_more)
            largest = growth;
    }
    if (!largest)
        return NULL;
    return largest->kind == TIME_FUNCTION ? function_where_text(largest, page) : wait_text(profile, largest);
}

void section_profile(Page *page, const PairedProfile *profile, size_t most) {
    static const char *const HEADINGS[] = {
        "function that grew", "case", "ms for each", "base", "head", "growth", "interval", NULL};
    Strings *cells = NULL, lines = {0};
    size_t functions = 0, waits = 0;
    for (size_t i = 0; i < profile->growths.count; i++) {
        const Growth *growth = &profile->growths.items[i];
        if (growth->sure && growth->kind != TIME_FUNCTION && waits++ < most)
            strings_adopt(&lines, wait_text(profile, growth));
        if (!growth->sure || growth->kind != TIME_FUNCTION || functions++ >= most)
            continue;
        cells = cells ? cells : page_add_table(page, HEADINGS, 3);
        add_row(cells, growth);
        add_details(&lines, growth);
    }
    if (most && functions > most)
        strings_adopt(&lines, xprintf("%zu more that grew by less are in the JSON.", functions - most));
    for (size_t i = 0; i < MIN(profile->notes.count, most); i++)
        strings_add(&lines, profile->notes.items[i]);
    if (lines.count)
        *page_add_block(page, BLOCK_LINES, 0, 0) = lines;
}
