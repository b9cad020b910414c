/* Reads dates and times as the benchmark programs print them, and as spreadsheets save them again. */
#pragma once

#include "common/os/clock.h"
#include "common/util/error.h"

/* A date that always works, for messages. */
#define DATE_EXAMPLE "2026-01-31 12:00:00 +01:00"

/* Reads all of `text` as a date with an optional time. A time without a zone is in UTC. It fails for a date
 * with two meanings, such as 01/02/2026 or one in CST. The message quotes the date. */
bool date_read(const char *text, Timestamp *date, Error *err);
/* The same as seconds since 1970, with their fraction. */
bool date_read_seconds(const char *text, double *epoch_s, Error *err);
