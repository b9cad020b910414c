/* Stores what `capacity` finds. The loads that a search tried are stored as its run's cases. */
#pragma once

#include "results/record/capacity.h"
#include "results/store/store.h"

/* `number` counts the searches of the run from 0. The run must already have a case of the search's target. */
bool capacities_add(Store *store, const char *run_id, size_t number, const Capacity *capacity, Error *err);
