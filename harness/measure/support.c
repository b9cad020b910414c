#include "harness/measure/support.h"

#include <string.h>

#include "common/os/interrupt.h"
#include "common/util/alloc.h"
#include "common/util/secrets.h"
#include "common/util/text.h"
#include "suites/workload/workload.h"

static const TargetInfo *info_of(const RunningTarget *side) {
    return &side->measuring->run->targets[side->target_index];
}

/* The size of the target's context, or 0 if it has not said. */
static double context_of(const TargetInfo *info) {
    static const char *const NAMES[] = {"context", "n_ctx", "context_length", "max_model_len"};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        if (json_number(info->settings, NAMES[i], 0) > 0)
            return json_number(info->settings, NAMES[i], 0);
    return 0;
}

static bool can_serve(const RunningTarget *side, const Case *spec, Error *err) {
    const Target *target = side->target;
    const Workload *workload = spec->workload;
    /* A driver's features are known only once it has started. */
    bool may_overlap = target->kind == &DRIVER_KIND && workload->exact_lengths &&
                       (!side->starts || strings_contain(&target->features, "concurrency"));
    if (!target_takes_load(target, spec) && !may_overlap)
        return FAIL(err, "it takes one request at a time, and is no server");
    if (!workload->may_be_refused)
        return true;
    if (target->kind == &LLAMA_BENCH_KIND)
        return FAIL(err, "it makes up its own tokens");
    if (target->kind == &DRIVER_KIND && workload->needs_server)
        return FAIL(err, "it is a driver, and only a server can take such requests");
    if (target->kind == &DRIVER_KIND && side->starts && workload->driver_feature &&
        !strings_contain(&target->features, workload->driver_feature))
        return FAIL(err, "its driver does not have the feature \"%s\"", workload->driver_feature);
    double context = context_of(info_of(side));
    return context <= 0 || (double)(spec->depth + spec->prompt_tokens + spec->tokens) <= context ||
           FAIL(err, "its context holds only %.0f tokens", context);
}

bool support_check(const RunningTarget *side, const Case *spec, Error *err) {
    if (can_serve(side, spec, err))
        return true;
    err->kind = ERROR_REFUSED;
    return false;
}

bool support_check_sample(const Case *spec, const Sample *sample, Error *err) {
    const char *reason = spec->workload->why_unserved ? spec->workload->why_unserved(sample) : NULL;
    if (!reason)
        return true;
    error_set(err, "%s", reason);
    err->kind = ERROR_REFUSED;
    return false;
}

/* No one asked for a guard case by name, so it must not turn a comparison that works into an error. */
bool support_explains_failure(const Case *spec, const Result *result, const Error *err) {
    if (result->sample_count || interrupt_pending())
        return false;
    return spec->is_guard || (spec->workload->may_be_refused && err->kind == ERROR_REFUSED);
}

char *support_reason(const RunningTarget *side, const Error *err) {
    char *name = xprintf("%.300s: ", info_of(side)->label);
    const char *after_name = strstr(err->message, name);
    char *reason = secrets_redact(after_name ? after_name + strlen(name) : err->message);
    reason[strcspn(reason, "\n")] = '\0';
    if (text_ends_with(reason, "."))
        reason[strlen(reason) - 1] = '\0';
    free(name);
    return reason;
}
