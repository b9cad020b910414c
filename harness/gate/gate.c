/* The order of a gate's steps: find the base, read its configuration, apply the path filters, measure, and
 * store the result. */
#include "harness/gate/gate.h"

#include "common/os/interrupt.h"
#include "common/util/alloc.h"
#include "harness/gate/gate_steps.h"
#include "harness/job/shard.h"

/* Opens the store, records that the gate has begun, and keeps only this shard's cases. */
static bool open_job(Gate *gate, Error *err) {
    char *work = xprintf("%s %s %s", gate->change.base, gate->change.head, gate->target.items->label);
    bool ok = job_open(&gate->job, err) && shard_begin_cases(&gate->job, work, err);
    free(work);
    gate_withhold_secrets(gate);
    return ok;
}

/* Finds the base, and reads the configuration from it. */
static bool prepare(Gate *gate, const Ci *ci, const char *base_option, JobOptions *options, Error *err) {
    /* Fetching the base may need the job's token. That is safe, since it runs none of the change's code. */
    bool found = change_find(&gate->change, ci, base_option, err);
    ci_withdraw_tokens();
    options->config_commit = gate->change.base;
    if (!found) {
        /* Even with no base, a shard must find its store, to record that it failed. */
        job_read(&gate->job, "gate", RUN_COMPARISON, options, "gate", &(Error){0});
        return false;
    }
    return gate_read_config(gate, options, err) && open_job(gate, err);
}

/* A merge queue's event has no labels, so there the forge is asked for them. */
static cJSON *find_acceptance(Gate *gate, Ci *ci, const PublishOptions *publishing) {
    Error err;
    Forge forge = publish_forge(publishing, ci);
    if (ci->queued && ci->number && !post_read_labels(&forge, ci, &err))
        strings_adopt(&gate->notes, xprintf("The pull request's labels could not be read: %s.", err.message));
    return change_acceptance(&gate->change, ci, &gate->settings);
}

static bool measure_unless_skipped(Gate *gate, Ci *ci, const PublishOptions *publishing, Error *err) {
    gate->filtered = change_is_filtered(&gate->change, &gate->job.project, &gate->settings, &gate->notes);
    if (gate->filtered) {
        gate->skip_reason = "the path filters leave out every file that changed";
        return true;
    }
    if (!gate->job.suite.case_count) {
        gate->skip_reason = "this shard has no case";
        return true;
    }
    gate->acceptance = find_acceptance(gate, ci, publishing);
    return gate_measure(gate, err);
}

/* A result that cannot be stored becomes an error, unless it has an error of its own. */
static void store_result(Job *job, GateResult *result) {
    publish_record_outcome(result);
    Error err;
    if (!shard_end(job, cJSON_Duplicate(result->json, true), true, &err) && !result->has_error) {
        gate_result_set_error(result, err.message);
        publish_record_outcome(result);
    }
}

static void gate_release(Gate *gate) {
    job_release(&gate->job);
    recipes_release(&gate->recipes);
    target_specs_release(&gate->target);
    strings_release(&gate->notes);
    strings_release(&gate->withheld);
    cJSON_Delete(gate->acceptance);
    free(gate->head_version);
    change_release(&gate->change);
}

GateResult gate_run(Ci *ci, const PublishOptions *publishing, const char *base_option, JobOptions options,
                    GateSettings settings) {
    Gate gate = {.settings = settings, .verdict = VERDICT_SAME};
    Error err = {0};
    /* A signal ends the gate as an error, which is then reported like any other. */
    interrupt_catch();
    bool ok = prepare(&gate, ci, base_option, &options, &err) &&
              measure_unless_skipped(&gate, ci, publishing, &err);
    /* A step that the signal stopped may have failed with a message that does not mention the signal. */
    if (!ok && interrupt_pending() && err.kind != ERROR_INTERRUPTED)
        error_wrap(&err, "interrupted");
    GateResult result = gate_result_read(gate_take_json(&gate, ci, ok ? NULL : err.message));
    store_result(&gate.job, &result);
    gate_release(&gate);
    return result;
}
