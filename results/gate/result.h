/* The result of a gate, as a struct.
 *
 * A result travels as JSON: shards store it, and a fork's workflow hands it to the workflow that posts it.
 * gate_result_read parses that JSON once, and the decision and the reports use the struct. The JSON may be a
 * stranger's, so a member that is missing or has the wrong type gets a default: "" for a text, NaN for a
 * number, and false for a flag. docs/gate.md lists the members.
 *
 * `tokpace merge` also reads the results of `compare`, `run` and `track` this way. They have
 * no GateDetails. */
#pragma once

#include "results/record/finding.h"
#include "results/record/metric.h"
#include "results/record/paired_profile.h"
#include "results/record/verdict.h"

/* One metric of one case, compared between base and head. */
typedef struct {
    const char *case_name, *metric_name;
    Metric metric; /* METRIC_COUNT if this program does not know the name */
    bool has_verdict;
    Verdict verdict;
    bool gated;          /* the row counts towards the result's verdict */
    bool could_be_large; /* a slowdown of LARGE_SLOWDOWN_PCT or more is not ruled out */
    double base, head, threshold_pct;
    double base_cost;  /* what the slowdown is a percentage of */
    Slowdown slowdown; /* a missing upper bound is infinite */
    double elapsed_s;  /* the time that the whole case took, or 0 */
} GateRow;

/* A commit, or a range of commits, that a bisection blamed for the slowdown. */
typedef struct {
    bool is_one_commit;        /* otherwise it is the range good..commit */
    const char *commit, *good; /* the first slow version, and the last one that is not slow */
    const char *within;        /* the submodule or dependency that has the commits */
    const char *subject;       /* the first line of the commit's message */
    const char *case_name;     /* of the row that showed it */
    Metric metric;             /* METRIC_COUNT if this program does not know it */
    Slowdown slowdown;
} GateCulprit;

/* A key of the target in tokpace.ini that the change alters. */
typedef struct {
    const char *key;
    const char *base, *head; /* the two values; NULL on a side that lacks the key */
} ChangedKey;

/* The side that is to blame for an error. */
typedef enum { GATE_FAULT_NONE, GATE_FAULT_BASE, GATE_FAULT_HEAD } GateFault;

/* When a pull request that has no comment from the gate gets one. */
typedef enum { COMMENT_ON_FAILURE, COMMENT_ALWAYS, COMMENT_NEVER } CommentPolicy;

/* The member "gate", which `tokpace gate` adds to the result of a comparison. */
typedef struct {
    const char *base, *head; /* the commits that were compared */
    const char *change;      /* the pull request's own newest commit; `head` may be a merge of it */
    size_t pull_number;      /* 0 outside a pull request */
    GateFault fault;
    bool skipped; /* nothing was compared, and that is no error */
    const char *skip_reason;
    bool accepted; /* a label or a commit trailer accepts the slowdown */
    const char *accepted_by, *accept_reason;
    const char *accept_label, *accept_trailer; /* what would accept a slowdown */
    bool fail_on_unsure;
    CommentPolicy comment;
    const char *reproduce; /* the commands that repeat the measurement, one on each line */
    ChangedKey *changed_keys;
    size_t changed_key_count;
    Strings notes;
} GateDetails;

typedef struct {
    /* The whole result, with any members that the struct leaves out. This is what gets printed, stored and
     * merged. Every `const` pointer below points into it. */
    cJSON *json;
    bool has_error;
    const char *error;
    bool has_verdict;
    Verdict verdict;
    const char *summary; /* the verdict in a sentence or two */
    const char *advice;  /* the end of the summary, if that says how to settle an unsure verdict */
    const char *model, *cpu;
    GateRow *rows;
    size_t row_count;
    GateCulprit *culprits;
    size_t culprit_count;
    Findings findings;
    PairedProfile profile;
    Strings not_checked;
    const cJSON *excerpts; /* samples of both sides' output, which only excerpt_text reads; or NULL */
    bool has_gate;         /* `tokpace gate` made the result; otherwise `gate` has only defaults */
    GateDetails gate;
} GateResult;

/* Takes `json`, which may be any JSON value or NULL. It cannot fail. Release the result afterwards. */
GateResult gate_result_read(cJSON *json);
void gate_result_release(GateResult *result);

/* These change both the struct and its JSON, which must be an object. */
void gate_result_set_error(GateResult *result, const char *message);
void gate_result_set_summary(GateResult *result, const char *sentence);
void gate_result_drop_verdict(GateResult *result);

/* The value of the member "fault": "base", "head" or NULL. */
const char *gate_fault_name(GateFault fault);
