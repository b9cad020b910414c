/* Reads the files that a suite's cases replay. That is apart from loading the suite, since such a file may be
 * huge, or a pipe that can be read only once. */
#pragma once

#include "suites/config/suite.h"

/* Call it once the cases are chosen. The keys of a case rank above `defaults`, and below `given`. With a
 * `commit`, a file that the commit has is read as it is there. */
bool suite_read_replays(Suite *suite, ReplayKeys defaults, ReplayKeys given, const char *commit, Error *err);
