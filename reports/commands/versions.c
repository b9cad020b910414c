/* What `tokpace versions` found. Users' scripts rely on the JSON members, so none may be removed or renamed.
 */
#include "reports/commands/versions.h"

#include "common/util/alloc.h"
#include "reports/render/page.h"

static cJSON *listing_json(const VersionListing *listing) {
    cJSON *root = cJSON_CreateObject(), *versions = cJSON_AddArrayToObject(root, "versions");
    for (const ListedVersion *version = listing->versions; version < listing->versions + listing->count;
         version++) {
        cJSON *object = json_push_object(versions);
        json_add_text(object, "name", version->name);
        json_add_text(object, "date", version->date);
        json_add_text(object, "file", version->file);
        if (version->bytes)
            json_add_size(object, "bytes", version->bytes);
        else
            cJSON_AddNullToObject(object, "bytes");
    }
    json_add_text(root, "target", listing->target);
    json_add_text(root, "source", listing->source);
    json_add_text(root, "platform", listing->platform);
    json_add_texts(root, "sources", &listing->sources);
    return root;
}

/* A source says the same things of each of its releases, so the newest decides the columns. */
static void add_table(Page *page, const VersionListing *listing) {
    const ListedVersion *newest = &listing->versions[listing->count - 1];
    const char *headings[5] = {"version"};
    size_t columns = 1;
    if (newest->date)
        headings[columns++] = "date";
    if (newest->file)
        headings[columns++] = "download";
    if (newest->bytes)
        headings[columns] = "MB";
    Strings *cells = page_add_table(page, headings, columns);
    for (const ListedVersion *version = listing->versions; version <= newest; version++) {
        strings_add(cells, version->name);
        if (newest->date)
            strings_add(cells, version->date ? version->date : "");
        if (newest->file)
            strings_add(cells, version->file ? version->file : "");
        if (newest->bytes)
            strings_adopt(cells, xprintf("%.0f", (double)version->bytes / 1e6));
    }
}

void report_versions(const ReportFormat *format, const VersionListing *listing, Buf *out) {
    if (!format->lay_out) {
        json_emit(out, listing_json(listing));
        return;
    }
    Page page = {0};
    if (listing->count)
        add_table(&page, listing);
    Strings *lines = page_add_block(&page, BLOCK_LINES, 0, 0);
    strings_adopt(lines, xprintf("Versions: %zu. Name one as %s@VERSION.", listing->count, listing->target));
    if (listing->source) {
        bool has_build = listing->build && *listing->build;
        char *sources = strings_join(&listing->sources, ", ");
        strings_adopt(lines, xprintf("For %s, tokpace downloads %s%s%s.", listing->platform, listing->package,
                                     has_build ? ", as " : "", has_build ? listing->build : ""));
        strings_adopt(lines, xprintf("Sources: %s.", sources));
        free(sources);
    }
    page_emit(&page, format, out);
}
