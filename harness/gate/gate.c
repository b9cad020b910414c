#include "harness/gate/gate.h"

#include <string.h>

#include "ci/change.h"
#include "ci/withhold.h"
#include "common/os/file.h"
#include "common/os/interrupt.h"
#include "common/util/alloc.h"
#include "common/util/secrets.h"
#include "common/util/text.h"
#include "harness/bisect/bisect.h"
#include "harness/job/shard.h"
#include "harness/versions/snapshot.h"

typedef struct {
    Change change;
    Job job;
    GateSettings settings; /* the options over the base's; it borrows their lists */
    TargetSpecs target;
    Recipes recipes;
    char *version; /* the head's */
    Strings notes, withheld;
    cJSON *accepted; /* what would accept a slowdown, or NULL */
    const char *fault, *skipped;
    cJSON *result; /* NULL until something is measured */
} Gate;

static GateSettings overlay(GateSettings given, const GateSettings *base) {
    return (GateSettings){.target = given.target ? given.target : base->target,
                          .comment = given.comment ? given.comment : base->comment,
                          .accept_label = given.accept_label ? given.accept_label : base->accept_label,
                          .accept_trailer =
                              given.accept_trailer ? given.accept_trailer : base->accept_trailer,
                          .paths = given.paths.count ? given.paths : base->paths,
                          .ignore = given.ignore.count ? given.ignore : base->ignore,
                          .fail_on_unsure = given.fail_on_unsure || base->fail_on_unsure,
                          .bisect = given.bisect || base->bisect};
}

static bool blame(Gate *gate, const char *side) {
    gate->fault = side;
    return false;
}

/* The head's rules are not used, but once it is merged they are, and no later change could mend them. */
static bool check_heads_rules(Gate *gate, const JobOptions *options, Error *err) {
    const Project *head = recipes_head_project(&gate->recipes);
    if (!head)
        return true;
    const char *name = project_settings(head, options->settings).suite;
    Suite own = {0};
    TargetSpecs target = {0};
    bool ok = suite_load(&own, name ? name : "gate", head->suite_folder, err) &&
              target_specs_add_unversioned(&target, head->gate.target, head, err);
    if (ok && !text_equal(own.ini.text, gate->job.suite.ini.text))
        strings_adopt(&gate->notes,
                      xprintf("The suite %s differs from the base's, which was used.", path_name(own.name)));
    target_specs_release(&target);
    suite_release(&own);
    return ok;
}

static bool read_rules(Gate *gate, const JobOptions *options, Error *err) {
    Job *job = &gate->job;
    if (!job_read(job, "gate", RUN_COMPARISON, options, "gate", err)) {
        const char *origin = job->suite.ini.origin ? job->suite.ini.origin : job->project.ini.origin;
        return blame(gate, !origin || !text_after(err->message, origin) ? NULL
                           : job->project.commit                        ? "base"
                                                                        : "head");
    }
    bool named = gate->settings.target != NULL;
    /* Where the base has no file, the head's own must not let its trailer count. */
    if (!job->project.commit)
        job->project.gate.accept_trailer = NULL;
    gate->settings = overlay(gate->settings, &job->project.gate);
    if (!job_read_one_target(job, gate->settings.target, &gate->target, err))
        return false;
    gate->recipes = (Recipes){&job->project, gate->target.items, .named = named};
    job->recipes = &gate->recipes;
    return (recipes_read_head(&gate->recipes, &gate->notes, err) && check_heads_rules(gate, options, err)) ||
           blame(gate, "head");
}

/* Only the base's own file can grant a secret. To name a server's key there is to grant it. */
static void withhold(Gate *gate) {
    const Project *project = &gate->job.project;
    const TargetDefinition *definition = gate->target.items->definition;
    Strings granted = {0};
    if (project->commit)
        strings_add_all(&granted, &project->gate.secrets);
    if (project->commit && definition && definition->server.key_env)
        strings_add(&granted, definition->server.key_env);
    withhold_secrets(&granted, &gate->withheld);
    strings_release(&granted);
}

