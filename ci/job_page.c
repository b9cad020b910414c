#include "ci/job_page.h"

#include <stdio.h>
#include <stdlib.h>

#include "ci/forge.h"
#include "common/util/text.h"
#include "common/util/utf8.h"
#include "reports/gate/outcome.h"

/* A step's summary holds 1 MiB, which other commands share, and it shows ten annotations of a kind. */
enum { LARGEST_SUMMARY = 500000, MOST_ANNOTATIONS = 10 };

static bool append(const char *path, const char *text, Error *err) {
    FILE *file = path ? fopen(path, "ae") : NULL;
    bool written = file && fputs(text, file) >= 0, closed = file && fclose(file) == 0;
    return !path || (written && closed) || FAIL_ERRNO(err, "cannot write to %s", path);
}

bool job_page_write(const Ci *ci, const cJSON *result, Error *err) {
    Buf summary = {0}, outputs = {0};
    buf_putc(&summary, '\n');
    report_outcome(report_format("md", err), result, LARGEST_SUMMARY, &summary);
    buf_printf(&outputs, "outcome=%s\n", outcome_name(outcome_of(result)));
    for (Verdict verdict = 0; verdict <= VERDICT_BROKEN; verdict++)
        if (text_equal(json_text(result, "verdict"), verdict_name(verdict)))
            buf_printf(&outputs, "verdict=%s\n", verdict_name(verdict));
    bool ok = append(ci->summary_path, summary.data, err) && append(ci->output_path, outputs.data, err);
    buf_release(&outputs);
    buf_release(&summary);
    return ok;
}

/* Frees `message`. */
static void annotate(bool fails, char *message, Buf *out) {
    Buf plain = {0};
    utf8_add_printable(&plain, message, "");
    buf_printf(out, "::%s title=tokpace::", fails ? "error" : "warning");
    for (const char *c = buf_text(&plain); *c; c++)
        if (*c == '%')
            buf_puts(out, "%25");
        else
            buf_printf(out, "%c%s", *c, text_after(c, "#[") ? " " : "");
    buf_putc(out, '\n');
    buf_release(&plain);
    free(message);
}

void job_page_annotations(const Ci *ci, const cJSON *result, Buf *out) {
    if (ci->forge != &GITHUB)
        return;
    Outcome outcome = outcome_of(result);
    size_t count = outcome == OUTCOME_ERROR;
    if (count)
        annotate(true, outcome_headline(result), out);
    const cJSON *row = NULL;
    cJSON_ArrayForEach(row, json_get(result, "rows")) {
        const char *verdict = json_text(row, "verdict");
        bool decides =
            text_equal(verdict, json_text(result, "verdict")) &&
            (text_equal(verdict, "slower") || text_equal(verdict, "broken") || text_equal(verdict, "unsure"));
        if (json_flag(row, "gated", false) && decides && count++ < MOST_ANNOTATIONS)
            annotate(outcome_status(outcome) != STATUS_OK, outcome_row_text(row), out);
    }
}
