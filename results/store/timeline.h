/* A run's sensors and readings, within store_save's transaction. */
#pragma once

#include "results/store/store.h"

/* Adds the points that the run holds now, and its sensors if it `is_new` to the store. */
bool store_save_timeline(Store *store, const Run *run, bool is_new, Error *err);
