/* Stores the ranking that `tune` ended with. */
#pragma once

#include "results/record/tuning.h"
#include "results/store/store.h"

/* The run must be saved already. */
bool rankings_add(Store *store, const Run *run, const Tuning *tuning, Error *err);
