/* Dates and times as programs print them, and as spreadsheets save them again. */
#pragma once

typedef enum { DATE_READ, DATE_UNKNOWN, DATE_AMBIGUOUS } DateReading;

/* Reads the date that `text` starts with, as seconds since 1970. Without a zone it is UTC. It is ambiguous if
 * its day and month may be either way round, as in 01/02/2026. */
DateReading date_read(const char *text, double *epoch_s);
