/* Turns samples into named call stacks, with libdw. Code needs no frame pointers, but they are followed where
 * it has no unwind tables, as in Go and in the output of a JIT compiler. */
#pragma once

#include "harness/profile/perf_events_linux.h"
#include "results/record/profile.h"

enum { DEEPEST_STACK = 128 };

typedef struct Unwinder Unwinder;

Unwinder *unwinder_new(void);
/* Call it before the samples of each recording, since processes come and go, and load more code. */
void unwinder_refresh(Unwinder *unwinder);
/* Fills in at least one frame, the outermost first, and returns their number. The sample's process should
 * still be alive. The names last until the next refresh. */
size_t unwinder_stack(Unwinder *unwinder, const CpuSample *sample, Frame frames[DEEPEST_STACK]);
void unwinder_free(Unwinder *unwinder);
