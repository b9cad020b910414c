#include "reports/commands/explanation.h"

#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/regex.h"
#include "common/util/secrets.h"
#include "common/util/text.h"
#include "common/util/utf8.h"
#include "reports/commands/text_understood.h"
#include "reports/render/page.h"
#include "reports/render/wording.h"
#include "reports/run/profile_section.h"

/* The most characters that fit in a row of the table of differences. */
enum { LONGEST_NAME = 48, LONGEST_VALUE = 24 };

static void write_json(const Explanation *explanation, Buf *out) {
    cJSON *root = cJSON_CreateObject();
    findings_to_json(&explanation->findings, root);
    json_add_texts(root, "ruled_out", &explanation->ruled_out);
    json_add_texts(root, "subjects", &explanation->targets);
    json_add_text(root, "summary", explanation->verdict);
    cJSON *parts = cJSON_AddArrayToObject(root, "parts_ms"),
          *differences = cJSON_AddArrayToObject(root, "differences");
    for (size_t side = 0; side < explanation->breakdown_count; side++) {
        cJSON *object = json_push_object(parts);
        for (Cost cost = 0; cost < COST_COUNT; cost++)
            cJSON_AddNumberToObject(object, cost_name(cost), explanation->breakdowns[side].ms[cost]);
    }
    for (const Difference *each = explanation->differences;
         each < explanation->differences + explanation->difference_count; each++) {
        cJSON *object = json_push_object(differences);
        json_add_text(object, "kind", each->kind);
        json_add_text(object, "name", each->name);
        json_add_text(object, "base", each->sides[BASE]);
        json_add_text(object, "head", each->sides[HEAD]);
    }
    paired_profile_to_json(&explanation->profile, root);
    json_add_texts(root, "experiments", &explanation->experiments);
    text_understood_to_json(explanation, root);
    json_add_texts(root, "next_steps", &explanation->next_steps);
    json_add_text(root, "reproduce", explanation->reproduce);
    json_emit(out, root);
}

static const char *unit_of(Cost cost) {
    if (cost == COST_OVERHEAD)
        return "request";
    return cost == COST_PROMPT ? "prompt token" : "generated token";
}

static const char *method_of(const Breakdown *base, const Breakdown *head, Cost cost) {
    if (base->from_timers[cost] != head->from_timers[cost])
        return "both ways";
    return head->from_timers[cost] ? "its timers" : "varied requests";
}

static void add_parts(Page *page, const Explanation *explanation) {
    const Breakdown *base = explanation->breakdowns, *head = base + explanation->breakdown_count - 1;
    bool pair = head != base;
    Strings *cells = page_add_table(
        page,
        pair ? (const char *const[]){"part", "ms for each", "from", "base", "head", "growth", NULL}
             : (const char *const[]){"part", "ms for each", "from", "ms", NULL},
        3);
    for (Cost cost = 0; cost < COST_COUNT; cost++) {
        if (isnan(base->ms[cost]) && isnan(head->ms[cost]))
            continue;
        strings_add(cells, cost_name(cost));
        strings_add(cells, unit_of(cost));
        strings_add(cells, method_of(base, head, cost));
        strings_adopt(cells, number_text(base->ms[cost]));
        if (!pair)
            continue;
        double growth_ms = head->ms[cost] - base->ms[cost];
        strings_adopt(cells, number_text(head->ms[cost]));
        strings_adopt(cells, isnan(growth_ms) ? xstrdup("-") : xprintf("%+.2f", growth_ms));
    }
}

static const char *side_text(const Difference *difference, size_t side) {
    return difference->sides[side] ? difference->sides[side] : "-";
}

static bool fits_table(const Difference *difference) {
    return utf8_count(difference->name) <= LONGEST_NAME &&
           utf8_count(side_text(difference, BASE)) <= LONGEST_VALUE &&
           utf8_count(side_text(difference, HEAD)) <= LONGEST_VALUE;
}

/* Long texts often differ only at their ends, so they are shown whole, below the table. */
static void add_differences(Page *page, const Explanation *explanation) {
    static const char *const HEADINGS[] = {"differs", "name", "base", "head", NULL};
    const Difference *end = explanation->differences + explanation->difference_count;
    Strings *cells = NULL;
    for (const Difference *each = explanation->differences; each < end; each++) {
        if (!fits_table(each))
            continue;
        if (!cells)
            cells = page_add_table(page, HEADINGS, 2);
        strings_add(cells, each->kind);
        strings_add(cells, each->name);
        for (size_t side = BASE; side <= HEAD; side++)
            strings_add(cells, side_text(each, side));
    }
    for (const Difference *each = explanation->differences; each < end; each++) {
        if (fits_table(each))
            continue;
        Strings *lines = page_add_block(page, BLOCK_TITLE, 0, 0);
        strings_adopt(lines, xprintf("The %s %s differs", each->kind, each->name));
        for (size_t side = BASE; side <= HEAD; side++)
            strings_adopt(lines, xprintf("%s: %s", side_name(side), side_text(each, side)));
    }
}

