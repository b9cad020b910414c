/* The progress line of a comparison, as in
 *
 *     Measuring pp64+tg16 (1 of 8), about 2 min left; so far generation is 9.5% slower */
#pragma once

#include "harness/measure/comparison_state.h"

void comparison_show_progress(const Comparison *comparison);
