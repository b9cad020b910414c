#include "harness/explain/explain_text.h"

#include <ctype.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/explain/next_steps.h"
#include "harness/explain/rules/diagnosis.h"
#include "harness/explain/text_summary.h"

enum {
    SAMPLED_BYTES = 1 << 16,
    MOST_PER_CAUSE = 3, /* a server's log may show one cause in hundreds of loads */
};

/* A log may have NULs, colour codes and progress bars, and be in any encoding. Other control characters are
 * rare in text, and a tenth of random bytes. */
static bool check_is_text(const char *name, const Buf *bytes, Error *err) {
    size_t seen = 0, controls = 0;
    for (size_t i = 0; i < bytes->length && seen < SAMPLED_BYTES; i++) {
        unsigned char byte = (unsigned char)bytes->data[i];
        if (!byte || isspace(byte))
            continue;
        seen++;
        if (byte < ' ' && !strchr("\x1B\b\a", byte))
            controls++;
    }
    if (!seen)
        return FAIL(err,
                    "%s is empty. If it was to be an engine's log, redirect standard error too, with 2>&1",
                    name);
    return controls <= seen / 50 + 1 ||
           FAIL(err, "%s is a binary file, and not a log. To check a model, use 'tokpace doctor --model'",
                name);
}

static size_t count_code(const Findings *findings, const char *code) {
    size_t count = 0;
    for (size_t i = 0; i < findings->count; i++)
        if (text_equal(findings->items[i].code, code))
            count++;
    return count;
}

/* A finding that repeats an earlier one word for word is left out. The run's `codes` still show it. */
static void report_findings(const Findings *found, TextRun *run, bool name_the_run, Findings *distinct,
                            Findings *reported) {
    for (const Finding *each = found->items; each < found->items + found->count; each++) {
        strings_add(&run->codes, each->code);
        size_t before = distinct->count;
        if (count_code(distinct, each->code) < MOST_PER_CAUSE)
            findings_add(distinct, each);
        if (distinct->count == before)
            continue;
        Finding finding = *each;
        finding.evidence =
            name_the_run ? xprintf("%s: %s", run->name, each->evidence) : xstrdup(each->evidence);
        findings_add(reported, &finding);
        free(finding.evidence);
    }
}

static void keep_common(Strings *codes, const Strings *others) {
    Strings common = {0};
    for (size_t i = 0; i < codes->count; i++)
        if (strings_contain(others, codes->items[i]))
            strings_add(&common, codes->items[i]);
    strings_release(codes);
    *codes = common;
}

/* The complaint may be about any of the runs, so a cause is ruled out only if each of them rules it out. */
static void judge_runs(const LogText *log, Explanation *explanation) {
    Findings distinct = {0};
    for (size_t i = 0; i < log->run_count; i++) {
        Findings found = {0};
        Strings ruled_out = {0};
        diagnose(&log->runs[i].facts, &found, &ruled_out);
        report_findings(&found, &explanation->runs[i], log->run_count > 1, &distinct, &explanation->findings);
        if (i == 0 && log->complete)
            strings_add_all(&explanation->ruled_out, &ruled_out);
        keep_common(&explanation->ruled_out, &ruled_out);
        strings_release(&ruled_out);
        findings_release(&found);
    }
    findings_release(&distinct);
}

bool explain_text(const char *name, const Buf *bytes, Explanation *explanation, Error *err) {
    if (!check_is_text(name, bytes, err))
        return false;
    LogText log;
    log_text_read(&log, bytes->data, bytes->length);
    summarise_text(name, &log, explanation);
    judge_runs(&log, explanation);
    suggest_next_steps(&log, explanation);
    log_text_release(&log);
    return true;
}
