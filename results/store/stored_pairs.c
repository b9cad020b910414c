#include "results/store/stored_pairs.h"

#include <math.h>

#include "common/util/alloc.h"
#include "results/store/sql.h"
#include "results/store/stored_samples.h"
#include "suites/workload/workload.h"

typedef struct {
    Metric metric;
    PairSlowdowns *pairs;
    /* Of the last sample of the base, whose partner is the next row. */
    size_t base_sample_no;
    double base_cost;
} PairReader;

/* NaN if the sample lacks the metric. */
static double cost_of(const SqlRow *row, Metric metric) {
    Case spec = {0};
    Error ignored;
    Sample sample = stored_sample(row);
    bool usable = sample.arrival_count && case_set_name(&spec, column_text(row, "case_name"), &ignored);
    double cost = usable ? sample_cost(&sample, &spec, metric) : NAN;
    sample_release(&sample);
    return cost;
}

static void take_sample(void *context, const SqlRow *row) {
    PairReader *reader = context;
    size_t sample_no = column_count(row, "sample_no");
    double cost = cost_of(row, reader->metric);
    if (column_count(row, "target_no") == BASE) {
        reader->base_sample_no = sample_no;
        reader->base_cost = cost;
        return;
    }
    double slowdown_pct = 100 * (cost / reader->base_cost - 1);
    if (sample_no == reader->base_sample_no && isfinite(slowdown_pct))
        *PUSH(reader->pairs->pct, reader->pairs->count) = slowdown_pct;
}

bool stored_pairs_read(Store *store, const char *run_id, size_t case_no, Metric metric, PairSlowdowns *pairs,
                       Error *err) {
    *pairs = (PairSlowdowns){0};
    if (!(REQUEST_TIMINGS & METRIC_BIT(metric)))
        return true;
    PairReader reader = {.metric = metric, .pairs = pairs, .base_cost = NAN};
    const Field *fields = FIELDS(field_text("run_id", run_id), field_size("case_no", case_no));
    return sql_each(store, sql_file("paired_samples"), fields, take_sample, &reader, err);
}
