#include "results/store/profiles.h"

#include <stdlib.h>
#include <string.h>

#include "results/store/sql.h"

static bool save_stacks(Store *store, const char *run_id, const Profile *profile, Error *err) {
    Buf stacks = {0};
    profile_fold(profile, &stacks);
    bool ok = !stacks.length ||
              sql_insert(store, "profile_stacks",
                         FIELDS(field_text("run_id", run_id), field_text("case_name", profile->case_name),
                                field_text("phase", profile_phase_name(profile->phase)),
                                field_size("blocks", profile->blocks), field_text("stacks", stacks.data)),
                         err);
    buf_release(&stacks);
    return ok;
}

bool store_save_profile(Store *store, const Run *run, Error *err) {
    const PairedProfile *profile = &run->profile;
    if (!profile->notes.count)
        return true;
    cJSON *json = cJSON_CreateObject();
    paired_profile_to_json(profile, json);
    char *result = json_print(json);
    bool ok = sql_insert(store, "profiles",
                         FIELDS(field_text("run_id", run->id), field_text("result", result)), err);
    for (size_t i = 0; ok && i < profile->profile_count; i++)
        ok = save_stacks(store, run->id, &profile->profiles[i], err);
    free(result);
    cJSON_Delete(json);
    return ok;
}

static void take_result(void *profile, const SqlRow *row) {
    const char *text = column_text(row, "result");
    cJSON *json = json_parse(text, strlen(text));
    paired_profile_read_json(profile, json);
    cJSON_Delete(json);
}

bool stored_profile_read(Store *store, const char *run_id, PairedProfile *profile, Error *err) {
    return sql_each(store, "SELECT result FROM profiles WHERE run_id = :run_id",
                    FIELDS(field_text("run_id", run_id)), take_result, profile, err);
}

bool stored_profile_stacks(Store *store, const char *run_id, SqlRows *rows, Error *err) {
    return sql_rows(store, sql_file("profile_stacks"), FIELDS(field_text("run_id", run_id)), rows, err);
}

static void take_run_id(void *run_ids, const SqlRow *row) {
    strings_add(run_ids, column_text(row, "run_id"));
}

bool stored_profiles_of_bisection(Store *store, const char *bisection_id, const char *base, const char *head,
                                  Strings *run_ids, Error *err) {
    return sql_each(
        store, sql_file("bisection_profiles"),
        FIELDS(field_text("bisection_id", bisection_id), field_text("base", base), field_text("head", head)),
        take_run_id, run_ids, err);
}
