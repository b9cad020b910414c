/* The report of `tokpace doctor`. The JSON members are a contract. */
#pragma once

#include "reports/render/report.h"
#include "results/record/doctor_report.h"

/* The share of the ceiling on generation that a well-built engine is expected to reach. */
#define EXPECTED_LOW 0.5
#define EXPECTED_HIGH 0.9

cJSON *report_doctor_json(const DoctorReport *diagnosis);
void report_doctor(const ReportFormat *format, const DoctorReport *diagnosis, Buf *out);
