#include "results/store/stored_pairs.h"

#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "results/store/sql.h"
#include "suites/workload/workload.h"

typedef struct {
    Metric metric;
    PairSlowdowns *pairs;
    /* Of the last sample of the base, whose partner is the next row. */
    size_t base_sample_no;
    double base_cost;
} PairReader;

/* Restores as much of a sample as its timings need. It has no arrivals if the stored ones are damaged. */
static Sample read_sample(const SqlRow *row) {
    Sample sample = {.flags = (unsigned)column_count(row, "flags"),
                     .prompt_tokens = column_count(row, "prompt_tokens"),
                     .cached_tokens = column_count(row, "cached_tokens")};
    const char *text = column_text(row, "arrivals");
    cJSON *arrivals = json_parse(text, strlen(text));
    const cJSON *arrival = NULL;
    cJSON_ArrayForEach(arrival, arrivals) {
        size_t at_ns = 0, tokens = 0;
        if (json_to_size(cJSON_GetArrayItem(arrival, 0), &at_ns) &&
            json_to_size(cJSON_GetArrayItem(arrival, 1), &tokens))
            sample_add_arrival(&sample, (int64_t)at_ns, tokens);
    }
    cJSON_Delete(arrivals);
    return sample;
}

/* NaN if the sample lacks the metric. */
static double cost_of(const SqlRow *row, Metric metric) {
    Case spec = {0};
    Error ignored;
    Sample sample = read_sample(row);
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
