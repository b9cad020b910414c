#include "results/record/doctor_report.h"

#include "common/util/alloc.h"

void doctor_report_add(DoctorReport *report, const char *name, char *found, const char *remedy) {
    *PUSH(report->checks, report->check_count) = (DoctorCheck){name, found, xstrdup(remedy)};
}

void doctor_report_release(DoctorReport *report) {
    for (size_t i = 0; i < report->check_count; i++) {
        free(report->checks[i].found);
        free(report->checks[i].remedy);
    }
    free(report->checks);
    free(report->model.prompt.source);
    free(report->model.generation.source);
    *report = (DoctorReport){0};
}
