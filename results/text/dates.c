#include "results/text/dates.h"

#include <ctype.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>
#include <time.h>

#include "common/util/alloc.h"
#include "common/util/text.h"

/* The first two are what the programs print, and no other can be mistaken for them. */
enum { PRINTED_FORMS = 2 };
static const char *const DAYS[] = {"%Y-%m-%d",  "%Y%m%d-",      "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y",
                                   "%d.%m.%y",  "%d/%m/%Y",     "%d/%m/%y", "%m/%d/%Y", "%m/%d/%y",
                                   "%d-%m-%Y",  "%m-%d-%Y",     "%d %b %Y", "%d-%b-%Y", "%d-%b-%y",
                                   "%b %d, %Y", "%a, %d %b %Y", "%b %d %Y"};
static const char *const TIMES[] = {"%I:%M:%S %p", "%I:%M %p", "%H:%M:%S", "%H:%M", "%H%M%S"};

/* How far the zone at `at` is ahead of UTC. */
static double zone_s(const char *at) {
    at += strspn(at, " ");
    at += text_after(at, "UTC") || text_after(at, "GMT") ? 3 : 0;
    struct tm parts = {0};
    if ((*at != '+' && *at != '-') || !isdigit((unsigned char)at[1]) ||
        !(strptime(at + 1, "%H:%M", &parts) || strptime(at + 1, "%H%M", &parts) ||
          strptime(at + 1, "%H", &parts)))
        return 0;
    return (*at == '-' ? -60 : 60) * (60 * parts.tm_hour + parts.tm_min);
}

/* The seconds since midnight in UTC, or 0 if no time is there. */
static double time_of_day_s(const char *at) {
    at += strspn(at, "Tt, ");
    for (size_t i = 0; i < COUNT_OF(TIMES); i++) {
        struct tm parts = {0};
        const char *rest = strptime(at, TIMES[i], &parts);
        if (!rest)
            continue;
        if (*rest == '.' || *rest == ',')
            rest += 1 + strspn(rest + 1, "0123456789");
        return 3600 * parts.tm_hour + 60 * parts.tm_min + parts.tm_sec - zone_s(rest);
    }
    return 0;
}

/* NaN unless it is a day of this century in that form. */
static double read_as(const char *text, const char *form) {
    struct tm parts = {0};
    const char *rest = strptime(text, form, &parts);
    if (!rest || parts.tm_year < 100 || parts.tm_year >= 200 ||
        (isdigit((unsigned char)*rest) && rest[-1] != '-'))
        return NAN;
    int day = parts.tm_mday;
    double midnight_s = (double)timegm(&parts);
    return parts.tm_mday == day ? midnight_s + time_of_day_s(rest) : NAN;
}

DateReading date_read(const char *text, double *epoch_s) {
    *epoch_s = NAN;
    for (size_t i = 0; i < COUNT_OF(DAYS); i++) {
        double reading = read_as(text, DAYS[i]);
        if (isnan(reading))
            continue;
        if (!isnan(*epoch_s) && reading != *epoch_s)
            return DATE_AMBIGUOUS;
        *epoch_s = reading;
        if (i < PRINTED_FORMS)
            break;
    }
    return isnan(*epoch_s) ? DATE_UNKNOWN : DATE_READ;
}
