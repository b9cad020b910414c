/* Writes a result in the forms that GitHub Actions reads from a step. */
#include "ci/job_page.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ci/forge.h"
#include "common/util/text.h"
#include "common/util/utf8.h"
#include "reports/gate/gate_report.h"
#include "reports/run/profile_section.h"

/* A step's summary holds 1 MiB, and other commands in the step may need some of that. GitHub shows ten
 * annotations of each kind. */
enum { LARGEST_SUMMARY = 500000, MOST_ANNOTATIONS = 10 };

/* Does nothing if `path` is NULL. */
static bool append_to_file(const char *path, const char *text, Error *err) {
    if (!path)
        return true;
    FILE *file = fopen(path, "ae");
    bool written = file && fputs(text, file) >= 0;
    bool closed = file && fclose(file) == 0;
    return (written && closed) || FAIL_ERRNO(err, "cannot write to %s", path);
}

bool job_page_write(const Ci *ci, const GateResult *result, Error *err) {
    Buf summary = {0}, outputs = {0};
    buf_putc(&summary, '\n');
    report_gate(report_format("md", err), result, LARGEST_SUMMARY, &summary);
    buf_printf(&outputs, "outcome=%s\n", gate_outcome_name(gate_outcome(result)));
    if (result->has_verdict)
        buf_printf(&outputs, "verdict=%s\n", verdict_name(result->verdict));
    bool ok = append_to_file(ci->summary_path, summary.data, err) &&
              append_to_file(ci->output_path, outputs.data, err);
    buf_release(&outputs);
    buf_release(&summary);
    return ok;
}

/* The text may hold a build's output, so it is escaped: GitHub reads "%" as the start of an escape, and "##["
 * as the start of another command. `special` has the characters that must be written as escapes. */
static void add_escaped(const char *text, const char *special, Buf *out) {
    Buf plain = {0};
    utf8_add_printable(&plain, text, "");
    for (const char *c = buf_text(&plain); *c; c++)
        if (strchr(special, *c))
            buf_printf(out, "%%%02X", *c);
        else
            buf_printf(out, "%c%s", *c, text_after(c, "#[") ? " " : "");
    buf_release(&plain);
}

/* Frees `message`. With a `place`, the annotation goes on that function's changed line. */
static void annotate(bool is_error, const Growth *place, char *message, Buf *out) {
    buf_printf(out, "::%s ", is_error ? "error" : "warning");
    if (place) {
        buf_puts(out, "file=");
        add_escaped(place->file, "%:,", out);
        buf_printf(out, ",line=%zu,", place->line);
    }
    buf_puts(out, "title=tokpace::");
    add_escaped(message, "%", out);
    buf_putc(out, '\n');
    free(message);
}

/* Annotates each changed line once, with the function that grew most. Returns the number of annotations. */
static size_t annotate_lines(bool is_error, const Growths *growths, Buf *out) {
    const Growth *placed[MOST_FUNCTIONS_SHOWN];
    size_t count = 0;
    for (size_t i = 0; i < growths->count && count < MOST_FUNCTIONS_SHOWN; i++) {
        const Growth *growth = &growths->items[i];
        bool is_new = growth->file != NULL;
        for (size_t j = 0; is_new && j < count; j++)
            is_new = placed[j]->line != growth->line || !text_equal(placed[j]->file, growth->file);
        if (is_new)
            annotate(is_error, placed[count++] = growth, function_growth_text(growth), out);
    }
    return count;
}

/* Whether the row is a reason why the result is unsure, slower or broken. */
static bool causes_bad_verdict(const GateResult *result, const GateRow *row) {
    return result->has_verdict && result->verdict >= VERDICT_UNSURE && row->gated && row->has_verdict &&
           row->verdict == result->verdict;
}

void job_page_annotations(const Ci *ci, const GateResult *result, Buf *out) {
    if (ci->forge != &GITHUB)
        return;
    GateOutcome outcome = gate_outcome(result);
    size_t count = 0;
    if (outcome == GATE_ERROR) {
        annotate(true, NULL, gate_headline(result), out);
        count++;
    }
    bool fails = gate_outcome_exit_status(outcome) != STATUS_OK;
    count += annotate_lines(fails, &result->profile.growths, out);
    for (size_t i = 0; i < result->row_count && count < MOST_ANNOTATIONS; i++)
        if (causes_bad_verdict(result, &result->rows[i])) {
            annotate(fails, NULL, gate_row_text(&result->rows[i]), out);
            count++;
        }
}
