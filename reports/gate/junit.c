/* A gate's result as JUnit XML. Each gated row is a test. One more test stands for the whole gate if the
 * result is an error or has no gated row. */
#include <stdlib.h>

#include "common/formats/xml.h"
#include "common/util/text.h"
#include "reports/gate/gate_report.h"

typedef struct {
    const char *group, *name;
    GateOutcome outcome;
    const char *message;
    const char *detail; /* the longer text of a test that did not pass */
    double seconds;
} JunitTest;

/* The tests so far, and the totals for the element that will hold them. */
typedef struct {
    Buf body;
    size_t tests, counts[GATE_ERROR + 1];
    double seconds;
} JunitSuite;

static void add_test(JunitSuite *suite, JunitTest test) {
    static const char *const ELEMENTS[] = {
        [GATE_SKIPPED] = "skipped", [GATE_PASSED] = "system-out", [GATE_ACCEPTED] = "skipped",
        [GATE_UNSURE] = "failure",  [GATE_FAILED] = "failure",    [GATE_ERROR] = "error"};
    const char *element = ELEMENTS[test.outcome];
    Buf *out = &suite->body;
    buf_puts(out, "<testcase classname=\"");
    xml_add_text(out, test.group);
    buf_puts(out, "\" name=\"");
    xml_add_text(out, test.name);
    buf_printf(out, "\" time=\"%.3f\">", test.seconds);
    if (test.outcome == GATE_PASSED) {
        buf_printf(out, "<%s>", element);
        xml_add_text(out, test.message);
    } else {
        buf_printf(out, "<%s message=\"", element);
        xml_add_text(out, test.message);
        buf_puts(out, "\">");
        xml_add_text(out, test.detail);
    }
    buf_printf(out, "</%s></testcase>\n", element);
    suite->tests++;
    suite->counts[test.outcome]++;
    suite->seconds += test.seconds;
}

void report_junit(const GateResult *result, Buf *out) {
    JunitSuite suite = {0};
    char *headline = gate_headline(result), *acceptance = gate_acceptance_text(result);
    const char *previous_case = NULL;
    for (const GateRow *row = result->rows; row < result->rows + result->row_count; row++) {
        if (!row->gated)
            continue;
        char *message = gate_row_text(row);
        GateOutcome outcome = gate_row_outcome(result, row);
        /* Every row has the time of its whole case, so only the case's first row counts it. */
        double seconds = text_equal(row->case_name, previous_case) ? 0 : row->elapsed_s;
        add_test(&suite, (JunitTest){row->case_name, row->metric_name, outcome, message,
                                     outcome == GATE_ACCEPTED ? acceptance : headline, seconds});
        previous_case = row->case_name;
        free(message);
    }
    GateOutcome outcome = gate_outcome(result);
    if (outcome == GATE_ERROR || !suite.tests)
        add_test(&suite, (JunitTest){"tokpace", "gate", outcome, headline, result->error, 0});
    const size_t *counts = suite.counts;
    buf_printf(
        out,
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n<testsuite name=\"tokpace\" tests=\"%zu\" "
        "failures=\"%zu\" errors=\"%zu\" skipped=\"%zu\" time=\"%.3f\">\n%s</testsuite>\n</testsuites>\n",
        suite.tests, counts[GATE_FAILED] + counts[GATE_UNSURE], counts[GATE_ERROR],
        counts[GATE_SKIPPED] + counts[GATE_ACCEPTED], suite.seconds, suite.body.data);
    buf_release(&suite.body);
    free(acceptance);
    free(headline);
}
