/* The report of `tokpace track`. In both functions, `failure` is why the command ended early, or NULL. */
#pragma once

#include "reports/render/format.h"
#include "results/record/track.h"

void report_track(const ReportFormat *format, const Track *track, const char *failure, Buf *out);
/* What report_track prints for --format json. The caller deletes it. */
cJSON *report_track_json(const Track *track, const char *failure);
