#include "results/store/rankings.h"

#include "results/store/sql.h"

bool rankings_add(Store *store, const Run *run, const Tuning *tuning, Error *err) {
    bool ok = sql_begin(store, err);
    for (size_t rank = 0; ok && rank < tuning->ranked_count; rank++) {
        const RankedTarget *ranked = &tuning->ranking[rank];
        const Field fields[] = {field_text("run_id", run->id),
                                field_size("rank_no", rank),
                                field_text("label", run->targets[ranked->target_index].label),
                                field_text("standing", standing_name(ranked->standing)),
                                field_size("rounds", ranked->rounds),
                                field_real("slowdown_pct", ranked->slowdown.pct),
                                field_real("low", ranked->slowdown.low),
                                field_real("high", ranked->slowdown.high),
                                field_text("metric", METRICS[tuning->metrics[0]].name),
                                field_real("value", tuning_level(tuning, run, ranked)),
                                {0}};
        ok = sql_insert(store, "rankings", fields, err);
    }
    return sql_end(store, ok, err);
}
