/* Runs the comparison of two versions, and tells a broken version from tokpace's own failure. */
#include "harness/job/compare_versions.h"

#include <stdio.h>
#include <string.h>

#include "common/os/interrupt.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

static bool read_target(const Job *job, const char *text, TargetSpecs *target, Error *err) {
    if (text && target_is_verbatim(text))
        return FAIL(err,
                    "--target needs a target that can be built; give the command a name in " PROJECT_FILE);
    if (!target_specs_add_unversioned(target, text, &job->project, err))
        return false;
    if (target->count != 1)
        return FAIL(err, "--target sweeps to %zu targets, and must be one", target->count);
    if (target->items->url && !target->items->command)
        return FAIL(err, "%s is a URL with no start command, so it has no versions", target->items->name);
    return true;
}

bool job_read_one_target(Job *job, const char *text, TargetSpecs *target, Error *err) {
    if (!read_target(job, text, target, err))
        return false;
    job_add_guards(job, target);
    return true;
}

bool job_read_target_of_versions(Job *job, const char *option, const char **versions, size_t count,
                                 TargetSpecs *target, Error *err) {
    char *text = xstrdup(option);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        const char *at = target_starts_with_name(versions[i], &job->project)
                             ? target_find_revision(versions[i], &job->project)
                             : NULL;
        if (!at)
            continue;
        char *named = xstrndup(versions[i], (size_t)(at - versions[i]));
        ok = (at[1] || FAIL(err, "'@' needs a revision after it")) &&
             (!text || text_equal(text, named) ||
              FAIL(err, "the versions must be of one target, and '%s' is not '%s'", named, text));
        free(text);
        text = named;
        versions[i] = at + 1;
    }
    ok = ok && job_read_one_target(job, text, target, err);
    free(text);
    return ok;
}

/* After a failed run, says which version failed to build or to run. STEP_MEASURED means that neither did. */
static StepOutcome find_broken_side(const Job *job) {
    /* The base is built first, so the broken build is the head's if both were begun. */
    if (job->builder.broken)
        return job->prepared == 2 ? STEP_HEAD_BROKEN : STEP_BASE_BROKEN;
    if (running_target_has_failed(&job->sides[HEAD]))
        return STEP_HEAD_BROKEN;
    return running_target_has_failed(&job->sides[BASE]) ? STEP_BASE_BROKEN : STEP_MEASURED;
}

bool compare_versions(Job *job, const TargetSpec *target, const VersionPair *pair, BisectStep *step,
                      Error *err) {
    job_next_run(job);
    if (pair->command)
        job->run.command = pair->command;
    for (size_t side = BASE; side <= HEAD; side++)
        target_specs_add_version(&job->specs,
                                 job->recipes ? recipes_for(job->recipes, pair->versions[side]) : target,
                                 pair->versions[side], pair->labels[side]);
    size_t builds = job->builder.builds;
    double build_s = job->builder.build_s;
    job->builder.broken = false;
    ComparisonPolicy policy = pair->policy;
    policy.versions = true;
    bool ok = job_start_run(job, err) && job_compare(job, pair->cases, pair->case_count, policy, err);
    if (ok && pair->profile.scope != PROFILE_NOTHING)
        job_profile(job, pair->profile);
    StepOutcome outcome = ok || interrupt_pending() ? STEP_MEASURED : find_broken_side(job);
    bool broken = outcome != STEP_MEASURED;
    ok = job_end_run(job, ok, err);
    *step = (BisectStep){.builds = job->builder.builds - builds, .build_s = job->builder.build_s - build_s};
    if (ok)
        step_from_run(step, &job->run);
    if (broken) {
        step->outcome = outcome;
        snprintf(step->failure, sizeof step->failure, "%.*s", (int)strcspn(err->message, "\n"), err->message);
    }
    return ok || broken;
}

char *job_target_identity(const Job *job, const TargetSpec *target) {
    const char *model = target_spec_model(target, job->options->settings.model, &job->project);
    if (!model)
        model = "";
    /* A model's folder differs from one machine to the next, so only the last part of its path counts. */
    const char *slash = strrchr(model, '/');
    return xprintf("%s\n%s", target->label, slash && slash[1] ? slash + 1 : model);
}
