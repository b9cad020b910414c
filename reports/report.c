#include "reports/report.h"

#include "common/base/alloc.h"
#include "common/base/text.h"

static const ReportFormat FORMATS[] = {
    {"table", report_terminal},
    {"json", report_json},
    {"md", report_markdown},
    {"markdown", report_markdown},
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
