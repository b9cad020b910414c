/* A gap is a row of a comparison in which the sides surely differ. It is what a cause has to explain. Either
 * side may be the slow one. Costs are in the cost unit of the row's metric. */
#pragma once

#include "harness/explain/facts/facts.h"
#include "results/stats/basic/interval.h"

/* A cause is ruled out if it surely accounts for less than this fraction of a gap. */
#define NEGLIGIBLE_SHARE 0.1
/* A cause is named only if it accounts for at least this fraction. */
#define LEAST_SHARE 0.25

typedef struct {
    const Measurement *measurement;
    const MetricComparison *row;
    size_t slow_side, fast_side;
    const Facts *slow, *fast;
    Slowdown slowdown; /* of the slow side against the fast one */
    double fast_cost, added;
    bool is_time; /* the cost is the time of requests, and not memory, a start or a stall */
    /* It is a time, or it is the first request while the later ones look slower too but are still unsure. A
     * condition such as paging, which slows every request, can then be its cause. */
    bool slows_requests;
    bool delays_first, delays_later; /* that time includes the wait for the first token; for later tokens */
} Gap;

typedef struct {
    Gap *items;
    size_t count;
} Gaps;

/* The gated rows in which head is slower or broken; or, if there are none, those in which it is faster. The
 * largest comes first, and times before the rest. The caller frees `items`. */
Gaps gaps_of(const Facts sides[2]);
/* A row's slowdown, as that of `slow_side` against the other side. */
Slowdown slowdown_of_side(const MetricComparison *row, size_t slow_side);
/* The cost that the gap's slow side adds in any row of the comparison. NaN if `row` is NULL or has no pairs.
 */
Interval gap_added_in(const Gap *gap, const MetricComparison *row);

/* Whether the case has plain requests, and neither side buffers them, which would make the first token wait
 * for all the others. */
bool gap_divides_into_parts(const Gap *gap, const Measurement *measurement);

/* A part of a request's time, in ms: before its first token, and for each later token. NaN if it is not
 * known.
 */
typedef struct {
    double first_ms, token_ms;
} PartTimes;
typedef PartTimes Part(const Timing *request);
Part whole_request;

/* How a part differs between the sides, as a cost in the gap's metric. It comes from the pairs that ran
 * whole, with one value for each block. Everything is NaN or false if the part is not known. */
typedef struct {
    double fast, slow;
    Interval growth; /* 95% */
    bool grew;       /* in every block */
    bool is_sure;    /* by more than chance explains */
} PartGrowth;

/* `measurement` may be another case than the gap's own. */
PartGrowth gap_part_growth(const Gap *gap, const Measurement *measurement, Part *part);

typedef enum { SHARE_UNCLEAR, SHARE_NEGLIGIBLE, SHARE_SUSPECTED, SHARE_PROVEN } ShareVerdict;

typedef struct {
    ShareVerdict verdict;
    double fast, slow;
    double share; /* the fraction of the gap */
} PartShare;

/* Whether the gap lies in this part of the time. A part that only grew in step with the rest is unclear. */
PartShare gap_part_share(const Gap *gap, Part *part);
