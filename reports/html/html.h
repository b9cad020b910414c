/* Lays a page out as one HTML file that needs no other. All of its content is there without its script, which
 * adds the filters, the charts' tips and the flame graphs' zoom. */
#pragma once

#include "reports/render/page.h"

/* The page's first block must be its title. */
void lay_out_html(const Page *page, Buf *out);

/* For a report that takes a format. It is not among the values of --format. */
extern const ReportFormat HTML_FORMAT;
