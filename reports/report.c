#include "reports/report.h"

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "reports/page.h"

static const ReportFormat FORMATS[] = {
    {"table", lay_out_terminal},
    {"json", NULL},
    {"md", lay_out_markdown},
    {"markdown", lay_out_markdown},
};

const ReportFormat *report_format(const char *name, Error *err) {
    for (size_t i = 0; i < COUNT_OF(FORMATS); i++)
        if (!name || text_same_name(name, FORMATS[i].name))
            return &FORMATS[i];
    Strings known = {0};
    for (size_t i = 0; i < COUNT_OF(FORMATS); i++)
        strings_add(&known, FORMATS[i].name);
    text_unknown(err, "format", name, &known);
    return NULL;
}

void report_run(const ReportFormat *format, const Report *report, Buf *out) {
    if (!format->lay_out) {
        json_emit(out, report_json(report));
        return;
    }
    Page page = page_of(report);
    page_emit(&page, format, out);
}
