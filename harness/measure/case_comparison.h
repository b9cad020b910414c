/* Sends the paired requests of one case of a comparison. The caller starts and stops the sides.
 *
 * One side leads with a new request, and the other follows with the same request, so the samples with the
 * same index in the two results are a pair. A block is one of these sequences:
 *
 *   with both sides loaded:  case_comparison_warm_up, case_comparison_follow, case_comparison_pairs
 *   with one at a time:      case_comparison_warm_up, case_comparison_lead, case_comparison_follow
 *
 * stopping_end_block then ends the block, and decides whether the case needs another. */
#pragma once

#include "common/util/rng.h"
#include "harness/measure/cpu_pinning.h"
#include "harness/measure/plan.h"
#include "harness/measure/slice_check.h"
#include "harness/measure/slicing.h"

/* How a whole comparison is to be run. */
typedef struct {
    Pairing pairing; /* the one that the user asked for, or PAIRING_NONE for the closest that is valid */
    Budget budget;
    double gated_rows; /* in the whole comparison; see verdicts.h */
    /* If either is not 0, each case is measured for that long or for that many blocks, whatever its verdicts
     * are. */
    double fixed_s;
    size_t fixed_blocks;
    /* Run past the budget when a gated row looks over twice its threshold slower: a slow head leaves time for
     * too few pairs. */
    bool extends_if_far_slower;
    bool thorough; /* a regression in one case does not cut the others short */
    bool versions; /* the sides are two versions of one target */
} ComparisonPolicy;

static inline bool policy_is_fixed(const ComparisonPolicy *policy) {
    return policy->fixed_s > 0 || policy->fixed_blocks;
}

/* Whether a regression in one case shortens or skips the cases after it. */
static inline bool policy_cuts_short(const ComparisonPolicy *policy) {
    return !policy->thorough && !policy_is_fixed(policy);
}

/* With both sides loaded, a block of an endurance case has this many pairs. */
enum { ENDURANCE_BLOCK_PAIRS = 20 };

typedef struct {
    RunningTarget *sides; /* base and head */
    Measurement *measurement;
    const ComparisonPolicy *policy;

    /* How the pairs are run. */
    Slicer slicer;
    SliceCheck check;
    CpuPinning pinning;
    bool freezes_idle;  /* a side is frozen while the other works; false once freezing has harmed one */
    Rng order;          /* draws which side goes first in a whole pair */
    size_t leader;      /* the side that went first in the latest whole pair */
    size_t whole_pairs; /* sent so far */

    /* How far the case has come. */
    size_t blocks, pairs; /* finished so far */
    bool had_full_warmup; /* on both sides, so a short warm-up is enough after a restart */
    bool asked_logprobs;
    bool is_served;    /* each side has served it alone, so a failure is not for lack of a feature */
    double extended_s; /* if the budget may be extended, what the first USEFUL_BLOCKS took; 0 until then */
    double give_up_s;  /* the time spent at which open rows are given up after a slowdown; 0 without one */

    /* The current block. */
    size_t block;             /* its number, which also counts abandoned blocks */
    size_t fewest_pairs;      /* that it must have, however long they take */
    double warmup_s, pairs_s; /* the time that it has spent on warming up, and on pairs */
    double latest_pair_s;
    bool has_windows;    /* it has taken its telemetry windows */
    double lengthened_s; /* spent on lengthening those windows, and not yet added to `warmup_s` */
} CaseComparison;

/* Chooses the measurement's first pairing. The seeds for the order of the sides are drawn from `seeds`. */
void case_comparison_init(CaseComparison *comparison, RunningTarget sides[2], Measurement *measurement,
                          const ComparisonPolicy *policy, Rng *seeds);

/* Sends the case's warm-up requests to the side that leads. */
bool case_comparison_warm_up(CaseComparison *comparison, size_t side, Error *err);
/* Measures one side alone for about `seconds`. */
bool case_comparison_lead(CaseComparison *comparison, size_t side, double seconds, Error *err);
/* Sends `side` the requests that only the other side has had. */
bool case_comparison_follow(CaseComparison *comparison, size_t side, Error *err);
/* Measures pairs for about `seconds`. It goes from slicing to alternating if slicing proves invalid. */
bool case_comparison_pairs(CaseComparison *comparison, double seconds, Error *err);
/* Freezes a side for while the other one works, unless freezing has proved harmful. */
void case_comparison_rest(const CaseComparison *comparison, size_t side);
/* Adds the current block's time to the case's, and begins the next block. */
void case_comparison_begin_block(CaseComparison *comparison);
/* The same after a failure. It also removes the samples that have no partner. */
void case_comparison_abandon_block(CaseComparison *comparison);

void case_comparison_set_pairing(CaseComparison *comparison, Pairing pairing, const char *reason);
bool case_comparison_is_sliced(const CaseComparison *comparison);
/* Goes over to alternating if the checks of slicing have reached the state `doubt` or a worse one. Slicing
 * that the user asked for is kept. */
void case_comparison_end_slicing_if(CaseComparison *comparison, SlicingState doubt);
/* What the next restart will cost this case, of which `load_s` is its part of the loading. */
double case_comparison_restart_s(const CaseComparison *comparison, double load_s);
void case_comparison_release(CaseComparison *comparison);
