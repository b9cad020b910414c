/* Formats numbers, intervals and findings for reports. */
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

char *change_text(double pct) {
    return isnan(pct) ? xstrdup("-") : xprintf("%+.1f%%", pct);
}

char *interval_text(Slowdown slowdown) {
    /* A row that counts requests, such as failed ones, has no interval. */
    if (isnan(slowdown.low) && !isnan(slowdown.pct))
        return xstrdup("-");
    if (slowdown.high < HUGE_PCT)
        return xprintf("%+.1f%% to %+.1f%%", slowdown.low, slowdown.high);
    return slowdown.low > 0 ? xprintf("%+.1f%% or more", slowdown.low) : xstrdup("too few pairs");
}

char *threshold_text(double pct) {
    return isnan(pct) ? xstrdup("-") : xprintf(pct < 100 ? "%.3g%%" : "%.0f%%", pct);
}

void shorten(char *text, size_t longest) {
    if (strlen(text) > longest)
        memcpy(text + utf8_valid_length(text, longest - 3), "...", 4);
}

/* How large a cause is, as a clause that begins with a comma; or nothing. */
static char *size_text(const Finding *cause) {
    const Share *share = &cause->share;
    if (!share_is_set(share))
        return cause->cost_pct >= 0.5 ? xprintf(", %.0f%% of the time", cause->cost_pct) : xstrdup("");
    if (isnan(share->pct))
        return xprintf(", an unknown share of the difference in %s of %s", share->metric, share->case_name);
    return xprintf(", %.0f%% of the difference in %s of %s, %.0f%% unexplained", share->pct, share->metric,
                   share->case_name, share->unexplained_pct);
}

char *finding_text(const Finding *finding) {
    if (finding->is_tip)
        return xprintf("Tip (%s): %s. %s", finding->code, finding->evidence, finding->remedy);
    if (!finding->is_cause)
        return xprintf("Warning (%s): %s. %s", finding->code, finding->evidence, finding->remedy);
    char *cost = size_text(finding);
    char *text = xprintf("Cause (%s, %s%s): %s. %s", finding->code, finding->proven ? "proven" : "suspected",
                         cost, finding->evidence, finding->remedy);
    free(cost);
    return text;
}

void notes_add_findings(Strings *notes, const Findings *findings) {
    for (size_t i = 0; i < findings->count; i++)
        strings_adopt(notes, finding_text(&findings->items[i]));
}

char *unchecked_text(const char *what) {
    return xprintf("Not checked: %s.", what);
}
