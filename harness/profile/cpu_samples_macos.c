#include "harness/profile/sample_source.h"

SampleSource *cpu_samples_open(Error *err) {
    error_set(err, "profiles need Linux. Instruments, or the command 'sample', can profile each side");
    return NULL;
}