static bool open_job(Gate *gate, Error *err) {
    char *work = xprintf("%s %s %s", gate->change.base, gate->change.head, gate->target.items->label);
    bool ok = job_open(&gate->job, err) && shard_begin_cases(&gate->job, work, err);
    free(work);
    withhold(gate);
    return ok;
}

static bool compare(Gate *gate, const char *base, ComparisonPolicy policy, BisectStep *step, Error *err) {
    const Suite *suite = &gate->job.suite;
    VersionPair pair = {{base, gate->version}, {"base", "head"}, suite->cases, suite->case_count, policy};
    return compare_versions(&gate->job, gate->target.items, &pair, step, err);
}

/* The head is tried against itself, since it may be what mends the base. A base from before the gate need not
 * work with its commands. */
static bool without_base(Gate *gate, Error *err) {
    BisectStep alone;
    Error own;
    bool ran = compare(gate, gate->version, (ComparisonPolicy){.fixed_blocks = 1}, &alone, &own),
         works = ran && alone.outcome == STEP_MEASURED, first = !gate->job.project.commit;
    if (first && !works) {
        *err = own;
        return blame(gate, ran ? "head" : NULL);
    }
    if (!first) {
        strings_add(&gate->notes, works ? "The head builds and runs, but has nothing to be compared with."
                                        : "The head fails too.");
        return blame(gate, "base");
    }
    strings_adopt(&gate->notes,
                  xprintf("On the base, %.*s.", (int)strcspn(err->message, "\n"), err->message));
    gate->skipped =
        "the head works, and the base, which has no " PROJECT_FILE ", does not work with its commands";
    return true;
}

/* Its failure leaves the verdict standing. */
static void find_culprits(Gate *gate, const BisectStep *whole) {
    Job *job = &gate->job;
    const Change *change = &gate->change;
    Bisector bisector = {job, gate->target.items,
                         .bisection = {xstrdup(change->base), .bad = xstrdup(change->head)}};
    VersionRange line = {.repository = xstrdup(change->top)};
    version_range_list_commits(&line, change->base, change->head);
    /* The search judges one row, and uncommitted changes are in no commit. */
    job->rows_elsewhere = 0;
    Error err;
    if (line.ids.count > 1 &&
        !(bisect_log_open(&bisector.bisect_log, &job->store, job->outcome, &bisector.bisection, job->outcome,
                          true, &err) &&
          bisector_run(&bisector, &line, text_equal(gate->version, change->head) ? whole : NULL, &err) &&
          bisector_finish(&bisector, &err)))
        strings_adopt(&gate->notes,
                      xprintf("The bisection failed: %.*s.", (int)strcspn(err.message, "\n"), err.message));
    else if (!bisector.bisection.culprit_count)
        strings_add(&gate->notes, "The bisection found no commit that is slower by itself.");
    cJSON *found = report_bisection_json(&bisector.bisection);
    json_add_copy(gate->result, "culprits", json_get(found, "culprits"));
    cJSON_Delete(found);
    version_range_release(&line);
    bisector_release(&bisector);
}

static bool measure(Gate *gate, Error *err) {
    Job *job = &gate->job;
    const TargetDefinition *definition = recipes_head(&gate->recipes)->definition;
    gate->recipes.head_version = gate->version =
        gate->change.uncommitted ? snapshot_version(&job->project, gate->change.head,
                                                    definition ? definition->artifacts : NULL, err)
                                 : xstrdup(gate->change.head);
    if (!gate->version)
        return false;
    if (text_equal(gate->version, gate->change.base))
        strings_add(&gate->notes, "The head is the base itself; --base names another.");
    else if (!text_equal(gate->version, gate->change.head))
        strings_add(&gate->notes, "The head includes uncommitted changes.");
    BisectStep step;
    bool ran = compare(gate, gate->change.base,
                       (ComparisonPolicy){.insists = true, .thorough = gate->accepted != NULL}, &step, err),
         ok = ran && step.outcome == STEP_MEASURED;
    if (ran && step.outcome == STEP_BASE_BROKEN)
        return without_base(gate, err);
    Report report = job_report(job, ok, err);
    gate->result = report_json(&report);
    if (ok && gate->settings.bisect && verdict_is_regression(step.verdict))
        find_culprits(gate, &step);
    return ok || blame(gate, ran ? "head" : NULL);
}

