/* Makes a variant of a target with one setting changed, so that `explain` can try a remedy. */
#pragma once

#include "harness/explain/facts/facts.h"
#include "harness/target/spec.h"

typedef enum { TUNE_THREADS, TUNE_GPU_LAYERS } TunedSetting;

/* Owns the memory that the changed spec points to. It must outlive the spec, and must not be moved. Start
 * with a zeroed one. */
typedef struct {
    TargetDefinition definition;
    Strings texts;
} Variant;

/* Changes `spec` through one of its parameters, a flag of its start command, or the body of its requests.
 * Returns false if none of these is possible. */
bool variant_apply(Variant *variant, TargetSpec *spec, const Preset *engine, TunedSetting setting,
                   size_t value);
void variant_release(Variant *variant);
