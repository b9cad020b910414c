/* What a gate says first. It adds to a comparison's answer what the gate does about the verdict. */
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "reports/gate/gate_report.h"
#include "reports/run/evidence.h"
#include "reports/run/sections.h"

/* The comparison's headline, with `opening` in place of its verdict's. */
static char *reopened(const GateResult *result, const char *opening) {
    char *headline = answer_headline(result);
    const char *rest = text_after(headline, verdict_opening(result->verdict));
    char *text = rest ? xprintf("%s%s", opening, rest) : xprintf("%s: %s", opening, headline);
    free(headline);
    return text;
}

static bool is_unsure(const GateResult *result) {
    return result->has_verdict && result->verdict == VERDICT_UNSURE;
}

char *gate_headline(const GateResult *result) {
    static const char *const ERROR_OPENINGS[] = {
        [GATE_FAULT_NONE] = "Error",
        [GATE_FAULT_BASE] = "Error in the base, and not in this change",
        [GATE_FAULT_HEAD] = "Error in this change",
    };
    const GateDetails *gate = &result->gate;
    switch (gate_outcome(result)) {
    case GATE_ERROR:
        return xprintf("%s: %.*s", ERROR_OPENINGS[gate->fault], (int)strcspn(result->error, "\n"),
                       result->error);
    case GATE_SKIPPED:
        return xprintf("Skipped: %s.", gate->skip_reason);
    case GATE_ACCEPTED:
        return reopened(result, "Accepted regression");
    case GATE_PASSED:
        return is_unsure(result) ? reopened(result, "Passed, but unsure") : answer_headline(result);
    default:
        return answer_headline(result);
    }
}

char *gate_row_text(const GateRow *row) {
    if (!row->has_verdict)
        return xprintf("%s in %s could not be compared", gate_row_metric(row), row->case_name);
    char *clause = change_clause(gate_row_change(row), row->case_name);
    char *text = xprintf("%s: %s", verdict_opening(row->verdict), clause);
    free(clause);
    return text;
}

char *gate_acceptance_text(const GateResult *result) {
    return xprintf("It was accepted by %s: %s.", result->gate.accepted_by, result->gate.accept_reason);
}

/* A label belongs to a pull request, so outside one only a trailer is offered. */
static char *ways_out(const GateResult *result) {
    const GateDetails *gate = &result->gate;
    Buf text = {0};
    if (!answer_cause(result))
        buf_puts(&text, "Fix it, and run tokpace gate to check. ");
    if (gate->pull_number && *gate->accept_label)
        buf_printf(&text, "If the cost is worth it, add the label %s instead.", gate->accept_label);
    else if (*gate->accept_trailer)
        buf_printf(&text, "If the cost is worth it, give a commit the trailer %s: REASON instead.",
                   gate->accept_trailer);
    else if (text.length)
        text.data[--text.length] = '\0';
    return buf_take(&text);
}

static void add_next_step(Page *page, const GateResult *result) {
    Strings *lines = &page->blocks[page->block_count - 1].cells;
    GateOutcome outcome = gate_outcome(result);
    if (outcome == GATE_ACCEPTED) {
        char *acceptance = gate_acceptance_text(result);
        strings_adopt(lines, xprintf("What to do: Nothing. %s", acceptance));
        free(acceptance);
    } else if (outcome == GATE_FAILED && result->verdict == VERDICT_BROKEN) {
        answer_add_remedy(page, result, "Mend the replies, and run tokpace gate to check.");
    } else {
        char *more = outcome == GATE_FAILED && result->has_gate ? ways_out(result) : NULL;
        answer_add_remedy(page, result, more);
        free(more);
    }
    page_mark_name(page, "tokpace gate");
    page_mark_name(page, result->gate.accept_label);
}

/* Says why the gate lets an unsure verdict pass, or does not. */
static char *doubt_line(const GateResult *result) {
    if (gate_outcome(result) == GATE_PASSED)
        return xprintf("Why it passes: A slowdown of %g%% or more is ruled out.", LARGE_SLOWDOWN_PCT);
    if (result->gate.fail_on_unsure)
        return xstrdup("Why it does not pass: This gate is set to fail whenever it is unsure.");
    return xprintf("Why it does not pass: A slowdown of %g%% or more could not be ruled out.",
                   LARGE_SLOWDOWN_PCT);
}

/* A change to how head is built or started must be seen, so it is not folded away. */
static bool is_plain_pass(const GateResult *result) {
    GateOutcome outcome = gate_outcome(result);
    bool passes =
        outcome == GATE_SKIPPED || (outcome == GATE_PASSED && result->has_verdict && !is_unsure(result));
    return passes && !result->gate.changed_key_count;
}

void gate_add_answer(Page *page, const GateResult *result) {
    Strings *lines = page_add_block(page, is_plain_pass(result) ? BLOCK_FOLD : BLOCK_VERDICT, 0, 0);
    strings_adopt(lines, gate_headline(result));
    if (is_plain_pass(result) || result->has_error || result->gate.skipped)
        return;
    if (is_unsure(result) && result->has_gate)
        strings_adopt(lines, doubt_line(result));
    answer_add_where(page, result, &result->profile);
    add_next_step(page, result);
    answer_add_cause(page, result);
}