static char *reproducing_command(const Gate *gate, const JobOptions *options) {
    Buf command = {0};
    const char *head = gate->change.head;
    if (!gate->change.uncommitted)
        buf_printf(&command, "git fetch origin %s && git checkout --detach FETCH_HEAD\n", head);
    buf_printf(&command, "tokpace gate --base %s", gate->change.base);
    shell_add_option(&command, "target", gate->recipes.named ? gate->settings.target : NULL);
    buf_puts(&command, gate->settings.fail_on_unsure ? " --fail-on-unsure" : "");
    for (size_t i = 0; i < options->cases.count; i++)
        shell_add_option(&command, "case", options->cases.items[i]);
    job_add_options(options, &command);
    if (options->settings.budget_s > 0)
        buf_printf(&command, " --budget %g", options->settings.budget_s);
    return buf_take(&command);
}

static cJSON *find_acceptance(Gate *gate, Ci *ci, const PublishOptions *publishing) {
    Error err;
    Forge forge = publish_forge(publishing, ci);
    if (ci->queued && ci->number && !post_read_labels(&forge, ci, &err))
        strings_adopt(&gate->notes, xprintf("The pull request's labels could not be read: %s.", err.message));
    return change_acceptance(&gate->change, ci, &gate->settings);
}

static void explain_failure(Gate *gate) {
    const char *verdict = json_text(gate->result, "verdict");
    if (text_equal(verdict, "broken") && gate->accepted)
        strings_add(&gate->notes, "A slowdown can be accepted, and broken output cannot.");
    if (text_equal(verdict, "slower") && !gate->accepted &&
        change_has_ignored_trailer(&gate->change, &gate->settings))
        strings_add(&gate->notes, "A commit's Accept-Slowdown trailer does not count, unless the base's "
                                  "[gate] has 'accept_trailer = Accept-Slowdown'.");
    else if (text_equal(verdict, "slower") && gate->change.cut && gate->settings.accept_trailer)
        strings_add(&gate->notes,
                    "This shallow clone lacks some of the change's commits, and so their trailers.");
    char *names = strings_join(&gate->withheld, ", ");
    if (gate->fault && gate->withheld.count && !interrupt_pending())
        strings_adopt(&gate->notes, xprintf("These variables were kept from the builds and the engines, and "
                                            "'secrets' in the base's [gate] grants one: %s.",
                                            names));
    free(names);
}

static void describe(Gate *gate, const Ci *ci, const JobOptions *options) {
    explain_failure(gate);
    cJSON *about = cJSON_AddObjectToObject(gate->result, "gate"),
          *accepted = text_equal(json_text(gate->result, "verdict"), "slower")
                          ? cJSON_Duplicate(gate->accepted, true)
                          : NULL;
    json_add_text(about, "base", gate->change.base);
    json_add_text(about, "head", gate->change.head);
    json_add_text(about, "change", ci->head);
    cJSON_AddItemToObject(about, "number",
                          ci->number ? cJSON_CreateNumber((double)ci->number) : cJSON_CreateNull());
    json_add_text(about, "fault", interrupt_pending() ? NULL : gate->fault);
    json_add_text(about, "skipped", gate->skipped);
    cJSON_AddItemToObject(about, "accepted", accepted ? accepted : cJSON_CreateNull());
    cJSON_AddBoolToObject(about, "fail_on_unsure", gate->settings.fail_on_unsure);
    char *when = xstrdup(gate->settings.comment ? gate->settings.comment : "failure"),
         *command = gate->change.base && !gate->skipped ? reproducing_command(gate, options) : NULL;
    text_lower(when);
    json_add_text(about, "comment", when);
    json_add_text(about, "reproduce", command);
    cJSON_AddItemToObject(about, "changed_keys", recipes_changed_keys(&gate->recipes));
    json_add_texts(about, "withheld", &gate->withheld);
    json_add_texts(about, "notes", &gate->notes);
    free(command);
    free(when);
}

