/* Renders the report of `tokpace doctor`. Other programs read the JSON, so its members must not change. */
#pragma once

#include "reports/render/format.h"
#include "results/record/doctor_report.h"

/* A well-built engine is expected to generate at between these fractions of the roofline. */
#define EXPECTED_LOW 0.5
#define EXPECTED_HIGH 0.9

cJSON *report_doctor_json(const DoctorReport *report);
void report_doctor(const ReportFormat *format, const DoctorReport *report, Buf *out);
