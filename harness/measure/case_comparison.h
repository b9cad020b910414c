/* One case of a comparison: its requests, its pairs, and whether it needs more of them. The caller starts and
 * stops the sides.
 *
 * One side leads with new requests and the other follows with the same ones, so that samples with the same
 * index are a pair. A block is case_comparison_warm_up and case_comparison_follow and then
 * case_comparison_pairs, with both sides loaded; or case_comparison_warm_up, case_comparison_lead and
 * case_comparison_follow, with one at a time. Then stopping.h decides whether another follows. */
#pragma once

#include "common/util/rng.h"
#include "harness/measure/cpu_pinning.h"
#include "harness/measure/plan.h"
#include "harness/measure/slice_check.h"
#include "harness/measure/slicing.h"

typedef struct {
    Pairing pairing; /* PAIRING_NONE for the closest that is valid */
    Budget budget;
    double gated_rows; /* in the whole comparison */
    /* If either is not 0, each case is measured for that long or for that many blocks, whatever its verdicts.
     */
    double fixed_s;
    size_t fixed_blocks;
    /* Run past the budget when a gated row looks over twice its threshold slower: a slow head leaves time for
     * too few pairs. */
    bool insists;
    bool thorough; /* a regression in one case does not cut the others short */
    bool versions; /* as in a Method */
} ComparisonPolicy;

static inline bool policy_is_fixed(const ComparisonPolicy *policy) {
    return policy->fixed_s > 0 || policy->fixed_blocks;
}

/* An endurance case is judged after each this many pairs. */
enum { ENDURANCE_BLOCK_PAIRS = 20 };

/* Set the first five fields and the method's pairing, and zero the rest. */
typedef struct {
    RunningTarget *sides;
    Measurement *measurement;
    const ComparisonPolicy *policy;
    Rng order;
    Slicer slicer;
    bool never_freezes;
    size_t fewest_pairs;  /* in the next block */
    size_t blocks, pairs; /* those that are finished */
    size_t block;         /* the current one's number, which a failure also advances */
    size_t leader;        /* of the latest whole pair */
    size_t whole_pairs;
    bool warmed; /* both sides have had the full warm-up */
    bool asked_logprobs;
    double stretched_s;             /* what its first blocks took, if the budget stretched for them; else 0 */
    double warm_s, pairs_s, pair_s; /* in the current block: warming up, measuring, and its latest pair */
    bool window_summary;            /* the current block has its windows */
    double lengthened_s;            /* spent on those, and not yet counted */
    double last_chance_s; /* once the overall verdict is known, when open rows are given up; else 0 */
    SliceCheck check;
    CpuPinning pinning;
} CaseComparison;

bool case_comparison_warm_up(CaseComparison *comparison, size_t side, Error *err);
/* Measures one side alone for about `seconds`. */
bool case_comparison_lead(CaseComparison *comparison, size_t side, double seconds, Error *err);
/* Gives `side` the requests that only the other has had. */
bool case_comparison_follow(CaseComparison *comparison, size_t side, Error *err);
/* Measures pairs for about `seconds`. It goes from slicing to alternating if slicing proves invalid. */
bool case_comparison_pairs(CaseComparison *comparison, double seconds, Error *err);
/* Freezes a side while the other one works, unless freezing harms it. */
void case_comparison_rest(const CaseComparison *comparison, size_t side);
/* After a failure, removes the samples that have no partner. */
void case_comparison_abandon_block(CaseComparison *comparison);
void case_comparison_set_pairing(CaseComparison *comparison, Pairing pairing, const char *reason);

/* Adds the current block's time to the case's, and begins the next block. */
void case_comparison_begin_block(CaseComparison *comparison);
bool case_comparison_is_sliced(const CaseComparison *comparison);
/* Ends slicing if its checks have reached that state of doubt, unless it was asked for. */
void case_comparison_fall_back_from(CaseComparison *comparison, SlicingState state);
/* What the next restart will cost, given the case's share of the loading. */
double case_comparison_restart_s(const CaseComparison *comparison, double load_s);
void case_comparison_release(CaseComparison *comparison);
