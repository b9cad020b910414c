#include "results/text/dates.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <time.h>

#include "common/util/alloc.h"
#include "common/util/regex.h"
#include "common/util/text.h"
#include "results/text/decimal.h"

typedef enum { DATE_READ, DATE_UNKNOWN, DATE_AMBIGUOUS } DateReading;

/* Formats for strptime. vLLM writes the second day format, and spreadsheets write those after it. */
static const char *const DAY_FORMATS[] = {
    "%Y-%m-%d", "%Y%m%d-%H%M%S", "%Y/%m/%d", "%Y.%m.%d",     "%d.%m.%Y",    "%d.%m.%y",   "%d/%m/%Y",
    "%d/%m/%y", "%m/%d/%Y",      "%m/%d/%y", "%d-%m-%Y",     "%m-%d-%Y",    "%d %b %Y",   "%d-%b-%Y",
    "%d-%b-%y", "%b %d, %Y",     "%b %d %Y", "%a, %d %b %Y", "%a %d %b %Y", "%a %b %d %Y"};
static const char *const TIME_FORMATS[] = {"%I:%M:%S %p", "%I:%M %p", "%H:%M:%S", "%H:%M"};

/* The C library cannot turn a zone's abbreviation into an offset. Those with several common meanings are left
 * out: CST is in America or China, and IST in India, Ireland or Israel. */
static const struct {
    const char *name;
    double hours;
} ZONES[] = {
    {"Z", 0},     {"UTC", 0},   {"GMT", 0},   {"WET", 0},   {"WEST", 1},  {"BST", 1},    {"CET", 1},
    {"CEST", 2},  {"EET", 2},   {"EEST", 3},  {"MSK", 3},   {"SAST", 2},  {"PKT", 5},    {"WIB", 7},
    {"HKT", 8},   {"SGT", 8},   {"AWST", 8},  {"JST", 9},   {"KST", 9},   {"ACST", 9.5}, {"ACDT", 10.5},
    {"AEST", 10}, {"AEDT", 11}, {"NZST", 12}, {"NZDT", 13}, {"EDT", -4},  {"EST", -5},   {"CDT", -5},
    {"MDT", -6},  {"MST", -7},  {"PDT", -7},  {"PST", -8},  {"AKDT", -8}, {"AKST", -9},  {"HST", -10},
};

/* How far the time zone in `text` is ahead of UTC, or NaN if `text` is not a zone with one meaning. */
static double zone_offset_s(const char *text) {
    /* strptime's %z gives its result in different ways on Linux and on macOS. Go and JavaScript write the
     * zone's name after its offset. */
    static Regex offset = {.pattern = "^(?:UTC|GMT)? ?([-+])([01]?\\d)(?::?([0-5]\\d))?"
                                      "(?: [A-Z]{2,5}| [-+]\\d{2,4}| \\([^()]*+\\))?$"};
    enum { SIGN = 1, HOURS, MINUTES };
    text += strspn(text, " ");
    if (!*text)
        return 0;
    for (size_t i = 0; i < COUNT_OF(ZONES); i++)
        if (text_same_name(text, ZONES[i].name))
            return 3600 * ZONES[i].hours;
    RegexMatch match;
    if (!regex_search(&offset, text, &match))
        return NAN;
    double minutes = 60 * printed_number(&match, HOURS) + fmax(printed_number(&match, MINUTES), 0);
    return (*match.groups[SIGN].start == '-' ? -60 : 60) * minutes;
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
        double fraction = 0, place = 1;
        if (*rest == '.' || *rest == ',')
            for (rest++; isdigit((unsigned char)*rest); rest++) {
                place /= 10;
                fraction += place * (*rest - '0');
            }
        /* A fraction that rounds to 1 must not move the time into the next second. */
        return 3600 * parts.tm_hour + 60 * parts.tm_min + parts.tm_sec + fmin(fraction, 0.999999) -
               zone_offset_s(rest);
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

static DateReading read_day_first(const char *text, double *epoch_s) {
    *epoch_s = NAN;
    for (size_t i = 0; i < COUNT_OF(DAY_FORMATS); i++) {
        double reading = read_in_format(text, DAY_FORMATS[i]);
        if (isnan(reading))
            continue;
        if (!isnan(*epoch_s) && reading != *epoch_s)
            return DATE_AMBIGUOUS;
        *epoch_s = reading;
        /* No other format fits a date in ISO 8601, which is what long histories have. */
        if (i == 0)
            break;
    }
    return isnan(*epoch_s) ? DATE_UNKNOWN : DATE_READ;
}

static DateReading read_date(const char *text, double *epoch_s) {
    /* `date` and git write the year after the time: "Fri Feb 13 16:04:00 CET 2026" and "... 2026 +0100". */
    static Regex late_year = {.pattern = "^(\\w{3} \\w{3} ++\\d++) ([\\d:]++(?: [A-Z]++)*+) (\\d{4})(.*)"};
    static Regex seconds_since_1970 = {.pattern = "^\\d{10}(?:\\.\\d++)?$"};
    RegexMatch match;
    if (regex_search(&seconds_since_1970, text, NULL))
        return text_to_real(text, epoch_s) ? DATE_READ : DATE_UNKNOWN;
    if (!regex_search(&late_year, text, &match))
        return read_day_first(text, epoch_s);
    const RegexGroup *day = &match.groups[1], *clock = &match.groups[2], *year = &match.groups[3];
    char *reordered = xprintf("%.*s %.4s %.*s%s", (int)day->length, day->start, year->start,
                              (int)clock->length, clock->start, match.groups[4].start);
    DateReading reading = read_day_first(reordered, epoch_s);
    free(reordered);
    return reading;
}

bool date_read_seconds(const char *text, double *epoch_s, Error *err) {
    static Regex shared_zone = {.pattern = "\\b[ACI]ST\\b"};
    DateReading reading = read_date(text, epoch_s);
    if (reading == DATE_READ && *epoch_s > 0)
        return true;
    if (reading == DATE_AMBIGUOUS)
        return FAIL(err, "the date '%.60s' may start with its day or with its month", text);
    if (regex_search(&shared_zone, text, NULL))
        return FAIL(err, "the date '%.60s' has a name that several time zones share", text);
    return FAIL(err, "the date '%.60s' cannot be read", text);
}

bool date_read(const char *text, Timestamp *date, Error *err) {
    double epoch_s = NAN;
    if (!date_read_seconds(text, &epoch_s, err))
        return false;
    *date = timestamp_of((time_t)epoch_s, 0);
    return true;
}
