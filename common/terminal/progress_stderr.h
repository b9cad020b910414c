/* The Progress that writes to standard error. Status lines appear only if that is a terminal. */
#pragma once

#include "common/util/progress.h"

extern const Progress PROGRESS_STDERR;
