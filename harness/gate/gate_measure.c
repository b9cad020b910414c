/* Measures a gate's head against its base, and works out which side is to blame if that fails. */
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/bisect/bisect.h"
#include "harness/gate/gate_steps.h"
#include "harness/versions/snapshot.h"
#include "reports/commands/bisection.h"

/* Adds a note that ends with the first line of an error. */
static void note_error(Gate *gate, const char *opening, const Error *err) {
    strings_adopt(&gate->notes, xprintf("%s %.*s.", opening, (int)strcspn(err->message, "\n"), err->message));
}

/* A forge may check out a pull request merged into its base, but it shows the lines of the pull request's own
 * commit. Returns the range of that change, which the caller frees, or NULL if the head is no such merge. */
static char *unmerged_range(const Change *change) {
    char *parents = change->uncommitted ? NULL : git_commit_field(change->top, change->head, "%P");
    const char *others = parents ? text_after(parents, change->base) : NULL;
    char *range = others && *others == ' ' && !strchr(others + 1, ' ')
                      ? xprintf("%s...%s", change->base, others + 1)
                      : NULL;
    free(parents);
    return range;
}

static bool compare_with_head(Gate *gate, const char *base, ComparisonPolicy policy, BisectStep *step,
                              Error *err) {
    const Suite *suite = &gate->job.suite;
    VersionPair pair = {.versions = {base, gate->head_version},
                        .labels = {"base", "head"},
                        .cases = suite->cases,
                        .case_count = suite->case_count,
                        .policy = policy,
                        .profile.scope = policy_is_fixed(&policy) ? PROFILE_NOTHING : PROFILE_SLOWER};
    char *range = unmerged_range(&gate->change);
    if (range)
        pair.profile.change = (SourceChange){.repository = gate->change.top, .base = range};
    bool ok = compare_versions(&gate->job, gate->target.items, &pair, step, err);
    free(range);
    return ok;
}

/* The base does not build or run, and `err` says why. The head may be the change that mends it, so the head
 * is tried against itself. A base that has no tokpace.ini is older than the gate, and need not work with the
 * head's commands: then the gate is skipped if the head works. */
static bool handle_broken_base(Gate *gate, Error *err) {
    BisectStep step;
    Error head_error;
    bool ran = compare_with_head(gate, gate->head_version, (ComparisonPolicy){.fixed_blocks = 1}, &step,
                                 &head_error);
    bool head_works = ran && step.outcome == STEP_MEASURED;
    bool base_has_config = gate->job.project.commit != NULL;
    if (base_has_config) {
        strings_add(&gate->notes, head_works
                                      ? "The head builds and runs, but has nothing to be compared with."
                                      : "The head fails too.");
        return gate_blame(gate, GATE_FAULT_BASE);
    }
    if (!head_works) {
        *err = head_error;
        return gate_blame(gate, ran ? GATE_FAULT_HEAD : GATE_FAULT_NONE);
    }
    note_error(gate, "On the base,", err);
    gate->skip_reason =
        "the head works, and the base, which has no " PROJECT_FILE ", does not work with its commands";
    return true;
}

/* Bisects the change's commits, and adds "culprits" to the report. `whole` is the comparison of the head with
 * the base. A bisection that fails only leaves a note, and the verdict stays. */
static void find_culprits(Gate *gate, const BisectStep *whole) {
    Job *job = &gate->job;
    const Change *change = &gate->change;
    Bisector bisector;
    bisector_init(&bisector, job, gate->target.items, NULL, change->base, change->head);
    VersionRange range = {.repository = xstrdup(change->top)};
    version_range_list_commits(&range, change->base, change->head);
    /* The search judges a single row, so it does not divide its chance of a false alarm with other shards. */
    job->rows_elsewhere = 0;
    /* A comparison that included uncommitted changes says nothing about the last commit. */
    if (!text_equal(gate->head_version, change->head))
        whole = NULL;
    Error err;
    bool ok = true;
    if (range.ids.count > 1)
        ok = bisect_log_open(&bisector.bisect_log, &job->store, job->outcome_id, &bisector.bisection,
                             job->outcome_id, true, &err) &&
             bisector_run(&bisector, &range, whole, &err) && bisector_finish(&bisector, &err);
    if (!ok)
        note_error(gate, "The bisection failed:", &err);
    else if (!bisector.bisection.culprit_count)
        strings_add(&gate->notes, "The bisection found no commit that is slower by itself.");
    cJSON *found = report_bisection_json(&bisector.bisection);
    json_add_copy(gate->report, "culprits", json_get(found, "culprits"));
    cJSON_Delete(found);
    version_range_release(&range);
    bisector_release(&bisector);
}

/* In CI the head is a commit. Elsewhere it is a snapshot of the work tree. */
static bool choose_head_version(Gate *gate, Error *err) {
    const Change *change = &gate->change;
    const TargetDefinition *definition = recipes_head(&gate->recipes)->definition;
    const char *artifacts = definition ? definition->artifacts : NULL;
    gate->head_version = change->uncommitted
                             ? snapshot_version(&gate->job.project, change->head, artifacts, err)
                             : xstrdup(change->head);
    if (!gate->head_version)
        return false;
    gate->recipes.head_version = gate->head_version;
    if (text_equal(gate->head_version, change->base))
        strings_add(&gate->notes, "The head is the base itself; --base names another.");
    else if (!text_equal(gate->head_version, change->head))
        strings_add(&gate->notes, "The head includes uncommitted changes.");
    return true;
}

bool gate_measure(Gate *gate, Error *err) {
    if (!choose_head_version(gate, err))
        return false;
    /* If a slowdown would be accepted, finding one must not cut the other checks short. */
    ComparisonPolicy policy = {.extends_if_far_slower = true, .thorough = gate->acceptance != NULL};
    BisectStep step;
    bool ran = compare_with_head(gate, gate->change.base, policy, &step, err);
    if (ran && step.outcome == STEP_BASE_BROKEN)
        return handle_broken_base(gate, err);
    bool measured = ran && step.outcome == STEP_MEASURED;
    RunReport report = job_report(&gate->job, measured, err);
    gate->report = report_run_json(&report);
    if (!measured)
        return gate_blame(gate, ran ? GATE_FAULT_HEAD : GATE_FAULT_NONE);
    gate->verdict = step.verdict;
    if (gate->settings.bisect && verdict_is_regression(step.verdict))
        find_culprits(gate, &step);
    return true;
}
