/* Decides whether a comparison is followed by a paired profile, takes it, and joins it to the change. */
#include <math.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/job/job_steps.h"
#include "harness/profile/profiler.h"
#include "harness/versions/pinned_version.h"

/* The command line or the project decides, and otherwise the environment. */
static const char *profile_choice(const Job *job) {
    return job->settings.profile ? job->settings.profile : text_env(PROFILE_VARIABLE);
}

bool job_check_profile_choice(const Job *job, Error *err) {
    const char *choice = profile_choice(job);
    return !choice || text_check_choice("choice", choice, PROFILE_CHOICES, err) ||
           FAIL_IN(err, PROFILE_VARIABLE);
}

static ProfileScope chosen_scope(const Job *job, ProfileScope usual) {
    const char *choice = profile_choice(job);
    if (!choice || text_same_name(choice, "auto"))
        return run_verdict(&job->run) == VERDICT_BROKEN ? PROFILE_NOTHING : usual;
    return text_same_name(choice, "always") ? PROFILE_EVERYTHING : PROFILE_NOTHING;
}

static bool has_uncommitted_changes(const PinnedVersion *version) {
    for (size_t i = 0; i < version->pin_count; i++)
        if (version->pins[i].kind == PIN_UNCOMMITTED)
            return true;
    return false;
}

/* The change between the sides, if both are versions of the project's repository. */
static void join_own_change(Job *job) {
    const TargetSpec *specs = job->specs.items;
    for (size_t side = BASE; side <= HEAD; side++)
        if (!specs[side].version || !version_source_of(specs[side].definition)->is_repository)
            return;
    PinnedVersion base = pinned_version_from_text(specs[BASE].version);
    PinnedVersion head = pinned_version_from_text(specs[HEAD].version);
    char *top = git_top_folder(job->project.folder);
    if (!has_uncommitted_changes(&base))
        growths_join_change(
            &job->run.profile.growths,
            (SourceChange){top, base.commit, has_uncommitted_changes(&head) ? NULL : head.commit});
    free(top);
    pinned_version_release(&head);
    pinned_version_release(&base);
}

void job_profile(Job *job, ProfileRequest request) {
    double budget_s = job->settings.profile_budget_s;
    if (budget_s <= 0)
        budget_s = fmin(request.most_s > 0 ? request.most_s : INFINITY, DEFAULT_PROFILE_BUDGET_S);
    ProfilePlan plan = profile_plan(&job->run, chosen_scope(job, request.scope), budget_s);
    if (!plan.count)
        return;
    profile_sides(job->sides, &plan, budget_s, &job->run.profile);
    prompts_remember(&job->prompts, job->run.seed, job->measuring.requests);
    if (request.change.repository)
        growths_join_change(&job->run.profile.growths, request.change);
    else
        join_own_change(job);
}
