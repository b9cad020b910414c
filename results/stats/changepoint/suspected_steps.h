/* Adds the steps that the detector cannot see in a tracked series, but that a paired comparison can prove.
 * They are no evidence by themselves, so their `noise_chance` is 1. */
#pragma once

#include "results/record/history.h"

/* Call it when the series has its detected steps, in order. They stay in order. */
void suspected_steps_add(const History *history, Series *series, const Thresholds *thresholds);
