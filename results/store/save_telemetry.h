/* Saves a run's sensors and their readings. store_save calls it within its own transaction. */
#pragma once

#include "results/store/store.h"

/* Adds the points that the run holds now, and its sensors if it `is_new` to the store. */
bool store_save_timeline(Store *store, const Run *run, bool is_new, Error *err);
