#include "results/store/capacities.h"

#include <stdlib.h>

#include "results/store/sql.h"

bool capacities_add(Store *store, const char *run_id, size_t number, const Capacity *capacity, Error *err) {
    cJSON *trials = capacity_trials_json(capacity);
    char *rates = json_print(trials);
    const Field fields[] = {field_text("run_id", run_id),
                            field_size("search_no", number),
                            field_size("target_no", capacity->target_index),
                            field_text("case_name", capacity->spec.name),
                            field_real("goal_ttft_s", capacity->spec.load.goal_ttft_s),
                            field_real("goal_gap_s", capacity->spec.load.goal_gap_s),
                            field_real("attainment_pct", capacity->attainment_pct),
                            field_real("low", capacity_low(capacity)),
                            field_real("high", capacity_high(capacity)),
                            field_text("ending", search_ending_name(capacity->ending)),
                            field_text("rates", rates),
                            {0}};
    bool ok = sql_begin(store, err) && sql_insert(store, "capacities", fields, err);
    free(rates);
    cJSON_Delete(trials);
    return sql_end(store, ok, err);
}
