/* The facts that no one line gives. */
#pragma once

#include "harness/explain/logs/reading.h"

/* To be called once, after the last line. */
void reading_derive(LogReading *reading);
