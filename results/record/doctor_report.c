#include "results/record/doctor_report.h"

#include "common/util/alloc.h"

void doctor_report_add(DoctorReport *diagnosis, const char *name, char *found, const char *remedy) {
    *PUSH(diagnosis->checks, diagnosis->check_count) = (Check){name, found, remedy};
}

void doctor_report_release(DoctorReport *diagnosis) {
    for (size_t i = 0; i < diagnosis->check_count; i++)
        free(diagnosis->checks[i].found);
    free(diagnosis->checks);
    free(diagnosis->model.prompt.source);
    free(diagnosis->model.generation.source);
    *diagnosis = (DoctorReport){0};
}