static void add_each(Page *page, const Findings *findings, bool tips) {
    for (const Finding *finding = findings->items; finding < findings->items + findings->count; finding++) {
        if (finding->is_tip != tips)
            continue;
        strings_adopt(page_add_block(page, BLOCK_LINES, 0, 0), finding_text(finding));
        if (finding->log_lines.count)
            strings_add_all(page_add_block(page, BLOCK_CODE, 0, 0), &finding->log_lines);
    }
}

static void add_findings(Page *page, const Explanation *explanation) {
    const Findings *findings = &explanation->findings;
    bool has_growth = false;
    for (size_t i = 0; i < explanation->profile.growths.count; i++)
        has_growth |= explanation->profile.growths.items[i].sure;
    if ((!findings->count || !findings->items->is_cause) && !has_growth)
        strings_add(page_add_block(page, BLOCK_VERDICT, 0, 0), "Cause not found.");
    add_each(page, findings, false);
    char *codes = strings_join(&explanation->ruled_out, ", ");
    strings_adopt(page_add_block(page, BLOCK_LINES, 0, 0),
                  *codes ? xprintf("Ruled out: %s.", codes)
                         : xstrdup("There was too little to rule anything out."));
    free(codes);
    add_each(page, findings, true);
}

/* Replaces this user's home folder with "~". In a quoted shell word, each ' of the path is written '\''. */
static char *without_own_home(const char *text) {
    const char *home = text_env("HOME");
    if (!home || strlen(home) < 2)
        return xstrdup(text);
    static Regex apostrophe = {.pattern = "'"};
    char *quoted = regex_replace(&apostrophe, home, "'\\''");
    Buf out = {0};
    while (*text) {
        const char *rest = text_after(text, home);
        if (!rest)
            rest = text_after(text, quoted);
        if (rest && (*rest == '/' || !*rest)) {
            buf_putc(&out, '~');
            text = rest;
        } else {
            buf_putc(&out, *text++);
        }
    }
    free(quoted);
    return buf_take(&out);
}

/* Also replaces the home folders that someone else's log may show. Frees `text`. */
static char *without_homes(char *text) {
    /* On Windows the backslashes may be doubled, and a name may have spaces if the path goes on after it. */
    static Regex home = {.pattern = "/(?:home|Users)/[^/\\\\ '\"]*"
                                    "|(\\\\{1,2})Users\\1(?:[^/\\\\]*(?=[/\\\\])|[^ '\"]*)"};
    char *partly = without_own_home(text);
    char *result = regex_replace(&home, partly, "~");
    free(partly);
    free(text);
    return result;
}

void report_explanation(const ReportFormat *format, const Explanation *explanation, Buf *out) {
    if (!format->lay_out) {
        write_json(explanation, out);
        return;
    }
    Page page = {0};
    Strings *title = page_add_block(&page, BLOCK_TITLE, 0, 0);
    if (explanation->verdict)
        strings_add(title, explanation->verdict);
    strings_add_all(title, &explanation->targets);
    if (explanation->machine)
        strings_add(title, explanation->machine);
    text_understood_to_page(explanation, &page);
    if (explanation->breakdown_count)
        add_parts(&page, explanation);
    section_profile(&page, &explanation->profile, MOST_FUNCTIONS_SHOWN);
    if (explanation->difference_count)
        add_differences(&page, explanation);
    if (explanation->experiments.count)
        strings_add_all(page_add_block(&page, BLOCK_LINES, 0, 0), &explanation->experiments);
    add_findings(&page, explanation);
    for (size_t i = 0; i < explanation->next_steps.count; i++)
        strings_adopt(page_add_block(&page, BLOCK_LINES, 0, 0),
                      xprintf("Next step %zu: %s", i + 1, explanation->next_steps.items[i]));
    bool markdown = format->lay_out == lay_out_markdown;
    if (markdown)
        strings_add(page_add_block(&page, BLOCK_CODE, 0, 0), explanation->reproduce);
    for (Block *block = page.blocks; block < page.blocks + page.block_count; block++)
        for (char **cell = block->cells.items; cell < block->cells.items + block->cells.count; cell++) {
            char *redacted = secrets_redact(*cell);
            free(*cell);
            *cell = markdown ? without_homes(redacted) : redacted;
        }
    page_emit(&page, format, out);
}
