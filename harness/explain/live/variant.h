/* A target with one setting changed, for trying a remedy. */
#pragma once

#include "harness/explain/facts/facts.h"
#include "harness/target/spec.h"

typedef enum { KNOB_THREADS, KNOB_GPU_LAYERS } Knob;

/* What the changed spec points to. It must outlast that, and not be moved. */
typedef struct {
    TargetDefinition definition;
    Strings texts;
} Variant;

/* Changes `spec`, through a parameter, a flag of its start command, or its requests. False if it has no such
 * way. */
bool variant_apply(Variant *variant, TargetSpec *spec, EngineFamily family, Knob knob, size_t value);
