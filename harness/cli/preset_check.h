/* Looks for what a preset needs on this machine, for `init`. */
#pragma once

#include "suites/config/presets.h"

/* Appends sentences that say what `tokpace run` will measure with this preset in the current folder, or else
 * what is missing and how to get it. */
void preset_check_describe(const Preset *preset, Buf *text);
