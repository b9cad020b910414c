/* Formats numbers and times for reports. */
#include "reports/render/wording.h"

#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/utf8.h"

char *number_text(double value) {
    static const double SMALLEST_WITH_DECIMALS[] = {100, 10, 1, 0.1, 0};
    if (isnan(value))
        return xstrdup("-");
    if (value == 0)
        return xstrdup("0");
    int decimals = 0;
    while (fabs(value) < SMALLEST_WITH_DECIMALS[decimals])
        decimals++;
    return xprintf("%.*f", decimals, value);
}

char *duration_text(double seconds) {
    if (seconds <= 170)
        return xprintf("%.0fs", seconds <= 10 ? ceil(seconds) : 10 * ceil(seconds / 10));
    return seconds <= 7200 ? xprintf("%.0fm", ceil(seconds / 60)) : xprintf("%.0fh", ceil(seconds / 3600));
}

void shorten(char *text, size_t longest) {
    if (strlen(text) > longest)
        memcpy(text + utf8_valid_length(text, longest - 3), "...", 4);
}

void progress_add_time_left(Buf *line, double seconds) {
    if (!isfinite(seconds))
        return;
    if (seconds < 90)
        buf_printf(line, ", about %.0f s left",
                   seconds <= 10 ? fmax(ceil(seconds), 1) : 5 * ceil(seconds / 5));
    else if (seconds <= 7200)
        buf_printf(line, ", about %.0f min left", seconds / 60);
    else
        buf_printf(line, ", about %.0f h left", seconds / 3600);
}

const char *plural(size_t count) {
    return count == 1 ? "" : "s";
}
