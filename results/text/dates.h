/* Reads dates and times as the benchmark programs print them, and as spreadsheets save them again. */
#pragma once

typedef enum {
    DATE_READ,
    DATE_UNKNOWN,
    DATE_AMBIGUOUS, /* the day and the month could be either way round, as in 01/02/2026 */
} DateReading;

/* Reads all of `text` as a date with an optional time, and gives the seconds since 1970. A time without an
 * offset is in UTC. */
DateReading date_read(const char *text, double *epoch_s);
