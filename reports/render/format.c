/* The table of report formats. */
#include "reports/render/format.h"

#include "common/util/alloc.h"
#include "common/util/choice.h"
#include "reports/render/page.h"

static const ReportFormat FORMATS[] = {
    {"table", lay_out_terminal},
    {"json", NULL},
    {"md", lay_out_markdown},
    {"markdown", lay_out_markdown},
};

static const char *format_name(size_t row) {
    return FORMATS[row].name;
}

const ReportFormat *report_format(const char *name, Error *err) {
    size_t row = 0;
    return choice_find("format", name, format_name, COUNT_OF(FORMATS), &row, err) ? &FORMATS[row] : NULL;
}
