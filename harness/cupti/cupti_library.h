/* Finds NVIDIA's CUPTI at run time. It is not linked, because it must suit the driver and the engine of the
 * machine that runs it. Like all of this folder, it runs inside the engine, and so uses only the C library.
 */
#pragma once

#include <cupti_activity.h>
#include <cupti_version.h>
#include <stdbool.h>

#define CUPTI_FUNCTIONS(EACH)                                                                                \
    EACH(cuptiGetVersion)                                                                                    \
    EACH(cuptiGetResultString)                                                                               \
    EACH(cuptiSubscribe)                                                                                     \
    EACH(cuptiActivityRegisterTimestampCallback)                                                             \
    EACH(cuptiActivityRegisterCallbacks)                                                                     \
    EACH(cuptiActivityEnable)                                                                                \
    EACH(cuptiActivityFlushAll)                                                                              \
    EACH(cuptiActivityGetNextRecord)                                                                         \
    EACH(cuptiActivityGetNumDroppedRecords)

typedef struct {
#define DECLARE(name) __typeof__(name) *(name);
    CUPTI_FUNCTIONS(DECLARE)
#undef DECLARE
    char error[512]; /* a clause, or "" */
} Cupti;

/* Loads a CUPTI whose records are understood, and becomes its one subscriber. It is never unloaded. */
bool cupti_open(Cupti *cupti);
/* Whether `result` is a success. If not, it sets the error. */
bool cupti_check(Cupti *cupti, const char *action, CUptiResult result);