/* Whatever a commit message or a build's log held. A commit's id is no secret, though a cache's key may be
 * one. */
static void hide_secrets(cJSON *item) { /* NOLINT(misc-no-recursion): a result is a few levels deep. */
    for (cJSON *member = item->child; member; member = member->next)
        hide_secrets(member);
    const char *text = cJSON_GetStringValue(item);
    if (!text ||
        (ci_commit(text) && !text_equal(item->string, "reason") && !text_equal(item->string, "subject")))
        return;
    Buf hidden = {0};
    secrets_hide_values(&hidden, text, strlen(text));
    cJSON_SetValuestring(item, buf_text(&hidden));
    buf_release(&hidden);
}

/* Where nothing was compared. A change that the filters leave out cannot be slower. */
static cJSON *bare_result(const char *failure, bool filtered) {
    cJSON *result = cJSON_CreateObject();
    json_add_text(result, failure ? "error" : "verdict",
                  failure ? failure : verdict_name(filtered ? VERDICT_SAME : VERDICT_UNSURE));
    cJSON_AddArrayToObject(result, "rows");
    cJSON_AddArrayToObject(result, "findings");
    return result;
}

cJSON *gate_run(Ci *ci, const PublishOptions *publishing, const char *asked, JobOptions options,
                GateSettings given) {
    Gate gate = {.settings = given};
    Error err;
    /* A signal ends the gate as an error, which is then reported like any other. */
    interrupt_catch();
    /* Fetching may need the job's token, and runs none of the change's code. */
    bool ok = change_find(&gate.change, ci, asked, &err);
    ci_withdraw_tokens();
    options.rules_at = gate.change.base;
    /* Even with no base, a shard must find its store, to record that it failed. */
    if (!ok)
        job_read(&gate.job, "gate", RUN_COMPARISON, &options, "gate", &(Error){0});
    ok = ok && read_rules(&gate, &options, &err) && open_job(&gate, &err);
    if (ok)
        gate.skipped = change_is_filtered(&gate.change, &gate.job.project, &gate.settings, &gate.notes);
    bool filtered = gate.skipped != NULL;
    if (ok && !filtered && !gate.job.suite.case_count)
        gate.skipped = "this shard has no case";
    if (ok && !gate.skipped)
        gate.accepted = find_acceptance(&gate, ci, publishing);
    ok = ok && (gate.skipped || measure(&gate, &err));
    /* What a signal broke into may have failed with words of its own. */
    if (!ok && interrupt_pending() && !strstr(err.message, "interrupted"))
        error_wrap(&err, "interrupted");
    gate.result = gate.result ? gate.result : bare_result(ok ? NULL : err.message, filtered);
    describe(&gate, ci, &options);
    cJSON *result = gate.result;
    hide_secrets(result);
    publish_settle(result);
    if (!shard_end(&gate.job, cJSON_Duplicate(result, true), true, &err) && !json_get(result, "error"))
        json_add_text(result, "error", err.message);
    publish_settle(result);
    job_release(&gate.job);
    recipes_release(&gate.recipes);
    target_specs_release(&gate.target);
    strings_release(&gate.notes);
    strings_release(&gate.withheld);
    cJSON_Delete(gate.accepted);
    free(gate.version);
    change_release(&gate.change);
    return result;
}
