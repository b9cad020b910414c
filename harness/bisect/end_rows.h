/* Chooses the rows that a bisection follows, from the comparison of its two ends. */
#pragma once

#include "results/record/bisection.h"

/* Gives the bisection the run's rows. `best` is the run's step, and its row comes first. */
void end_rows_read(Bisection *bisection, const Run *run, const BisectStep *best);
