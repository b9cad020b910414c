#include "results/store/stored_samples.h"

#include <stdio.h>
#include <string.h>

#include "common/util/alloc.h"
#include "results/store/sql.h"

typedef struct {
    Result *result;
    Sample next; /* it has only its earlier requests so far */
} ResultReader;

Sample stored_sample(const SqlRow *row) {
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

static Sample read_request(const SqlRow *row) {
    Sample request = stored_sample(row);
    const char *phases = column_text(row, "engine_phases_ns");
    request.phases_ns = json_parse(phases, strlen(phases));
    request.reports_cache = column_text_or_null(row, "cached_tokens") != NULL;
    request.warmup = column_flag(row, "warmup");
    request.sliced = column_flag(row, "sliced");
    request.start = column_count(row, "start_no");
    request.private_bytes = (int64_t)column_count(row, "private_bytes");
    snprintf(request.step, sizeof request.step, "%s", column_text(row, "step"));
    return request;
}

/* Whether every request has a reply, and there are as many as in the samples before. */
static bool is_whole(const Sample *sample, const Result *result) {
    for (size_t i = 0; i <= sample->earlier_count; i++)
        if (!sample_request(sample, i)->arrival_count)
            return false;
    return !result->sample_count || result->samples->earlier_count == sample->earlier_count;
}

static void take_request(void *context, const SqlRow *row) {
    ResultReader *reader = context;
    Sample request = read_request(row);
    if (!column_flag(row, "is_last")) {
        *PUSH(reader->next.earlier, reader->next.earlier_count) = request;
        return;
    }
    request.earlier = reader->next.earlier;
    request.earlier_count = reader->next.earlier_count;
    reader->next = (Sample){0};
    if (!request.warmup && is_whole(&request, reader->result))
        *PUSH(reader->result->samples, reader->result->sample_count) = request;
    else
        sample_release(&request);
}

bool stored_result_read(Store *store, const char *run_id, size_t case_no, size_t target_no, Result *result,
                        Error *err) {
    *result = (Result){.target_index = target_no};
    ResultReader reader = {.result = result};
    const Field *fields = FIELDS(field_text("run_id", run_id), field_size("case_no", case_no),
                                 field_size("target_no", target_no));
    bool ok = sql_each(store, sql_file("result_samples"), fields, take_request, &reader, err);
    sample_release(&reader.next);
    return ok;
}

void stored_result_release(Result *result) {
    for (size_t i = 0; i < result->sample_count; i++)
        sample_release(&result->samples[i]);
    free(result->samples);
    *result = (Result){0};
}
