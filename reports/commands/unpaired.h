/* The report of `tokpace compare` on two files or stored runs. */
#pragma once

#include "reports/render/format.h"
#include "results/stats/compare/unpaired.h"

/* `names` are the two sides as the user wrote them. */
void report_unpaired(const ReportFormat *format, const Unpaired *result, char *const names[2], Buf *out);
