#include "results/text/dates.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <time.h>

#include "common/util/alloc.h"
#include "common/util/text.h"

/* Formats for strptime. vLLM writes the second day format, and spreadsheets write those after it. */
static const char *const DAY_FORMATS[] = {"%Y-%m-%d",  "%Y%m%d-%H%M%S", "%Y/%m/%d",    "%Y.%m.%d", "%d.%m.%Y",
                                          "%d.%m.%y",  "%d/%m/%Y",      "%d/%m/%y",    "%m/%d/%Y", "%m/%d/%y",
                                          "%d-%m-%Y",  "%m-%d-%Y",      "%d %b %Y",    "%d-%b-%Y", "%d-%b-%y",
                                          "%b %d, %Y", "%b %d %Y",      "%a, %d %b %Y"};
static const char *const TIME_FORMATS[] = {"%I:%M:%S %p", "%I:%M %p", "%H:%M:%S", "%H:%M"};

/* How far the time zone in `text` is ahead of UTC, or NaN if `text` is not a zone. */
static double zone_offset_s(const char *text) {
    text += strspn(text, " ");
    if (text_after(text, "UTC") || text_after(text, "GMT"))
        text += strlen("UTC");
    if (!*text || text_same_name(text, "Z"))
        return 0;
    /* strptime's %z would do this, but it gives its result in different ways on Linux and on macOS. */
    static const char *const OFFSET_FORMATS[] = {"%H:%M", "%H%M", "%H"};
    if (*text != '+' && *text != '-')
        return NAN;
    for (size_t i = 0; i < COUNT_OF(OFFSET_FORMATS); i++) {
        struct tm parts = {0};
        const char *rest = strptime(text + 1, OFFSET_FORMATS[i], &parts);
        if (rest && (!*rest || text_equal(rest, " UTC")))
            return (*text == '-' ? -60 : 60) * (60 * parts.tm_hour + parts.tm_min);
    }
    return NAN;
}

/* The seconds from midnight in UTC to the time in `text`: 0 if `text` is empty, and NaN if it is no time. */
static double time_of_day_s(const char *text) {
    text += strspn(text, "Tt, ");
    if (!*text)
        return 0;
    for (size_t i = 0; i < COUNT_OF(TIME_FORMATS); i++) {
        struct tm parts = {0};
        const char *rest = strptime(text, TIME_FORMATS[i], &parts);
        if (!rest)
            continue;
        if (*rest == '.' || *rest == ',') /* a fraction of a second */
            rest += 1 + strspn(rest + 1, "0123456789");
        return 3600 * parts.tm_hour + 60 * parts.tm_min + parts.tm_sec - zone_offset_s(rest);
    }
    return NAN;
}

/* NaN unless `text` starts with a day of this century in `day_format`. */
static double read_in_format(const char *text, const char *day_format) {
    struct tm parts = {0};
    const char *rest = strptime(text, day_format, &parts);
    if (!rest || isdigit((unsigned char)*rest) || parts.tm_year < 100 || parts.tm_year >= 200)
        return NAN;
    int day = parts.tm_mday;
    double day_s = (double)timegm(&parts);
    /* timegm moves a day that does not exist, such as 30 February, into the next month. */
    return parts.tm_mday == day ? day_s + time_of_day_s(rest) : NAN;
}

DateReading date_read(const char *text, double *epoch_s) {
    *epoch_s = NAN;
    for (size_t i = 0; i < COUNT_OF(DAY_FORMATS); i++) {
        double reading = read_in_format(text, DAY_FORMATS[i]);
        if (isnan(reading))
            continue;
        if (!isnan(*epoch_s) && reading != *epoch_s)
            return DATE_AMBIGUOUS;
        *epoch_s = reading;
    }
    return isnan(*epoch_s) ? DATE_UNKNOWN : DATE_READ;
}
