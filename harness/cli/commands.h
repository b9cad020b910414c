/* The commands of tokpace, one to a file. */
#pragma once

#include "common/base/program.h"

extern const Command RUN_COMMAND, COMPARE_COMMAND, BISECT_COMMAND, BISECT_STEP_COMMAND, TRACK_COMMAND,
    GATE_COMMAND, MERGE_COMMAND, SLURM_COMMAND, CALIBRATE_COMMAND, CACHE_COMMAND, INIT_COMMAND,
    SUITES_COMMAND;
