/* The workload of a prompt and a generation of fixed lengths, one request at a time: [ppN][+tgN][@dN]. */
#pragma once

#include "suites/workload/workload.h"

extern const Workload FIXED_LENGTHS_WORKLOAD;

/* The next two are also for workloads that send such requests in another way. */
/* Reads "ppN", "tgN" or "ppN+tgN" at `*at`, and moves past it. False if none of them is there. */
bool fixed_lengths_take(const char **at, Case *spec);
void fixed_lengths_write_messages(Request *request, const Case *spec, Rng *rng);
