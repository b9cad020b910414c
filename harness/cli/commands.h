/* The commands of tokpace, one to a file. */
#pragma once

#include "common/base/program.h"

extern const Command RUN_COMMAND, COMPARE_COMMAND, CALIBRATE_COMMAND, INIT_COMMAND, SUITES_COMMAND;
