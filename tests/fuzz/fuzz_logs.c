/* Feeds an engine's log to the log parser, the rules and the report. */
#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/utf8.h"
#include "harness/explain/explain_text.h"
#include "harness/explain/logs/excerpt.h"
#include "harness/explain/logs/formats.h"
#include "harness/explain/logs/log.h"
#include "reports/commands/explanation.h"
#include "results/text/paste.h"
#include "tests/fuzz/fuzz.h"

static bool is_valid(const char *text) {
    return utf8_valid_length(text, strlen(text)) == strlen(text);
}

static void check_facts(const Facts *facts) {
    for (FactName name = 0; name < FACT_COUNT; name++) {
        double value = fact(facts, name);
        REQUIRE(isnan(value) || (isfinite(value) && value >= 0));
        const Strings *log_lines = &facts->facts[name].log_lines;
        for (size_t i = 0; i < log_lines->count; i++)
            REQUIRE(is_valid(log_lines->items[i]) && !strpbrk(log_lines->items[i], "\n\r\x1B"));
    }
}

/* No sentence may show a number that was unknown, unless the log itself has that word. */
static void check_sentence(const char *sentence, const char *log) {
    static const char *const NO_NUMBERS[] = {" nan ", " -nan", " inf ", " -inf"};
    REQUIRE(sentence && *sentence && is_valid(sentence));
    for (size_t i = 0; i < COUNT_OF(NO_NUMBERS); i++)
        REQUIRE(!strstr(sentence, NO_NUMBERS[i]) || strstr(log, NO_NUMBERS[i] + 1));
}

static void check_explanation(const Buf *bytes) {
    const char *log = bytes->data;
    Explanation explanation = {.reproduce = xstrdup("tokpace explain log")};
    if (!explain_text("log", bytes, &explanation, &(Error){0})) {
        explanation_release(&explanation);
        return;
    }
    REQUIRE(explanation.next_steps.count > 0);
    for (size_t i = 0; i < explanation.next_steps.count; i++)
        check_sentence(explanation.next_steps.items[i], log);
    for (size_t i = 0; i < explanation.findings.count; i++) {
        const Finding *finding = &explanation.findings.items[i];
        check_sentence(finding->evidence, log);
        check_sentence(finding->remedy, log);
        REQUIRE(!strings_contain(&explanation.ruled_out, finding->code));
        REQUIRE(isnan(finding->cost_pct) || (finding->cost_pct >= 0 && finding->cost_pct <= 100.001));
    }
    findings_sort(&explanation.findings);
    Buf out = {0};
    report_explanation(report_format("json", &(Error){0}), &explanation, &out);
    cJSON *report = json_parse(out.data, out.length);
    REQUIRE((size_t)cJSON_GetArraySize(json_get(report, "findings")) == explanation.findings.count);
    cJSON_Delete(report);
    report_explanation(report_format("md", &(Error){0}), &explanation, &out);
    buf_release(&out);
    explanation_release(&explanation);
}

/* log_text_read makes an excerpt only of logs that are larger than a fuzzer's inputs, so it is called here.
 */
static void check_excerpt(const Buf *log) {
    char *excerpt = log_excerpt(log_patterns(), log->data, log->length, &(bool){0});
    REQUIRE(strlen(excerpt) <= 2 * log->length);
    free(excerpt);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Buf log = {0};
    paste_read(fuzz_file("engine.log", data, size), &log, &(Error){0});
    LogText text;
    log_text_read(&text, buf_text(&log), log.length);
    for (size_t i = 0; i < text.run_count; i++)
        check_facts(&text.runs[i].facts);
    log_text_release(&text);
    check_explanation(&log);
    /* Setting up the excerpt's tables takes longer than all the other checks, so only some inputs get it. */
    if (size % 16 == 0)
        check_excerpt(&log);
    buf_release(&log);
    return 0;
}
