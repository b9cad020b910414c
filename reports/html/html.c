/* The document around a page's blocks: its head, its sections and groups, its menu and its filters. */
#include "reports/html/html.h"

#include <ctype.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <string.h>

#include "common/embedded/embedded.h"
#include "common/formats/xml.h"
#include "common/util/alloc.h"
#include "reports/html/blocks.h"

enum { DEEPEST_GROUP = 8 };

const ReportFormat HTML_FORMAT = {"html", lay_out_html};

/* The elements that are open while the blocks are written. */
typedef struct {
    Group groups[DEEPEST_GROUP];
    /* For the section and for each group, the class of the grid that is open within it, or NULL. */
    const char *grids[DEEPEST_GROUP + 1];
    size_t depth;
} Nesting;

/* Charts that follow each other share a grid, and so do tiles. */
static void set_grid(Nesting *nesting, const char *grid, Buf *out) {
    const char **open = &nesting->grids[nesting->depth];
    if (*open == grid)
        return;
    buf_puts(out, *open ? "</div>" : "");
    if (grid)
        buf_printf(out, "<div class=\"%s\">", grid);
    *open = grid;
}

static const char *grid_for(const Block *block) {
    static const char CHARTS[] = "charts", TILES[] = "tiles";
    if (block->chart)
        return CHARTS;
    return block->markup.opens == GROUP_TILE ? TILES : NULL;
}

static void open_group(Html *html, Nesting *nesting, const Block *title) {
    static const char *const OPENINGS[] = {[GROUP_CARD] = "<article class=\"card\"",
                                           [GROUP_TILE] = "<article class=\"tile\"",
                                           [GROUP_FOLD] = "<details"};
    buf_puts(&html->body, OPENINGS[title->markup.opens]);
    html_write_block_attributes(html, title);
    buf_putc(&html->body, '>');
    nesting->groups[nesting->depth++] = title->markup.opens;
}

static void close_group(Nesting *nesting, Buf *out) {
    set_grid(nesting, NULL, out);
    buf_puts(out, nesting->groups[--nesting->depth] == GROUP_FOLD ? "</details>\n" : "</article>\n");
}

/* A section's anchor is its heading, as in "open-regressions". Headings are tokpace's own words. */
static void write_section_anchor(const Block *heading, Buf *out) {
    for (const char *c = heading->cells.items[0]; *c; c++)
        buf_putc(out, (char)(isalnum((unsigned char)*c) ? tolower((unsigned char)*c) : '-'));
}

static void write_sections(Html *html, const Page *page) {
    Buf *out = &html->body;
    Nesting nesting = {0};
    buf_puts(out, "<main><section>");
    for (const Block *block = page->blocks + 1; block < page->blocks + page->block_count; block++) {
        bool shows = !block->chart || chart_has_points(block->chart);
        if (shows)
            set_grid(&nesting, grid_for(block), out);
        if (block->kind == BLOCK_HEADING) {
            buf_puts(out, "</section>\n<section id=\"");
            write_section_anchor(block, out);
            buf_puts(out, "\">");
        }
        if (block->markup.opens)
            open_group(html, &nesting, block);
        if (shows)
            html_write_block(html, block, "h3");
        for (size_t i = 0; i < block->markup.closes; i++)
            close_group(&nesting, out);
    }
    set_grid(&nesting, NULL, out);
    buf_puts(out, "</section></main>\n");
}

/* The filters are hidden until the script shows them. One with a single choice is left out. */
static void write_filters(const Html *html, Buf *out) {
    static const char *const NAMES[FILTER_COUNT][2] = {
        {"target", "Target"}, {"case", "Case"}, {"metric", "Metric"}};
    buf_puts(out, "<form id=\"filters\" hidden>");
    for (size_t filter = 0; filter < FILTER_COUNT; filter++) {
        const Strings *choices = &html->choices[filter].texts;
        buf_printf(out, "<label%s>%s <select name=\"%s\"><option value=\"\">all</option>",
                   choices->count < 2 ? " hidden" : "", NAMES[filter][1], NAMES[filter][0]);
        for (size_t i = 0; i < choices->count; i++) {
            buf_printf(out, "<option value=\"%zu\">", i);
            xml_add_text(out, choices->items[i]);
            buf_puts(out, "</option>");
        }
        buf_puts(out, "</select></label>");
    }
    buf_puts(out, "</form>");
}

static void write_bar(const Html *html, const Page *page, Buf *out) {
    buf_puts(out, "<div class=\"bar\"><nav aria-label=\"Sections\">");
    for (const Block *block = page->blocks; block < page->blocks + page->block_count; block++)
        if (block->kind == BLOCK_HEADING) {
            buf_puts(out, "<a href=\"#");
            write_section_anchor(block, out);
            buf_puts(out, "\">");
            xml_add_text(out, block->cells.items[0]);
            buf_puts(out, "</a>");
        }
    buf_puts(out, "</nav>");
    write_filters(html, out);
    buf_puts(
        out,
        "</div>\n<p id=\"nothing\" role=\"status\" hidden>Nothing on this page passes these filters.</p>\n");
}

/* The browser may fetch nothing, and may run only the script with this hash. */
static void write_head(const Page *page, const char *script, Buf *out) {
    unsigned char digest[SHA256_DIGEST_LENGTH], hash[2 * SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)script, strlen(script), digest);
    EVP_EncodeBlock(hash, digest, sizeof digest);
    buf_printf(out,
               "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
               "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
               "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src "
               "'unsafe-inline'; script-src 'sha256-%s'\">\n<style>\n%s%s</style>\n<title>",
               (const char *)hash, embedded_text("reports/html/page.css"),
               embedded_text("reports/html/charts.css"));
    xml_add_text(out, page->blocks->cells.items[0]);
    buf_puts(out, "</title></head><body>\n");
}

static void write_labels(const StringTable *labels, Buf *out) {
    buf_puts(out, "<template id=\"labels\">");
    for (size_t i = 0; i < labels->texts.count; i++) {
        xml_add_text(out, labels->texts.items[i]);
        buf_putc(out, '\n');
    }
    buf_puts(out, "</template>\n");
}

void lay_out_html(const Page *page, Buf *out) {
    const char *script = embedded_text("reports/html/page.js");
    Html html = {0};
    write_head(page, script, out);
    html_write_block(&html, page->blocks, "h1");
    buf_printf(out, "<header>%s</header>\n", html.body.data);
    buf_clear(&html.body);
    /* The filters come before the sections, which give them their choices. */
    write_sections(&html, page);
    write_bar(&html, page, out);
    buf_add(out, html.body.data, html.body.length);
    write_labels(&html.labels, out);
    buf_printf(out, "<script>%s</script></body></html>\n", script);
    buf_release(&html.body);
    string_table_release(&html.labels);
    for (size_t filter = 0; filter < FILTER_COUNT; filter++)
        string_table_release(&html.choices[filter]);
}
