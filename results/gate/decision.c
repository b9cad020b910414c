/* The rules that turn a verdict into the gate's outcome. */
#include "results/gate/decision.h"

#include "common/cli/program.h"

static bool any_row_could_be_large(const GateResult *result) {
    for (size_t i = 0; i < result->row_count; i++)
        if (result->rows[i].could_be_large)
            return true;
    return false;
}

/* Only a gate lets an unsure verdict pass. The merged shards of `compare` must exit as `compare` does. */
static bool unsure_can_pass(const GateResult *result) {
    return result->has_gate && !result->gate.fail_on_unsure;
}

static GateOutcome outcome_of_verdict(const GateResult *result, Verdict verdict, bool could_be_large) {
    switch (verdict) {
    case VERDICT_BROKEN:
        return GATE_FAILED;
    case VERDICT_SLOWER:
        return result->gate.accepted ? GATE_ACCEPTED : GATE_FAILED;
    case VERDICT_UNSURE:
        return unsure_can_pass(result) && !could_be_large ? GATE_PASSED : GATE_UNSURE;
    default:
        return GATE_PASSED;
    }
}

GateOutcome gate_outcome(const GateResult *result) {
    if (result->has_error)
        return GATE_ERROR;
    if (result->gate.skipped)
        return GATE_SKIPPED;
    /* The results of `run` and `track` have no verdict. */
    if (!result->has_verdict)
        return GATE_PASSED;
    return outcome_of_verdict(result, result->verdict, any_row_could_be_large(result));
}

GateOutcome gate_row_outcome(const GateResult *result, const GateRow *row) {
    if (!row->gated || !row->has_verdict)
        return GATE_SKIPPED;
    if (row->verdict == VERDICT_UNSURE && gate_outcome(result) != GATE_UNSURE)
        return GATE_SKIPPED;
    return outcome_of_verdict(result, row->verdict, row->could_be_large);
}

bool gate_needs_comment(const GateResult *result) {
    if (result->gate.comment != COMMENT_ON_FAILURE)
        return result->gate.comment == COMMENT_ALWAYS;
    GateOutcome outcome = gate_outcome(result);
    bool passes_unsure = outcome == GATE_PASSED && result->has_verdict && result->verdict == VERDICT_UNSURE;
    return gate_outcome_exit_status(outcome) != STATUS_OK || passes_unsure ||
           result->gate.changed_key_count > 0;
}

static const struct {
    const char *name;
    int exit_status;
} OUTCOMES[] = {
    [GATE_SKIPPED] = {"skipped", STATUS_OK},       [GATE_PASSED] = {"passed", STATUS_OK},
    [GATE_ACCEPTED] = {"accepted", STATUS_OK},     [GATE_UNSURE] = {"unsure", STATUS_UNSURE},
    [GATE_FAILED] = {"failed", STATUS_REGRESSION}, [GATE_ERROR] = {"error", STATUS_ERROR},
};

const char *gate_outcome_name(GateOutcome outcome) {
    return OUTCOMES[outcome].name;
}

int gate_outcome_exit_status(GateOutcome outcome) {
    return OUTCOMES[outcome].exit_status;
}
