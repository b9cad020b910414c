/* JUnit XML: a test for each gated row, and one for a result that is an error or was skipped. */
#include <stdlib.h>

#include "common/formats/xml.h"
#include "common/util/text.h"
#include "reports/gate/outcome.h"

typedef struct {
    Buf body;
    size_t tests, counts[OUTCOME_ERROR + 1];
    double seconds;
} Tally;

/* Frees `message`. */
static void add_test(Tally *tally, const char *group, const char *name, Outcome outcome, char *message,
                     const char *detail, double seconds) {
    static const char *const ELEMENTS[] = {[OUTCOME_SKIPPED] = "skipped",
                                           [OUTCOME_ACCEPTED] = "skipped",
                                           [OUTCOME_UNSURE] = "failure",
                                           [OUTCOME_FAILED] = "failure",
                                           [OUTCOME_ERROR] = "error"};
    Buf *out = &tally->body;
    buf_puts(out, "<testcase classname=\"");
    xml_add_text(out, group);
    buf_puts(out, "\" name=\"");
    xml_add_text(out, name);
    buf_printf(out, "\" time=\"%.3f\"><%s", seconds, ELEMENTS[outcome] ? ELEMENTS[outcome] : "system-out>");
    buf_puts(out, ELEMENTS[outcome] ? " message=\"" : "");
    xml_add_text(out, message);
    buf_puts(out, ELEMENTS[outcome] ? "\">" : "");
    xml_add_text(out, ELEMENTS[outcome] ? detail : NULL);
    buf_printf(out, "</%s></testcase>\n", ELEMENTS[outcome] ? ELEMENTS[outcome] : "system-out");
    tally->tests++;
    tally->counts[outcome]++;
    tally->seconds += seconds;
    free(message);
}

void report_junit(const cJSON *result, Buf *out) {
    Tally tally = {0};
    Outcome outcome = outcome_of(result);
    char *headline = outcome_headline(result);
    const char *timed = NULL;
    const cJSON *row = NULL;
    cJSON_ArrayForEach(row, json_get(result, "rows")) {
        const char *name = json_text(row, "case");
        if (!json_flag(row, "gated", false))
            continue;
        /* A case's rows share its time. */
        add_test(&tally, name, json_text(row, "metric"), outcome_of_row(result, row), outcome_row_text(row),
                 headline, text_equal(name, timed) ? 0 : json_number(row, "elapsed_s", 0));
        timed = name;
    }
    if (outcome == OUTCOME_ERROR || !tally.tests)
        add_test(&tally, "tokpace", "gate", outcome, outcome_headline(result), json_text(result, "error"), 0);
    const size_t *counts = tally.counts;
    buf_printf(
        out,
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n<testsuite name=\"tokpace\" tests=\"%zu\" "
        "failures=\"%zu\" errors=\"%zu\" skipped=\"%zu\" time=\"%.3f\">\n%s</testsuite>\n</testsuites>\n",
        tally.tests, counts[OUTCOME_FAILED] + counts[OUTCOME_UNSURE], counts[OUTCOME_ERROR],
        counts[OUTCOME_SKIPPED] + counts[OUTCOME_ACCEPTED], tally.seconds, tally.body.data);
    buf_release(&tally.body);
    free(headline);
}
